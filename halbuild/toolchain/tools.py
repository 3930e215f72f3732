"""The tools that halbuild pins, and where each one's files are."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from halbuild.errors import ToolchainError
from halbuild.host.machine import user_cache
from halbuild.model.tool import Identity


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
        return Path(user_cache("toolchains"), f"{self.name}-{os.uname().machine}-{pins}")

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
        libraries = (path for file in files for path in file.parents[1].glob("lib/*.so*"))
        related = {path.resolve() for path in libraries if path.name.startswith(_COMPILERS)}
        return Identity(files=tuple(map(str, [*files, *sorted(related)])))

    def installed(self) -> bool:
        return bool(own_toolchain()) or (self.prefix / _COMPLETE).exists()

    def install(self) -> None:
        if self.installed():
            return
        self.prefix.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{self.prefix}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.installed():
                return
            # Conda prefixes cannot be moved, so a marker stands in for an atomic rename.
            shutil.rmtree(self.prefix, ignore_errors=True)
            self._download(lock.fileno())
            (self.prefix / _COMPLETE).touch()

    def _download(self, lock: int) -> None:
        # rattler starts threads, which a process that doit may fork must not have. The child
        # inherits the lock, so that it still excludes other installs if this process is killed.
        script = Path(__file__).with_name("download.py")
        channel = os.environ.get("HALBUILD_CONDA_CHANNEL", "conda-forge")
        arguments = [channel, user_cache("downloads"), str(self.prefix), *self.pins]
        command = [sys.executable, "-P", str(script), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, pass_fds=[lock])
        if done.returncode:
            raise ToolchainError(
                f"cannot install {self.name} ({', '.join(self.pins)}) from {channel}: "
                + done.stderr.strip(),
                hint="run `halbuild toolchain --install` once with a network, or set "
                "HALBUILD_CONDA_CHANNEL to a mirror, or set HALBUILD_TOOLCHAIN to a folder that "
                "has the tools, such as the Vulkan SDK",
            )


_COMPLETE = ".halbuild-complete"
_COMPILERS = ("libglslang", "libSPIRV", "libLLVM", "libclang-cpp", "liblld")


class PythonTool(Struct, frozen=True):
    """A Python package that generates code. pip has installed it."""

    name: str
    version_file: str = ""
    """The file that changes with each release. Without one, every file counts."""

    def identity(self) -> Identity:
        found = importlib.util.find_spec(self.name)
        if not found or not found.origin:
            raise ToolchainError(f"{self.name} is not installed", hint=f"pip install {self.name}")
        if not found.submodule_search_locations:
            return Identity(files=(found.origin,))
        folder = Path(found.origin).parent
        if self.version_file:
            return Identity(files=(str(folder / self.version_file),))
        files = (
            os.path.join(parent, name)
            for parent, _, names in os.walk(folder)
            for name in names
            if not parent.endswith("__pycache__")
        )
        return Identity(files=tuple(sorted(files)))

    def installed(self) -> bool:
        return True

    def install(self) -> None:
        pass


SHADERC = CondaTool(
    "shaderc",
    pins=("shaderc==2026.3", "glslang==16.6.0", "spirv-tools==2026.4", "libjemalloc==5.3.1"),
    parts=(
        ("lib/libshaderc_shared.so", "lib/libshaderc.so"),
        ("lib/libSPIRV-Tools-shared.so", "lib/libSPIRV-Tools.so"),
        # Some distributions ship the optimiser only as a static library and a program.
        ("lib/libSPIRV-Tools-opt.so", "bin/spirv-opt"),
    ),
)
LLD = CondaTool("lld", pins=("lld==22.1.6",), parts=(("bin/ld.lld",),))
CLANG = CondaTool("clang", pins=("clang-22==22.1.5",), parts=(("bin/clang-22", "bin/clang"),))
LLVMLITE = PythonTool("llvmlite", "_version.py")
HALBUILD = PythonTool("halbuild")

CONDA_TOOLS = (SHADERC, LLD, CLANG)


def jemalloc() -> str:
    """The library beside an installed `SHADERC`, for `LD_PRELOAD`. Empty if it cannot be used."""
    path = str(SHADERC.prefix / "lib/libjemalloc.so.2")
    # The variable is split at spaces and colons, and jemalloc aborts on larger pages than it knows.
    usable = {" ", ":"}.isdisjoint(path) and os.sysconf("SC_PAGESIZE") == 4096
    return path if usable and not own_toolchain() else ""
