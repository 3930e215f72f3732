"""A folder of blobs named by their digests, and of small entries named by task keys.

Any number of processes may use one store without a lock: every file appears by a rename, and is
checked when it is read. What is damaged counts as missing. A file's mtime says when it was last
used, and the length of the file `tally` how many blocks have been written.
"""

import errno
import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, TypeVar

import msgspec
from msgspec import Struct

from halbuild.host.files import preallocate
from halbuild.model.action import Digest, Record, digest_of

T = TypeVar("T")

_VERSIONS_KEPT = 32
_CHUNK_BYTES = 1 << 20
_BLOCK_BYTES = 4096
_TOUCH_SECONDS = 3600  # A new package reads every binary, and need not touch them all.
_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_RECORDS = msgspec.json.Decoder(list[Record])


class LostBlob(Exception):
    """A blob was evicted or damaged, and whatever made it must run again."""

    @property
    def digest(self) -> Digest:
        return str(self.args[0])


class NewBlob(Struct):
    file: IO[bytes]
    digest: Digest = ""
    """It is set once the blob is written."""


class Store:
    def __init__(self, folder: str, *, touching: bool = True) -> None:
        """Without `touching`, reading something does not count as using it."""
        self.folder, self.scratch = folder, f"{folder}/tmp"
        self._touching = touching

    def load(self, digest: Digest) -> bytes:
        return b"".join(self.chunks(digest))

    def chunks(self, digest: Digest) -> Iterator[bytes]:
        """Read a blob that need not fit in memory. Damage is found only at its end."""
        path, seen = self._path("blobs", digest), hashlib.sha256()
        with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if time.time() - status.st_mtime > _TOUCH_SECONDS:
                self._touch(path)
            while chunk := file.read(min(status.st_size + 1, _CHUNK_BYTES)):
                seen.update(chunk)
                yield chunk
            if seen.hexdigest() == digest:
                return
            os.unlink(path)
        raise LostBlob(digest)

    def has(self, digest: Digest) -> bool:
        return os.path.exists(self._path("blobs", digest))

    def owns(self, path: str) -> bool:
        """Whether an absolute path is the store's. Its folder may hold the user's files too."""
        top = os.path.isabs(path) and os.path.relpath(path, self.folder).partition(os.sep)[0]
        return top in (os.curdir, "blobs", "entries", "tally", "tmp")

    def is_whole(self, digest: Digest) -> bool:
        with suppress(LostBlob):
            for _ in self.chunks(digest):
                pass
            return True
        return False

    def size(self, digest: Digest) -> int:
        try:
            return os.stat(self._path("blobs", digest)).st_size
        except FileNotFoundError:
            raise LostBlob(digest) from None

    def put(self, data: bytes) -> Digest:
        digest = digest_of(data)
        path = self._path("blobs", digest)
        if _read(path) == data:
            self._touch(path)
        else:
            self.write(path, [data])
            self._count(len(data))
        return digest

    @contextmanager
    def putting(self, stand_in: Digest = "") -> Iterator[NewBlob]:
        """Write a blob that need not fit in memory. With a `stand_in` for its digest, it is not
        hashed, and is good only for `move_out`."""
        with _temporary(self.scratch, _CHUNK_BYTES) as file:
            yield (blob := NewBlob(file))
            file.flush()
            blob.digest = stand_in or _digest(file)
            preallocate(file.fileno(), file.tell())
            self._adopt(file, blob.digest)

    @contextmanager
    def receiving(self, digest: Digest) -> Iterator[IO[bytes]]:
        """Write a blob from elsewhere. Raises LostBlob, and keeps nothing, if it is damaged."""
        with _temporary(self.scratch) as file:
            yield file
            if _digest(file) != digest:
                raise LostBlob(digest)
            self._adopt(file, digest)

    def move_out(self, digest: Digest, destination: str) -> None:
        """Turn a blob into a file on the same file system, without copying it."""
        try:
            _rename(self._path("blobs", digest), destination)
        except FileNotFoundError:
            raise LostBlob(digest) from None

    def records(self, key: Digest) -> list[Record]:
        """The results for a key, newest first: one for each state of the files that it read."""
        entry = self.entry(key)
        return _RECORDS.decode(entry) if entry else []

    def add_record(self, record: Record) -> None:
        others = [other for other in self.records(record.key) if other.reads != record.reads]
        self.put_entry(record.key, msgspec.json.encode([record, *others][:_VERSIONS_KEPT]))

    def entry(self, key: Digest) -> bytes | None:
        path = self._path("entries", key)
        checksum, _, value = (_read(path) or b"").partition(b"\n")
        if checksum != _checksum(key, value):
            return None
        self._touch(path)
        return value

    def put_entry(self, key: Digest, value: bytes) -> None:
        self.write(self._path("entries", key), [data := _checksum(key, value) + b"\n" + value])
        self._count(len(data))

    def tally(self) -> int:
        """The space in use, without a walk. What was replaced or removed may still be counted."""
        with suppress(OSError):
            return os.stat(f"{self.folder}/tally").st_size * _BLOCK_BYTES
        return 0

    def set_tally(self, size: int) -> None:
        with open(f"{self.folder}/tally", "ab") as file:
            file.truncate(size // _BLOCK_BYTES)

    def keep_only(self, blobs: Collection[Digest]) -> None:
        """Remove every other blob, and the entries that name one. The store must be idle."""
        for folder, _, names in os.walk(self.folder):
            for name in names:
                is_entry = os.path.dirname(folder) == os.path.join(self.folder, "entries")
                if ((self.entry(name) or b"").decode() if is_entry else name) not in blobs:
                    os.unlink(os.path.join(folder, name))

    def write(self, path: str, chunks: Iterable[bytes]) -> None:
        """Make a file on the store's file system, whole or not at all."""
        write_whole(path, chunks, self.scratch)

    def _adopt(self, file: IO[bytes], digest: Digest) -> None:
        _rename(file.name, self._path("blobs", digest))
        self._count(file.seek(0, os.SEEK_END))

    def _count(self, size: int) -> None:
        """Appends are atomic, so this is a counter that needs no lock."""
        with open(f"{self.folder}/tally", "ab", buffering=0) as file:
            file.write(bytes(space_for(size) // _BLOCK_BYTES))

    def _touch(self, path: str) -> None:
        if self._touching:
            with suppress(OSError):  # The file was just evicted, or another user owns it.
                os.utime(path)

    def _path(self, kind: str, name: Digest) -> str:
        return f"{self.folder}/{kind}/{name[:2]}/{name}"


def write_whole(path: str, chunks: Iterable[bytes], scratch: str) -> None:
    """Write a file in the folder `scratch`, and then rename it."""
    with _temporary(scratch) as file:
        file.writelines(chunks)
        file.flush()
        if os.path.exists(path):
            preallocate(file.fileno(), file.tell())
        _rename(file.name, path)


@contextmanager
def _temporary(folder: str, buffer_bytes: int = _BLOCK_BYTES) -> Iterator[IO[bytes]]:
    path = f"{folder}/{os.urandom(12).hex()}"
    try:
        with _in_folder(path, lambda: open(path, "x+b", buffer_bytes)) as file:
            yield file
    except BaseException as error:
        with suppress(OSError):
            os.unlink(path)
        if isinstance(error, OSError) and error.errno in _FULL and not error.filename:
            error.filename = folder  # A failed write does not say which disk is full.
        raise


def space_for(size: int) -> int:
    """The disk space that a file of this size takes."""
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def _digest(file: IO[bytes]) -> Digest:
    file.seek(0)
    return str(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]


def _checksum(key: Digest, value: bytes) -> bytes:
    return digest_of(key.encode() + value).encode()


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except FileNotFoundError:
        return None


def _rename(source: str, destination: str) -> None:
    _in_folder(destination, lambda: os.replace(source, destination))


def _in_folder(path: str, create: Callable[[], T]) -> T:
    """The path's folder is nearly always there, so it is made only after a failure."""
    try:
        return create()
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return create()
