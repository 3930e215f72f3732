"""The simulation's tasks, and what a Dask worker that preloads this module does with them."""

import time

from halbuild.cluster import site
from halbuild.cluster.parcel import Made, Shipment
from halbuild.engine.history import Span
from halbuild.model.action import Record, digest_of
from halbuild.plan.steps import Translate

_PRODUCT_BYTES = 40_000


class Sleep(Translate, frozen=True):
    seconds: float


class _Workshop(site.Workshop):
    """It starts no process and writes no file: a real worker has a machine of its own for that."""

    def run(self, shipment: Shipment) -> Made:
        order, start = shipment.order, time.time()
        assert isinstance(order.step, Sleep)
        time.sleep(order.step.seconds)
        product = order.key.encode() * (_PRODUCT_BYTES // len(order.key))
        record = Record(order.key, {}, (digest_of(product),), {}, {}, ())
        return Made(record, Span("simulated", start, time.time()), "", [product])


def dask_setup(worker: object) -> None:
    site.Workshop = _Workshop
