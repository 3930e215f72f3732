"""How a cooperative matrix is spread over a subgroup, and what a product of two is."""

from dataclasses import dataclass
from functools import cache
from typing import Self

from halbuild.lowering.ir.scalars import Type

Position = tuple[int, int]
"""A row and a column."""


@dataclass(frozen=True)
class FragmentLayout:
    """Says which elements of a matrix each lane holds. They are that lane's *fragment*.

    A *line* is a row, or a column if `by_columns`. The matrix is cut into tiles of `height` lines
    by `width`. The tiles are read along the lines, and each tile line by line, and the elements are
    dealt to the lanes `run` at a time. Two tiles of 2 by 4, with a run of 2, go to four lanes so:

        lane      0 0 1 1   0 0 1 1        element   0 1 0 1   2 3 2 3
                  2 2 3 3   2 2 3 3                  0 1 0 1   2 3 2 3

    If the elements do not go round evenly, the last lanes hold copies of the first elements.
    """

    rows: int
    columns: int
    lanes: int
    height: int
    width: int
    run: int = 1
    by_columns: bool = False

    @property
    def length(self) -> int:
        """The number of elements in a fragment."""
        return -(-self.rows * self.columns // self.lanes)

    def positions(self, element: int) -> tuple[Position, ...]:
        """Where in the matrix one element of a fragment lies, for each lane."""
        return _positions(self)[element]

    def holder(self, position: Position) -> tuple[int, int]:
        """The first lane that holds a position, and its element there."""
        return _holders(self)[position]

    def position(self, lane: int, element: int) -> Position:
        turn, within = divmod(element, self.run)
        dealt = ((turn * self.lanes + lane) * self.run + within) % (self.rows * self.columns)
        tile, rest = divmod(dealt, self.height * self.width)
        down, across = divmod(tile, (self.rows if self.by_columns else self.columns) // self.width)
        line = down * self.height + rest // self.width
        along = across * self.width + rest % self.width
        return (along, line) if self.by_columns else (line, along)


@dataclass(frozen=True, kw_only=True)
class WorkgroupLayout(FragmentLayout):
    """The lanes are a workgroup's invocations. Its subgroups take turns to hold whole tiles."""

    part: FragmentLayout
    """The layout of one tile in its subgroup."""

    @classmethod
    def of(cls, rows: int, columns: int, invocations: int, part: FragmentLayout) -> Self:
        tiling = part.rows, part.columns, part.run, part.by_columns
        return cls(rows, columns, invocations, *tiling, part=part)

    @property
    def length(self) -> int:
        tiles = self.rows * self.columns // (self.height * self.width)
        return -(-tiles * self.part.lanes // self.lanes) * self.part.length

    def corner(self, lane: int, element: int) -> Position:
        """Where the tile begins that an element is in."""
        tile = (element // self.part.length * self.lanes + lane) // self.part.lanes
        down, across = divmod(tile, self.columns // self.width)
        return down * self.height % self.rows, across * self.width

    def position(self, lane: int, element: int) -> Position:
        top, left = self.corner(lane, element)
        row, column = self.part.positions(element % self.part.length)[lane % self.part.lanes]
        return top + row, left + column


@cache
def _positions(layout: FragmentLayout) -> list[tuple[Position, ...]]:
    lanes, elements = range(layout.lanes), range(layout.length)
    return [tuple(layout.position(lane, element) for lane in lanes) for element in elements]


@cache
def _holders(layout: FragmentLayout) -> dict[Position, tuple[int, int]]:
    holders: dict[Position, tuple[int, int]] = {}
    for element, positions in enumerate(_positions(layout)):
        for lane, position in enumerate(positions):
            holders.setdefault(position, (lane, element))
    return holders


@dataclass(frozen=True)
class Product:
    """`A * B + C`, where A has `m` rows and `k` columns, and B has `n` columns."""

    m: int
    n: int
    k: int
    factor: Type
    """The type of A's and B's elements. Beside a float accumulator, an i16 is a bfloat16."""
    accumulator: Type
    signs: tuple[bool, bool] = (False, False)
    """Whether the integers of A and of B are signed."""

    def lengths(self, lanes: int) -> tuple[int, int, int]:
        """Those of the fragments of A, B and C."""
        m, n, k = self.m, self.n, self.k
        return -(-m * k // lanes), -(-k * n // lanes), -(-m * n // lanes)

    def __str__(self) -> str:
        signs = [f", {name} signed" for name, sign in zip("AB", self.signs, strict=True) if sign]
        return f"({self.m} x {self.n} x {self.k} of {self.factor}{''.join(signs)})"
