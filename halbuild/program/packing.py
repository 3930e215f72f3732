"""Packing transients into one arena.

Sizes may be known only in a call, so the result is an order, not a set of offsets: of any two
transients that live at once, one lies above the other. That is safe whatever the sizes turn out to
be. The order comes from a first-fit packing, largest first, for typical dimensions.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from halbuild.errors import UsageError
from halbuild.model.program import Tensor, aligned
from halbuild.package.manifest import Transient
from halbuild.program.schedule import Lifetime

_TYPICAL_DIMENSION = 1024


def pack(tensors: Sequence[Tensor], lifetimes: Mapping[str, Lifetime]) -> tuple[Transient, ...]:
    """Each comes after those below it. One that nothing uses is left out."""
    used = [tensor for tensor in tensors if tensor.name in lifetimes]
    sizes = {tensor.name: _typical_bytes(tensor) for tensor in used}
    offsets: dict[str, int] = {}
    rivals: dict[str, list[str]] = defaultdict(list)
    for name in sorted(sizes, key=lambda name: (-sizes[name], lifetimes[name])):
        first, last = lifetimes[name]
        for other in offsets:
            if lifetimes[other][0] <= last and first <= lifetimes[other][1]:
                rivals[name].append(other)
                rivals[other].append(name)
        taken = sorted((offsets[other], offsets[other] + sizes[other]) for other in rivals[name])
        offsets[name] = _first_gap(taken, sizes[name])

    packed: dict[str, Transient] = {}
    for tensor in sorted(used, key=lambda tensor: offsets[tensor.name]):
        below = [packed[other] for other in sorted(rivals[tensor.name]) if other in packed]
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
    """Never zero, so that rivals never share an offset."""
    try:
        nbytes = tensor.nbytes(dict.fromkeys(tensor.dimensions, _TYPICAL_DIMENSION))
    except UsageError:  # as for `n / (a - b)`
        nbytes = 0
    return aligned(nbytes or 1)
