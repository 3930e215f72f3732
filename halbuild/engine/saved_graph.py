"""A graph from an earlier build, in pages. Most edits concern a few, so only those are read."""

import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from halbuild.model.action import Action
from halbuild.model.graph import Graph, Needs

Page = tuple[int, bytes, bytes]
"""The number of its actions, the actions, and apart from them their lines in the spec.

Equal bytes are equal actions, which is far quicker to see than that their keys are equal.
"""

_USUAL_PAGE = 96  # actions and their needs, which share much that pickle then writes once


def paged(actions: Iterable[Action]) -> Iterator[tuple[list[Action], Page]]:
    """A task's name says whether it ends a page, so that one more task changes only its own.

    One with many needs is large, and so is likelier to.
    """
    some: list[Action] = []
    for action in actions:
        some.append(action)
        if zlib.crc32(ascii(action.id).encode()) % _USUAL_PAGE <= len(action.needs):
            yield some, _page(some)
            some = []
    if some:
        yield some, _page(some)


def _page(actions: Sequence[Action]) -> Page:
    placeless = [replace(action, origins=None) for action in actions]
    return len(actions), pickle.dumps(placeless), pickle.dumps([a.origins for a in actions])


class SavedGraph(Graph):
    def __init__(self, needs: Needs, pages: Sequence[Page]) -> None:
        super().__init__()
        self.needs = needs
        contents = (pickled for count, *pickled in pages for _ in range(count))
        self._pages = dict(zip(needs, contents, strict=True))

    def __getitem__(self, task: str) -> Action:
        if task not in self._actions:
            actions, origins = map(pickle.loads, self._pages[task])
            for action, places in zip(actions, origins, strict=True):
                self._actions[action.id] = replace(action, origins=places)
        return self._actions[task]
