"""A Dask worker's end. Compilers run in processes of their own, so a crash costs it one task."""

import os
import pickle
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from distributed import get_worker
from msgspec.structs import replace

from halbuild.cache.store import Store
from halbuild.cluster.batch import Batch, BatchItem, ItemResult, fingerprint
from halbuild.cluster.sources import is_portable
from halbuild.engine.job import Places
from halbuild.engine.worker import Failure
from halbuild.engine.workers import WorkerDied, WorkerPool
from halbuild.errors import HalbuildError
from halbuild.model.action import Record
from halbuild.toolchain.tools import HALBUILD

VERSION = fingerprint(HALBUILD)
"""Of the code in memory, which a worker keeps when halbuild is upgraded beneath it."""

_IDLE_SECONDS = 20

_sandboxes: dict[str, "BuildSandbox"] = {}
"""By build."""
_lock = threading.Lock()


class Refusal(Exception):
    """This worker would not give what the client's keys promise."""


def work(version: str, data: bytes) -> bytes | str:
    """A pickled batch in, and pickled results out; or the reason for refusing it.

    Every version of halbuild must keep this signature, so that it can tell another that it differs.
    """
    try:
        _compare(VERSION, version)
        batch: Batch = pickle.loads(data)
        with _sandbox_for(batch) as sandbox:
            return pickle.dumps([sandbox.run(item) for item in batch.items])
    except Refusal as refusal:
        return str(refusal)
    except HalbuildError as error:
        return error.message


class BuildSandbox:
    """One build's compilers, blobs and sources. A client can vanish, so it ends by being idle."""

    def __init__(self, batch: Batch) -> None:
        for tool, expected in batch.tools.items():
            _compare(fingerprint(tool), expected)
            tool.install()
        worker = get_worker()
        self.users = 0
        self.used = time.monotonic()
        self._folder = tempfile.mkdtemp(prefix="halbuild-", dir=worker.local_directory)
        self._store = Store(os.path.join(self._folder, "store"))
        self._pool = WorkerPool(worker.state.nthreads, preload=["halbuild.frontends.shader"])
        self._written: set[tuple[str, str]] = set()
        self._writing = threading.Lock()

    def run(self, item: BatchItem) -> ItemResult:
        store, root = self._store, self._mirror(item)
        for digest, data in item.blobs.items():
            if not store.has(digest):
                store.put(data)
        places, locks = Places(root, store.folder, store.folder, {}), f"{self._folder}/running"
        request = replace(item.request, places=places, locks=locks)
        replies, hang, start = [], "", time.monotonic()
        try:
            for _, reply in self._pool.run([request], item.timeout):
                replies += [] if isinstance(reply.outcome, Failure) else [reply]
                start = time.monotonic()
        except WorkerDied as death:
            hang = str(death) if time.monotonic() - start >= item.timeout else ""
        records = (reply.outcome for reply in replies if isinstance(reply.outcome, Record))
        new = {digest for record in records for digest in record.blobs()} - item.blobs.keys()
        return ItemResult(replies, list(map(store.load, new)), hang)

    def close(self) -> None:
        self._pool.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _mirror(self, item: BatchItem) -> str:
        """Real files, since clang opens them itself. Returns what stands for the spec's folder."""
        theirs = item.request.places.root
        root = os.path.join(self._folder, "sources", theirs.lstrip("/"))
        with self._writing:
            for path, data in item.sources.items():
                if (theirs, path) not in self._written and is_portable(theirs, path):
                    self._written.add((theirs, path))
                    place = Path(root, path)
                    with suppress(OSError):  # the client will see that the file was not read
                        os.makedirs(place.parent, exist_ok=True)
                        with open(place, "xb") as file:
                            file.write(data)
        return root


def _compare(ours: str, theirs: str) -> None:
    if ours != theirs:
        raise Refusal(f"it has {ours}, and this machine has {theirs}")


@contextmanager
def _sandbox_for(batch: Batch) -> Iterator[BuildSandbox]:
    with _lock:
        if batch.build not in _sandboxes:
            _sandboxes[batch.build] = BuildSandbox(batch)
            threading.Thread(target=_expire, args=[batch.build], daemon=True).start()
        sandbox = _sandboxes[batch.build]
        sandbox.users += 1
    try:
        yield sandbox
    finally:
        with _lock:
            sandbox.users -= 1
            sandbox.used = time.monotonic()


def _expire(build: str) -> None:
    while True:
        time.sleep(_IDLE_SECONDS / 4)
        with _lock:
            sandbox = _sandboxes[build]
            if not sandbox.users and time.monotonic() - sandbox.used > _IDLE_SECONDS:
                del _sandboxes[build]
                break
    sandbox.close()
