"""Measures, shrinks and checks a cache, while builds go on using it.

A build only looks at the store's tally of what was written. When that is over the size limit, a
separate process walks the cache and evicts.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from halbuild.cache.store import Store, space_for
from halbuild.errors import CompileError, Diagnostic, HalbuildError, Location, UsageError
from halbuild.host import locks
from halbuild.host.background import run_detached
from halbuild.model.action import Digest

_DEFAULT_LIMIT = "5G"
_UNITS = ("", "K", "M", "G", "T")
_DIGEST = re.compile("[0-9a-f]{64}")
_TEMPORARY = re.compile("[0-9a-f]{24}")
_LOCK = "pruning"
_WAYS_OUT = "give --cache or HALBUILD_CACHE another folder, or build with --no-cache"
_ABANDONED_SECONDS = 3600
_FILL = 0.8  # Pruning goes down to this share of the limit, so that it is seldom needed.


class Item(NamedTuple):
    kind: Literal["entries", "blobs"]
    name: Digest
    path: str
    size: int
    touched: int
    """Nanoseconds since the epoch."""


def size_limit(given: str | None) -> int:
    """The limit in bytes, from text like `500M`."""
    text = given or _DEFAULT_LIMIT
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.strip().upper())
    if not found:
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
    """If an error is at a file of the cache, say so, and name the ways out."""
    if not (folder and fault.where and Store(folder).owns(fault.where.path)):
        return fault
    message = f"cannot use the cache: {fault.message}"
    return replace(fault, message=message, where=Location(folder), hint=fault.hint or _WAYS_OUT)


def _make(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        message = f"cannot make the cache: {error.strerror}"
        raise HalbuildError(message, Location(folder), hint=_WAYS_OUT) from None


def running_since(folder: str) -> list[int]:
    """When each build that is using the cache began, in the file system's nanoseconds."""
    times = []
    for lease in _scan(os.path.join(folder, "builds")):
        with suppress(FileNotFoundError, PermissionError), open(lease, "rb") as file:
            if not locks.lock(file, shared=True, wait=False):
                times.append(os.fstat(file.fileno()).st_mtime_ns)
            elif lease.name.endswith(".lease"):  # Its build was killed.
                os.unlink(lease)
    return times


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


def items(folder: str) -> list[Item]:
    """List only files that a store would write, because the folder may hold the user's own."""
    found = []
    for kind in ("entries", "blobs"):
        for shard in _scan(os.path.join(folder, kind)):
            for file in _scan(shard.path):
                if _DIGEST.fullmatch(file.name) and file.name[:2] == shard.name:
                    with suppress(FileNotFoundError):
                        status = file.stat()
                        size = space_for(status.st_size)
                        found.append(Item(kind, file.name, file.path, size, status.st_mtime_ns))
    return found


def prune(folder: str, size: int) -> list[Item]:
    """Evict what was used longest ago, until the rest fits in `size` bytes."""
    if not os.path.isdir(folder):
        return []
    with open(os.path.join(folder, _LOCK), "ab") as lock:
        locks.lock(lock)
        return _prune(folder, size, size)


def prune_unless_busy(folder: str, limit: int) -> None:
    with open(os.path.join(folder, _LOCK), "ab") as lock:
        if locks.lock(lock, wait=False):
            _prune(folder, limit, int(limit * _FILL))


def verify(folder: str) -> tuple[list[Item], list[Item]]:
    """Remove damaged items. Returns every item that was found, and the damaged ones."""
    store, everything = Store(folder, touching=False), items(folder)
    damaged = [
        item for item in everything if os.path.exists(item.path) and not _is_intact(store, item)
    ]
    for item in damaged:
        with suppress(FileNotFoundError):
            os.unlink(item.path)
    return everything, damaged


def _is_intact(store: Store, item: Item) -> bool:
    if item.kind == "entries":
        return store.entry(item.name) is not None
    return store.is_whole(item.name)


def _prune(folder: str, limit: int, goal: int) -> list[Item]:
    store = Store(folder, touching=False)
    tallied, everything = store.tally(), items(folder)
    size = sum(item.size for item in everything)
    evicted = []
    # A running build relies on the blobs that it has written, so those are kept.
    keep_since = min(running_since(folder), default=float("inf"))
    for item in _least_recent_first(store, everything) if size > limit else ():
        if size <= goal:
            break
        with suppress(FileNotFoundError):
            if os.stat(item.path).st_mtime_ns == item.touched < keep_since:
                os.unlink(item.path)
                evicted.append(item)
                size -= item.size
    store.set_tally(size + max(0, store.tally() - tallied))
    _remove_abandoned(folder)
    return evicted


def _remove_abandoned(folder: str) -> None:
    """Delete the temporary files that killed builds left."""
    for file in _scan(os.path.join(folder, "tmp")):
        with suppress(FileNotFoundError):
            age = time.time() - file.stat().st_mtime
            if _TEMPORARY.fullmatch(file.name) and age > _ABANDONED_SECONDS:
                os.unlink(file.path)


def _least_recent_first(store: Store, everything: list[Item]) -> list[Item]:
    """A blob counts as used whenever an entry that names it is, and so outlives that entry."""
    named: dict[Digest, int] = {}
    for item in everything:
        if item.kind == "entries":
            for digest in _DIGEST.findall((store.entry(item.name) or b"").decode("latin-1")):
                named[digest] = max(named.get(digest, 0), item.touched)

    def used(item: Item) -> tuple[int, bool]:
        return max(item.touched, named.get(item.name, 0)), item.kind == "blobs"

    return sorted(everything, key=used)


def _scan(folder: str) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        return list(entries)
    return []
