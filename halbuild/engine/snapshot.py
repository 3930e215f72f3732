"""The answer to "is there anything to do?", from `stat` alone, before a spec is even read.

A successful build leaves the stamp of every file that it depended on or made. While all of them
stand, and the request is the same, nothing can have changed.
"""

import marshal
import os
import zlib
from collections.abc import Mapping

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


class Snapshot:
    """The last successful build of some specs in one folder."""

    def __init__(self, folder: BuildFolder, request: Request) -> None:
        name = zlib.crc32(ascii(request.specs).encode())
        self._path = os.path.join(folder.snapshots, f"{name:08x}")
        self._subject = repr((folder.path, request, _surroundings()))

    def packages(self) -> tuple[str, ...] | None:
        """What the build made, or None if it is stale."""
        try:
            with open(self._path, "rb") as file:
                checksum, body = file.read(4), file.read()
        except OSError:
            return None
        if checksum != _checksum(self._subject, body):
            return None
        packages, stamps = marshal.loads(body)
        return tuple(packages) if all(stamp_of(path) == stamp for path, stamp in stamps) else None

    def save(self, packages: tuple[str, ...], stamps: Mapping[str, Stamp | None]) -> None:
        body = marshal.dumps((packages, list(stamps.items())))
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with open(self._path, "wb") as file:
            file.write(_checksum(self._subject, body) + body)


def _checksum(subject: str, body: bytes) -> bytes:
    """Tells a snapshot of this subject from one of another, and from a torn or damaged one."""
    return zlib.crc32(body, zlib.crc32(ascii(subject).encode())).to_bytes(4)


def _surroundings() -> tuple[object, ...]:
    """What a plan depends on that is neither a file nor a flag."""
    # `cpu: host` can mean another CPU only on another machine, or after a restart.
    with open("/proc/sys/kernel/random/boot_id") as boot:
        return __file__, os.environ.get("HALBUILD_TOOLCHAIN"), boot.read()
