"""Running a command that makes a source."""

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

from halbuild.errors import CompileError, Diagnostic, Location
from halbuild.frontends.files import read_bytes
from halbuild.host.files import in_one_tick
from halbuild.host.processes import describe_exit
from halbuild.model.job import Job
from halbuild.model.source import (
    DEPFILE,
    OUTPUT,
    Generator,
)
from halbuild.model.views import path_from
from halbuild.toolchain.depfile import dependencies, included_names
from halbuild.toolchain.tools import ExternalProgram

# Any other variable would be an input that no key knows of.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "TMPDIR")
# Python would order sets anew in each run, and trust a .pyc for an edit within the same second.
_FIXED = {"LC_ALL": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0"}
_PLACE = re.compile(r'(?m)^(.+?)[:(](\d+)[:,)]|^ *File "(.+)", line (\d+)|^ *--> (.+?):(\d+)')
_LOG_LINES = 40
# The parts of an argument that may be paths, as in `FILE`, `--a=FILE,FILE`, `-aFILE` and `@FILE`.
_PATH_IN_ARGUMENT = r"(?s)\A(.+)", r"(?s)\A(?:[^=]*=|-\w|@)(.+)", r"([^=,:\s]+)"


def environment_of(generator: Generator) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | _FIXED | dict(generator.environment)


@dataclass(frozen=True)
class _Run:
    output: bytes
    files: list[str]
    """Those in its depfile."""
    log: str


class Command:
    """The command opens files itself, so what the job records must be shown to be what it saw."""

    def __init__(self, job: Job, generator: Generator, suffix: str) -> None:
        self._job = job
        self._generator = generator
        self._suffix = suffix
        self._program = os.path.basename(generator.arguments[0])
        self._stamps: dict[str, tuple[int, int] | None] = {}

    def output(self) -> bytes:
        self._record(self._generator.inputs)
        for path in self._generator.inputs:
            read_bytes(self._job, path)
        mentioned = {path: self._stamp(path) for path in self._mentioned()}
        started, run = time.time_ns(), self._run()
        changed = {p: now for p, stamp in mentioned.items() if (now := self._stamp(p)) != stamp}
        if changed:  # What changes in a second run too is the command's own, such as a log.
            run = self._run()
        own = {path for path, stamp in changed.items() if self._stamp(path) != stamp}
        stamps = self._record([*(path for path in mentioned if path not in own), *run.files])
        # These are read too late if they may have been edited since the start.
        if any(stamp and in_one_tick(stamp[0], started) for stamp in stamps):
            run = self._run()
        for path in [*self._stamps, *run.files]:
            if path not in self._stamps or self._stamps[path] != self._stamp(path):
                message = f"the file changed while {self._program} ran"
                raise CompileError(message, Location(path), hint="build again")
        self._record_shadows(run.files)
        if run.log:
            message = f"{self._program} said:\n{run.log}"
            where = self._place(run.log)
            self._job.warn(Diagnostic(message, where, about="generate", severity="warning"))
        return run.output

    def _mentioned(self) -> list[str]:
        """What the arguments may name, whether or not there is such a file yet."""
        arguments = (each for each in self._generator.arguments[1:] if "\0" not in each)
        parts = (p for each in arguments for r in _PATH_IN_ARGUMENT for p in re.findall(r, each))
        new = dict.fromkeys(part for part in parts if part not in self._stamps)
        return [path for path in new if self._is_file(path) or not self._stamp(path)]

    def _is_file(self, path: str) -> bool:
        return os.path.isfile(os.path.join(self._job.root, path))

    def _record(self, paths: Iterable[str]) -> list[tuple[int, int] | None]:
        """The stamps of those that are new. Each is taken before the file is read."""
        new = {path: self._stamp(path) for path in paths if path not in self._stamps}
        self._stamps |= new
        for path in new:
            self._job.read(path)
        return list(new.values())

    def _stamp(self, path: str) -> tuple[int, int] | None:
        try:
            status = os.stat(os.path.join(self._job.root, path))
        except OSError:
            return None
        return status.st_ctime_ns, status.st_ino

    def _record_shadows(self, files: list[str]) -> None:
        """Make an input of every place where a new file could hide one that was included."""
        pairs = pairwise(self._generator.arguments)
        given = (b if a == "-I" else b[2:] for a, b in pairs if a == "-I" or b.startswith("-I"))
        folders = {PurePosixPath(self._relative(each)) for each in given if "\0" not in each}
        folders |= {PurePosixPath(file).parent for file in (self._generator.inputs[0], *files)}
        folders |= set(map(PurePosixPath, self._generator.include_dirs))
        names = included_names(set(files) - set(self._generator.inputs), folders)
        for place in sorted({folder / name for folder in folders for name in names}):
            self._job.read(str(place))

    def _run(self) -> _Run:
        with tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
            output, depfile = Path(scratch, f"output{self._suffix}"), Path(scratch, "output.d")
            done = self._call(str(output), str(depfile))
            to_file = any(OUTPUT in argument for argument in self._generator.arguments)
            said = (done.stdout * to_file + done.stderr).decode(errors="replace")
            log = "\n".join(said.replace(scratch + "/", "").strip().split("\n")[-_LOG_LINES:])
            rules = os.fsdecode(depfile.read_bytes()) if depfile.is_file() else ""
            named = dependencies(rules, self._is_file)
            files = [self._relative(path) for path in named if not path.startswith(scratch)]
            made = (output.read_bytes() if output.is_file() else b"") if to_file else done.stdout
            if status := done.returncode:
                fault = f"failed ({describe_exit(status)})"
            elif not made:
                fault = f"wrote nothing to {'{output}' if to_file else 'standard output'}"
            elif (
                any(DEPFILE in each for each in self._generator.arguments) and not depfile.exists()
            ):
                fault = "wrote no {depfile}"
            elif missing := [path for path in files if not self._is_file(path)]:
                fault = f"wrote a depfile that names '{missing[0]}', which is no file"
            else:
                return _Run(made, files, log)
        self._record(files)  # so that `watch` sees them mended
        line = shlex.join(self._arguments(f"output{self._suffix}", "output.d"))
        hint = f"it ran in the spec's folder, as: {line}"
        message = f"{self._program} {fault}\n{log}".strip()
        raise CompileError(message, self._place(log), hint=hint, about="generate")

    def _call(self, output: str, depfile: str) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                self._arguments(output, depfile),
                cwd=self._job.root,
                env=environment_of(self._generator),
                executable=self._executable(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
        except OSError as error:
            message = f"cannot run '{self._generator.arguments[0]}': {error.strerror}"
            hint = "a name is looked for in PATH; a script needs a #! line and `chmod +x`"
            raise CompileError(message, hint=hint, about="generate") from None

    def _executable(self) -> str:
        """The file that the task's key stands for, even if `env` sets another PATH."""
        return [*ExternalProgram(self._generator.arguments[0], self._job.root).places()][-1]

    def _arguments(self, output: str, depfile: str) -> list[str]:
        return [
            a.replace(OUTPUT, output).replace(DEPFILE, depfile) for a in self._generator.arguments
        ]

    def _relative(self, path: str) -> str:
        return path_from(self._job.root, path)

    def _place(self, log: str) -> Location | None:
        """The first file and line that the log names; of a Python traceback, the last."""
        places = [[part for part in found if part] for found in _PLACE.findall(log)]
        for path, line in reversed(places) if "Traceback" in log else places:
            path = self._relative(path) if "\0" not in path else ""
            is_own = not path.startswith("..") or path in self._stamps
            if is_own and self._is_file(path):
                self._job.read(path)
                return Location(path, int(line))
        return None
