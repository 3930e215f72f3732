"""A file that is on no disk."""

import ctypes
import os
from io import FileIO

_CLOSE_ON_EXEC = 1


def memory_file() -> FileIO:
    # conda's Pythons are built for an old glibc, and so have no `os.memfd_create`.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"halbuild", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return FileIO(descriptor, "r+")
