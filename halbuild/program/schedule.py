"""Placing barriers between a function's dispatches, and packing its transients into one arena.

Sizes may be known only in a call, so a packing is an order, not a set of offsets: of any two
transients that live at once, one lies above the other. That is safe whatever the sizes turn out to
be. The order comes from a first-fit packing, largest first, for typical dimensions.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from halbuild.errors import UsageError
from halbuild.model.algebra import is_at_most
from halbuild.model.program import Dispatch, Fill, Slice, Tensor, aligned
from halbuild.package.manifest import Transient, Wave
from halbuild.program.check import Checked
from halbuild.program.first_fit import Lifetime, first_fit

_SLICES_COMPARED = 64
"""A wave with more slices of one tensor is closed, or scheduling would take quadratic time."""
_TYPICAL_DIMENSION = 1024
_LARGEST_TYPICAL_BYTES = 1 << 42


def schedule(checked: Checked) -> tuple[Wave, ...]:
    """A dispatch joins the wave before it, unless one of the two writes what the other uses.

    Dispatches keep their order. Moving each as early as it could go would save a few barriers, but
    could make every transient of a long function live at once.
    """
    function, waves = checked.function, list[_OpenWave]()

    def add(step: Dispatch | Fill, accesses: list[_Access]) -> None:
        if not waves or any(map(waves[-1].conflicts_with, accesses)):
            waves.append(_OpenWave())
        waves[-1].add(step, accesses)

    fills = function.fills_by_dispatch()
    for index, dispatch in enumerate((*function.dispatches, None)):
        for fill in fills.get(index, ()):
            add(fill, [_Access(fill.tensor, fill.slice, True)])
        if dispatch:
            slices = dispatch.slices or repeat(None)
            add(dispatch, list(map(_Access, dispatch.bindings, slices, checked.writes[index])))

    # A tensor is zeroed during the wave before its first use, so zeroing needs no extra barrier.
    waiting = {name for name, tensor in function.tensors().items() if tensor.zeroed}
    zeroed = []
    for wave in waves:
        due = {name for name in wave.used if name in waiting}
        zeroed.append(tuple(sorted(due)))
        waiting -= due
    return tuple(
        Wave(tuple(wave.dispatches), zero, tuple(wave.fills))
        for wave, zero in zip([_OpenWave(), *waves], [*zeroed, ()], strict=True)
        if wave.dispatches or wave.fills or zero
    )


class _Access(NamedTuple):
    resource: str
    slice: Slice | None
    writes: bool


class _OpenWave:
    def __init__(self) -> None:
        self.dispatches: list[Dispatch] = []
        self.fills: list[Fill] = []
        self.used: dict[str, set[Slice | None]] = {}
        self._written: dict[str, set[Slice | None]] = {}

    def conflicts_with(self, access: _Access) -> bool:
        others = (self.used if access.writes else self._written).get(access.resource, ())
        if len(others) > _SLICES_COMPARED:
            return True
        return not all(_are_apart(access.slice, other) for other in others)

    def add(self, step: Dispatch | Fill, accesses: Sequence[_Access]) -> None:
        if isinstance(step, Fill):
            self.fills.append(step)
        else:
            self.dispatches.append(step)
        for resource, part, writes in accesses:
            for parts in (self.used, self._written) if writes else (self.used,):
                parts.setdefault(resource, set()).add(part)


def _are_apart(a: Slice | None, b: Slice | None) -> bool:
    """Whether, on some axis, one range is sure to stop before the other starts."""
    ranges = zip(a.ranges, b.ranges, strict=False) if a and b else ()
    return any(is_at_most(x[1], y[0], ()) or is_at_most(y[1], x[0], ()) for x, y in ranges)


def lifetimes(waves: tuple[Wave, ...]) -> dict[str, Lifetime]:
    """Lifetimes count waves, since the dispatches of a wave run at once and cannot share memory."""
    found: dict[str, Lifetime] = {}
    for index, wave in enumerate(waves):
        bound = (name for dispatch in wave.dispatches for name in dispatch.bindings)
        for name in (*wave.zero, *(fill.tensor for fill in wave.fills), *bound):
            found[name] = found.get(name, (index, index))[0], index
    return found


def pack(tensors: Sequence[Tensor], lifetimes: Mapping[str, Lifetime]) -> tuple[Transient, ...]:
    """Each transient is listed after those below it in the arena. Unused ones are left out."""
    used = [tensor for tensor in tensors if tensor.name in lifetimes]
    offsets = first_fit({tensor.name: _typical_bytes(tensor) for tensor in used}, lifetimes)
    packed: dict[str, Transient] = {}
    skyline = _Skyline()
    for tensor in sorted(used, key=lambda tensor: offsets[tensor.name]):
        name = tensor.name
        above = skyline.cover(name, lifetimes[name])
        offset = _fixed_offset([packed[other] for other in above])
        packed[name] = Transient(tensor, lifetimes[name], above, offset)
    return tuple(packed.values())


class _Skyline:
    """The highest transient so far in each run of waves.

    A transient need only name the highest ones of its waves, since each of those lies above the
    rest. It replaces the runs that it covers, so a whole plan has at most three names for each.
    """

    def __init__(self) -> None:
        self._starts, self._tops = [0], [""]

    def cover(self, name: str, lifetime: Lifetime) -> tuple[str, ...]:
        """Put a transient on top, and return those that it rests on."""
        first, end = self._split(lifetime[0]), self._split(lifetime[1] + 1)
        covered = tuple(sorted(set(self._tops[first:end]) - {""}))
        self._starts[first:end], self._tops[first:end] = [lifetime[0]], [name]
        return covered

    def _split(self, wave: int) -> int:
        """Make a run start at this wave, and return its index."""
        index = bisect_left(self._starts, wave)
        if self._starts[index : index + 1] != [wave]:
            self._starts.insert(index, wave)
            self._tops.insert(index, self._tops[index - 1])
        return index


def _fixed_offset(below: Sequence[Transient]) -> int | None:
    offset = 0
    for each in below:
        if each.offset is None or each.tensor.dimensions:
            return None
        offset = max(offset, each.offset + aligned(each.tensor.nbytes({})))
    return offset


def _typical_bytes(tensor: Tensor) -> int:
    """The size is never zero, so that transients that live at once never share an offset."""
    try:
        nbytes = tensor.nbytes(dict.fromkeys(tensor.dimensions, _TYPICAL_DIMENSION))
    except UsageError:  # as for `n / (a - b)`
        nbytes = 0
    return aligned(min(nbytes, _LARGEST_TYPICAL_BYTES) or 1)
