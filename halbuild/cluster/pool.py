"""A pool that sends each variant's own work to a cluster, and does the rest itself."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from msgspec.structs import replace

from halbuild.cache.store import LostBlob, Store
from halbuild.cluster.batch import BatchItem, ItemResult, fingerprint
from halbuild.cluster.sources import Sources, travels
from halbuild.engine.worker import Failure, Reply, WorkRequest, WriteRequest
from halbuild.engine.workers import WorkerDied, WorkerPool
from halbuild.errors import UsageError
from halbuild.model.action import Action, Record

if TYPE_CHECKING:
    from halbuild.cluster.client import DaskClient
    from halbuild.cluster.dispatch import Dispatcher


class DaskPool(WorkerPool):
    """Whatever the cluster fails at is tried here, so every error is as a local build gives it."""

    def __init__(self, size: int, preload: Sequence[str], scheduler: str) -> None:
        if not find_spec("distributed"):
            raise UsageError("Dask is not installed", hint="pip install 'halbuild[dask]'")
        super().__init__(size, preload)
        self._scheduler = scheduler
        self._client: DaskClient | None = None
        self._dispatcher: Dispatcher | None = None
        self._sources = cache(Sources)

    def prepare(self, actions: Sequence[Action], note: Callable[[str], None]) -> int:
        self._end_build()
        if not (tools := {tool for each in actions if travels(each.step) for tool in each.tools}):
            return super().prepare(actions, note)
        from halbuild.cluster.client import DaskClient
        from halbuild.cluster.dispatch import Dispatcher  # Dask takes a second to import

        self._client = self._client or DaskClient(self._scheduler, self.size)
        fingerprints = {tool: fingerprint(tool) for tool in sorted(tools, key=lambda t: t.name)}
        self._dispatcher = Dispatcher(self._client, fingerprints, note)
        try:
            return self._dispatcher.start()
        except BaseException:
            self._disconnect()  # so that `watch` connects afresh
            raise

    def run(
        self, requests: Sequence[WorkRequest | WriteRequest], timeout: float
    ) -> Generator[tuple[int, Reply], None, None]:
        self.check()
        futures = [isinstance(r, WorkRequest) and self._submit(r, timeout) for r in requests]
        # A chain that must start here, as with a generator, still goes on in the cluster.
        later = (item for r in requests if isinstance(r, WorkRequest) for item in r.items[1:])
        if not (any(futures) or (self._dispatcher and any(travels(each.step) for each in later))):
            yield from super().run(requests, timeout)
            return
        for index, (request, future) in enumerate(zip(requests, futures, strict=True)):
            assert isinstance(request, WorkRequest)
            result = future.result() if isinstance(future, Future) else ItemResult()
            yield from ((index, reply) for reply in self._replies(request, result, timeout))

    def stop(self) -> None:
        super().stop()
        if self._dispatcher:
            self._dispatcher.stop(wait=True)

    def close(self) -> None:
        super().close()
        self._disconnect()

    def _submit(self, request: WorkRequest, timeout: float) -> Future[ItemResult] | None:
        dispatcher, first = self._dispatcher, request.items[0].step
        if not dispatcher or not travels(first):
            return None
        if (files := self._sources(request.places.root).for_step(first)) is None:
            return None
        store = Store(request.places.store)
        try:
            blobs = {digest: store.load(digest) for each in request.inputs for digest in each}
        except LostBlob:  # A worker here will report it.
            return None
        return dispatcher.submit(BatchItem(request, timeout, files, blobs))

    def _replies(self, request: WorkRequest, result: ItemResult, timeout: float) -> Iterator[Reply]:
        """If the cluster could not run the first task, that task runs here. If it could not run a
        later one, the caller sends the rest of the chain again."""
        store, sources = Store(request.places.store), self._sources(request.places.root)
        records = (reply.outcome for reply in result.replies if isinstance(reply.outcome, Record))
        if not all(sources.agree_with(record.reads) for record in records):
            result = ItemResult()
        for blob in result.blobs:
            store.put(blob)
        for reply in result.replies:
            if isinstance(reply.outcome, Record):
                store.add_record(reply.outcome)
            yield reply
        try:
            if result.hang:
                raise WorkerDied(result.hang)
            if not result.replies:
                alone = replace(request, items=request.items[:1])
                yield from [reply for _, reply in WorkerPool.run(self, [alone], timeout)]
        except WorkerDied as death:
            yield Reply(Failure(death.error(request.items[len(result.replies)].step), {}))

    def _end_build(self) -> None:
        """By the next one, the sources may have changed."""
        if self._dispatcher:
            self._dispatcher.stop(wait=False)
        self._dispatcher = None
        self._sources.cache_clear()

    def _disconnect(self) -> None:
        self._end_build()
        if self._client:
            self._client.close()
        self._client = None
