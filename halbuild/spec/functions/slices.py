"""Contiguous parts of tensors, such as `cache[layer, 0:pos + 1]`."""

import re
from dataclasses import dataclass

from halbuild.errors import SpecError
from halbuild.model.algebra import simplified
from halbuild.model.layout import dtype_bytes
from halbuild.model.program import Slice, Tensor
from halbuild.spec.nodes import Text

_SEPARATOR = re.compile(r"[][(),:]")


@dataclass(frozen=True)
class TensorPart:
    """What a name stands for: a tensor of the outermost function, or a part of one."""

    tensor: Tensor
    ranges: tuple[tuple[str, str], ...] = ()
    keeps_axis: bool = False
    """Whether the last range is still an axis, as in `x[0:1]`, or not, as in `x[0]`."""

    @property
    def shape(self) -> tuple[str, ...]:
        rest = self.tensor.shape[len(self.ranges) :]
        if not self.keeps_axis:
            return rest
        start, stop = self.ranges[-1]
        return simplified(f"({stop}) - ({start})"), *rest

    def length(self, axis: int) -> str:
        """For use in other expressions. A shape's `n / 2` becomes `n // 2`, which a float takes."""
        return simplified(self.shape[axis])

    def narrowed(self, start: str, stop: str, *, keeps_axis: bool) -> "TensorPart":
        """A range of this part's first axis."""
        outer, base = (
            (self.ranges[:-1], self.ranges[-1][0]) if self.keeps_axis else (self.ranges, 0)
        )
        own = simplified(f"({base}) + ({start})"), simplified(f"({base}) + ({stop})")
        return TensorPart(self.tensor, (*outer, own), keeps_axis)

    @property
    def slice(self) -> Slice | None:
        if not self.ranges:
            return None
        offset, nbytes = "0", str(dtype_bytes(self.tensor.dtype))
        for axis, length in enumerate(self.tensor.shape):
            start = self.ranges[axis][0] if axis < len(self.ranges) else "0"
            offset = simplified(f"({offset}) * ({length}) + ({start})")
        offset = simplified(f"({offset}) * {nbytes}")
        for length in self.shape:
            nbytes = simplified(f"({nbytes}) * ({length})")
        return Slice(self.ranges, offset, nbytes)

    def __str__(self) -> str:
        """Its type."""
        return str(Tensor("", self.tensor.dtype, self.shape, format=self.tensor.format))


def split_subscript(text: Text) -> tuple[Text, list[list[Text]]]:
    """`x[i, a:b]` gives `x`, and `[[i], [a, b]]`."""
    name, bracket, inside = text.strip().partition("[")
    if not bracket:
        return text, []
    axes: list[list[Text]] = [[]]
    depth = start = 0
    for found in _SEPARATOR.finditer(inside):
        symbol = found[0]
        if not depth and symbol in ",:]":
            axes[-1].append(text.changed(inside[start : found.start()].strip()))
            start = found.end()
            if symbol == "]":
                if start == len(inside):
                    return text.changed(name.rstrip()), axes
                break
            if symbol == ",":
                axes.append([])
        else:
            depth += (symbol in "[(") - (symbol in "])")
    raise SpecError(f"expected a slice such as `x[i]` or `x[i, a:b]`, found `{text}`", text.where)
