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
from halbuild.cluster.parcel import Hung, Made, Outcome, Parcel, Shipment, fingerprint
from halbuild.cluster.sources import is_portable
from halbuild.engine.pool import Pool
from halbuild.engine.process import Died
from halbuild.errors import HalbuildError
from halbuild.model.action import Record
from halbuild.toolchain.tools import HALBUILD

VERSION = fingerprint(HALBUILD)
"""Of the code in memory, which a worker keeps when halbuild is upgraded beneath it."""

_IDLE_SECONDS = 20

_workshops: dict[str, "Workshop"] = {}
"""By build."""
_lock = threading.Lock()


class Refusal(Exception):
    """This worker would not give what the client's keys promise."""


def work(version: str, data: bytes) -> bytes | str:
    """A pickled parcel in, and pickled outcomes out; or the reason for refusing it.

    Every version of halbuild must keep this signature, so that it can tell another that it differs.
    """
    try:
        _compare(VERSION, version)
        parcel: Parcel = pickle.loads(data)
        with _workshop_for(parcel) as workshop:
            return pickle.dumps([workshop.run(shipment) for shipment in parcel.shipments])
    except Refusal as refusal:
        return str(refusal)
    except HalbuildError as error:
        return error.message


class Workshop:
    """One build's compilers, blobs and sources. A client can vanish, so it ends by being idle."""

    def __init__(self, parcel: Parcel) -> None:
        for tool, expected in parcel.tools.items():
            _compare(fingerprint(tool), expected)
            tool.install()
        worker = get_worker()
        self.users = 0
        self.used = time.monotonic()
        self._folder = tempfile.mkdtemp(prefix="halbuild-", dir=worker.local_directory)
        self._store = Store(os.path.join(self._folder, "store"))
        self._pool = Pool(worker.state.nthreads, preload=["halbuild.frontends.shader"])
        self._written: set[tuple[str, str]] = set()
        self._writing = threading.Lock()

    def run(self, shipment: Shipment) -> Outcome:
        store, root = self._store, self._mirror(shipment)
        for digest, data in shipment.blobs.items():
            if not store.has(digest):
                store.put(data)
        order = replace(shipment.order, root=root, store=store.folder, file_store=store.folder)
        start = time.monotonic()
        try:
            record, span, said = self._pool.run(order, shipment.timeout)
        except Died as death:
            return Hung(str(death)) if time.monotonic() - start >= shipment.timeout else None
        if not isinstance(record, Record):
            return None
        new = [store.load(digest) for digest in record.blobs() if digest not in shipment.blobs]
        return Made(record, span, said, new)

    def close(self) -> None:
        self._pool.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _mirror(self, shipment: Shipment) -> str:
        """Real files, since clang opens them itself. Returns what stands for the spec's folder."""
        theirs = shipment.order.root
        root = os.path.join(self._folder, "sources", theirs.lstrip("/"))
        with self._writing:
            for path, data in shipment.sources.items():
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
def _workshop_for(parcel: Parcel) -> Iterator[Workshop]:
    with _lock:
        if parcel.build not in _workshops:
            _workshops[parcel.build] = Workshop(parcel)
            threading.Thread(target=_expire, args=[parcel.build], daemon=True).start()
        workshop = _workshops[parcel.build]
        workshop.users += 1
    try:
        yield workshop
    finally:
        with _lock:
            workshop.users -= 1
            workshop.used = time.monotonic()


def _expire(build: str) -> None:
    while True:
        time.sleep(_IDLE_SECONDS / 4)
        with _lock:
            workshop = _workshops[build]
            if not workshop.users and time.monotonic() - workshop.used > _IDLE_SECONDS:
                del _workshops[build]
                break
    workshop.close()
