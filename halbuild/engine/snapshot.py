"""The answer to "what has changed?", from `stat` alone, before a spec is even read.

A successful build leaves the stamp of every file that it depended on or made. While all of them
stand, and the request is the same, there is nothing to do. Beside the stamps it leaves what the
next build needs to deal with a few changed files without looking at the rest.
"""

import marshal
import os
import zlib
from contextlib import suppress
from typing import NamedTuple

from halbuild.engine.folder import BuildFolder
from halbuild.model.request import Request

Stamp = tuple[int, int, int, int]
"""mtime, ctime, size and inode. An editor can restore an mtime, but not a ctime."""


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Untouched(NamedTuple):
    """A file whose contents are known for as long as it keeps this stamp."""

    path: str
    stamp: Stamp | None

    def holds(self) -> bool:
        return stamp_of(self.path) == self.stamp


class Standing(NamedTuple):
    """How things stood when a build ended."""

    packages: tuple[str, ...]
    stamps: dict[str, Stamp | None]
    ledger: bytes
    """Opaque here, so that a build with nothing to do does not decode it."""

    def changed(self) -> set[str]:
        return {path for path, stamp in self.stamps.items() if stamp_of(path) != stamp}


class Snapshot:
    """The last successful build of some specs in one folder. What is damaged counts as missing."""

    def __init__(self, folder: BuildFolder, request: Request) -> None:
        name = zlib.crc32(ascii(request.specs).encode())
        self._path = os.path.join(folder.snapshots, f"{name:08x}")
        self._subject = zlib.crc32(ascii((folder.path, request, _surroundings())).encode())

    def load(self) -> Standing | None:
        body = self._read(self._path)
        return Standing(*marshal.loads(body)) if body else None

    def save(
        self, packages: tuple[str, ...], stamps: dict[str, Stamp | None], ledger: bytes
    ) -> None:
        self._write(self._path, marshal.dumps((packages, stamps, ledger)))

    def load_plan(self) -> bytes | None:
        """It is large and seldom changes, so it has a file of its own."""
        return self._read(f"{self._path}.plan")

    def save_plan(self, plan: bytes) -> None:
        self._write(f"{self._path}.plan", plan)

    def discard(self) -> None:
        for path in (self._path, f"{self._path}.plan"):
            with suppress(FileNotFoundError):
                os.unlink(path)

    def _read(self, path: str) -> bytes | None:
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            checksum, body = file.read(4), file.readall()
            if checksum == self._checksum(body):
                return body
        return None

    def _write(self, path: str, body: bytes) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):
            os.unlink(path)  # ext4 flushes a file that is truncated and written again
        with open(path, "wb") as file:
            file.writelines([self._checksum(body), body])

    def _checksum(self, body: bytes) -> bytes:
        """Tells a file on this subject from one on another, and from a torn or damaged one."""
        return zlib.crc32(body, self._subject).to_bytes(4)


def _surroundings() -> tuple[object, ...]:
    """What a plan depends on that is neither a file nor a flag."""
    # `cpu: host` can mean another CPU only on another machine, or after a restart.
    with open("/proc/sys/kernel/random/boot_id") as boot:
        return __file__, *map(os.environ.get, ("HALBUILD_TOOLCHAIN", "PATH")), boot.read()
