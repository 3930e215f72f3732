"""A team's cache, on any server that speaks Bazel's HTTP protocol. It fills a local store.

Blobs are at `cas/<digest>`. A key does not cover the files that its task discovers, so it can have
many results, one for each state of those files. `ac/<key>` has the newest, and the lists of paths
that the others read. Those are at `ac/<digest of the key and of what is in those files>`.
"""

import io
import random
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import IO, NamedTuple, Self, TypeVar

import msgspec

from halbuild.cache import action_result
from halbuild.cache.action_result import Damaged, ReadSets, RemoteEntry
from halbuild.cache.http_client import HttpClient as Server
from halbuild.cache.http_client import Unavailable, UploadBroken
from halbuild.cache.store import LostBlob, Store
from halbuild.model.action import Action, Digest, Record, digest_of
from halbuild.options import RunOptions

T = TypeVar("T")
R = TypeVar("R")

_READ_SETS_KEPT = 8
_ASK_FIRST_BYTES = 1 << 18  # a smaller blob is sent sooner than asked about
_LAST_UPLOADS = 6  # times the timeout
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0


Look = Callable[[Collection[str]], Mapping[str, Digest | None]]
"""What is now in these files, by their paths from the spec's folder. It may give more."""


class _Query(NamedTuple):
    action: Action
    key: Digest
    look: Look


class RemoteCache:
    """For one build, and safe for its threads. Whatever goes wrong is a miss, and one warning."""

    CONNECTIONS = 32
    """For downloads, and as many again for uploads, so that no lookup queues behind them."""

    def __init__(self, options: RunOptions, folder: str, note: Callable[[str], None]) -> None:
        self._store = Store(folder)
        self._note = note
        self._writing = not options.remote_read_only
        self._timeout = options.remote_timeout
        self._busy_since: float | None = None
        """When the server first put off an upload, if it has taken none since."""
        self._warned = threading.Lock()
        self._server = Server(options.remote_cache or "", self._timeout, self._warn)
        self._downloads = ThreadPoolExecutor(self.CONNECTIONS)
        self._uploads = ThreadPoolExecutor(self.CONNECTIONS)
        self._offers: dict[Digest, Future[None] | None] = {}
        """By address. None for a result that came from the server."""
        self._asked: set[tuple[Digest, str]] = set()
        self._read_sets: dict[Digest, ReadSets] = {}
        self._sizes: dict[Digest, int] = {}
        """Of the blobs that the server is said to have."""
        self._lacking: set[Digest] = set()
        """The blobs that it has proved not to have, or to have damaged."""
        self._whole: set[Digest] = set()
        """Those that this build has sent or received."""
        self._blob_locks: dict[Digest, threading.Lock] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Wait for the uploads, even if the build failed, but not if it was interrupted."""
        offers = [offer for offer in self._offers.values() if offer]
        try:
            if kind is None or issubclass(kind, Exception):
                done, late = wait(offers, _LAST_UPLOADS * self._timeout)
                if late:
                    self._warn(f"is too slow; {len(late):,} results were not uploaded")
                for offer in done:
                    offer.result()
        finally:
            self._server.give_up()
            self._downloads.shutdown(cancel_futures=True)
            self._uploads.shutdown(cancel_futures=True)
            self._server.close()

    def find(self, queries: Iterable[tuple[Action, Digest, Look]]) -> list[Record]:
        """Results that hold. They are now in the store, with the blobs of their output files.

        A question that was asked before is not asked again.
        """
        new = {(key, action.owner.spec): _Query(action, key, look) for action, key, look in queries}
        wanted = [query for subject, query in new.items() if subject not in self._asked]
        self._asked.update(new)
        found = zip(wanted, self._each(self._lookup, wanted), strict=True)
        outputs = [(r, r.outputs(query.action).values()) for query, r in found if r]
        lost = self.fetch(digest for _, digests in outputs for digest in digests)
        records = [record for record, digests in outputs if lost.isdisjoint(digests)]
        for record in records:
            self._offers[_address(record.key, record.reads)] = None
            with suppress(OSError):  # a cache that cannot be written to can still be read
                self._store.add_record(record)
        return records

    def fetch(self, blobs: Iterable[Digest]) -> set[Digest]:
        """Bring blobs into the store, and return those that neither it nor the server has."""
        wanted = [digest for digest in dict.fromkeys(blobs) if not self._store.has(digest)]
        got = self._each(self._download, wanted)
        return {digest for digest, ok in zip(wanted, got, strict=True) if not ok}

    def offer(self, action: Action, record: Record, *, new: bool) -> None:
        """Upload a result in the background. One that is not `new` may be there already."""
        if self._writing and not self._server.gone.is_set() and action.may_make(record):
            address = _address(record.key, record.reads)
            if new or address not in self._offers:
                self._offers[address] = self._uploads.submit(self._upload, record, address, new)

    def _each(self, transfer: Callable[[T], R], items: Sequence[T]) -> list[R | None]:
        def attempt(item: T) -> R | None:
            try:
                return transfer(item)
            except Damaged:
                self._warn("sent something damaged, which is built again instead")
            except (Unavailable, OSError):  # the task will report a full disk, if it matters
                pass
            return None

        if self._server.gone.is_set():
            return [None] * len(items)
        return list(self._downloads.map(attempt, items))

    def _lookup(self, query: _Query) -> Record | None:
        def state(paths: Collection[str]) -> dict[str, Digest | None]:
            now = query.look(paths)
            return {path: now[path] for path in paths}

        if not (newest := self._newest(query.key)):
            return None
        record: Record | None = newest.record
        if state(newest.record.reads) != newest.record.reads:
            states = map(state, self._read_sets[query.key])
            entries = (self._entry(_address(query.key, reads)) for reads in states)
            record = next((entry.record for entry in entries if entry), None)
        if record and not (record.key == query.key and query.action.may_make(record)):
            raise Damaged
        return record if record and state(record.reads) == record.reads else None

    def _newest(self, key: Digest) -> RemoteEntry | None:
        if entry := self._entry(key):
            self._read_sets[key] = _read_sets_with(entry.record, entry.read_sets)
        return entry

    def _entry(self, address: Digest) -> RemoteEntry | None:
        body = io.BytesIO()
        if not self._get(f"ac/{address}", action_result.HEADERS, body):
            return None
        entry, sizes = action_result.decode(body.getvalue())
        self._sizes.update(sizes)
        return entry

    def _download(self, digest: Digest) -> bool:
        with self._blob_locks.setdefault(digest, threading.Lock()):
            if self._store.has(digest):
                return True
            if digest in self._lacking:
                return False
            served = False
            try:
                with self._store.receiving(digest) as file:
                    served = self._get(f"cas/{digest}", {}, file)
                    if not served:
                        raise LostBlob(digest)
            except LostBlob:
                self._lacking.add(digest)
                if served:
                    raise Damaged from None
                return False
            self._whole.add(digest)
            return True

    def _get(self, path: str, headers: Mapping[str, str], body: IO[bytes]) -> bool:
        reply = self._server.request("GET", path, headers, receive=body)
        if reply.try_later:
            self._warn(f"is busy ({reply}); what it did not send is built here")
        elif reply.status not in (200, 204, 404):
            self._server.give_up(f"answered {reply}")
        return reply.status == 200

    def _upload(self, record: Record, address: Digest, new: bool) -> None:
        """The blobs go first, so that nobody finds a result whose blobs are yet to come."""
        with suppress(Unavailable, LostBlob, OSError):
            if not new and self._is_there(record, address):
                return
            sizes = {digest: self._send_blob(digest) for digest in record.blobs()}
            read_sets = _read_sets_with(record, self._read_sets.get(record.key, ()))
            data = action_result.encode(RemoteEntry(record, read_sets[1:]), sizes)
            for place in dict.fromkeys([address, record.key]):
                self._put(f"ac/{place}", action_result.HEADERS, lambda: [data], len(data))

    def _is_there(self, record: Record, address: Digest) -> bool:
        """If it is not, this learns the read sets that its upload must keep."""
        with suppress(Damaged):
            if self._entry(address):
                return True
            if record.reads:
                self._newest(record.key)
        return False

    def _send_blob(self, digest: Digest) -> int:
        """Returns its size. Raises LostBlob if neither side has it."""
        with self._blob_locks.setdefault(digest, threading.Lock()):
            # A server that has lost one blob is not taken at its word about the others.
            doubted = self._lacking and digest not in self._whole and self._store.has(digest)
            if doubted or digest not in self._sizes:
                size, path = self._store.size(digest), f"cas/{digest}"
                ask = size > _ASK_FIRST_BYTES and not doubted
                reply = self._server.request("HEAD", path, {}) if ask else None
                if not (reply and reply.ok and reply.length == size):
                    self._put(path, {}, lambda: self._store.chunks(digest), size)
                self._sizes[digest] = size
                self._whole.add(digest)
            return self._sizes[digest]

    def _put(
        self, path: str, headers: Mapping[str, str], body: Callable[[], Iterable[bytes]], size: int
    ) -> None:
        headers = {**headers, "Content-Length": str(size)}  # bazel-remote takes no chunks
        pause = _FIRST_PAUSE_SECONDS
        while self._writing:
            try:
                reply = self._server.request("PUT", path, headers, send=body)
            except UploadBroken:
                self._warn(f"broke off an upload of {size:,} bytes")
                break
            if reply.ok:
                self._busy_since = None
                return
            if not (reply.try_later and self._may_wait()):
                self._warn(f"refused an upload: {reply}")
                # 400 and 413 may mean only that this one is too large.
                if not (reply.try_later or reply.status in (400, 413)):
                    self._writing = False
                break
            # The pauses differ, or every thread would come back at the same moment.
            self._server.gone.wait(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        raise Unavailable

    def _may_wait(self) -> bool:
        """All uploads share one timeout, so a server that stays full delays a build only once."""
        self._busy_since = since = self._busy_since or time.monotonic()
        return time.monotonic() - since < self._timeout

    def _warn(self, fault: str) -> None:
        if self._warned.acquire(blocking=False):
            self._note(f"warning: the remote cache at {self._server.name} {fault}")


def _address(key: Digest, reads: Mapping[str, Digest | None]) -> Digest:
    return digest_of(msgspec.json.encode([key, sorted(reads.items())])) if reads else key


def _read_sets_with(record: Record, earlier: ReadSets) -> ReadSets:
    """The record's own comes first."""
    return tuple(dict.fromkeys([tuple(sorted(record.reads)), *earlier]))[:_READ_SETS_KEPT]
