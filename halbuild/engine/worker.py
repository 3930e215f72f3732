"""A worker process. It runs steps, one at a time, for as long as its parent lives.

Compilers run inside it, so their set-up is paid once and their crashes cost one task.
"""

import fcntl
import gc
import hashlib
import importlib
import os
import pickle
import select
import signal
import time
import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import IO, Any, NamedTuple, TypeVar, cast

import msgspec
from msgspec import Struct

from halbuild.cache.store import LostBlob, Store
from halbuild.engine.history import Span
from halbuild.engine.snapshot import Untouched
from halbuild.errors import CompileError, Diagnostic, HalbuildError, Location
from halbuild.model.action import Digest, Record, Step, digest_of

T = TypeVar("T")

_RECENT_FILES = 64


class Order(Struct, frozen=True):
    key: Digest
    tools: Digest
    step: Step
    inputs: Sequence[Sequence[Digest]]
    root: str
    target: str
    dumping: bool
    store: str
    file_store: str
    """Where `emitting` writes."""
    last_files: Mapping[str, Untouched]
    """For `revising`, by path under the build folder."""


class _Job:
    """The `Workspace` of one order."""

    def __init__(self, order: Order) -> None:
        self.inputs = order.inputs
        self.target = order.target
        self.root = order.root
        self.dumping = order.dumping
        self._order = order
        self._store = Store(order.store)
        self._reads: dict[str, bytes | None] = {}
        self.digests: dict[str, Digest | None] = {}
        self.emitted: dict[str, Digest] = {}
        self._dumps: dict[str, Digest] = {}
        self._warnings: list[Diagnostic] = []

    def run(self) -> Record:
        products = tuple(self._order.step.run(self))
        # The record has the digests of what was read, not of what is there now. If a file was
        # edited meanwhile, the record does not hold, and the next build runs the task again.
        key, warnings = self._order.key, tuple(self._warnings)
        return Record(key, self.digests, products, self.emitted, self._dumps, warnings)

    def read(self, path: str) -> bytes | None:
        if path not in self._reads:
            try:
                with open(os.path.join(self.root, path), "rb", buffering=0) as file:
                    data = file.readall()
                self._reads[path], self.digests[path] = _hashed(path, data)
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
                self._reads[path] = self.digests[path] = None
        return self._reads[path]

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        if self.dumping:
            self._dumps[extension] = self.store(render().encode())

    def warn(self, warning: Diagnostic) -> None:
        self._warnings.append(warning)

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        entry = digest_of(msgspec.msgpack.encode(["memo", self._order.tools, key]))
        if digest := self._store.entry(entry):
            with suppress(LostBlob):
                return self.load(digest.decode())
        data = compute()
        self._store.put_entry(entry, self.store(data).encode())
        return data

    def load(self, digest: Digest) -> bytes:
        return self._store.load(digest)

    def decoded(self, digest: Digest, kind: type[T]) -> T:
        return cast(T, _decoded(self._store.folder, digest, cast(Hashable, kind)))

    def chunks(self, digest: Digest) -> Iterator[bytes]:
        return self._store.chunks(digest)

    @contextmanager
    def reading(self, path: str) -> Iterator[IO[bytes]]:
        with open(os.path.join(self.root, path), "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            yield file
            file.seek(0)
            again = hashlib.file_digest(file, "sha256").hexdigest()
        if {again, self.digests.setdefault(path, digest)} != {digest}:
            raise CompileError("the file changed while it was read", Location(path))

    def store(self, data: bytes) -> Digest:
        return self._store.put(data)

    def emit(self, path: str, digest: Digest) -> None:
        if os.path.isabs(path) or ".." in path.split("/"):
            raise CompileError(f"the output '{path}' would lie outside the build folder")
        self.emitted[path] = digest

    @contextmanager
    def emitting(self, path: str) -> Iterator[IO[bytes]]:
        with Store(self._order.file_store).putting() as blob:
            yield blob.file
        self.emit(path, blob.digest)

    @contextmanager
    def revising(self, path: str) -> Iterator[tuple[IO[bytes] | None, IO[bytes]]]:
        last = self._order.last_files.get(path)
        stand_in = digest_of(f"{self._order.key} {path}".encode())
        with Store(self._order.file_store).putting(stand_in) as blob:
            with open(last.path, "rb") if last and last.holds() else nullcontext() as before:
                yield before, blob.file
            if last and before and not last.holds():
                raise CompileError("the file changed while it was read", Location(last.path))
        self.emit(path, stand_in)


_recent: dict[str, tuple[bytes, Digest]] = {}


def _hashed(path: str, data: bytes) -> tuple[bytes, Digest]:
    """Thousands of variants read the same headers, and comparing is quicker than hashing."""
    if (known := _recent.get(path)) and known[0] == data:
        return known
    if len(_recent) >= _RECENT_FILES:
        _recent.clear()
    known = _recent[path] = data, digest_of(data)
    return known


@lru_cache(maxsize=4096)
def _decoded(store: str, digest: Digest, kind: Any) -> object:
    return msgspec.json.decode(Store(store).load(digest), type=kind)


class Failure(Struct, frozen=True):
    error: HalbuildError | LostBlob
    reads: dict[str, Digest | None]


class Reply(NamedTuple):
    outcome: Record | Failure
    span: Span
    said: str = ""
    """What the process printed meanwhile, which its parent fills in."""


def _reply(order: Order) -> Reply:
    start, worker = time.time(), f"{os.uname().nodename}:{os.getpid()}"
    return Reply(_outcome(order), Span(worker, start, time.time()))


def _outcome(order: Order) -> Record | Failure:
    job = _Job(order)
    try:
        return job.run()
    except (HalbuildError, LostBlob) as error:
        return Failure(error, job.digests)
    except OSError as error:
        where = Location(os.fsdecode(error.filename)) if error.filename else None
        return Failure(CompileError(error.strerror or str(error), where), job.digests)
    except Exception:
        message = f"internal error\n{traceback.format_exc().rstrip()}"
        return Failure(CompileError(message), job.digests)


def _die_with_parent(lifeline: int) -> None:
    """Have the kernel kill this process group, linkers and all, when the parent's end closes."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def main(lifeline: int, preload: Sequence[str]) -> None:
    _die_with_parent(lifeline)
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a tool prints must not reach the pipe
    gc.disable()
    for module, _, function in (name.partition(":") for name in preload):
        loaded = importlib.import_module(module)
        if function and not select.select([orders], [], [], 0)[0]:  # only while there is no work
            with suppress(HalbuildError):  # the task that needs it will say so
                getattr(loaded, function)()
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_reply(pickle.load(orders)), replies)
            replies.flush()
