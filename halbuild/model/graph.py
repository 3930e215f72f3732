"""The tasks of a build, and what each needs."""

from collections.abc import Iterable, Iterator

import networkx

from halbuild.model.action import Action


class Graph:
    """A DAG by construction: an action can be added only after those that it needs."""

    def __init__(self) -> None:
        self.dag: networkx.DiGraph[str] = networkx.DiGraph()
        """Nodes are task ids, with an `action`. Edges run from a task to those that need it."""

    def add(self, actions: Iterable[Action]) -> list[Action]:
        added = list(actions)
        for action in added:
            assert action.id not in self.dag and all(need in self.dag for need in action.needs)
            self.dag.add_node(action.id, action=action)
            self.dag.add_edges_from((need, action.id) for need in action.needs)
        return added

    def __getitem__(self, task: str) -> Action:
        action: Action = self.dag.nodes[task]["action"]
        return action

    def __iter__(self) -> Iterator[Action]:
        """In the order of adding, which keeps the stages of one variant together."""
        return map(self.__getitem__, self.dag)

    def leading_to(self, task: str) -> list[Action]:
        """A task, after all that it needs."""
        backwards = self.dag.reverse(copy=False)
        return [self[step] for step in networkx.dfs_postorder_nodes(backwards, task)]
