"""Loading shared libraries from memory, so that no folder has to be writable and executable."""

import ctypes
import hashlib
import itertools
from io import BufferedWriter

from halbuild.errors import PackageError
from halbuild.memory_file import memory_file

_loaded: dict[bytes, ctypes.CDLL] = {}
_serials = itertools.count(1)


def load_library(binary: bytes) -> ctypes.CDLL:
    """Libraries stay loaded, since worker threads may be waiting in one. Equal ones load once."""
    digest = hashlib.sha256(binary).digest()
    if digest not in _loaded:
        with BufferedWriter(memory_file()) as file:
            file.write(binary)
            file.flush()
            try:
                _loaded[digest] = ctypes.CDLL(_fresh_path(file.fileno()))
            except OSError as error:
                raise PackageError(str(error).partition(": ")[2]) from None
    return _loaded[digest]


def _fresh_path(descriptor: int) -> str:
    """A spelling of the descriptor's path that was never used before.

    Descriptors are reused, and dlopen answers a path that it knows with the library it got then.
    """
    padding = f"{next(_serials):b}".replace("0", "/").replace("1", "./")
    return f"/proc/self/fd/{padding}{descriptor}"
