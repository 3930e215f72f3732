"""What the file system can say about a file, and the tricks that make writing one quick."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Stamp = tuple[int, int, int, int]
"""A file's mtime, ctime, size and inode. An editor can restore an mtime, but not a ctime."""

_SECOND = 10**9


def stamp_of(name: str) -> Stamp | None:
    """None if nothing is there. The name is a path, perhaps with a view after a NUL. A folder keeps
    its stamp whatever is put into it, unless the view is its listing or its stamp."""
    path, _, view = name.partition("\0")
    try:
        status = os.stat(path)
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode) and view not in ("listing", "stamp"):
        return 0, 0, 0, status.st_ino
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def is_live(path: str) -> bool:
    """Whether the system makes the contents of this absolute path up as they are read."""
    return path.startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith("/dev/shm/")


def in_one_tick(changed: int, moment: int) -> bool:
    """Whether an edit at `moment` might leave a file with the ctime `changed`, in nanoseconds.

    File times advance in ticks, which last up to 2 s on a file system that keeps no fractions.
    """
    return moment - changed <= (_SECOND // 50 if changed % _SECOND else 2 * _SECOND)


def preallocate(descriptor: int, size: int) -> None:
    """Without this, ext4 writes a whole file to disk before it renames it over an older one."""
    if sys.platform == "linux" and size and hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, size)


def free_in_background(path: str) -> Callable[[], None]:
    """Freeing a large file's blocks can take as long as writing them. This holds the file open,
    and returns a function to call once it has been replaced."""
    import threading

    if sys.platform == "win32" or not os.path.isfile(path):  # Windows cannot replace an open file.
        return lambda: None
    return threading.Thread(target=os.close, args=[os.open(path, os.O_RDONLY)]).start


def lock_byte(descriptor: int, offset: int, *, release: bool = False) -> bool:
    """Lock one byte of a file against other processes. Returns False if one of them holds it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, offset, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK if release else msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            mode = fcntl.LOCK_UN if release else fcntl.LOCK_EX | fcntl.LOCK_NB
            fcntl.lockf(descriptor, mode, 1, offset)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def closed_in_forks(descriptor: int) -> Iterator[None]:
    """For a lock or a pipe that must end with this process. The processes that `doit -n` forks may
    outlive it."""
    _closed_in_forks.add(descriptor)
    try:
        yield
    finally:
        _closed_in_forks.discard(descriptor)


def _after_fork() -> None:
    """File objects still have these descriptors, so the numbers must not become free."""
    while _closed_in_forks:
        os.dup2(null := os.open(os.devnull, os.O_RDWR), _closed_in_forks.pop(), inheritable=False)
        os.close(null)


_closed_in_forks: set[int] = set()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
