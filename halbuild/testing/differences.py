"""Where two arrays differ most."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Difference:
    index: tuple[int, ...]
    actual: object
    expected: object
    count: int
    """How many elements are beyond the tolerance."""
    size: int

    def __str__(self) -> str:
        if not self.index:
            return f"the value is {self.actual!s}, expected {self.expected!s}"
        return (
            f"worst element: {list(self.index)} is {self.actual!s}, expected {self.expected!s} "
            f"({self.count:,} of {self.size:,} differ)"
        )


def difference(
    actual: ArrayLike, expected: ArrayLike, rtol: float = 0, atol: float = 0
) -> Difference | None:
    """None if the arrays are equal within NumPy's kind of tolerance. A NaN equals only a NaN.

    The worst element is the one that exceeds its tolerance by the most."""
    ours, theirs = np.broadcast_arrays(actual, expected)
    with np.errstate(all="ignore"):
        if {ours.dtype.kind, theirs.dtype.kind} <= {"i", "u"}:
            # A double cannot tell large integers apart, but it can hold how far apart they are.
            high, low = np.maximum(ours, theirs), np.minimum(ours, theirs)
            distance = (high.astype(np.uint64) - low.astype(np.uint64)).astype(float)
        else:
            distance = abs(ours.astype(np.result_type(ours, theirs, float)) - theirs)
        excess = distance - (atol + rtol * abs(theirs.astype(np.result_type(theirs, float))))
    is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    excess = np.where(is_same, 0, np.where(np.isfinite(excess), excess, np.inf))
    if not (count := int(np.count_nonzero(excess > 0))):
        return None
    index = tuple(map(int, np.unravel_index(np.argmax(excess), excess.shape)))
    return Difference(index, ours[index], theirs[index], count, ours.size)
