"""Arithmetic on the fragments of cooperative matrices, for any layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product as combinations
from typing import Self

from halbuild.lowering.ir import (
    Access,
    FragmentLayout,
    MemoryObject,
    Position,
    Product,
    Value,
    WorkgroupLayout,
    is_float,
    ops,
)
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import total
from halbuild.lowering.read.data import Vector
from halbuild.lowering.read.invocations import Invocation


@dataclass(frozen=True, eq=False)
class Fragment:
    layout: FragmentLayout
    elements: Vector

    def map(self, function: Callable[[Value], Value]) -> Self:
        return replace(self, elements=tuple(map(function, self.elements)))

    def tile(self, layout: FragmentLayout, top: int, left: int) -> list[int | None]:
        """The elements that make up a part of the matrix. None is beyond its edge.

        The two layouts must deal the part to the lanes alike.
        """
        if layout == self.layout:
            return list(range(layout.length))
        firsts = (layout.positions(element)[0] for element in range(layout.length))
        inside = self.layout.rows - top, self.layout.columns - left
        return [
            self.layout.holder((top + row, left + column))[1]
            if row < inside[0] and column < inside[1]
            else None
            for row, column in firsts
        ]


def number_from_table(b: Builder, numbers: Sequence[int], index: Value) -> Value:
    contents = b"".join(number.to_bytes(4, "little", signed=True) for number in numbers)
    access = Access(MemoryObject("table", contents=contents, constant=True), "i32", 0, (4,))
    return b.append(ops.LOAD, (index,), ("i32",), access)[0]


class LaneArithmetic:
    """Expands one instruction. It reuses its values, which the next instruction may not see."""

    def __init__(self, b: Builder, lane: Value) -> None:
        self._b, self.lane = b, lane
        self._numbers: dict[tuple[int, ...], Value] = {}
        self._fetched: dict[tuple[Fragment, tuple[Position, ...]], Value] = {}

    @classmethod
    def of(cls, invocation: Invocation, layout: FragmentLayout) -> Self:
        is_wide = isinstance(layout, WorkgroupLayout)
        return cls(invocation.b, invocation.index if is_wide else invocation.lane)

    def by_lane(self, numbers: Sequence[int]) -> Value:
        """The i32 that is `numbers[lane]`."""
        rises = tuple(number - numbers[0] for number in numbers)
        if rises not in self._numbers:
            computed = self._from_bit_fields(rises)
            self._numbers[rises] = computed or number_from_table(self._b, rises, self.lane)
        return self._b(ops.ADD, self._numbers[rises], numbers[0])

    def _from_bit_fields(self, numbers: tuple[int, ...]) -> Value | None:
        """In most layouts, each bit of the lane's number adds a constant."""
        b, bits = self._b, range(len(numbers).bit_length() - 1)
        steps = [numbers[1 << bit] for bit in bits]
        for lane, number in enumerate(numbers):
            if number != sum(steps[bit] for bit in bits if lane >> bit & 1):
                return None
        starts = [bit for bit in bits if not bit or steps[bit] != 2 * steps[bit - 1]]
        terms = [b.i32(0)]
        for start, end in zip(starts, [*starts[1:], len(bits)], strict=True):
            field = b(ops.AND, b(ops.LSHR, self.lane, start), (1 << end - start) - 1)
            terms.append(b(ops.MUL, field, steps[start]))
        return total(b, ops.ADD, terms)

    def fetched(self, matrix: Fragment, positions: tuple[Position, ...]) -> Value:
        """For each lane, the element at that lane's position, from whichever lane holds it."""
        if (matrix, positions) in self._fetched:
            return self._fetched[matrix, positions]
        b = self._b
        lanes, elements = zip(*map(matrix.layout.holder, positions), strict=True)
        is_own = lanes == tuple(range(len(lanes)))

        def moved(element: int) -> Value:
            x = matrix.elements[element]
            if is_own or x.bits is not None:
                return x
            return b.append(ops.SHUFFLE, (x, self.by_lane(lanes)), (x.type,))[0]

        first, *others = dict.fromkeys(elements)
        result = moved(first)
        for other in others:
            result = b.select(b(ops.ICMP_EQ, self.by_lane(elements), other), moved(other), result)
        self._fetched[matrix, positions] = result
        return result

    def multiplied(self, a: Fragment, b: Fragment, c: Fragment) -> Vector:
        """A product by shuffles. The three matrices must have one type."""
        emit, sums = self._b, []
        for element, partial in enumerate(c.elements):
            own = c.layout.positions(element)
            for k in range(a.layout.columns):
                x = self.fetched(a, tuple((row, k) for row, _ in own))
                y = self.fetched(b, tuple((k, column) for _, column in own))
                if is_float(partial.type):
                    partial = emit(ops.FMULADD, x, y, partial)
                else:
                    partial = emit(ops.ADD, emit(ops.MUL, x, y), partial)
            sums.append(partial)
        return tuple(sums)

    def tiled(
        self, tile: Product, layouts: Sequence[FragmentLayout], matrices: Sequence[Fragment]
    ) -> Vector:
        """A product by the machine's instruction, whose operands have `layouts`."""
        a, b, c = matrices
        sums = list(c.elements)

        def picked(elements: Sequence[Value], picks: list[int | None]) -> list[Value]:
            return [self._b.bits(elements[0].type, 0) if n is None else elements[n] for n in picks]

        depths = range(0, a.layout.columns, tile.k)
        tops, lefts = range(0, c.layout.rows, tile.m), range(0, c.layout.columns, tile.n)
        for depth, top, left in combinations(depths, tops, lefts):
            own = c.tile(layouts[2], top, left)
            operands = (
                *picked(a.elements, a.tile(layouts[0], top, depth)),
                *picked(b.elements, b.tile(layouts[1], depth, left)),
                *picked(sums, own),
            )
            types = (tile.accumulator,) * len(own)
            results = self._b.append(ops.MATRIX_MULTIPLY, operands, types, tile)
            for element, result in zip(own, results, strict=True):
                if element is not None:
                    sums[element] = result
        return tuple(sums)
