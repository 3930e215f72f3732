"""The simulation's tasks, and what a Dask worker that preloads this module does with them."""

import time
from collections.abc import Sequence

from msgspec import Struct

from halbuild.cluster import worker
from halbuild.cluster.batch import BatchItem, ItemResult
from halbuild.engine.keys import Span
from halbuild.engine.worker import Reply
from halbuild.model.action import Action, Digest, PlanJob, Record, digest_of
from halbuild.plan.steps import Translate

_PRODUCT_BYTES = 40_000


class Sleep(Translate, frozen=True, kw_only=True):
    seconds: float


class Listed(Struct, frozen=True):
    """A planner whose tasks are known beforehand."""

    def observe(self, inputs: Sequence[Sequence[Digest]]) -> Sequence[Sequence[Digest]]:
        return ()

    def plan(self, job: PlanJob) -> list[Action]:
        return TASKS


TASKS: list[Action] = []


class _Sandbox(worker.BuildSandbox):
    """It starts no process and writes no file: a real worker has a machine of its own for that."""

    def run(self, item: BatchItem) -> ItemResult:
        replies, products, inputs = [], [], item.request.inputs
        for task in item.request.items:
            assert isinstance(task.step, Sleep)
            start, key = time.time(), task.key(inputs)
            time.sleep(task.step.seconds)
            products.append(key.encode() * (_PRODUCT_BYTES // len(key)))
            record = Record(key, {}, (digest_of(products[-1]),), {}, {}, ())
            replies.append(Reply(record, Span("simulated", start, time.time())))
            inputs = [record.products]
        return ItemResult(replies, products)


def dask_setup(dask_worker: object) -> None:
    worker.BuildSandbox = _Sandbox
