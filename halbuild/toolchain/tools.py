"""The tools that a task's key can depend on, and where each one's files are."""

import hashlib
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from msgspec import Struct

from halbuild.errors import ToolchainError
from halbuild.host import interpreter, libraries, locks
from halbuild.host.background import run_holding
from halbuild.host.libraries import library_file, program_file
from halbuild.host.machine import architecture, user_cache
from halbuild.model.tool import Identity
from halbuild.model.views import name_of


def own_toolchain() -> str:
    """The folders of the user's own toolchain, separated as in `PATH`; empty if there is none."""
    return os.environ.get("HALBUILD_TOOLCHAIN", "")


class CondaTool(Struct, frozen=True):
    """Pinned conda-forge packages, installed into the user's cache on first need."""

    name: str
    pins: tuple[str, ...]
    parts: tuple[tuple[str, ...], ...]
    """The files that halbuild uses, each under the names that distributions give it."""

    @property
    def prefix(self) -> Path:
        pins = hashlib.sha256(" ".join(self.pins).encode()).hexdigest()[:12]
        return Path(user_cache("toolchains"), f"{self.name}-{architecture()}-{pins}")

    def files(self) -> list[Path]:
        """The path of each of `parts`. Installs the tool if need be."""
        self.install()
        return [self._find(names) for names in self.parts]

    def _find(self, names: tuple[str, ...]) -> Path:
        roots = own_toolchain().split(os.pathsep) if own_toolchain() else [str(self.prefix)]
        for path in (Path(root, name) for root in roots for name in names):
            if path.is_file():
                return path.absolute()
        raise ToolchainError(
            f"{self.name} is needed, but {os.pathsep.join(roots)} has no {' or '.join(names)}",
            hint=f"add a folder with {self.name} to HALBUILD_TOOLCHAIN (separated by "
            f"'{os.pathsep}'), or unset it to have halbuild install its own"
            if own_toolchain()
            else "delete that folder, and halbuild will install it again",
        )

    def identity(self) -> Identity:
        if not own_toolchain():
            return Identity(version=" ".join(self.pins))
        # A compiler's code is often in the libraries beside it.
        files = self.files()
        beside = (libraries.libraries_beside(file, name) for file in files for name in _COMPILERS)
        related = {path.resolve() for paths in beside for path in paths}
        return Identity(files=tuple(map(str, [*files, *sorted(related)])))

    def installed(self) -> bool:
        return bool(own_toolchain()) or (self.prefix / _COMPLETE).exists()

    def install(self) -> None:
        if self.installed():
            return
        try:
            self._install()
        except OSError as error:
            raise ToolchainError(
                f"cannot install {self.name} into {self.prefix.parent}: {error.strerror}",
                hint="set XDG_CACHE_HOME to a folder that you can write to, or HALBUILD_TOOLCHAIN "
                "to a folder that has the tools",
            ) from None

    def _install(self) -> None:
        self.prefix.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{self.prefix}.lock", "wb") as lock:
            locks.lock(lock)
            if self.installed():
                return
            # Conda prefixes cannot be moved, so a marker stands in for an atomic rename.
            shutil.rmtree(self.prefix, ignore_errors=True)
            self._download(lock)
            (self.prefix / _COMPLETE).touch()

    def _download(self, lock: IO[bytes]) -> None:
        # rattler starts threads, which a process that doit may fork must not have. The child
        # inherits the lock, so that it still excludes other installs if this process is killed.
        script = Path(__file__).with_name("download.py")
        channel = os.environ.get("HALBUILD_CONDA_CHANNEL", "conda-forge")
        arguments = [user_cache("downloads"), str(self.prefix), *self.pins]
        command = [sys.executable, "-P", str(script), *arguments]
        done = run_holding(lock, command, channel)
        if done.returncode:
            # Every error hides a URL's credentials, but a malformed one may not look like a URL.
            shown = re.sub(r"^(\w+://)?.*@", r"\1***@", channel)
            raise ToolchainError(
                f"cannot install {self.name} ({', '.join(self.pins)}) from {shown}: "
                + done.stderr.strip().replace(channel, shown),
                hint="run `halbuild toolchain --install` once with a network, or set "
                "HALBUILD_CONDA_CHANNEL to a mirror, or set HALBUILD_TOOLCHAIN to a folder that "
                "has the tools, such as the Vulkan SDK",
            )


_COMPLETE = ".halbuild-complete"
_COMPILERS = ("glslang", "SPIRV", "LLVM", "clang-cpp", "lld")


class _Preinstalled(Struct, frozen=True):
    """A tool that halbuild does not install."""

    def installed(self) -> bool:
        return True

    def install(self) -> None:
        pass


class PythonTool(_Preinstalled, frozen=True):
    """A Python package that generates code. pip has installed it."""

    name: str
    version_file: str = ""
    """The file that changes with each release. Without one, every file counts."""

    def identity(self) -> Identity:
        return Identity(files=tuple(sorted(self.files())))

    def files(self) -> Iterable[str]:
        found = importlib.util.find_spec(self.name)
        if not found or not found.origin:
            raise ToolchainError(f"{self.name} is not installed", hint=f"pip install {self.name}")
        if not found.submodule_search_locations:
            return [found.origin]
        folder = Path(found.origin).parent
        if self.version_file:
            return [str(folder / self.version_file)]
        return (
            os.path.join(parent, name)
            for parent, _, names in os.walk(folder)
            for name in names
            if not parent.endswith("__pycache__")
        )


class SlangTool(_Preinstalled, frozen=True):
    """The Slang compiler, a library in the wheel of slangpy. That package is never imported."""

    name: str

    def identity(self) -> Identity:
        return Identity(files=(str(self.library()),))

    def library(self) -> Path:
        found = importlib.util.find_spec(self.name)
        folders = (found and found.submodule_search_locations) or ()
        for path in (path for folder in folders for path in Path(folder).glob("*slang-compiler*")):
            return path
        raise ToolchainError(
            "Slang sources need the Slang compiler, which is not installed",
            hint="pip install 'halbuild[slang]'",
        )


class ExternalProgram(_Preinstalled, frozen=True):
    """A program that a spec names."""

    command: str
    """A path from the spec's folder, or a name to look for in `PATH`."""
    root: str

    @property
    def name(self) -> str:
        return f"program {self.command}"

    def identity(self) -> Identity:
        """The program's file, and each earlier place in `PATH` where a new file would hide it."""
        return Identity(files=tuple(name_of(path, "program") for path in self.places()))

    def places(self) -> Iterator[str]:
        """Where the program is looked for. If it is found, that is the last place."""
        for folder in [""] if os.path.dirname(self.command) else os.get_exec_path():
            yield (path := os.path.join(self.root, folder, self.command))
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return


class Interpreter(_Preinstalled, frozen=True):
    """The Python that runs a user's functions. The name of an installed package's `.dist-info` has
    its version, so listings stand for all of them, wherever they are installed. A package that was
    installed from a folder or a URL can change and keep its version, so its files count."""

    name: str = "Python"

    def identity(self) -> Identity:
        files = []
        for folder in interpreter.package_folders():
            files.append(name_of(folder, "listing"))
            for metadata in sorted(Path(folder).glob("*.dist-info")):
                files += _directly_installed(metadata)
        return Identity(".".join(map(str, sys.version_info[:3])), tuple(files))


def _directly_installed(metadata: Path) -> Iterator[str]:
    """The files of a package that came from no index. Those that hold a path of this machine, which
    are its scripts and its metadata, are left out. An editable install's modules are inputs."""
    yield name_of(str(origin := metadata / "direct_url.json"), "kind")
    if origin.is_file():
        from importlib.metadata import Distribution

        package = Distribution.at(metadata)
        is_editable = re.search(rb'"editable"\s*:\s*true', origin.read_bytes())
        # conda builds each of its packages from a folder.
        if not is_editable and "conda" not in (package.read_text("INSTALLER") or ""):
            for file in package.files or ():
                if file.hash and file.parts[0] not in ("..", metadata.name):
                    yield str(metadata.parent / file)


SHADERC = CondaTool(
    "shaderc",
    pins=("shaderc==2026.3", "glslang==16.6.0", "spirv-tools==2026.4", "libjemalloc==5.3.1"),
    parts=(
        (library_file("shaderc_shared"), library_file("shaderc")),
        (library_file("SPIRV-Tools-shared"), library_file("SPIRV-Tools")),
        # Some distributions ship the optimiser only as a static library and a program.
        (library_file("SPIRV-Tools-opt"), program_file("spirv-opt")),
    ),
)
LLD = CondaTool("lld", pins=("lld==22.1.6",), parts=((program_file("ld.lld"),),))
CLANG = CondaTool(
    "clang", pins=("clang-22==22.1.5",), parts=((program_file("clang-22"), program_file("clang")),)
)
LLVMLITE = PythonTool("llvmlite", "_version.py")
JINJA = PythonTool("jinja2", "__init__.py")
SLANGPY = SlangTool("slangpy")
HALBUILD = PythonTool("halbuild")
PYTHON = Interpreter()

CONDA_TOOLS = (SHADERC, LLD, CLANG)


def jemalloc() -> str:
    """The library beside an installed `SHADERC`, for `LD_PRELOAD`. Empty if it cannot be used."""
    if own_toolchain() or "LD_PRELOAD" in os.environ or not SHADERC.installed():
        return ""
    path, shaderc = (str(SHADERC.prefix / library_file(name)) for name in ("jemalloc", "shaderc"))
    return path if libraries.can_preload_allocator(path, shaderc) else ""
