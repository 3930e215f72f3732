"""Placing barriers between a function's dispatches, and packing its transients into one arena.

Sizes may be known only in a call, so a packing is an order, not a set of offsets: of any two
transients that live at once, one lies above the other. That is safe whatever the sizes turn out to
be. The order comes from a first-fit packing, largest first, for typical dimensions.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

from halbuild.errors import UsageError
from halbuild.model.program import Dispatch, Tensor, aligned
from halbuild.package.manifest import Transient, Wave
from halbuild.program.check import Checked

Lifetime = tuple[int, int]
"""The first and the last wave that use a tensor."""
_TYPICAL_DIMENSION = 1024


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
    sizes = {tensor.name: _typical_bytes(tensor) for tensor in used}
    offsets: dict[str, int] = {}
    conflicts: dict[str, list[str]] = defaultdict(list)
    for name in sorted(sizes, key=lambda name: (-sizes[name], lifetimes[name])):
        first, last = lifetimes[name]
        for other in offsets:
            if lifetimes[other][0] <= last and first <= lifetimes[other][1]:
                conflicts[name].append(other)
                conflicts[other].append(name)
        taken = sorted((offsets[other], offsets[other] + sizes[other]) for other in conflicts[name])
        offsets[name] = _first_gap(taken, sizes[name])

    packed: dict[str, Transient] = {}
    for tensor in sorted(used, key=lambda tensor: offsets[tensor.name]):
        below = [packed[other] for other in sorted(conflicts[tensor.name]) if other in packed]
        above = tuple(each.tensor.name for each in below)
        packed[tensor.name] = Transient(tensor, lifetimes[tensor.name], above, _fixed_offset(below))
    return tuple(packed.values())


def _fixed_offset(below: Sequence[Transient]) -> int | None:
    offset = 0
    for each in below:
        if each.offset is None or each.tensor.dimensions:
            return None
        offset = max(offset, each.offset + aligned(each.tensor.nbytes({})))
    return offset


def _first_gap(taken: Sequence[tuple[int, int]], size: int) -> int:
    offset = 0
    for start, end in taken:
        if offset + size <= start:
            break
        offset = max(offset, end)
    return offset


def _typical_bytes(tensor: Tensor) -> int:
    """The size is never zero, so that transients that live at once never share an offset."""
    try:
        nbytes = tensor.nbytes(dict.fromkeys(tensor.dimensions, _TYPICAL_DIMENSION))
    except UsageError:  # as for `n / (a - b)`
        nbytes = 0
    return aligned(nbytes or 1)
