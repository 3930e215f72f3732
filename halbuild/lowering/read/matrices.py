"""Cooperative matrices. An invocation's fragment of one is a tuple of scalars, like a vector.

So the instructions that work on each element need nothing from this file.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, cast

from halbuild.lowering.ir import (
    WIDTHS,
    Access,
    FragmentLayout,
    MatrixAccess,
    Position,
    Value,
    WorkgroupLayout,
    bytes_of,
    ops,
)
from halbuild.lowering.read.checks import check
from halbuild.lowering.read.data import Data, Vector, components
from halbuild.lowering.read.float_modes import DEFAULT_MODES
from halbuild.lowering.read.fragments import Fragment, LaneArithmetic
from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.invocations import Invocation
from halbuild.lowering.read.matrix_accesses import LINE_ALIGNMENT, MatrixAccesses, MatrixPlace
from halbuild.lowering.read.matrix_products import SATURATES, Products
from halbuild.lowering.read.matrix_scratch import Scratch
from halbuild.lowering.read.matrix_unit import MatrixUse
from halbuild.lowering.read.pointers import PointerReader
from halbuild.lowering.read.types import Types
from halbuild.lowering.read.variables import Variables
from halbuild.model.module import EntryPoint
from halbuild.model.program import aligned
from halbuild.spirv.enums import GroupOperation, Op
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import open_constants

_USUAL_WORKGROUP = 256
_STEP_BYTES = 32
"""A workgroup's product goes this far along K at a time, as a tensor core's instruction does."""

TypedData = tuple[int, Data]
"""A value, after the id of its type."""


def awaits_whole_subgroups(reflection: Reflection, entry: EntryPoint, subgroup_size: int) -> bool:
    """Whether a kernel's matrices lack whole subgroups only because nobody has set its width.

    Such a kernel must build, since libraries leave the width to the host, but it must never run.
    """
    module, size = reflection.module, entry.workgroup_size
    return (
        size[0] == 1
        and math.prod(size) % subgroup_size != 0
        and any(opcode == Op.TypeCooperativeMatrixKHR for opcode, _ in module.types.values())
        and not open_constants(module).isdisjoint(reflection.workgroup_size_ids(entry.name)[:1])
    )


def invocations_for_matrices(reflection: Reflection, entry: EntryPoint, subgroup_size: int) -> int:
    is_unset = awaits_whole_subgroups(reflection, entry, subgroup_size)
    return _USUAL_WORKGROUP if is_unset else math.prod(entry.workgroup_size)


@dataclass(frozen=True)
class StagedMatrix:
    """A matrix in scratch memory, from the index `start` on. Its rows are `pitch` apart."""

    array: Access
    start: Value
    pitch: int
    end: int
    """The first byte that another matrix may have."""

    def access(self, layout: FragmentLayout) -> MatrixAccess:
        """For the whole matrix, or for a tile of it."""
        size = bytes_of(self.array.type)
        alignment = math.gcd(LINE_ALIGNMENT, self.pitch * size, layout.columns * size)
        fields = vars(replace(self.array, alignment=alignment))
        return MatrixAccess(**fields, layout=layout, by_columns=False, unit=size)


class Matrices:
    def __init__(
        self, types: Types, variables: Variables, invocation: Invocation, hardware: Hardware
    ) -> None:
        self._types, self._invocation, self._b = types, invocation, invocation.b
        self._hardware, self.scratch = hardware, Scratch()
        self._accesses = MatrixAccesses(types, variables, invocation, hardware)
        self._products = Products(types, invocation, hardware)

    def load(self, type_id: int, place: MatrixPlace) -> Vector:
        self.require_subgroup()
        return self._accesses.load(*self._accesses.at(type_id, place))

    def store(self, matrix: TypedData, place: MatrixPlace) -> None:
        self.require_subgroup()
        self._accesses.store(*self._accesses.at(matrix[0], place), components(matrix[1]))

    def converted(self, type_id: int, value: TypedData) -> Data:
        """Lay a value out as a type of its shape. Only a matrix's layout depends on its type."""
        if self._types.opcode(type_id) != Op.TypeCooperativeMatrixKHR:
            return value[1]
        return self.rearranged(type_id, value, lambda row, column: (row, column))

    def rearranged(
        self, type_id: int, matrix: TypedData, source: Callable[[int, int], Position]
    ) -> Vector:
        """A matrix in which each element comes from the position that `source` gives."""
        self.require_subgroup()
        layout, old = self._types.fragment_layout(type_id), self._fragment(matrix)
        wanted = [tuple(source(*at) for at in layout.positions(n)) for n in range(layout.length)]
        if wanted == [*map(old.layout.positions, range(old.layout.length))]:
            return old.elements
        if not isinstance(layout, WorkgroupLayout):
            return tuple(map(partial(self.lanes_of(type_id).fetched, old), wanted))
        with self.staged(matrix) as staged:
            return self.gathered(type_id, staged, source)

    def multiply(self, type_id: int, matrices: Sequence[TypedData], flags: int) -> Vector:
        self.require_subgroup()
        ids, layout = [*(id for id, _ in matrices), type_id], self._types.fragment_layout(type_id)
        if isinstance(layout, WorkgroupLayout):
            return self._workgroup_product(ids, matrices, flags, layout)
        return self._products.multiply(ids, [*map(self._fragment, matrices)], flags)

    def _workgroup_product(
        self, ids: Sequence[int], matrices: Sequence[TypedData], flags: int, layout: WorkgroupLayout
    ) -> Vector:
        """A and B go to scratch memory, from which each subgroup makes its own tiles of C."""
        b, part, lanes = self._b, layout.part, self.lanes_of(ids[3])
        left = self._stored(matrices[0], 0)
        right = self._stored(matrices[1], left.end)
        self.meet(ids[3])
        depth = self._types.fragment_layout(ids[0]).columns
        step = math.gcd(depth, _STEP_BYTES // bytes_of(left.array.type))
        step = depth if flags & SATURATES else step  # Only the whole sum may saturate.

        def tile(staged: StagedMatrix, use: MatrixUse, shape: Position, at: Value) -> Fragment:
            bits = WIDTHS[staged.array.type]
            own = self._hardware.matrices.layout(*shape, use, bits, part.lanes)
            return Fragment(own, self._accesses.load(staged.access(own), (at, b.i32(staged.pitch))))

        addends, results = components(matrices[2][1]), list[Value]()
        for first in range(0, layout.length, part.length):
            corners = [layout.corner(lane, first) for lane in range(layout.lanes)]
            row = lanes.by_lane([top * left.pitch for top, _ in corners])
            column = lanes.by_lane([start for _, start in corners])
            sums, types = addends[first : first + part.length], ids
            for k in range(0, depth, step):
                x = tile(left, MatrixUse.A, (part.rows, step), b(ops.ADD, row, k))
                y = tile(
                    right, MatrixUse.B, (step, part.columns), b(ops.ADD, column, k * right.pitch)
                )
                sums = self._products.multiply(types, (x, y, Fragment(part, sums)), flags)
                types = [*ids[:2], ids[3], ids[3]]
            results += sums
        self.meet(ids[3])
        return tuple(results)

    @contextmanager
    def staged(self, matrix: TypedData) -> Iterator[StagedMatrix]:
        """Inside the block, each invocation of the matrix's scope can read all of it."""
        staged = self._stored(matrix, 0)
        self.meet(matrix[0])
        yield staged
        self.meet(matrix[0])

    def _stored(self, matrix: TypedData, offset: int) -> StagedMatrix:
        b, fragment = self._b, self._fragment(matrix)
        layout, type = fragment.layout, fragment.elements[0].type
        # The padding puts the rows of a tile in different banks of a GPU's shared memory.
        is_padded = layout.columns * bytes_of(type) % LINE_ALIGNMENT == 0
        pitch = layout.columns + is_padded * LINE_ALIGNMENT // bytes_of(type)
        size = aligned(layout.rows * pitch * bytes_of(type), LINE_ALIGNMENT)
        if isinstance(layout, WorkgroupLayout):
            memory, start = self.scratch.for_workgroup(offset + size), b.i32(0)
        else:
            memory = self.scratch.for_subgroups(size, self._types.invocations // layout.lanes)
            own = b(ops.UDIV, self._invocation.index, layout.lanes)
            start = b(ops.MUL, own, size // bytes_of(type))
        array = Access(memory, type, offset, (bytes_of(type),))
        staged = StagedMatrix(array, start, pitch, offset + size)
        self._accesses.store(staged.access(layout), (start, b.i32(pitch)), fragment.elements)
        return staged

    def gathered(
        self, type_id: int, staged: StagedMatrix, source: Callable[[int, int], Position]
    ) -> Vector:
        b, layout, lanes = self._b, self._types.fragment_layout(type_id), self.lanes_of(type_id)

        def element(n: int) -> Value:
            places = (source(*at) for at in layout.positions(n))
            index = lanes.by_lane([row * staged.pitch + column for row, column in places])
            at = b(ops.ADD, staged.start, index)
            return b.append(ops.LOAD, (at,), (staged.array.type,), staged.array)[0]

        return tuple(map(element, range(layout.length)))

    def meet(self, type_id: int) -> None:
        """A barrier for the invocations that share a matrix."""
        is_wide = isinstance(self._types.fragment_layout(type_id), WorkgroupLayout)
        self._b.append(ops.BARRIER if is_wide else ops.SUBGROUP_BARRIER)

    def lanes_of(self, type_id: int) -> LaneArithmetic:
        return LaneArithmetic.of(self._invocation, self._types.fragment_layout(type_id))

    def _fragment(self, matrix: TypedData) -> Fragment:
        return Fragment(self._types.fragment_layout(matrix[0]), components(matrix[1]))

    def require_subgroup(self) -> None:
        if self._hardware.is_checked:
            invocation, b = self._invocation, self._b
            here = invocation.fold(Op.GroupNonUniformIAdd, GroupOperation.Reduce, b.i32(1))
            check(
                b,
                b(ops.ICMP_EQ, cast(Value, here), invocation.subgroup_size),
                "divergent matrix operation in {kernel}: {who} is here without the rest of its "
                "subgroup, which must come together, as to a barrier",
            )


class MatrixReader(PointerReader, Protocol):
    matrices: Matrices


def typed(r: MatrixReader, id: int) -> TypedData:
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
    r.matrices.store(typed(r, matrix), _place(r, r.type_of(matrix), pointer, *place))


def _multiply(r: MatrixReader, type_id: int, _id: int, *operands: int) -> Data:
    """Vulkan leaves a product's rounding to the device, whatever the execution modes say."""
    factors = [typed(r, id) for id in operands[:3]]
    with r.b.following(DEFAULT_MODES):
        return r.matrices.multiply(type_id, factors, sum(operands[3:]))


def _transpose(r: MatrixReader, type_id: int, _id: int, matrix: int) -> Data:
    return r.matrices.rearranged(type_id, typed(r, matrix), lambda row, column: (column, row))


RESULTS: dict[int, Callable[..., Data]] = {
    Op.CooperativeMatrixLengthKHR: lambda r, _type, _id, matrix: r.b.i32(r.types.length(matrix)),
    Op.CooperativeMatrixLoadKHR: _load,
    Op.CooperativeMatrixMulAddKHR: _multiply,
    Op.CooperativeMatrixConvertNV: lambda r, to, _id, old: r.matrices.converted(to, typed(r, old)),
    Op.CooperativeMatrixTransposeNV: _transpose,
}
STATEMENTS: dict[int, Callable[..., None]] = {Op.CooperativeMatrixStoreKHR: _store}
