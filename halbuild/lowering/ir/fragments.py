"""How a cooperative matrix is spread over a subgroup, and what a product of two is."""

from dataclasses import dataclass
from functools import cache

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


@cache
def _positions(layout: FragmentLayout) -> list[tuple[Position, ...]]:
    size, height, width = layout.rows * layout.columns, layout.height, layout.width
    tiles_along = (layout.rows if layout.by_columns else layout.columns) // width

    def position(lane: int, element: int) -> Position:
        turn, within = divmod(element, layout.run)
        dealt = ((turn * layout.lanes + lane) * layout.run + within) % size
        tile, rest = divmod(dealt, height * width)
        line = tile // tiles_along * height + rest // width
        along = tile % tiles_along * width + rest % width
        return (along, line) if layout.by_columns else (line, along)

    lanes = range(layout.lanes)
    return [tuple(position(lane, element) for lane in lanes) for element in range(layout.length)]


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
