"""Cooperative matrices. An invocation's fragment of one is a tuple of scalars, like a vector.

So the instructions that work on each element need nothing from this file.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, cast

from halbuild.lowering.ir import (
    WIDTHS,
    Access,
    FragmentLayout,
    MatrixAccess,
    Note,
    Operation,
    Product,
    Type,
    Value,
    bytes_of,
    is_float,
    ops,
)
from halbuild.lowering.read import small_floats
from halbuild.lowering.read.arithmetic import CONVERSIONS, resize_float
from halbuild.lowering.read.data import Data, Pointer, Unsupported, Vector, components
from halbuild.lowering.read.float_modes import DEFAULT_MODES
from halbuild.lowering.read.fragments import Fragment, LaneArithmetic
from halbuild.lowering.read.invocations import Hardware, Invocation
from halbuild.lowering.read.matrix_unit import MatrixUse
from halbuild.lowering.read.pointers import PointerReader
from halbuild.lowering.read.types import Types
from halbuild.lowering.read.variables import Variables
from halbuild.model.module import EntryPoint
from halbuild.spirv.enums import GroupOperation, Op
from halbuild.spirv.floats import BFLOAT16
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import open_constants

_ROW_MAJOR, _COLUMN_MAJOR = 0, 1
_RESULT_IS_SIGNED, _SATURATES = 1 << 3, 1 << 4
"""The three bits below these in a product's operands say whether A, B and C are signed."""
_ALIGNMENT = 16
"""Vulkan aligns each line of a matrix in memory to this, or to its own size if that is less."""
_LONGEST_RUN = 4

TypedData = tuple[int, Data]
"""A value, after the id of its type."""


@dataclass(frozen=True)
class MatrixPlace:
    """The operands that a load and a store have in common."""

    pointer: Pointer
    order: int
    stride: Value
    volatile: bool


def has_default_size(reflection: Reflection, entry: EntryPoint) -> bool:
    """Whether a workgroup is 1 wide only because the host has yet to set its size."""
    ids = reflection.workgroup_size_ids(entry.name)[:1] if entry.workgroup_size[0] == 1 else ()
    return any(id in open_constants(reflection.module) for id in ids)


class Matrices:
    def __init__(
        self,
        types: Types,
        variables: Variables,
        invocation: Invocation,
        hardware: Hardware,
        has_default_size: bool,
    ) -> None:
        """A default size is not refused: the build warns of it, or leaves it to `jit`."""
        self._has_default_size = has_default_size
        self._types, self._variables, self._invocation = types, variables, invocation
        self._b, self._unit, self._is_checked = invocation.b, hardware.matrices, hardware.is_checked

    def load(self, type_id: int, place: MatrixPlace) -> Vector:
        access, operands = self._access(type_id, place)
        if self._is_whole(ops.MATRIX_LOAD, access):
            types = (access.type,) * access.layout.length
            return self._b.append(ops.MATRIX_LOAD, operands, types, access)
        return tuple(
            element
            for own, indices, run in self._runs(access, operands)
            for element in self._b.append(ops.LOAD, indices, (own.type,) * len(run), own)
        )

    def store(self, matrix: TypedData, place: MatrixPlace) -> None:
        type_id, elements = matrix[0], components(matrix[1])
        access, operands = self._access(type_id, place)
        if self._is_whole(ops.MATRIX_STORE, access):
            self._b.append(ops.MATRIX_STORE, (*operands, *elements), (), access)
            return
        for own, indices, run in self._runs(access, operands):
            self._b.append(ops.STORE, (*indices, *(elements[n] for n in run)), (), own)

    def _is_whole(self, op: Operation, access: MatrixAccess) -> bool:
        """The checker must see each lane's part of an access."""
        return not (self._is_checked or access.volatile) and self._unit.has_access(op, access)

    def _access(self, type_id: int, given: MatrixPlace) -> tuple[MatrixAccess, Vector]:
        """The access, and its operands: the indices of the first element, and then the stride."""
        pointer, order, stride = given.pointer, given.order, given.stride
        if order not in (_ROW_MAJOR, _COLUMN_MAJOR):
            raise Unsupported(f"the layout {order} of a cooperative matrix in memory")
        self._require_subgroup()
        layout, type = self._types.fragment_layout(type_id), self._types.scalar(type_id)
        lines, along = (layout.rows, layout.columns)[:: -1 if order == _COLUMN_MAJOR else 1]
        stride = stride if stride.type == "i64" else self._b.resize(stride, "i32")
        first, place = self._variables.first_of(pointer, type, given.volatile)
        unit, line_bytes = self._types.packed_bytes(place.type), along * bytes_of(type)
        alignment = math.gcd(_ALIGNMENT, line_bytes)
        # The validator accepts a constant that breaks the rule, and so does lavapipe.
        known = math.gcd(alignment, (stride.bits or 0) * unit, 0 if place.indices else first.offset)
        fields = vars(replace(first, alignment=known))
        access = MatrixAccess(**fields, layout=layout, by_columns=order == _COLUMN_MAJOR, unit=unit)
        if self._is_checked:
            last = self._b(ops.MUL, self._b.resize(stride, "i64"), lines - 1)
            last = self._b(ops.ADD, self._b(ops.MUL, last, unit), line_bytes - 1)
            self._check_operands(access, place.indices, stride, alignment)
            self._variables.check_reach(pointer, last)
        return access, (*place.indices, stride)

    def _runs(
        self, access: MatrixAccess, operands: Vector
    ) -> Iterator[tuple[Access, Vector, range]]:
        """Plain accesses, with their indices, each for elements that are adjacent in memory."""
        b, layout, size = self._b, access.layout, bytes_of(access.type)
        *indices, stride = operands
        lanes, starts = LaneArithmetic(self._invocation), dict[Sequence[int], Value]()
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

    def converted(self, type_id: int, value: TypedData) -> Data:
        """Lay a value out as a type of its shape. Only a matrix's layout depends on its type."""
        if self._types.opcode(type_id) != Op.TypeCooperativeMatrixKHR:
            return value[1]
        return self.rearranged(type_id, value, lambda row, column: (row, column))

    def rearranged(
        self, type_id: int, matrix: TypedData, source: Callable[[int, int], tuple[int, int]]
    ) -> Vector:
        self._require_subgroup()
        layout = self._types.fragment_layout(type_id)
        return LaneArithmetic(self._invocation).rearranged(self._fragment(matrix), layout, source)

    def _fragment(self, matrix: TypedData) -> Fragment:
        return Fragment(self._types.fragment_layout(matrix[0]), components(matrix[1]))

    def multiply(self, type_id: int, matrices: Sequence[TypedData], flags: int) -> Vector:
        self._require_subgroup()
        b, ids = self._b, [*(id for id, _ in matrices), type_id]
        signs = [bool(flags >> bit & 1) for bit in range(len(matrices))]
        own, wide = self._products(ids, (signs[0], signs[1]))
        tile = self._unit.instruction_for(own, wide)
        types = [(tile or wide).factor] * 2 + [(tile or wide).accumulator]
        left, right, addend = (
            self._fragment(matrix).map(partial(self._widened, matrix[0], to=to, signed=signed))
            for matrix, to, signed in zip(matrices, types, signs, strict=True)
        )
        saturates = flags & _SATURATES and not is_float(wide.accumulator)
        start = addend.map(lambda x: b.bits(x.type, 0)) if saturates else addend
        lanes = LaneArithmetic(self._invocation)
        if tile:
            sums = lanes.tiled(tile, self._layouts(tile), (left, right, start))
        else:
            sums = lanes.multiplied(left, right, start)
        sums = tuple(self._narrowed(type_id, x) for x in sums)
        if not saturates:
            return sums
        add = ops.SADD_SAT if flags & _RESULT_IS_SIGNED else ops.UADD_SAT
        pairs = zip(sums, addend.elements, strict=True)
        return tuple(b(add, x, b.resize(y, x.type)) for x, y in pairs)

    def _products(self, ids: Sequence[int], signs: tuple[bool, bool]) -> tuple[Product, Product]:
        """For the types of A, B, C and the result, as `MatrixUnit.instruction_for` takes them."""
        types, a, b = self._types, *map(self._types.fragment_layout, ids[:2])
        kinds = {types.opcode(types.element(id)) for id in ids}
        if len(kinds) > 1:
            raise Unsupported("products that mix matrices of integers and of floats")
        bits = max(32, *(WIDTHS[types.scalar(id)] for id in ids))
        wide = f"i{bits}" if Op.TypeInt in kinds else "float" if bits == 32 else "double"

        def common(first: int, second: int, small: object) -> Type:
            formats = {(types.scalar(id), types.small_float(id)) for id in (first, second)}
            (type, form), *others = formats
            return wide if others or form not in (None, small) else type

        shape = a.rows, b.columns, a.columns
        own = Product(*shape, common(ids[0], ids[1], BFLOAT16), common(ids[2], ids[3], None), signs)
        return own, Product(*shape, wide, wide)

    def _layouts(self, tile: Product) -> list[FragmentLayout]:
        shapes = (tile.m, tile.k), (tile.k, tile.n), (tile.m, tile.n)
        types, lanes = (tile.factor, tile.factor, tile.accumulator), self._invocation.subgroup_size
        return [
            self._unit.layout(*shape, use, WIDTHS[type], lanes)
            for shape, use, type in zip(shapes, MatrixUse, types, strict=True)
        ]

    def _widened(self, type_id: int, x: Value, *, to: Type, signed: bool) -> Value:
        if not is_float(to):
            return self._b.resize(x, to, ops.SEXT if signed else ops.ZEXT)
        form = self._types.small_float(type_id)
        return resize_float(self._b, small_floats.decode(self._b, x, form) if form else x, to)

    def _narrowed(self, type_id: int, x: Value) -> Value:
        if form := self._types.small_float(type_id):
            rounded = small_floats.rounded_to_odd(self._b, x, Op.FConvert)
            return small_floats.encode(self._b, rounded, form, saturate=False)
        conversion = Op.FConvert if is_float(x.type) else Op.UConvert
        return CONVERSIONS[conversion](self._b, x, self._types.scalar(type_id))

    def _require_subgroup(self) -> None:
        invocation, b = self._invocation, self._b
        count, size = math.prod(invocation.workgroup_size), invocation.subgroup_size
        if count % size and not self._has_default_size:
            raise Unsupported(
                f"cooperative matrices in a workgroup of {count}, "
                f"which is not a whole number of its subgroups of {size}"
            )
        if self._is_checked:
            here = invocation.fold(Op.GroupNonUniformIAdd, GroupOperation.Reduce, b.i32(1))
            self._check(
                b(ops.ICMP_EQ, cast(Value, here), size),
                "divergent matrix operation in {kernel}: {who} is here without the rest of its "
                "subgroup, which must come together, as to a barrier",
            )

    def _check_operands(
        self, access: MatrixAccess, indices: Vector, stride: Value, alignment: int
    ) -> None:
        b, unit = self._b, access.unit
        start = b.bits("i64", access.offset)
        for index, step in zip(indices, access.strides, strict=True):
            start = b(ops.ADD, b(ops.MUL, b.resize(index, "i64", ops.SEXT), step), start)
        self._check(
            self._invocation.all_equal((start, stride)),
            "divergent matrix operation in {kernel}: the subgroup of {who} does not agree on "
            "the matrix's place and stride",
        )
        both = b(ops.OR, start, b(ops.MUL, b.resize(stride, "i64"), unit))
        self._check(
            b(ops.ICMP_EQ, b(ops.AND, both, alignment - 1), 0),
            "misaligned matrix in {kernel}: {who} gives a place or a stride that is no multiple "
            f"of {alignment} bytes",
        )

    def _check(self, holds: Value, text: str) -> None:
        if not holds.bits:
            self._b.append(ops.CHECK, (holds,), (), Note(text))


class MatrixReader(PointerReader, Protocol):
    matrices: Matrices


def _typed(r: MatrixReader, id: int) -> TypedData:
    return r.type_of(id), r.value(id)


def _place(
    r: MatrixReader, type_id: int, pointer: int, order: int, stride: int, *access: int
) -> MatrixPlace:
    """The stride from an untyped pointer counts the matrix's own elements."""
    at = r.pointer(pointer, r.types.element(type_id))
    volatile = r.variables.is_volatile(at, access)
    return MatrixPlace(at, r.scalar(order).bits or 0, r.scalar(stride), volatile)


def _load(r: MatrixReader, type_id: int, _id: int, *place: int) -> Data:
    return r.matrices.load(type_id, _place(r, type_id, *place))


def _store(r: MatrixReader, pointer: int, matrix: int, *place: int) -> None:
    r.matrices.store(_typed(r, matrix), _place(r, r.type_of(matrix), pointer, *place))


def _multiply(r: MatrixReader, type_id: int, _id: int, *operands: int) -> Data:
    """Vulkan leaves a product's rounding to the device, whatever the execution modes say."""
    factors = [_typed(r, id) for id in operands[:3]]
    with r.b.following(DEFAULT_MODES):
        return r.matrices.multiply(type_id, factors, sum(operands[3:]))


RESULTS: dict[int, Callable[..., Data]] = {
    Op.CooperativeMatrixLengthKHR: lambda r, _type, _id, matrix: r.b.i32(r.types.length(matrix)),
    Op.CooperativeMatrixLoadKHR: _load,
    Op.CooperativeMatrixMulAddKHR: _multiply,
}
STATEMENTS: dict[int, Callable[..., None]] = {Op.CooperativeMatrixStoreKHR: _store}
