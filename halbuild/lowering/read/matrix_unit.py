"""What a machine can do with cooperative matrices. The reader expands all that it cannot."""

from enum import IntEnum

from halbuild.lowering.ir import FragmentLayout, MatrixAccess, Operation, Product


class MatrixUse(IntEnum):
    A = 0
    B = 1
    ACCUMULATOR = 2


class MatrixUnit:
    """This base class describes a machine that has no instructions for matrices."""

    def layout(
        self, rows: int, columns: int, use: MatrixUse, bits: int, lanes: int
    ) -> FragmentLayout:
        """The layout of a matrix whose elements have `bits`."""
        return FragmentLayout(rows, columns, lanes, height=1, width=columns)

    def has_access(self, op: Operation, access: MatrixAccess) -> bool:
        """Whether the emitter takes this `matrix_load` or `matrix_store`."""
        return False

    def instruction_for(self, product: Product, wide: Product) -> Product | None:
        """A `matrix_multiply` with which to tile a product, if the emitter has one.

        `product` has the source's types. `wide` has one type of at least 32 bits for all three.
        """
        return None
