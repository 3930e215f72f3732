"""State that survives `fork`. A child has only the thread that forked, so a lock that another
thread held is never released there."""

import os
import sys
import threading
from collections.abc import Callable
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


class PerProcess(Generic[T]):
    """A value that each process makes for itself, on first use."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        if (process := _process) not in self._values:
            self._values.setdefault(process, self._make())  # Of two threads, the first wins.
        return self._values[process]
