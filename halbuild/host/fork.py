"""State that survives `fork`. A child has only the thread that forked, so a lock that another
thread held is never released there."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar

T = TypeVar("T")

fork_lock = threading.RLock()
"""`os.fork` waits while another thread holds this. It is for work that takes locks which cannot
be replaced in a child, as imports and LLVM do, or that opens pipes which a child must not keep.
That work must not wait for another thread, since the forking one may hold other locks."""

_process = os.getpid()


def process_id() -> int:
    """`os.getpid` without the system call, which in a sandbox costs as much as a launch."""
    return _process


def _enter_child() -> None:
    global _process
    _process = os.getpid()
    fork_lock.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=fork_lock.acquire,
        after_in_parent=fork_lock.release,
        after_in_child=_enter_child,
    )


@cache
def keep_exit_handlers_from_children() -> None:
    """From now on, a forked child ends without native exit handlers. Those of NVIDIA's Vulkan
    driver crash there, and the parent then hangs as it exits.

    glibc runs the last handler first. So once Python has finished, the two that a child adds flush
    C's files and end the process with its status. It adds them only as it exits, since another
    thread may have held their lock at the fork."""
    import atexit
    import ctypes

    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        parent = _process

        @atexit.register
        def end_early() -> None:
            if _process != parent:
                libc.on_exit(libc._exit, None)
                libc["__cxa_atexit"](libc.fflush, None, None)


class PerProcess(Generic[T]):
    """A value that each process makes for itself, on first use."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        if (process := _process) not in self._values:
            self._values.setdefault(process, self._make())  # Of two threads, the first wins.
        return self._values[process]
