"""Loading a shared library from its bytes, in such a way that debuggers and profilers find it.

Those read a library's symbols from its file, and perf does so after the process has ended. So a
copy stays in `$TMPDIR/halbuild-<uid>`, where that can be written and executed.
"""

import ctypes
import hashlib
import os
import stat
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from halbuild.host.memory import load_from_memory

_KEPT_BYTES = 64 << 20
"""The copies that earlier processes left are cut down to this size."""


def load_library(binary: bytes) -> ctypes.CDLL:
    """The library stays for the rest of the process's life. Raises OSError."""
    with suppress(OSError):
        return _load_copy(binary)
    return load_from_memory(binary)


def _load_copy(binary: bytes) -> ctypes.CDLL:
    path = _private_folder() / f"kernels-{hashlib.sha256(binary).hexdigest()[:16]}.so"
    if path.exists() and path.read_bytes() == binary:
        path.touch()
        return ctypes.CDLL(str(path))
    _remove_old_copies(path.parent)
    # Writing in place would crash another process that has the file mapped.
    unfinished = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        unfinished.write_bytes(binary)
        unfinished.replace(path)
        return ctypes.CDLL(str(path))
    except OSError:
        unfinished.unlink(missing_ok=True)
        path.unlink(missing_ok=True)
        raise


def _private_folder() -> Path:
    """Whoever else could write to the folder could run code in this process."""
    if sys.platform == "win32":
        raise OSError("Windows has no user ids")
    # `tempfile` would fall back to the working folder.
    folder = Path(os.environ.get("TMPDIR") or "/tmp", f"halbuild-{os.geteuid()}").absolute()
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not this user's alone")
    return folder


@cache
def _remove_old_copies(folder: Path) -> None:
    """This runs once, so that a process never removes the copies that it has made."""
    files, total = [], 0
    for path in folder.glob("kernels-*"):
        with suppress(FileNotFoundError):  # Another process has removed it.
            files.append(((status := path.stat()).st_mtime, status.st_size, path))
    for _, size, path in sorted(files, reverse=True):
        if (total := total + size) > _KEPT_BYTES:
            path.unlink(missing_ok=True)
