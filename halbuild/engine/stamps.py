"""The file of stamps, which says whether anything in a build has changed.

The file is derived from the state and may be deleted at any time. A build deletes it before it
changes the state, and writes it when it ends. So the file also shows that the state's index is
complete: without it, after a kill or damage, a build plans again and looks at every task.

A build with nothing to do needs only this module, which imports little.
"""

import marshal
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from halbuild.engine.folder import BuildFolder
from halbuild.host.files import Stamp, stamp_of

Stamps = dict[str, Stamp | None]
"""By the name under which a file was read or written. A name may have a view after a NUL."""

UNKNOWN: Stamp = (-1, -1, -1, -1)
"""No file has this stamp, so the next build looks at the file's contents."""

Finished = tuple[str, tuple[str, ...], list[tuple[Any, ...]], list[tuple[Any, ...]]]
"""A request's description, its packages, the variants that it skipped, and its tests."""

HALBUILD_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


class StampFile(NamedTuple):
    files: Stamps
    """Every file that a task in the state read or wrote."""
    finished: dict[str, Finished]
    """The root tasks that have nothing left to do."""

    @classmethod
    def load(cls, folder: BuildFolder) -> "StampFile | None":
        """None if the file is missing or damaged, or was written for another state."""
        try:
            with open(folder.stamps, "rb") as file:
                checksum, body = file.read(4), file.read()
        except OSError:
            return None
        return cls(*marshal.loads(body)) if checksum == _checksum(folder, body) else None

    def save(self, folder: BuildFolder) -> None:
        """The state must be closed. If the disk is full, the next build is only slower."""
        body = marshal.dumps(tuple(self))
        with suppress(OSError), open(folder.stamps, "wb") as file:
            file.write(_checksum(folder, body) + body)


def changed(stamps: Stamps) -> Iterator[str]:
    return (name for name, stamp in stamps.items() if stamp_of(name) != stamp)


def _checksum(folder: BuildFolder, body: bytes) -> bytes:
    subject = folder.path, stamp_of(folder.state), HALBUILD_FOLDER, stamp_of(__file__)
    return zlib.crc32(body, zlib.crc32(ascii(subject).encode())).to_bytes(4)
