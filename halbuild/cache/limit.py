"""Keeps a cache under its size limit without slowing small builds.

A build only looks at the store's tally of what was written. When that is over the limit, a process
of its own walks the cache and evicts.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from halbuild.cache.store import Store
from halbuild.errors import CompileError, Diagnostic, HalbuildError, Location, UsageError
from halbuild.host import locks
from halbuild.host.background import run_detached

DEFAULT_LIMIT = "5G"

_UNITS = ("", "K", "M", "G", "T")
_WAYS_OUT = "give --cache or HALBUILD_CACHE another folder, or build with --no-cache"


def size_limit(given: str | None) -> int:
    """The limit in bytes, from text like `500M`."""
    text = given or DEFAULT_LIMIT
    if not (
        found := re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.strip().upper())
    ):
        hint = "give --cache-size or HALBUILD_CACHE_SIZE a size such as 500M or 20G"
        raise UsageError(f"the cache's size is '{text}', which is no size", hint=hint)
    return int(float(found[1]) * (1 << 10 * _UNITS.index(found[2] or "")))


def readable_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.1f} {_UNITS[power]}iB" if power else f"{size} B"


@contextmanager
def using(folder: str, limit: int) -> Iterator[None]:
    """Wraps a build. Nothing that is written to the cache meanwhile is evicted."""
    try:
        _make(folder)
        with _lease(folder):
            yield
    except OSError as error:
        (fault,) = CompileError.of_system(error).diagnostics
        if (explained := explain(fault, folder)) is fault:
            raise
        raise HalbuildError.of([explained]) from None
    finally:
        if Store(folder).tally() > limit and os.access(folder, os.W_OK):
            call = f"upkeep.prune_unless_busy({os.fspath(folder)!r}, {limit})"
            with suppress(OSError):  # The build is done, and the next one will try again.
                run_detached(f"from halbuild.cache import upkeep; {call}")


def explain(fault: Diagnostic, folder: str | None) -> Diagnostic:
    """If a system's error is at a file of the cache, say so, and name the ways out."""
    if not (folder and fault.where and Store(folder).owns(fault.where.path)):
        return fault
    message = f"cannot use the cache: {fault.message}"
    return replace(fault, message=message, where=Location(folder), hint=fault.hint or _WAYS_OUT)


def running_since(folder: str) -> list[int]:
    """When each build that is using the cache began, in the file system's nanoseconds."""
    times = []
    with suppress(FileNotFoundError), os.scandir(os.path.join(folder, "builds")) as leases:
        for lease in leases:
            with suppress(FileNotFoundError, PermissionError), open(lease, "rb") as file:
                if not locks.lock(file, shared=True, wait=False):
                    times.append(os.fstat(file.fileno()).st_mtime_ns)
                elif lease.name.endswith(".lease"):  # Its build was killed.
                    os.unlink(lease)
    return times


def _make(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        message = f"cannot make the cache: {error.strerror}"
        raise HalbuildError(message, Location(folder), hint=_WAYS_OUT) from None


@contextmanager
def _lease(folder: str) -> Iterator[None]:
    """Mark a running build with a file that is locked before it is named, or it would look dead."""
    path = os.path.join(folder, "builds", os.urandom(8).hex())
    with ExitStack() as stack:
        with suppress(OSError):  # A read-only cache can still be used.
            os.makedirs(os.path.dirname(path), exist_ok=True)
            locks.lock(stack.enter_context(open(path, "xb")))
            os.rename(path, f"{path}.lease")
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(f"{path}.lease")
