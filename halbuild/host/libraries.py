"""Native libraries and programs: what their files are called, and how they are loaded."""

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from halbuild.errors import ToolchainError
from halbuild.host.fork import fork_lock
from halbuild.host.start_up import starting_up

# Where conda puts native files in a prefix, and the paths of a library and a program from there.
_ROOT, _LIBRARY, _PROGRAM = {
    "darwin": ("", "lib/lib{}.dylib", "bin/{}"),
    "win32": ("Library/", "bin/{}.dll", "bin/{}.exe"),
}.get(sys.platform, ("", "lib/lib{}.so", "bin/{}"))

SEARCH_VARIABLE = {"darwin": "DYLD_LIBRARY_PATH", "win32": "PATH"}.get(
    sys.platform, "LD_LIBRARY_PATH"
)
"""The environment variable that tells a program where its libraries are."""

_LOAD_WITHOUT_CORE_DUMP = """
import ctypes, sys
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
ctypes.CDLL(sys.argv[1])
"""


def library_file(name: str) -> str:
    return _ROOT + _LIBRARY.format(name)


def program_file(name: str) -> str:
    return _ROOT + _PROGRAM.format(name)


def is_library(path: Path) -> bool:
    return path.suffix == Path(_LIBRARY).suffix


def libraries_beside(file: Path, prefix: str) -> Iterator[Path]:
    """The libraries of the same installation as `file` whose names start with `prefix`."""
    return file.parents[1].glob(_LIBRARY.format(f"{prefix}*") + "*")


@cache
def can_preload_allocator(path: str, library: str) -> bool:
    """Whether a process that has this `malloc` can load a library without a complaint.

    jemalloc aborts on pages over 4 KiB, and `LD_PRELOAD` is split at spaces and colons. Under some
    builds of glibc, such as Ubuntu 24.04's, it crashes once a library with thread-local data loads.
    """
    if sys.platform == "linux" and os.sysconf("SC_PAGESIZE") == 4096:
        import subprocess

        command = [sys.executable, "-I", "-S", "-c", _LOAD_WITHOUT_CORE_DUMP, library]
        variables = os.environ | {"LD_PRELOAD": path}
        with suppress(OSError, subprocess.TimeoutExpired), fork_lock:  # No fork may keep the pipes.
            done = subprocess.run(command, env=variables, capture_output=True, timeout=5)
            return not (done.returncode or done.stderr)
    return False


@starting_up()
def load_library(path: Path, prototypes: Mapping[str, tuple[Any, ...]]) -> ctypes.CDLL:
    """`prototypes` gives each function's result type, and then its argument types."""
    try:
        library = ctypes.CDLL(str(path))
        for name, (result, *arguments) in prototypes.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise ToolchainError(
            f"cannot load {path}: {error}",
            hint="`halbuild toolchain` shows where the tools come from",
        ) from error
    return library
