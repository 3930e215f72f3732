"""Placing barriers between a function's dispatches, and packing its transients into one arena.

Sizes may be known only in a call, so a packing is an order, not a set of offsets: of any two
transients that live at once, one lies above the other. That is safe whatever the sizes turn out to
be. The order comes from a first-fit packing, largest first, for typical dimensions.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from halbuild.errors import UsageError
from halbuild.model.program import Dispatch, Tensor, aligned
from halbuild.package.manifest import Transient, Wave
from halbuild.program.check import Checked

Lifetime = tuple[int, int]
"""The first and the last wave that use a tensor."""
_TYPICAL_DIMENSION = 1024
_LARGEST_TYPICAL_BYTES = 1 << 42  # Millions of these still add up within 64 bits.


def schedule(checked: Checked) -> tuple[Wave, ...]:
    """A dispatch joins the wave before it, unless one of the two writes what the other uses.

    Dispatches keep their order. Moving each as early as it could go would save a few barriers, but
    could make every transient of a long function live at once.
    """
    function, waves = checked.function, list[list[Dispatch]]()
    wave_uses, wave_writes = set[str](), set[str]()
    for dispatch, writes in zip(function.dispatches, checked.writes, strict=True):
        used, written = set(dispatch.bindings), set(compress(dispatch.bindings, writes))
        if not waves or used & wave_writes or written & wave_uses:
            waves.append([])
            wave_uses, wave_writes = set(), set()
        waves[-1].append(dispatch)
        wave_uses |= used
        wave_writes |= written

    # A tensor is zeroed during the wave before its first use, so zeroing needs no extra barrier.
    waiting = {name for name, tensor in function.tensors().items() if tensor.zeroed}
    zeroed = []
    for wave in waves:
        due = waiting.intersection(name for dispatch in wave for name in dispatch.bindings)
        zeroed.append(tuple(sorted(due)))
        waiting -= due
    pairs = zip([(), *map(tuple, waves)], [*zeroed, ()], strict=True)
    return tuple(Wave(dispatches, zero) for dispatches, zero in pairs if dispatches or zero)


def lifetimes(waves: tuple[Wave, ...]) -> dict[str, Lifetime]:
    """Lifetimes count waves, since the dispatches of a wave run at once and cannot share memory."""
    found: dict[str, Lifetime] = {}
    for index, wave in enumerate(waves):
        for name in (*wave.zero, *(name for d in wave.dispatches for name in d.bindings)):
            found[name] = found.get(name, (index, index))[0], index
    return found


def pack(tensors: Sequence[Tensor], lifetimes: Mapping[str, Lifetime]) -> tuple[Transient, ...]:
    """Each transient is listed after those below it in the arena. Unused ones are left out."""
    used = [tensor for tensor in tensors if tensor.name in lifetimes]
    offsets = _first_fit({tensor.name: _typical_bytes(tensor) for tensor in used}, lifetimes)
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


def _first_fit(sizes: Mapping[str, int], lifetimes: Mapping[str, Lifetime]) -> dict[str, int]:
    """Largest first, each at the lowest offset that is free during its whole life."""
    offsets: dict[str, int] = {}
    placed = np.zeros((4, 0), np.int64)  # Starts, ends, first and last waves, sorted by start.
    for name in sorted(sizes, key=lambda name: (-sizes[name], lifetimes[name])):
        first, last = lifetimes[name]
        live = (placed[2] <= last) & (first <= placed[3])
        gap_starts = np.maximum.accumulate(np.append(0, placed[1][live]))
        fits = np.append(gap_starts[:-1] + sizes[name] <= placed[0][live], True)
        offsets[name] = offset = int(gap_starts[fits.argmax()])
        column = offset, offset + sizes[name], first, last
        placed = np.insert(placed, placed[0].searchsorted(offset), column, axis=1)
    return offsets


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
