"""What a finished build knew, kept so that the next one can look only at what changed.

It vouches for itself, whatever other builds have done to the state since: while a file keeps its
stamp, its tasks have these products.
"""

import marshal
import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

from halbuild.engine.executor import Executor, Footprint
from halbuild.engine.saved_graph import SavedGraph, pages_of
from halbuild.engine.snapshot import Snapshot, Stamp, Standing
from halbuild.model.action import Digest
from halbuild.model.graph import Graph

Products = dict[str, tuple[Digest, ...]]
Users = dict[str, list[str]]
"""File -> the tasks that read or write it. One that once did may stay listed."""


class _Plan(NamedTuple):
    """As of the last build that read the specs."""

    graph: Graph
    products: Products
    users: Users


class _Amendments(NamedTuple):
    """What every build writes again, and so is small."""

    foundations: set[str]
    """The specs and tools, on which the plan itself rests."""
    tools: dict[str, Any]
    products: Products
    users: Users


def open_ledger(
    snapshot: Snapshot, executor: Executor, specs: Mapping[str, Digest], packages: tuple[str, ...]
) -> None:
    """After a build that has looked at every task."""
    foundations = {**executor.tools.files, **specs}
    if seen := _vouched_for(executor, foundations):
        footprint, stamps = seen
        plan = executor.graph.needs, pages_of(executor.graph), executor.products, footprint.tasks
        snapshot.plan.write(marshal.dumps(plan))
        amendments = _Amendments(set(foundations), executor.tools.versions, {}, {})
        snapshot.save(packages, stamps, marshal.dumps(tuple(amendments)))


class Ledger:
    def __init__(self, plan: _Plan, amendments: _Amendments, changed: set[str]) -> None:
        self._plan = plan
        self._amendments = amendments
        self.graph = plan.graph
        self.products = plan.products | amendments.products
        self.suspects = self.graph.following({t for path in changed for t in self._users(path)})

    @classmethod
    def recall(cls, snapshot: Snapshot, standing: Standing, changed: set[str]) -> Self | None:
        """None if the plan must be made again."""
        if not all(map(os.path.exists, changed)):  # only the specs can say which line names it
            return None
        amendments = _Amendments(*marshal.loads(standing.ledger))
        if amendments.foundations.isdisjoint(changed) and (plan := snapshot.plan.read()):
            return cls(_decoded(plan), amendments, changed)
        return None

    def brief(self, executor: Executor) -> None:
        """Have it take all but the suspects on trust."""
        executor.tools.versions |= self._amendments.tools
        executor.products.update(self.products)
        for action in self.suspects:
            del executor.products[action.id]

    def amend(
        self,
        snapshot: Snapshot,
        executor: Executor,
        unchanged: dict[str, Stamp | None],
        packages: tuple[str, ...],
    ) -> None:
        if not (seen := _vouched_for(executor, {})):
            return
        (footprint, new), stamps, amendments = seen, dict(unchanged), self._amendments
        amendments.products.update((task, executor.products[task]) for task in executor.records)
        for path, tasks in footprint.tasks.items():
            known = set(self._users(path))
            if not known.issuperset(tasks):
                amendments.users[path] = list(known.union(tasks))
            # A stamp speaks for all that use the file, and this build may have seen only some.
            if path not in stamps or (known.issubset(tasks) and path not in amendments.foundations):
                stamps[path] = new[path]
        snapshot.save(packages, stamps, marshal.dumps(tuple(amendments)))

    def _users(self, path: str) -> list[str]:
        return self._amendments.users.get(path) or self._plan.users.get(path, [])


def _vouched_for(
    executor: Executor, others: Mapping[str, Digest | None]
) -> tuple[Footprint, dict[str, Stamp | None]] | None:
    """None if a file has changed during the build, so that the next one must look again."""
    if not (footprint := executor.footprint()):
        return None
    stamps = executor.files.stamps({**footprint.digests, **others})
    return None if stamps is None else (footprint, stamps)


@lru_cache(maxsize=1)
def _decoded(plan: bytes) -> _Plan:
    """Under `watch`, the graph stays in memory."""
    needs, pages, products, users = marshal.loads(plan)
    return _Plan(SavedGraph(needs, pages), products, users)
