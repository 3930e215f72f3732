"""The `Workspace` that a worker gives to a step. It records what the step reads and makes."""

import errno
import hashlib
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import IO, Any, TypeVar, cast

import msgspec
from msgspec import Struct

from halbuild.cache.store import LostBlob, Store
from halbuild.errors import CompileError, Diagnostic, Location
from halbuild.host.files import Stamp, stamp_of
from halbuild.model.action import Digest, Record, Step, digest_of
from halbuild.model.views import Reads, View, digest_in, name_of, observe

T = TypeVar("T")

_RECENT_FILES = 64
_NO_FILE = errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG


class Places(Struct, frozen=True):
    """Where a step's files are."""

    root: str
    """The spec's folder."""
    store: str
    file_store: str
    """The store that `emitting` writes to."""
    last_files: Mapping[str, tuple[str, Stamp | None]]
    """For `revising`: each output's absolute path, and the stamp that the last run left it with."""


class StepJob:
    def __init__(
        self,
        places: Places,
        key: Digest,
        tools: Digest,
        inputs: Sequence[Sequence[Digest]],
        target: str,
        dumping: bool,
    ) -> None:
        self.inputs, self.target, self.root, self.dumping = inputs, target, places.root, dumping
        self.reads: Reads = {}
        self.emitted: dict[str, Digest] = {}
        self.dumps: dict[str, Digest] = {}
        self._places, self._key, self._tools = places, key, tools
        self._store = Store(places.store)
        self._contents: dict[str, bytes | None] = {}
        self._warnings: list[Diagnostic] = []

    def run(self, step: Step) -> Record:
        products = tuple(step.run(self))
        # The record has the digests of what was read, not of what is there now. If a file was
        # edited meanwhile, the record does not hold, and the next build runs the task again.
        warnings = tuple(self._warnings)
        return Record(self._key, self.reads, products, self.emitted, self.dumps, warnings)

    def read(self, path: str, view: View = "") -> bytes | None:
        if path not in self._contents:
            try:
                with open(os.path.join(self.root, path), "rb", buffering=0) as file:
                    self._contents[path] = _interned(path, file.readall())
            except OSError as error:
                if error.errno not in _NO_FILE:
                    raise
                self._contents[path] = self.reads[path] = None
        if (data := self._contents[path]) is not None:
            self.reads[name_of(path, view)] = digest_in(view, data)
        return data

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        if self.dumping:
            self.dumps[extension] = self.store(render().encode())

    def warn(self, warning: Diagnostic) -> None:
        if not self.dumping:  # The stage's own task has given the warning already.
            self._warnings.append(warning)

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        entry = digest_of(msgspec.msgpack.encode(["memo", self._tools, key]))
        if digest := self._store.entry(entry):
            with suppress(LostBlob):
                return self.load(digest.decode())
        data = compute()
        self._store.put_entry(entry, self.store(data).encode())
        return data

    def load(self, digest: Digest) -> bytes:
        return self._store.load(digest)

    def size(self, digest: Digest) -> int:
        return self._store.size(digest)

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
        if {again, self.reads.setdefault(path, digest)} != {digest}:
            raise CompileError("the file changed while it was read", Location(path))

    def observe(self, path: str, view: View) -> None:
        if (name := name_of(path, view)) not in self.reads:
            self.reads[name] = observe(os.path.join(self.root, name))

    def store(self, data: bytes) -> Digest:
        return self._store.put(data)

    def emit(self, path: str, digest: Digest) -> None:
        if os.path.isabs(path) or ".." in path.split("/"):
            raise CompileError(f"the output '{path}' would lie outside the build folder")
        self.emitted[path] = digest

    @contextmanager
    def emitting(self, path: str) -> Iterator[IO[bytes]]:
        with Store(self._places.file_store).putting() as blob:
            yield blob.file
        self.emit(path, blob.digest)

    @contextmanager
    def revising(self, path: str) -> Iterator[tuple[IO[bytes] | None, IO[bytes]]]:
        last, stamp = self._places.last_files.get(path, ("", None))
        stand_in = digest_of(f"{self._key} {path}".encode())
        with Store(self._places.file_store).putting(stand_in) as blob:
            with open(last, "rb") if stamp and stamp_of(last) == stamp else nullcontext() as before:
                yield before, blob.file
            if before and stamp_of(last) != stamp:
                raise CompileError("the file changed while it was read", Location(last))
        self.emit(path, stand_in)


_recent: dict[str, bytes] = {}


def _interned(path: str, data: bytes) -> bytes:
    """Thousands of variants read the same headers. Caches find the same object without hashing."""
    if (known := _recent.get(path)) == data:
        return known
    if len(_recent) >= _RECENT_FILES:
        _recent.clear()
    _recent[path] = data
    return data


@lru_cache(maxsize=4096)
def _decoded(store: str, digest: Digest, kind: Any) -> object:
    return msgspec.json.decode(Store(store).load(digest), type=kind)
