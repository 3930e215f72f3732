"""Starting and ending worker processes, together with the programs that they start."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

# The compilers allocate and free megabytes for each kernel, in small pieces. By default glibc would
# return that memory each time, and keep the pieces in bins that scatter the next kernel's data.
_MALLOC = {"trim_threshold": 1 << 28, "mmap_threshold": 1 << 25, "mxfast": 0, "hugetlb": 1}
_TUNING = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{k}={v}" for k, v in _MALLOC.items())}
# Python would order the sets of a user's generator anew in each worker, or drop its `assert`s.
_FIXED = {"PYTHONHASHSEED": "0", "PYTHONOPTIMIZE": ""}


def start(command: Sequence[str], log: IO[bytes], allocator: str) -> "subprocess.Popen[bytes]":
    """A process in a group of its own, which Ctrl-C does not reach.

    An `allocator` is a library that replaces glibc's `malloc`. Other systems ignore it.
    """
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env=({"LD_PRELOAD": allocator} if allocator else _TUNING) | os.environ | _FIXED,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


@contextmanager
def starting_workers() -> Iterator[None]:
    """Explains why the system would not start a process or a thread."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't start new thread" not in str(error):
            raise
        from halbuild.errors import FEWER_JOBS, HalbuildError

        cause = getattr(error, "strerror", None) or error
        if program := getattr(error, "filename", None):
            raise HalbuildError(f"cannot start a worker with {program}: {cause}") from None
        raise HalbuildError(f"cannot start a worker: {cause}", hint=FEWER_JOBS) from None


def kill_group(leader: int) -> None:
    """Kill a process that `start` gave, and its children."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)


def describe_exit(status: int) -> str:
    return (status < 0 and signal.strsignal(-status)) or f"exit status {status}"


def open_file_limit() -> int:
    if sys.platform == "win32":
        return 8192
    import resource

    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
