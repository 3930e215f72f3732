"""The tasks of a build, and the edges between them.

A root task plans the first tasks, and any of those may plan more. The state keeps what each planner
gave, so a build in which no planner runs reads its graph from there.
"""

from __future__ import annotations

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct, msgpack
from msgspec.structs import replace

from halbuild.engine.keys import ToolVersions, encode
from halbuild.engine.state import State
from halbuild.errors import Location
from halbuild.model.action import Action, Digest, Owner

if TYPE_CHECKING:
    import networkx


class Node(Struct, frozen=True, array_like=True, gc=False):
    """As much of a task as is needed to walk the graph."""

    id: str
    needs: tuple[str, ...]
    tools: Digest
    plans: bool
    definition: bytes
    """A hash of the action, by which a new plan is compared with the last one."""
    early: bool = False


class Plan(Struct, frozen=True, array_like=True):
    """What one planning task gave."""

    nodes: list[Node]
    owners: list[Owner]
    origins: bytes
    """Each task's places in its spec, pickled. Only a diagnostic needs them, and a new line in a
    spec moves thousands, so they are not part of the tasks' definitions."""


class TaskGraph:
    def __init__(self, state: State, root: Action, *, indexed: bool) -> None:
        """Without `indexed`, the state's plans are ignored."""
        self.root = root.id
        self.nodes: dict[str, Node] = {}
        """In an order in which every task comes after those that it needs."""
        self.planners: dict[str, str] = {}
        """The planning task that gave each task."""
        self.planning_tasks: list[str] = []
        self.early_tasks: list[str] = []
        """Those that are early, and no planners."""
        self.dirty: set[str] = set()
        """The tasks that must be looked at. Other roots' tasks may be among them."""
        self.indexed = indexed
        self._state = state
        self._root_node = Node(root.id, (), "", True, b"", early=True)
        self._actions = {root.id: root}
        self._plans: dict[str, Plan | None] = {}
        self._origins: dict[str, dict[str, Mapping[str, Location]]] = {}
        self._dag: networkx.DiGraph[str] | None = None
        self._order()
        successors: dict[str, list[str]] = defaultdict(list)
        self._successors: Mapping[str, Iterable[str]] = successors
        for node in self.nodes.values():
            for need in node.needs:
                successors[need].append(node.id)

    def __getitem__(self, task: str) -> Action:
        return self._actions.get(task) or self.actions([task])[0]

    def __iter__(self) -> Iterator[Action]:
        """Every task but the planning ones."""
        return iter(self.actions([id for id, node in self.nodes.items() if not node.plans]))

    def actions(self, tasks: Collection[str]) -> list[Action]:
        missing = [task for task in tasks if task not in self._actions]
        stored = self._state.get_all("actions", missing)
        if len(stored) < len(missing):
            self._state.abandon_index()
        self._actions.update((task, pickle.loads(data)) for task, data in stored.items())
        return [self._actions[task] for task in tasks]

    def with_origins(self, action: Action) -> Action:
        planner = self.planners[action.id]
        if planner not in self._origins and (plan := self._plans[planner]):
            self._origins[planner] = pickle.loads(plan.origins)
        return replace(action, origins=self._origins[planner].get(action.id, {}))

    @property
    def owners(self) -> list[Owner]:
        return plan.owners if (plan := self._plans[self.root]) else []

    def has_plan(self, planner: str) -> bool:
        return self._plans.get(planner) is not None

    @property
    def dag(self) -> networkx.DiGraph[str]:
        """The nodes are task ids, and edges run from a task to those that need it."""
        return self._check() if self._dag is None else self._dag

    def descendants(self, tasks: Iterable[str]) -> set[str]:
        """These tasks, and all that need them."""
        reached = self.nodes.keys() & tasks
        frontier = list(reached)
        for task in frontier:
            for successor in self._successors.get(task, ()):
                if successor not in reached:
                    reached.add(successor)
                    frontier.append(successor)
        return reached

    def mark_dirty(self, tasks: Collection[str]) -> set[str]:
        """Mark these tasks and all that need them, and return those."""
        marked = self.descendants(tasks).union(tasks)
        self.dirty |= marked
        return marked

    def set_plan(self, planner: str, actions: list[Action], tools: ToolVersions) -> list[str]:
        """Replace what a planner gave, and return the tasks that are new or different.

        Call `update` once every planner that can run has done so.
        """
        nodes = [_node(action, tools.digest(action.tools)) for action in actions]
        before = {node.id: node for node in last.nodes} if (last := self._plan(planner)) else {}
        new = [a for a, node in zip(actions, nodes, strict=True) if before.pop(a.id, None) != node]
        self._drop(before.values())
        origins = self._origins[planner] = {a.id: a.origins for a in actions if a.origins}
        owners = list(dict.fromkeys(action.owner for action in actions))
        plan = self._plans[planner] = Plan(nodes, owners, pickle.dumps(origins))
        self._actions.update((action.id, action) for action in actions)
        self._state.put_all("plans", [(planner, msgpack.encode(plan))])
        self._state.put_all("actions", ((a.id, pickle.dumps(replace(a, origins={}))) for a in new))
        return [action.id for action in new]

    def update(self) -> None:
        self._order()
        self._check()

    def evict_rivals(self, owners: Iterable[Owner]) -> bool:
        """Drop the other roots that have one of these specs or modules, since a task can be in only
        one graph. Returns whether there were any."""
        names = {name for owner in owners for name in (owner.module, owner.spec)}
        roots = self._state.plans() if self.indexed else ()
        rivals = [
            replace(self._root_node, id=root)
            for root in roots
            if root.startswith("plan:") and root != self.root and (plan := self._plan(root))
            if any(owner.module in names or owner.spec in names for owner in plan.owners)
        ]
        self._drop(rivals)
        return bool(rivals)

    def _drop(self, nodes: Iterable[Node]) -> None:
        dropped = [each.id for node in nodes for _, each in self._walk(node)]
        self._state.drop_from_index(dropped)
        self.dirty.difference_update(dropped)
        self._plans.update((task, None) for task in dropped if task in self._plans)

    def _plan(self, planner: str) -> Plan | None:
        if planner not in self._plans:
            data = self._state.get("plans", planner) if self.indexed else b""
            self._plans[planner] = msgpack.decode(data, type=Plan) if data else None
        return self._plans[planner]

    def _walk(self, node: Node, planner: str = "") -> Iterator[tuple[str, Node]]:
        """A task and all that it planned, each after the id of its planner."""
        yield planner, node
        if node.plans and (plan := self._plan(node.id)):
            for child in plan.nodes:
                if child.plans:
                    yield from self._walk(child, node.id)
                else:
                    yield node.id, child

    def _order(self) -> None:
        walked = list(self._walk(self._root_node))
        self.nodes = {node.id: node for _, node in walked}
        self.planners = {node.id: planner for planner, node in walked}
        self.planning_tasks = [node.id for _, node in walked if node.plans]
        self.early_tasks = [node.id for _, node in walked if node.early and not node.plans]
        assert len(self.nodes) == len(walked), "two tasks have one id"

    def _check(self) -> networkx.DiGraph[str]:
        import networkx  # This takes longer than rebuilding a small kernel does.

        dag: networkx.DiGraph[str] = networkx.DiGraph()
        dag.add_nodes_from(nodes := self.nodes)
        # Until its own planner has run again, a task may need one that has gone.
        dag.add_edges_from((n, id) for id in nodes for n in nodes[id].needs if n in nodes)
        assert networkx.is_directed_acyclic_graph(dag), networkx.find_cycle(dag)
        self._dag, self._successors = dag, dag.succ
        return dag


def _node(action: Action, tools: Digest) -> Node:
    step, place = action.step, (action.owner, action.target, action.dump_prefix, action.cached)
    definition = hashlib.sha256(encode((type(step).__name__, step, place))).digest()[:16]
    return Node(action.id, action.needs, tools, hasattr(step, "plan"), definition, action.early)
