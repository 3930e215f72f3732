"""A pool that sends each variant's own work to a cluster, and does the rest itself."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from halbuild.cache.store import Store
from halbuild.cluster.parcel import Hung, Made, Shipment, fingerprint
from halbuild.cluster.sources import Sources, travels
from halbuild.engine.pool import Pool
from halbuild.engine.process import Died
from halbuild.engine.worker import Order, Reply
from halbuild.errors import UsageError
from halbuild.model.action import Action

if TYPE_CHECKING:
    from halbuild.cluster.dispatch import Dispatcher
    from halbuild.cluster.link import Link


class DaskPool(Pool):
    """Whatever the cluster fails at is tried here, so every error is as a local build gives it."""

    def __init__(self, size: int, preload: Sequence[str], scheduler: str) -> None:
        if not find_spec("distributed"):
            raise UsageError("Dask is not installed", hint="pip install 'halbuild[dask]'")
        super().__init__(size, preload)
        self._scheduler = scheduler
        self._link: Link | None = None
        self._dispatcher: Dispatcher | None = None
        self._sources = cache(Sources)

    def prepare(self, actions: Sequence[Action], note: Callable[[str], None]) -> int:
        self._end_build()
        tools = {tool for a in actions if travels(a.step) for tool in a.tools}
        if not tools:
            return super().prepare(actions, note)
        from halbuild.cluster.dispatch import Dispatcher  # Dask takes a second to import
        from halbuild.cluster.link import Link

        self._link = self._link or Link(self._scheduler, self.size)
        fingerprints = {tool: fingerprint(tool) for tool in sorted(tools, key=lambda t: t.name)}
        self._dispatcher = Dispatcher(self._link, fingerprints, note)
        try:
            return self._dispatcher.start()
        except BaseException:
            self._disconnect()  # so that `watch` connects afresh
            raise

    def run(self, order: Order, timeout: float) -> Reply:
        self.check()
        if not (made := self._run_there(order, timeout)):
            return super().run(order, timeout)
        store = Store(order.store)
        for blob in made.blobs:
            store.put(blob)
        return Reply(made.record, made.span, made.said)

    def stop(self) -> None:
        super().stop()
        if self._dispatcher:
            self._dispatcher.stop(wait=True)

    def close(self) -> None:
        super().close()
        self._disconnect()

    def _run_there(self, order: Order, timeout: float) -> Made | None:
        dispatcher, sources = self._dispatcher, self._sources(order.root)
        if not dispatcher or not travels(order.step):
            return None
        if (files := sources.for_step(order.step)) is None:
            return None
        store = Store(order.store)
        blobs = {digest: store.load(digest) for products in order.inputs for digest in products}
        outcome = dispatcher.run(Shipment(order, timeout, files, blobs))
        if isinstance(outcome, Hung):
            raise Died(outcome.message)
        return outcome if outcome and sources.agree_with(outcome.record.reads) else None

    def _end_build(self) -> None:
        """By the next one, the sources may have changed."""
        if self._dispatcher:
            self._dispatcher.stop(wait=False)
        self._dispatcher = None
        self._sources.cache_clear()

    def _disconnect(self) -> None:
        self._end_build()
        if self._link:
            self._link.close()
        self._link = None
