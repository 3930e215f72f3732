"""The tasks of a build, and what each needs."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from halbuild.model.action import Action

if TYPE_CHECKING:
    import networkx

Needs = dict[str, tuple[str, ...]]


class Graph:
    """A DAG by construction: an action can be added only after those that it needs."""

    def __init__(self, actions: Iterable[Action] = ()) -> None:
        self.needs: Needs = {}
        """By task, in the order of adding, which keeps the stages of one variant together."""
        self._actions: dict[str, Action] = {}
        self.add(actions)

    def add(self, actions: Iterable[Action]) -> list[Action]:
        added, known = list(actions), self.needs
        for action in added:
            assert action.id not in known and all(map(known.__contains__, action.needs))
            self._actions[action.id], known[action.id] = action, action.needs
        vars(self).pop("dag", None)
        return added

    @cached_property
    def dag(self) -> "networkx.DiGraph[str]":
        """Nodes are task ids, with an `action`. Edges run from a task to those that need it.

        It is made on first use: importing networkx takes longer than rebuilding a small kernel.
        """
        import networkx

        dag: networkx.DiGraph[str] = networkx.DiGraph()
        dag.add_nodes_from((action.id, {"action": action}) for action in self)
        dag.add_edges_from((need, action.id) for action in self for need in action.needs)
        return dag

    def __getitem__(self, task: str) -> Action:
        return self._actions[task]

    def __iter__(self) -> Iterator[Action]:
        return map(self.__getitem__, self.needs)

    def leading_to(self, task: str) -> list[Action]:
        """A task, after all that it needs."""
        import networkx

        backwards = self.dag.reverse(copy=False)
        return [self[step] for step in networkx.dfs_postorder_nodes(backwards, task)]

    def following(self, tasks: Collection[str]) -> list[Action]:
        """These tasks and all that need them, in order."""
        reached, found = set(tasks), []
        for task, needs in self.needs.items():
            if task in reached or not reached.isdisjoint(needs):
                reached.add(task)
                found.append(self[task])
        return found
