"""One copy of a library's sources, and two tools that build it."""

import compileall
import hashlib
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import ninja

import halbuild
from benchmarks.builds.dodo_file import Detail, empty_dodo, halbuild_dodo
from benchmarks.builds.ninja_file import glslc_flags, ninja_edge, ninja_rule
from benchmarks.builds.timing import Cost, Timed, Watcher, WrongBuild, in_turns, timed
from halbuild.importer.compilation import Compilation
from halbuild.importer.convert import import_commands, target_name
from halbuild.toolchain.tools import SHADERC

_HALBUILD = str(Path(sys.executable).with_name("halbuild"))
_DOIT = str(Path(sys.executable).with_name("doit"))
_NINJA = os.path.join(ninja.BIN_DIR, "ninja")
_TURN_SECONDS = 4
_SAMPLE = 20


@dataclass(frozen=True)
class Build:
    cost: Cost
    compiled: int
    """Runs of glslc, or `materialize` tasks."""
    translated: int = 0
    executed: int = 0
    """The tasks of any kind that halbuild or doit ran."""
    skipped: int = 0
    """The tasks that doit found up to date."""


def read_commands(log: Path) -> dict[str, Compilation]:
    """By name. Of commands that differ only in their target, the first."""
    imported = import_commands(log.read_bytes(), str(log), spec_folder=".")
    for warning in imported.warnings:
        print(warning, file=sys.stderr)
    return {name: each[0] for name, each in imported.compilations.items()}


class Bench:
    """Under `folder`: src/ has the sources and the spec, and each tool builds beside it."""

    def __init__(self, folder: Path, root: Path, commands: dict[str, Compilation], jobs: int):
        self.sources = folder / "src"
        self.commands = {name: _moved(each, root) for name, each in commands.items()}
        self.ninja_cold: Cost | None = None
        """If it is set, it stands for each build in which Ninja would compile everything again."""
        self._folder, self._jobs = folder, str(jobs)
        self._spec, self._ninja_file = self.sources / "library.yaml", folder / "build.ninja"
        shutil.copytree(root, self.sources, ignore=shutil.ignore_patterns(".git", "*.spv"))

        # An edit to halbuild would rebuild everything, so this is a copy, compiled as pip would.
        package = shutil.copytree(Path(halbuild.__file__).parent, folder / "site/halbuild")
        compileall.compile_dir(package, quiet=1)
        self.environment = os.environ | {
            "PYTHONPATH": str(package.parent),
            "HALBUILD_CACHE": str(folder / "cache"),
            "HALBUILD_REMOTE_CACHE": "",
            "NINJA_STATUS": "[%f] ",
        }
        self._glslc = SHADERC.files()[0].parents[1] / "bin/glslc"
        (folder / "glslc").symlink_to(self._glslc)

        lines = (
            shlex.join(["glslc", *glslc_flags(each, ""), each.source, "-o", f"{name}.spv"])
            for name, each in self.commands.items()
        )
        (folder / "commands.txt").write_text("\n".join(lines))
        self._timed(_HALBUILD, "import", "commands.txt", "-C", "src", "-o", str(self._spec))
        edges = (ninja_edge(name, each) for name, each in self.commands.items())
        self._ninja_file.write_text(ninja_rule() + "".join(edges))

    def add_variant(self, name: str, each: Compilation) -> None:
        self.commands[name] = each
        entry = {
            "source": each.source,
            "defines": dict(each.defines),
            "include_dirs": each.include_dirs,
            "flags": each.flags,
            "optimize": each.optimize,
            "targets": target_name(each.environment),
        }
        with self._spec.open("a") as file:  # `executables` is the last key of an imported spec
            file.write(f"  {name}: {json.dumps(entry)}\n")
        with self._ninja_file.open("a") as file:
            file.write(ninja_edge(name, each))

    def delete_outputs(self) -> None:
        for name in ("build", "out"):
            shutil.rmtree(self._folder / name)

    def halbuild(self, *flags: str, sources: Path | None = None) -> Build:
        return _by_halbuild(*self._timed(*self._halbuild_command(sources), *flags))

    def both(self, lead: float) -> tuple[Build, Build]:
        """A long build by Ninja and by halbuild, in turns that have them end at about the same
        time if halbuild is `lead` times as fast."""
        if self.ninja_cold:
            first = self.halbuild()
            return self.ninja(), first
        theirs, ours = (
            self._waiting(_NINJA, "-j", self._jobs),
            self._waiting(*self._halbuild_command()),
        )
        in_turns({theirs: _TURN_SECONDS, ours: _TURN_SECONDS / lead})
        return _by_ninja(theirs.cost, theirs.output), _by_halbuild(ours.cost, ours.output)

    def halbuild_beside(self, other: "Bench") -> tuple[Build, Build]:
        """Of this library and of a smaller one, in turns."""
        ours, theirs = (each._waiting(*each._halbuild_command()) for each in (self, other))
        in_turns({ours: len(self.commands) / len(other.commands), theirs: 1})
        return _by_halbuild(ours.cost, ours.output), _by_halbuild(theirs.cost, theirs.output)

    def doit(self, detail: Detail) -> Build:
        """It shares the command's build folder and cache."""
        return self._run_doit(detail, halbuild_dodo(self._spec, detail))

    def empty_doit(self, tasks: int) -> Build:
        return self._run_doit(f"empty_{tasks}", empty_dodo(tasks))

    def cold_command_and_doit(self) -> tuple[Build, Build]:
        """They take turns, and each has an empty build folder and an empty cache of its own."""
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            homes = [Path(scratch, name) for name in ("command", "doit")]
            for home in homes:
                home.mkdir()
            (homes[1] / "dodo.py").write_text(halbuild_dodo(self._spec, "task"))
            commands = self._halbuild_command(), (_DOIT, "-n", self._jobs)
            command, doit = (
                Timed(words, home, self.environment | {"HALBUILD_CACHE": str(home / "cache")})
                for words, home in zip(commands, homes, strict=True)
            )
            in_turns({command: _TURN_SECONDS / 4, doit: _TURN_SECONDS / 4})
            if _digests(homes[0] / "build") != _digests(homes[1] / "build"):
                raise WrongBuild("doit and the command built different files")
        return _by_halbuild(command.cost, command.output), _by_doit(doit.cost, doit.output)

    def watched(self, edit: Callable[[], None]) -> Build:
        """The second of two edits under `halbuild watch`. The first starts its compilers."""
        command = _HALBUILD, "watch", str(self._spec), "-j", self._jobs
        with closing(Watcher(command, self._folder, self.environment)) as watcher:
            watcher.after(lambda: None)
            for _ in range(2):
                time.sleep(random.uniform(0.2, 0.4))  # an edit comes at any point between two polls
                cost, output = watcher.after(edit)
        return Build(cost, output.count("] materialize:"), output.count("] translate:"))

    def ninja(self) -> Build:
        """halbuild must have built first."""
        if self.ninja_cold and self._run_ninja("-n").compiled == len(self.commands):
            self.fill_in_for_ninja()
            return Build(self.ninja_cold, len(self.commands))
        return self._run_ninja()

    def fill_in_for_ninja(self) -> None:
        """Bring Ninja up to date quickly: a stand-in for glslc copies halbuild's files.

        glslc itself then makes a sample of them, so that there is something to compare.
        """
        ready = self._folder / "ready/out"
        ready.mkdir(parents=True)
        one_each = {each.source: each for each in self.commands.values()}
        with ThreadPoolExecutor(int(self._jobs)) as threads:
            includes = dict(
                zip(one_each, threads.map(self._read_by, one_each.values()), strict=True)
            )
        for name, binary in self._binaries().items():
            shutil.copy(binary, ready / f"{name}.spv")
            rule = f"out/{name}.spv: {includes[self.commands[name].source]}"
            (ready / f"{name}.spv.d").write_text(rule)
        link = self._folder / "glslc"
        link.unlink()
        link.write_text('#!/bin/sh\nexec cp "ready/$2" "ready/$2.d" out\n')
        link.chmod(0o755)
        self._run_ninja()
        link.unlink()
        link.symlink_to(self._glslc)
        shutil.rmtree(ready.parent)
        for name in list(self.commands)[:: -(-len(self.commands) // _SAMPLE)]:
            (self._folder / f"out/{name}.spv").unlink()
        self._run_ninja()

    def output(self, name: str) -> bytes:
        return (self._folder / f"out/{name}.spv").read_bytes()

    def digests(self) -> dict[Path, bytes]:
        """Each of halbuild's outputs has one."""
        return _digests(self._folder / "build")

    def differing(self) -> list[str]:
        """The variants for which the two tools' bytes are not the same."""
        binaries = self._binaries()
        return [name for name in self.commands if binaries[name].read_bytes() != self.output(name)]

    def _read_by(self, each: Compilation) -> str:
        command = ["./glslc", "-M", *glslc_flags(each, "src/"), f"src/{each.source}"]
        return subprocess.check_output(command, cwd=self._folder, text=True).partition(": ")[2]

    def _binaries(self) -> dict[str, Path]:
        paths = (self._folder / "build/binaries").iterdir()
        return {path.stem.removeprefix("library_").rpartition("_")[0]: path for path in paths}

    def _run_ninja(self, *flags: str) -> Build:
        return _by_ninja(*self._timed(_NINJA, "-j", self._jobs, *flags))

    def _run_doit(self, name: str, dodo: str) -> Build:
        if not (path := self._folder / f"dodo_{name}.py").exists():
            path.write_text(dodo)
        return _by_doit(*self._timed(_DOIT, "-f", path.name))

    def _halbuild_command(self, sources: Path | None = None) -> tuple[str, ...]:
        spec = (sources or self.sources) / self._spec.name
        return _HALBUILD, "build", str(spec), "--json", "-j", self._jobs

    def _waiting(self, *command: str) -> Timed:
        return Timed(command, self._folder, self.environment)

    def _timed(self, *command: str) -> tuple[Cost, str]:
        return timed(command, self._folder, self.environment)


def _by_halbuild(cost: Cost, output: str) -> Build:
    return _counted(cost, json.loads(output)["ran"])


def _by_doit(cost: Cost, output: str) -> Build:
    executed, skipped = (re.findall(f"(?m)^{mark} (.*)", output) for mark in (r"\. ", "--"))
    return replace(_counted(cost, executed), skipped=len(skipped))


def _counted(cost: Cost, tasks: list[str]) -> Build:
    stages = [task.partition(":")[0] for task in tasks]
    return Build(cost, stages.count("materialize"), stages.count("translate"), len(tasks))


def _by_ninja(cost: Cost, output: str) -> Build:
    return Build(cost, len(re.findall(r"(?m)^\[\d+\] glslc ", output)))


def _digests(folder: Path) -> dict[Path, bytes]:
    paths = (path for path in folder.rglob("*") if path.is_file() and ".halbuild" not in path.parts)
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest() for path in paths}


def _moved(each: Compilation, root: Path) -> Compilation:
    """With paths from the root."""
    source, *folders = (str(Path(p).relative_to(root)) for p in (each.source, *each.include_dirs))
    return replace(each, source=source, include_dirs=tuple(folders))
