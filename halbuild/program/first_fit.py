"""First-fit packing of blocks that have lifetimes, in O(n log² n) time.

A segment tree over the waves keeps the address ranges that are taken, with neighbours merged. So
placing a block looks at O(log n) sets of ranges, and not at every block that lives beside it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

Lifetime = tuple[int, int]
"""The first and the last wave that use a tensor."""

_GAPS_TRIED = 64
"""A block that fits none of so many gaps goes on top, which bounds the time that it takes."""


class _Ranges:
    """Sorted ranges that do not touch."""

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []

    def add(self, start: int, end: int) -> None:
        first, stop = bisect_left(self.ends, start), bisect_right(self.starts, end)
        if first < stop:
            start, end = min(start, self.starts[first]), max(end, self.ends[stop - 1])
        self.starts[first:stop], self.ends[first:stop] = [start], [end]

    def past(self, offset: int, size: int) -> int:
        """The end of the last range that a block there would meet, or else its own offset."""
        index = bisect_left(self.starts, offset + size)
        return max(offset, self.ends[index - 1]) if index else offset


def first_fit(sizes: Mapping[str, int], lifetimes: Mapping[str, Lifetime]) -> dict[str, int]:
    """Largest first, each at the lowest offset that is free during its whole life."""
    leaves = 1 << max((lifetimes[name][1] for name in sizes), default=0).bit_length()
    # What is taken in all of a node's waves, and in any of them by a block of this node or below.
    throughout: dict[int, _Ranges] = defaultdict(_Ranges)
    within: dict[int, _Ranges] = defaultdict(_Ranges)
    offsets = {}
    for name in sorted(sizes, key=lambda name: (-sizes[name], lifetimes[name])):
        first, last = lifetimes[name]
        nodes = list(_covering(leaves + first, leaves + last + 1))
        above = _ancestors(nodes)
        taken = [within[node] for node in nodes if node in within]
        taken += (throughout[node] for node in above if node in throughout)
        offsets[name] = offset = _lowest_gap(taken, sizes[name])
        for ranges in (*(throughout[n] for n in nodes), *(within[n] for n in (*nodes, *above))):
            ranges.add(offset, offset + sizes[name])
    return offsets


def _covering(left: int, right: int) -> Iterator[int]:
    """The fewest nodes that have just the leaves from `left` up to `right`."""
    while left < right:
        if left % 2:
            yield left
        if right % 2:
            yield right - 1
        left, right = (left + 1) // 2, right // 2


def _ancestors(nodes: Sequence[int]) -> set[int]:
    found = set()
    for node in nodes:
        while (node := node // 2) and node not in found:
            found.add(node)
    return found


def _lowest_gap(taken: Sequence[_Ranges], size: int) -> int:
    offset = 0
    for _ in range(_GAPS_TRIED):
        before = offset
        for ranges in taken:
            offset = ranges.past(offset, size)
        if offset == before:
            return offset
    return max(ranges.ends[-1] for ranges in taken)
