"""Loads and stores of cooperative matrices, by the machine's instruction or lane by lane."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from halbuild.lowering.ir import (
    Access,
    MatrixAccess,
    Operation,
    Value,
    WorkgroupLayout,
    bytes_of,
    ops,
)
from halbuild.lowering.read.checks import check
from halbuild.lowering.read.data import Pointer, Unsupported, Vector
from halbuild.lowering.read.flat_pointers import offset_of
from halbuild.lowering.read.fragments import LaneArithmetic
from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.invocations import Invocation
from halbuild.lowering.read.types import MemoryLocation, Types
from halbuild.lowering.read.variables import Variables

_ROW_MAJOR, _COLUMN_MAJOR = 0, 1
LINE_ALIGNMENT = 16
"""Vulkan aligns each line of a matrix in memory to this, or to its own size if that is less."""
_LONGEST_RUN = 4


@dataclass(frozen=True)
class MatrixPlace:
    """The operands that a load and a store have in common."""

    pointer: Pointer
    order: int
    stride: Value
    volatile: bool


class MatrixAccesses:
    def __init__(
        self, types: Types, variables: Variables, invocation: Invocation, hardware: Hardware
    ) -> None:
        self._types, self._variables, self._invocation = types, variables, invocation
        self._b, self._unit, self._is_checked = invocation.b, hardware.matrices, hardware.is_checked

    def load(self, access: MatrixAccess, operands: Vector) -> Vector:
        if self._is_whole(ops.MATRIX_LOAD, access):
            types = (access.type,) * access.layout.length
            return self._b.append(ops.MATRIX_LOAD, operands, types, access)
        return tuple(
            element
            for own, indices, run in self._runs(access, operands)
            for element in self._b.append(ops.LOAD, indices, (own.type,) * len(run), own)
        )

    def store(self, access: MatrixAccess, operands: Vector, elements: Vector) -> None:
        if self._is_whole(ops.MATRIX_STORE, access):
            self._b.append(ops.MATRIX_STORE, (*operands, *elements), (), access)
            return
        for own, indices, run in self._runs(access, operands):
            self._b.append(ops.STORE, (*indices, *(elements[n] for n in run)), (), own)

    def _is_whole(self, op: Operation, access: MatrixAccess) -> bool:
        """The checker must see each lane's part of an access."""
        is_plain = self._is_checked or access.volatile or isinstance(access.layout, WorkgroupLayout)
        return not is_plain and self._unit.has_access(op, access)

    def at(self, type_id: int, given: MatrixPlace) -> tuple[MatrixAccess, Vector]:
        """The access, and its operands: the indices of the first element, and then the stride."""
        pointer, order, stride = given.pointer, given.order, given.stride
        if order not in (_ROW_MAJOR, _COLUMN_MAJOR):
            raise Unsupported(f"the layout {order} of a cooperative matrix in memory")
        layout, type = self._types.fragment_layout(type_id), self._types.scalar(type_id)
        lines, along = (layout.rows, layout.columns)[:: -1 if order == _COLUMN_MAJOR else 1]
        stride = stride if stride.type == "i64" else self._b.resize(stride, "i32")
        first, place = self._variables.first_of(pointer, type, given.volatile)
        unit, line_bytes = self._types.packed_bytes(place.type), along * bytes_of(type)
        alignment = math.gcd(LINE_ALIGNMENT, line_bytes)
        # Only an index into the innermost array is trusted. A shader cannot align a member of a
        # shared struct, and the validator accepts a constant that breaks the rule.
        outer = (step for step in first.strides if step > unit)
        known = math.gcd(alignment, (stride.bits or 0) * unit, first.offset, *outer)
        fields = vars(replace(first, alignment=known))
        access = MatrixAccess(**fields, layout=layout, by_columns=order == _COLUMN_MAJOR, unit=unit)
        if self._is_checked:
            last = self._b(ops.MUL, self._b.resize(stride, "i64"), lines - 1)
            last = self._b(ops.ADD, self._b(ops.MUL, last, unit), line_bytes - 1)
            self._check_operands(access, place, stride, alignment)
            self._variables.check_reach(pointer, last)
        return access, (*place.indices, stride)

    def _runs(
        self, access: MatrixAccess, operands: Vector
    ) -> Iterator[tuple[Access, Vector, range]]:
        """Plain accesses, with their indices, each for elements that are adjacent in memory."""
        b, layout, size = self._b, access.layout, bytes_of(access.type)
        *indices, stride = operands
        lanes, starts = LaneArithmetic.of(self._invocation, layout), dict[Sequence[int], Value]()
        count = min(layout.run, _LONGEST_RUN) if layout.by_columns == access.by_columns else 1
        for element in range(0, layout.length, count):
            rows, columns = zip(*layout.positions(element), strict=True)
            lines, alongs = (columns, rows) if access.by_columns else (rows, columns)
            # What all lanes share stays out of the indices, so that the elements can share those.
            line, along = min(lines), min(alongs)
            if (rises := tuple(n - line for n in lines)) not in starts:
                starts[rises] = b(ops.MUL, b.resize(lanes.by_lane(rises), stride.type), stride)
            terms = [
                *zip(indices, access.strides, strict=True),
                (starts[rises], access.unit),
                (lanes.by_lane([n - along for n in alongs]), size),
                (stride, line * access.unit),
            ]
            offset = access.offset + along * size
            offset += sum(index.bits * step for index, step in terms[len(indices) :] if index.bits)
            terms[len(indices) :] = [t for t in terms[len(indices) :] if t[1] and t[0].bits is None]
            own = Access(
                *(access.memory, access.type, offset, tuple(step for _, step in terms)),
                *(access.volatile, None, access.name),
                alignment=math.gcd(access.alignment, count * size),
            )
            yield own, tuple(index for index, _ in terms), range(element, element + count)

    def _check_operands(
        self, access: MatrixAccess, place: MemoryLocation, stride: Value, alignment: int
    ) -> None:
        b, unit, start = self._b, access.unit, offset_of(self._b, place)
        check(
            b,
            self._invocation.all_equal((start, stride)),
            "divergent matrix operation in {kernel}: the subgroup of {who} does not agree on "
            "the matrix's place and stride",
        )
        both = b(ops.OR, start, b(ops.MUL, b.resize(stride, "i64"), unit))
        check(
            b,
            b(ops.ICMP_EQ, b(ops.AND, both, alignment - 1), 0),
            "misaligned matrix in {kernel}: {who} gives a place or a stride that is no multiple "
            f"of {alignment} bytes",
        )
