"""NVIDIA's tensor cores: how their operands lie in a warp, and their instructions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.text import FunctionBuilder, Operand, constant
from halbuild.lowering.ir import (
    WIDTHS,
    FragmentLayout,
    MatrixAccess,
    Operation,
    Product,
    Type,
    bytes_of,
    ops,
)
from halbuild.lowering.read import MatrixUnit, MatrixUse

_WARP, _TILE_LINES, _LANES_IN_LINE = 32, 8, 4
"""A register of each lane makes a tile of 8 lines, with four lanes along each."""
_LINE_BYTES = 16
_FIRST_WITH_LDMATRIX = 75

# Each `mma.sync` with the first architecture that has it. Of two for the same types, the larger
# comes first.
_PRODUCTS = {
    Product(16, 8, 16, "half", "float"): 80,
    Product(16, 8, 16, "half", "half"): 80,
    Product(16, 8, 16, "i16", "float"): 80,
    Product(16, 8, 32, "i8", "i32"): 80,
    Product(16, 8, 8, "half", "float"): 75,
    Product(16, 8, 8, "half", "half"): 75,
    Product(16, 8, 8, "i16", "float"): 80,
    Product(16, 8, 16, "i8", "i32"): 80,
    Product(8, 8, 16, "i8", "i32"): 75,
}


@dataclass(frozen=True)
class TensorCores(MatrixUnit):
    architecture: int
    """80 for sm_80."""

    def layout(
        self, rows: int, columns: int, use: MatrixUse, bits: int, lanes: int
    ) -> FragmentLayout:
        run = 4 if bits == 8 and use is not MatrixUse.ACCUMULATOR else 2
        lines, along = (columns, rows) if use is MatrixUse.B else (rows, columns)
        if lines % _TILE_LINES or along % (_LANES_IN_LINE * run):
            return super().layout(rows, columns, use, bits, lanes)
        # An instruction's registers must be consecutive, or else ptxas copies them.
        height = _TILE_LINES if use is MatrixUse.B else math.gcd(lines, 2 * _TILE_LINES)
        width = _LANES_IN_LINE * run
        return FragmentLayout(rows, columns, lanes, height, width, run, use is MatrixUse.B)

    def has_access(self, op: Operation, access: MatrixAccess) -> bool:
        """`ldmatrix` reads tiles from shared memory. It transposes only 16-bit elements."""
        layout, size = access.layout, bytes_of(access.type)
        return (
            self.architecture >= _FIRST_WITH_LDMATRIX
            and (op, access.memory.kind) == (ops.MATRIX_LOAD, "shared")
            and (layout.run * size, layout.width * size) == (4, _LINE_BYTES)
            and layout.run > 1
            and access.alignment == _LINE_BYTES
            and (size == 2 or layout.by_columns == access.by_columns)
        )

    def instruction_for(self, product: Product, wide: Product) -> Product | None:
        """Rows that the product lacks are padded. A wider accumulator will do too."""
        if product.m % _TILE_LINES or product.n % _TILE_LINES:
            return None
        for accumulator in (product.accumulator, wide.accumulator):
            for own, first in _PRODUCTS.items():
                fits = (own.factor, own.accumulator) == (product.factor, accumulator)
                if fits and first <= self.architecture and product.k % own.k == 0:
                    return replace(own, signs=product.signs)
        return None


def mma(f: FunctionBuilder, product: Product, operands: Sequence[Operand]) -> list[Operand]:
    scalars, registers = iter(operands), list[Operand]()
    for length in product.lengths(_WARP):
        registers += _packed(f, list(islice(scalars, length)))
    if product.factor == "i8":
        a, b = ("s8" if sign else "u8" for sign in product.signs)
        types = a if a == b else f"{a}.{b}"
    else:
        types = {"i16": "bf16", "half": "{0}.{0}"}[product.factor]
        types = types.format(f"f{WIDTHS[product.accumulator]}")
    name = f"llvm.nvvm.mma.m{product.m}n{product.n}k{product.k}.row.col.{types}"
    count = product.lengths(_WARP)[2] * WIDTHS[product.accumulator] // 32
    return _unpacked(f, _call(f, name, registers[-1], count, registers), product.accumulator)


def ldmatrix(
    f: FunctionBuilder, access: MatrixAccess, first: Operand, stride: Operand, lane: Operand
) -> list[Operand]:
    """Each instruction reads up to four tiles. Each eight lanes point at the lines of one."""
    layout, size, registers = access.layout, bytes_of(access.type), list[Operand]()
    corners = [layout.positions(n)[0] for n in range(0, layout.length, layout.run)]
    corners = [corner[::-1] if access.by_columns else corner for corner in corners]
    suffix = "" if layout.by_columns == access.by_columns else ".trans"
    stride = stride if stride.element == "i32" else f.cast("trunc", stride, "i32")
    tile = operation(f, ops.LSHR, lane, constant("i32", 3))
    own_line = operation(f, ops.AND, lane, constant("i32", _TILE_LINES - 1))

    def by_tile(numbers: Sequence[int]) -> Operand:
        chosen = constant("i32", 0)
        for n, number in enumerate(numbers):
            is_own = operation(f, ops.ICMP_EQ, tile, constant("i32", n))
            chosen = f.select(is_own, constant("i32", number - numbers[0]), chosen)
        return chosen

    while corners:
        count = 4 if len(corners) >= 4 else 2 if len(corners) >= 2 else 1
        (lines, alongs), corners = zip(*corners[:count], strict=True), corners[count:]
        line = operation(f, ops.ADD, by_tile(lines), own_line)
        at = f.step(first, operation(f, ops.MUL, line, stride), access.unit)
        at = f.step(f.step(at, by_tile(alongs), size), stride, lines[0] * access.unit)
        name = f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x{count}{suffix}.b16"
        registers += _call(f, name, own_line, count, [f.offset_by(at, alongs[0] * size)])
    return _unpacked(f, registers, access.type)


def _call(
    f: FunctionBuilder, name: str, like: Operand, count: int, arguments: Sequence[Operand]
) -> list[Operand]:
    """Call an intrinsic that returns `count` registers.

    LLVM does not declare `mma` convergent, so it could copy one into each side of a branch.
    """
    type = like.type if count == 1 else f"{{{', '.join([like.type] * count)}}}"
    whole = f.let(type, 1, f"call {type} @{name}({', '.join(map(str, arguments))}) convergent")
    if count == 1:
        return [like._replace(text=whole.text)]
    return [f.like(like, f"extractvalue {whole}, {n}") for n in range(count)]


def _packed(f: FunctionBuilder, scalars: list[Operand]) -> list[Operand]:
    """The intrinsics take halves in pairs, and other narrow types as the bits of an i32."""
    each = 32 // WIDTHS[scalars[0].element]
    registers = [f.concatenated(scalars[n : n + each]) for n in range(0, len(scalars), each)]
    if scalars[0].element in ("i8", "i16"):
        return [f.let("i32", 1, f"bitcast {x} to i32") for x in registers]
    return registers


def _unpacked(f: FunctionBuilder, registers: list[Operand], type: Type) -> list[Operand]:
    each = 32 // WIDTHS[type]
    if each > 1:
        registers = [f.let(type, each, f"bitcast {x} to <{each} x {type}>") for x in registers]
    return [scalar for x in registers for scalar in f.elements(x)]
