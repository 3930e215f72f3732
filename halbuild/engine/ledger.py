"""What a finished build knew, kept so that the next one can look only at what changed.

It vouches for itself, whatever other builds have done to the state since: while a file keeps its
stamp, its tasks have these products.
"""

import marshal
import os
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

from halbuild.engine.executor import Executor, Footprint
from halbuild.engine.saved_graph import Page, SavedGraph
from halbuild.engine.snapshot import Snapshot, Stamps, Standing
from halbuild.model.action import Action, Digest
from halbuild.model.graph import Graph, Needs

Products = dict[str, tuple[Digest, ...]]
Users = dict[str, list[str]]
"""File -> the tasks that read or write it. One that once read it may stay listed."""

_MANY = 0.1  # of all tasks, past which one query for every row is quicker than one for each


class Plan(NamedTuple):
    """As of the last build that read the specs."""

    needs: Needs
    pages: list[Page]
    products: Products
    users: Users


class Amendments(NamedTuple):
    """What every build writes again, and so is small."""

    specs: set[str]
    tools: dict[str, Any]
    products: Products
    users: Users

    def encode(self) -> bytes:
        return marshal.dumps(tuple(self))


class Ledger:
    def __init__(self, plan: bytes, standing: Standing, changed: set[str]) -> None:
        self.plan, self.graph = _decoded(plan)
        self.amendments = amendments = Amendments(*marshal.loads(standing.ledger))
        self.tool_files = standing.tool_files
        self.packages = standing.packages
        self.products = self.plan.products | amendments.products
        self.users = self.plan.users | amendments.users
        self.unchanged = {p: stamp for p, stamp in standing.stamps.items() if p not in changed}
        self.touched = {task for path in changed for task in self.users.get(path, ())}
        # Only the specs can say which line names a file that has gone.
        self.plan_holds = amendments.specs.isdisjoint(changed) and all(map(os.path.exists, changed))

    @classmethod
    def recall(cls, snapshot: Snapshot, standing: Standing, changed: set[str]) -> Self | None:
        """None if a tool has changed, and with it perhaps anything."""
        if standing.tool_files.isdisjoint(changed) and (plan := snapshot.plan.read()):
            return cls(plan, standing, changed)
        return None

    @cached_property
    def suspects(self) -> list[Action]:
        return self.graph.following(self.touched)

    def brief(self, executor: Executor) -> None:
        """Have it take all but the suspects on trust."""
        executor.tools.versions |= self.amendments.tools
        executor.products.update(self.products)
        if len(self.suspects) > _MANY * len(self.products):
            executor.state.read_all()
        for action in self.suspects:
            del executor.products[action.id]

    def amend(self, snapshot: Snapshot, executor: Executor) -> None:
        if not (seen := vouched_for(executor, {})):
            return
        footprint, new = seen
        stamps, amendments = dict(self.unchanged), self.amendments
        amendments.products.update((task, executor.products[task]) for task in executor.records)
        foundations = amendments.specs | self.tool_files
        for path, tasks in footprint.tasks.items():
            known = set(self.users.get(path, ()))
            if not known.issuperset(tasks):
                amendments.users[path] = list(known.union(tasks))
            # A stamp speaks for all that use the file, and this build may have seen only some.
            if path not in stamps or (known.issubset(tasks) and path not in foundations):
                stamps[path] = new[path]
        snapshot.save(Standing(self.packages, stamps, self.tool_files, amendments.encode()))


def vouched_for(
    executor: Executor, others: Mapping[str, Digest | None]
) -> tuple[Footprint, Stamps] | None:
    """None if a file has changed during the build, so that the next one must look again."""
    if not (footprint := executor.footprint()):
        return None
    stamps = executor.files.stamps({**footprint.digests, **others})
    return None if stamps is None else (footprint, stamps)


@lru_cache(maxsize=1)
def _decoded(data: bytes) -> tuple[Plan, Graph]:
    """Under `watch`, the graph stays in memory."""
    plan = Plan(*marshal.loads(data))
    return plan, SavedGraph(plan.needs, plan.pages)
