"""Whether the last build's second wave still fits, now that some variants were made again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from halbuild.cache.store import LostBlob
from halbuild.model.action import Action, Digest
from halbuild.model.module import Interface, decode_interface

_FIRST_WAVE = ("materialize:", "configure:", "translate:")


class Products(Protocol):
    """What the planner may ask of the engine."""

    def last_products(self, task: str) -> tuple[Digest, ...] | None: ...

    def load(self, product: Digest) -> bytes: ...

    def load_all(self, products: Iterable[Digest]) -> dict[Digest, bytes]: ...


def in_first_wave(action: Action) -> bool:
    return action.id.startswith(_FIRST_WAVE)


def second_wave_holds(
    redone: Iterable[Action], before: Mapping[str, Sequence[Digest]], now: Products
) -> bool:
    """It was planned from the variants' interfaces, and from which of them had equal code."""
    executables = set()
    for action in redone:
        old, new = before[action.id], now.last_products(action.id) or ()
        if action.id.startswith("configure:") and old[0] != new[0]:
            return False
        if action.id.startswith("translate:") and old != new:
            executables.add(action.id.rpartition("/")[0])
            try:
                if old[0] != new[0] and _unnamed(now, old[0]) != _unnamed(now, new[0]):
                    return False
            except LostBlob:
                return False
    siblings = defaultdict(list)
    for task in before if executables else ():
        if task.startswith("translate:") and (executable := task.rpartition("/")[0]) in executables:
            siblings[executable].append(task)
    return all(
        _equal_ones([before[task] for task in tasks])
        == _equal_ones([now.last_products(task) for task in tasks])
        for tasks in siblings.values()
    )


def _unnamed(made: Products, digest: Digest) -> Interface:
    """An object file's symbols and stack change with its code, and no plan depends on them."""
    interface = decode_interface(made.load(digest))
    entry_points = tuple(replace(e, name="", stack_bytes=0) for e in interface.entry_points)
    return replace(interface, entry_points=entry_points)


def _equal_ones(values: Sequence[object]) -> list[int]:
    return [values.index(value) for value in values]
