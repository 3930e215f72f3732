"""Where two arrays differ most."""

import inspect
import traceback
from contextlib import suppress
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


def difference_behind(error: BaseException) -> Difference | None:
    """If one of `numpy.testing`'s assertions raised this, the difference that it found.

    NumPy's own message does not say where the worst element is."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith("numpy.testing"):
            call = inspect.getargvalues(frame)
            if call.args[:2] == ["actual", "desired"]:
                values = call.locals
                rtol = values.get("rtol", 0)
                atol = 1.5 * 10.0 ** -values["decimal"] if "decimal" in values else 0
                with suppress(TypeError, ValueError):  # They are no numbers, or of two shapes.
                    arrays = values["actual"], values["desired"]
                    return difference(*arrays, rtol, values.get("atol", atol))
    return None
