"""Where the barriers go, and so how long each tensor lives."""

from dataclasses import dataclass

from halbuild.model.program import Dispatch
from halbuild.package.manifest import Wave
from halbuild.program.check import Checked

Lifetime = tuple[int, int]
"""The first and the last wave that use a tensor."""


@dataclass
class _Open:
    """A wave that dispatches may still join."""

    dispatches: list[Dispatch]
    used: set[str]
    written: set[str]


def schedule(checked: Checked) -> tuple[Wave, ...]:
    """A dispatch joins the wave before it, unless one of the two writes what the other uses.

    Dispatches keep their order. Moving each as early as it could go would save a few barriers, but
    could make every transient of a long function live at once.
    """
    function, waves = checked.function, list[_Open]()
    for dispatch, writes in zip(function.dispatches, checked.writes, strict=True):
        used = set(dispatch.bindings)
        written = {name for name, write in zip(dispatch.bindings, writes, strict=True) if write}
        if not waves or used & waves[-1].written or written & waves[-1].used:
            waves.append(_Open([], set(), set()))
        waves[-1].dispatches.append(dispatch)
        waves[-1].used |= used
        waves[-1].written |= written

    # A tensor is zeroed beside the wave before its first, which costs no barrier of its own.
    waiting = {name for name, tensor in function.tensors().items() if tensor.zeroed}
    zeroed = []
    for wave in waves:
        zeroed.append(tuple(sorted(waiting & wave.used)))
        waiting -= wave.used
    dispatches = [(), *(tuple(wave.dispatches) for wave in waves)]
    pairs = zip(dispatches, [*zeroed, ()], strict=True)
    return tuple(Wave(dispatches, zero) for dispatches, zero in pairs if dispatches or zero)


def lifetimes(waves: tuple[Wave, ...]) -> dict[str, Lifetime]:
    """In waves, not dispatches: those of one wave run at once, and so cannot share memory."""
    found: dict[str, Lifetime] = {}
    for index, wave in enumerate(waves):
        for name in (*wave.zero, *(name for d in wave.dispatches for name in d.bindings)):
            found[name] = found.get(name, (index, index))[0], index
    return found
