"""The answer to "what has changed?", from `stat` alone, before a spec is even read.

A successful build leaves the stamp of every file that it depended on or made. While all of them
stand, and the request is the same, there is nothing to do. Beside the stamps it leaves what the
next build needs to deal with a few changed files without looking at the rest.
"""

import marshal
import os
import sys
import zlib
from collections.abc import Iterator

from halbuild.engine.folder import BuildFolder
from halbuild.engine.sealed import Sealed

Stamp = tuple[int, int, int, int]
"""mtime, ctime, size and inode. An editor can restore an mtime, but not a ctime."""
Stamps = dict[str, Stamp | None]


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Untouched:
    """A file whose contents are known for as long as it keeps this stamp."""

    def __init__(self, path: str, stamp: Stamp | None) -> None:
        self.path = path
        self._stamp = stamp

    def holds(self) -> bool:
        return stamp_of(self.path) == self._stamp


class Standing:
    """How things stood when a build ended."""

    def __init__(
        self, packages: tuple[str, ...], stamps: Stamps, tool_files: set[str], ledger: bytes
    ) -> None:
        self.packages = packages
        self.stamps = stamps
        self.tool_files = tool_files
        """halbuild's own are among them, so while they stand the ledger has a known form."""
        self.ledger = ledger
        """Opaque here, so that a build with nothing to do does not decode it."""

    def changed(self) -> Iterator[str]:
        return (path for path, stamp in self.stamps.items() if stamp_of(path) != stamp)


class Snapshot:
    """The last successful build of some specs in one folder. What is damaged counts as missing."""

    def __init__(self, folder: BuildFolder, request: tuple[object, ...]) -> None:
        """`request` is a `Request`, or a plain tuple of its fields. The specs are the first."""
        path = os.path.join(folder.snapshots, f"{zlib.crc32(ascii(request[0]).encode()):08x}")
        subject = folder.path, *request, *_surroundings()
        self._outputs = folder / ""
        self._standing = Sealed(path, subject)
        self.plan = Sealed(f"{path}.plan", subject)
        """It is large and seldom changes, so it has a file of its own."""

    def load(self) -> Standing | None:
        body = self._standing.read()
        return Standing(*marshal.loads(body)) if body else None

    def save(self, standing: Standing) -> None:
        # Outputs are many and seldom edited, so a search for one change comes to them last.
        stamps = sorted(standing.stamps.items(), key=lambda item: item[0].startswith(self._outputs))
        parts = standing.packages, dict(stamps), standing.tool_files, standing.ledger
        self._standing.write(marshal.dumps(parts))

    def discard(self) -> None:
        self._standing.discard()
        self.plan.discard()


def _surroundings() -> tuple[object, ...]:
    """What a snapshot depends on that is neither a flag nor one of the files in it."""
    variables = map(os.environ.get, ("HALBUILD_TOOLCHAIN", "PATH"))
    # `cpu: host` can mean another CPU only on another machine, or after a restart.
    with open("/proc/sys/kernel/random/boot_id") as boot:
        return __file__, stamp_of(__file__), sys.path[1:], *variables, boot.read()
