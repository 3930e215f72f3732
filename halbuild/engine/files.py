"""The contents of files, by digest, reading as few as possible."""

import hashlib
import time
from collections.abc import Mapping

from msgspec import Struct

from halbuild.engine.snapshot import Stamp, Stamps, Untouched, stamp_of
from halbuild.engine.state import State
from halbuild.model.action import Digest
from halbuild.model.file_times import in_one_tick


class _Seen(Struct, frozen=True):
    digest: Digest | None
    stamp: Stamp | None
    settled: bool
    """Whether another edit is sure to change the stamp."""


class Files:
    """Looks at each file once per build."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._seen: dict[str, _Seen] = {}
        self._outdated: set[str] = set()

    def digest(self, path: str) -> Digest | None:
        """None if there is no readable file there."""
        if path not in self._seen:
            self._seen[path] = self._look(path)
        return self._seen[path].digest

    def untouched(self, path: str, digest: Digest) -> Untouched | None:
        """None unless the file has these contents."""
        return Untouched(path, self._seen[path].stamp) if self.digest(path) == digest else None

    def wrote(self, path: str, digest: Digest) -> None:
        stamp = stamp_of(path)
        self._seen[path] = _Seen(digest, stamp, settled=True)
        if stamp:
            self._state.set_digest(path, stamp, digest)

    def stamps(self, expected: Mapping[str, Digest | None]) -> Stamps | None:
        """Stamps that vouch for these contents, or None if a file changed during the build."""
        if any(self.digest(path) != digest for path, digest in expected.items()):
            return None
        for path, digest in expected.items():
            if not self._seen[path].settled:
                again = self._seen[path] = self._look(path)
                if not again.settled or again.digest != digest:
                    return None
        return {path: self._seen[path].stamp for path in expected}

    def was_read(self, path: str, digest: Digest | None) -> None:
        """Note what was found there by a build that then failed."""
        if self.digest(path) != digest:
            self._outdated.add(path)

    def seen(self) -> Stamps:
        """The files as this build knew them. One that has changed since will not match."""
        stamps = {path: seen.stamp for path, seen in self._seen.items()}
        return stamps | dict.fromkeys(self._outdated, (0, 0, 0, 0))

    def _look(self, path: str) -> _Seen:
        # The stamp is taken first: if the file changes while it is read, the stamp is outdated.
        now, stamp = time.time_ns(), stamp_of(path)
        if stamp is None:
            return _Seen(None, None, settled=True)
        if digest := self._state.digest(path, stamp):
            return _Seen(digest, stamp, settled=True)
        try:
            with open(path, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return _Seen(None, stamp, settled=True)
        settled = not in_one_tick(stamp[1], now)
        if settled:
            self._state.set_digest(path, stamp, digest)
        return _Seen(digest, stamp, settled)
