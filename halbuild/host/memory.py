"""Files that are on no disk, so that no folder has to be writable or executable.

A system without Linux's `memfd_create` gets temporary files instead.
"""

import ctypes
import itertools
import os
import sys
from io import BufferedWriter, FileIO

_CLOSE_ON_EXEC = 1
_MOST_KEPT_OPEN = 256
"""A process may have as few as 1,024 descriptors, and a package more libraries than that."""
_serials = itertools.count(1)


def memory_file() -> FileIO:
    """An empty, unbuffered file that has no name."""
    if (descriptor := _memfd_create()) < 0:
        import tempfile

        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    return FileIO(descriptor, "r+")


def load_from_memory(binary: bytes) -> ctypes.CDLL:
    """Load a shared library for the rest of the process's life. Raises OSError."""
    serial = next(_serials)
    if os.path.isdir("/proc/self/fd"):
        with BufferedWriter(memory_file()) as file:
            file.write(binary)
            file.flush()
            # A debugger opens this path too, so the path names the process, and the file stays
            # open. In gdb, /proc/self/fd/N may be one of its own pipes, which it reads for ever.
            descriptor = os.dup(file.fileno()) if serial <= _MOST_KEPT_OPEN else file.fileno()
            # Descriptors are reused, and dlopen answers a path that it has seen with the library
            # that it loaded then. So each load spells the path in a new way.
            padding = f"{serial:b}".replace("0", "/").replace("1", "./")
            return ctypes.CDLL(f"{os.path.realpath('/proc/self/fd')}/{padding}{descriptor}")
    import tempfile

    with tempfile.NamedTemporaryFile(prefix=f"halbuild-{serial}-") as named:
        named.write(binary)
        named.flush()
        return ctypes.CDLL(named.name)


def map_code(code: bytes) -> int:
    """The address of machine code that stays for the rest of the process's life. Raises OSError.

    It is mapped from a file, as a library is, so no page is ever both writable and executable.
    """
    read_and_run, private = 0b101, 2
    mmap = ctypes.CDLL(None, use_errno=True).mmap
    mmap.restype = ctypes.c_ssize_t
    with memory_file() as file:
        file.write(code)
        size, offset = ctypes.c_size_t(len(code)), ctypes.c_int64(0)
        address = int(mmap(None, size, read_and_run, private, file.fileno(), offset))
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return address


def _memfd_create() -> int:
    """Negative on failure. conda's Pythons are built for an old glibc, and lack the one in `os`."""
    if sys.platform == "linux" and (create := getattr(ctypes.CDLL(None), "memfd_create", None)):
        return int(create(b"halbuild", _CLOSE_ON_EXEC))
    return -1
