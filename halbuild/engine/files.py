"""The digests of files, found by reading as few of them as possible."""

import os
import threading
import time
from collections.abc import Collection, Iterable

from halbuild.engine.stamps import UNKNOWN, Stamps
from halbuild.engine.state import State
from halbuild.host.files import Stamp, in_one_tick, stamp_of
from halbuild.model.action import Digest
from halbuild.model.views import Reads, observe


class Files:
    """Looks at each file once in a build. A file is known by its absolute name, as in `views`."""

    def __init__(self, state: State, indexed: Stamps) -> None:
        self.stamps = dict(indexed)
        """While a file keeps this stamp, it has the digest that the state has for it."""
        self.changed: dict[str, str] = {}
        """The indexed files whose digests have changed, each with any task that wrote it."""
        self._state = state
        self._indexed = indexed
        self._lock = threading.Lock()
        self._digests: Reads = {}
        self._recent: set[str] = set()
        """These were edited so recently that another edit might not change their stamps."""
        self._by_root: dict[str, tuple[dict[str, str], Reads]] = {}

    def digest(self, name: str) -> Digest | None:
        """None if there is no readable file there."""
        if name not in self._digests:
            with self._lock:
                if name not in self._digests:
                    self._digests[name] = self._look(name)
        return self._digests[name]

    def digests(self, root: str, names: Collection[str]) -> Reads:
        """The digests of these files, and of others, by their names from the folder `root`."""
        absolute, digests = self._by_root.get(root) or self._by_root.setdefault(root, ({}, {}))
        if not all(map(digests.__contains__, names)):
            for name in names:
                absolute[name] = os.path.join(root, name)
                digests[name] = self.digest(absolute[name])
        return digests

    def absolute(self, root: str, names: Collection[str]) -> Iterable[str]:
        self.digests(root, names)
        return map(self._by_root[root][0].__getitem__, names)

    def confirm(self, root: str, reads: Reads) -> bool:
        """Whether a task read what this build sees. If not, a file was edited in between."""
        now = self.digests(root, reads)
        if reads.items() <= now.items():
            return True
        for name in (os.path.join(root, n) for n, digest in reads.items() if now[n] != digest):
            self.stamps[name] = UNKNOWN
            self._recent.discard(name)
        return False

    def wrote(self, path: str, stamp: Stamp | None, digest: Digest, task: str) -> None:
        if path in self._indexed and self._digests.get(path) != digest:
            self.changed[path] = task
        self._digests[path], self.stamps[path] = digest, stamp
        self._recent.discard(path)
        self._state.set_file(path, stamp or UNKNOWN, digest)

    def look_again(self) -> None:
        """At the end of a build, most files that were recent are old enough for a stamp."""
        for name in self._recent:
            now, stamp = time.time_ns(), stamp_of(name)
            digest = self._digests[name]
            if stamp and not in_one_tick(stamp[1], now) and observe(name) == digest:
                self.stamps[name] = stamp
                self._state.set_file(name, stamp, digest)

    def _look(self, name: str) -> Digest | None:
        # The stamp is taken first, so that it is outdated if the file changes while it is read.
        now, stamp = time.time_ns(), stamp_of(name)
        has_new_stamp = self._indexed.get(name, stamp) != stamp
        last_stamp, last = (stamp and self._state.file(name)) or (None, None)
        digest = last if stamp == last_stamp else observe(name)
        if stamp and stamp != last_stamp:
            if in_one_tick(stamp[1], now):
                stamp = UNKNOWN
                self._recent.add(name)
            self._state.set_file(name, stamp, digest)
        if has_new_stamp and not (self._indexed[name] and last_stamp and last == digest):
            self.changed[name] = ""
        self.stamps[name] = stamp
        return digest
