"""Cooperative matrices on the CPU.

The layout is row by row, so the vectors of a subgroup's fragments, end to end, are the matrix.
"""

from collections.abc import Sequence
from itertools import islice

from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.text import FunctionBuilder, Operand, constant
from halbuild.lowering.ir import WIDTHS, MatrixAccess, Operation, Product, bytes_of, is_float, ops
from halbuild.lowering.read import MatrixUnit

_SUMS_BYTES = 256
"""The sums that a product holds at once. They fill half of AVX2's registers."""
_MOST_INLINED = 512
"""A product of more multiplications is a call, so that a kernel of many stays quick to compile."""


class VectorUnit(MatrixUnit):
    def has_access(self, op: Operation, access: MatrixAccess) -> bool:
        return True

    def instruction_for(self, product: Product, wide: Product) -> Product:
        return wide


class CpuMatrices:
    """For a load or a store, the gang must be one subgroup."""

    def __init__(self, f: FunctionBuilder, subgroup_size: int) -> None:
        self._f, self._lanes = f, subgroup_size
        self._functions: dict[Product, str] = {}
        self._scratch: dict[Product, list[Operand]] = {}

    def load(self, access: MatrixAccess, first: Operand, stride: Operand) -> list[Operand]:
        f, layout, bits = self._f, access.layout, f"i{WIDTHS[access.type]}"
        along = layout.rows if access.by_columns else layout.columns
        align = f", align {bytes_of(bits)}"
        lines = [f.load(bits, along, at, align) for at in self._lines(access, first, stride)]
        if access.by_columns:
            lines = self._transposed(lines)
        size = layout.rows * layout.columns
        elements = self._cut(lines, [n % size for n in range(layout.length * self._lanes)])
        return [x if bits == access.type else f.cast("bitcast", x, access.type) for x in elements]

    def store(
        self, access: MatrixAccess, first: Operand, stride: Operand, elements: Sequence[Operand]
    ) -> None:
        f, layout, bits = self._f, access.layout, f"i{WIDTHS[access.type]}"
        elements = [x if bits == access.type else f.cast("bitcast", x, bits) for x in elements]
        every = range(layout.rows * layout.columns)
        lines = self._cut(elements, every, layout.columns)
        if access.by_columns:
            lines = self._cut(self._transposed(lines), every, layout.rows)
        for line, at in zip(lines, self._lines(access, first, stride), strict=True):
            f.store(line, at, f", align {bytes_of(bits)}")

    def _lines(self, access: MatrixAccess, first: Operand, stride: Operand) -> list[Operand]:
        count = access.layout.columns if access.by_columns else access.layout.rows
        return [self._f.step(first, stride, line * access.unit) for line in range(count)]

    def _cut(
        self, vectors: Sequence[Operand], picks: Sequence[int], width: int = 0
    ) -> list[Operand]:
        """Some of the scalars of vectors that lie end to end, as vectors of another width."""
        f, old, width, results = self._f, vectors[0].lanes, width or self._lanes, []
        for start in range(0, len(picks), width):
            own = picks[start : start + width]
            sources = list(dict.fromkeys(pick // old for pick in own))
            joined = f.concatenated([vectors[source] for source in sources])
            places = [sources.index(pick // old) * old + pick % old for pick in own]
            if joined.lanes == 1:
                results.append(f.splat(joined, width))
            else:
                is_same = places == list(range(joined.lanes))
                results.append(joined if is_same else f.shuffle(joined, places))
        return results

    def _transposed(self, lines: list[Operand]) -> list[Operand]:
        """The transpose, row by row, in vectors of the same width as before."""
        count, width = len(lines), lines[0].lanes
        if count.bit_count() > 1 or width == 1:
            picks = [line * width + n for n in range(width) for line in range(count)]
            return self._cut(lines, picks, width)
        # Each round of interleaving moves one bit of the line's number to the bottom of the index.
        zipped = [side * width + n for n in range(width) for side in (0, 1)]
        for _ in range(count.bit_length() - 1):
            pairs = zip(lines, lines[count // 2 :], strict=False)
            halves = zipped[:width], zipped[width:]
            lines = [self._f.shuffle(a, half, b) for a, b in pairs for half in halves]
        return lines

    def multiply(self, product: Product, operands: Sequence[Operand]) -> list[Operand]:
        """The matrices go through memory, from which a vector unit broadcasts for nothing."""
        f, lanes, type = self._f, self._lanes, product.accumulator
        lengths, step = product.lengths(lanes), lanes * bytes_of(type)
        if product not in self._functions:
            self._functions[product] = self._defined(product)
            self._scratch[product] = [f.alloca(f"[{n * step} x i8]", 64) for n in lengths]
        arrays, gang, by_subgroup = self._scratch[product], operands[0].lanes, []
        size, align = product.m * product.n, f", align {bytes_of(type)}"
        for start in range(0, gang, lanes):
            own = range(start, start + lanes)
            vectors = (x if gang == lanes else f.shuffle(x, own) for x in operands)
            for array, length in zip(arrays, lengths, strict=True):
                for n, vector in enumerate(islice(vectors, length)):
                    f.store(vector, f.offset_by(array, n * step), align)
            f.call_void(self._functions[product], *arrays)
            sums = [
                f.load(type, lanes, f.offset_by(arrays[2], n * step)) for n in range(lengths[2])
            ]
            by_subgroup.append(self._cut(sums, [n % size for n in range(len(sums) * lanes)]))
        return [f.concatenated(parts) for parts in zip(*by_subgroup, strict=True)]

    def _defined(self, product: Product) -> str:
        """Define the function that adds A times B to C, a few rows at a time."""
        m, n, k, type = product.m, product.n, product.k, product.accumulator
        size = bytes_of(type)
        rows = max(
            d for d in range(1, m + 1) if m % d == 0 and (d == 1 or d * n * size <= _SUMS_BYTES)
        )
        f = FunctionBuilder(f"{self._f.symbol}_product{len(self._f.globals)}", None, None)
        a, b, c = (Operand("ptr", 1, name) for name in ("%a", "%b", "%c"))
        align, counter = f", align {size}", f.stored(constant("i32", 0))
        f.fall_through_to(loop := f.name("rows"))
        top = f.load("i32", 1, counter)
        a, c = f.step(a, top, k * size), f.step(c, top, n * size)
        places = [f.offset_by(c, row * n * size) for row in range(rows)]
        sums = [f.load(type, n, place, align) for place in places]
        for depth in range(k):
            y = f.load(type, n, f.offset_by(b, depth * n * size), align)
            for row in range(rows):
                x = f.splat(f.load(type, 1, f.offset_by(a, (row * k + depth) * size)), n)
                if is_float(type):
                    sums[row] = operation(f, ops.FMULADD, x, y, sums[row])
                else:
                    sums[row] = operation(f, ops.ADD, operation(f, ops.MUL, x, y), sums[row])
        for total, place in zip(sums, places, strict=True):
            f.store(total, place, align)
        f.store(top := operation(f, ops.ADD, top, constant("i32", rows)), counter)
        more = operation(f, ops.ICMP_ULT, top, constant("i32", m))
        f.branch(more, loop, done := f.name("done"))
        f.start(done)
        f.do("ret void")
        parameters = "ptr noalias %a, ptr noalias %b, ptr noalias %c"
        is_small = m * n * k <= _MOST_INLINED and n % self._lanes == 0
        inlining = "alwaysinline" if is_small else "noinline"
        attributes = f'{inlining} nounwind "min-legal-vector-width"="{n * WIDTHS[type]}"'
        self._f.globals.append(
            f.definition(f"internal void @{f.symbol}({parameters}) {attributes}")
        )
        return f.symbol
