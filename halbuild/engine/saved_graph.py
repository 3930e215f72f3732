"""A graph from an earlier build. Most edits concern a few actions, so only those are read."""

import pickle
from functools import cache
from itertools import count

from halbuild.model.action import Action
from halbuild.model.graph import Graph, Needs

_PAGE = 96  # actions, which share much that pickle then writes once


def pages_of(graph: Graph) -> list[bytes]:
    actions = list(graph)
    return [pickle.dumps(actions[start : start + _PAGE]) for start in range(0, len(actions), _PAGE)]


class SavedGraph(Graph):
    def __init__(self, needs: Needs, pages: list[bytes]) -> None:
        self.needs = needs
        self._positions = dict(zip(needs, count()))
        self._page = cache(lambda number: pickle.loads(pages[number]))

    def __getitem__(self, task: str) -> Action:
        number, index = divmod(self._positions[task], _PAGE)
        action: Action = self._page(number)[index]
        return action
