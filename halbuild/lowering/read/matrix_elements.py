"""The instructions of SPV_NV_cooperative_matrix2 that call a function for each element, or compute
an address for each. They become loops over a fragment, so that the function is inlined once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, cast

from halbuild.lowering.ir import WIDTHS, Access, MemoryObject, Type, Value, bytes_of, ops
from halbuild.lowering.read.annotations import after_memory_operands
from halbuild.lowering.read.constructs import counted_loop, either
from halbuild.lowering.read.data import Data, Unsupported, Vector, components
from halbuild.lowering.read.flow import State
from halbuild.lowering.read.fragments import number_from_table
from halbuild.lowering.read.matrices import MatrixReader, typed
from halbuild.lowering.read.tensors import (
    ClampMode,
    TensorElement,
    TensorLayout,
    TensorView,
    tensor_element,
    through_view,
)
from halbuild.spirv.enums import Op

_BY_ROW, _BY_COLUMN, _IN_SQUARES = 1, 2, 4
_HAS_VIEW, _HAS_DECODER = 1, 2
"""A third operand may offer a decoder of several elements at once, which need not be used."""
_ROW_SHIFT = 16


class ElementReader(MatrixReader, Protocol):
    state: State

    def invoke(self, type_id: int, function: int, arguments: list[Data]) -> Data: ...
    def parameter_type(self, function: int, index: int) -> int: ...


class _FragmentArray:
    """A fragment in private memory, where a loop can index it."""

    def __init__(self, r: MatrixReader, elements: Vector) -> None:
        self._b, self._length, type = r.b, len(elements), elements[0].type
        memory = MemoryObject("private", size=len(elements) * bytes_of(type))
        self._whole = Access(memory, type, 0, ())
        self._one = replace(self._whole, strides=(bytes_of(type),))
        r.b.append(ops.STORE, elements, (), self._whole)

    def __getitem__(self, index: Value) -> Value:
        return self._b.append(ops.LOAD, (index,), (self._one.type,), self._one)[0]

    def __setitem__(self, index: Value, x: Value) -> None:
        self._b.append(ops.STORE, (index, x), (), self._one)

    def elements(self) -> Vector:
        return self._b.append(ops.LOAD, (), (self._whole.type,) * self._length, self._whole)


@contextmanager
def _each_element(r: ElementReader, type_id: int) -> Iterator[tuple[Value, Value, Value]]:
    """A loop that gives each element's number, row and column."""
    b, layout, lanes = r.b, r.types.fragment_layout(type_id), r.matrices.lanes_of(type_id)
    r.matrices.require_subgroup()
    places = [
        [row << _ROW_SHIFT | column for row, column in layout.positions(element)]
        for element in range(layout.length)
    ]
    rises = {tuple(place - own[0] for place in own) for own in places}
    with counted_loop(b, b.i32(0), layout.length, unroll=False) as n:
        if len(rises) == 1:
            first = number_from_table(b, [own[0] for own in places], n)
            place = b(ops.ADD, first, lanes.by_lane(*rises))
        else:
            index = b(ops.ADD, b(ops.MUL, n, layout.lanes), lanes.lane)
            place = number_from_table(b, [place for own in places for place in own], index)
        yield n, b(ops.LSHR, place, _ROW_SHIFT), b(ops.AND, place, (1 << _ROW_SHIFT) - 1)


def _called(r: ElementReader, type_id: int, function: int, arguments: Sequence[Data]) -> Value:
    """The reader's own loops carry no variables."""
    before = r.state.copy()
    result = r.invoke(r.types.element(type_id), function, [*arguments])
    if any(
        r.state.get(key) is not value for key, value in before.items() if not isinstance(key, int)
    ):
        raise Unsupported("a function for a matrix's elements that writes a private variable")
    r.state = before
    return cast(Value, result)


def _per_element(
    r: ElementReader, type_id: int, _id: int, matrix: int, function: int, *others: int
) -> Data:
    operands = [
        _FragmentArray(r, components(r.value(id))) if r.type_of(id) == type_id else r.value(id)
        for id in (matrix, *others)
    ]
    results = cast(_FragmentArray, operands[0])
    with _each_element(r, type_id) as (n, row, column):
        own = [each[n] if isinstance(each, _FragmentArray) else each for each in operands]
        results[n] = _called(r, type_id, function, [row, column, *own])
    return results.elements()


def _reduce(r: ElementReader, type_id: int, _id: int, matrix: int, how: int, function: int) -> Data:
    """An invocation folds a whole neighbourhood into its first element, in the scratch memory."""
    b, source = r.b, r.types.fragment_layout(r.type_of(matrix))
    height, width = source.rows if how & _BY_COLUMN else 1, source.columns if how & _BY_ROW else 1
    height, width = (2, 2) if how & _IN_SQUARES else (height, width)
    across, down = source.columns // width, source.rows // height

    def cell(index: Value, count: int, steps: tuple[int, int]) -> Value:
        row, column = b(ops.UDIV, index, count), b(ops.UREM, index, count)
        return b(ops.ADD, b(ops.MUL, row, steps[0]), b(ops.MUL, column, steps[1]))

    r.matrices.require_subgroup()
    with r.matrices.staged(typed(r, matrix)) as staged:
        lane, types, pitch = r.matrices.lanes_of(type_id).lane, (staged.array.type,), staged.pitch
        with counted_loop(b, lane, across * down, source.lanes, unroll=False) as group:
            first = b(ops.ADD, staged.start, cell(group, across, (height * pitch, width)))
            with counted_loop(b, b.i32(1), height * width, unroll=False) as member:
                other = b(ops.ADD, first, cell(member, width, (pitch, 1)))
                pair = [b.append(ops.LOAD, (at,), types, staged.array)[0] for at in (first, other)]
                b.append(ops.STORE, (first, _called(r, type_id, function, pair)), (), staged.array)
        r.matrices.meet(type_id)
        return r.matrices.gathered(
            type_id, staged, lambda row, column: (row % down * height, column % across * width)
        )


@dataclass(frozen=True)
class _Addressing:
    """The operands that say where in a tensor a matrix lies."""

    r: ElementReader
    layout: int
    view: int
    decoder: int
    volatile: bool

    @classmethod
    def of(cls, r: ElementReader, pointer: int, layout: int, *rest: int) -> "_Addressing":
        mask, *ids = after_memory_operands(rest)
        volatile = r.variables.is_volatile(r.pointer(pointer), rest[: -1 - len(ids)])
        view = ids.pop(0) if mask & _HAS_VIEW else 0
        return cls(r, layout, view, ids[0] if mask & _HAS_DECODER else 0, volatile)

    @property
    def mode(self) -> int:
        return self.r.types.tensor_settings(self.r.type_of(self.layout))[0]

    def element(self, type_id: int, row: Value, column: Value) -> tuple[TensorElement, Value]:
        """The tensor's element, and whether the view has it."""
        r, b, layout = self.r, self.r.b, TensorLayout.of(self.r.value(self.layout))
        columns = r.types.fragment_layout(type_id).columns
        index, is_seen = b(ops.ADD, b(ops.MUL, row, columns), column), b.bits("i1", 1)
        if self.view:
            has_extents, *order = r.types.tensor_settings(r.type_of(self.view))
            view, at = TensorView.of(r.value(self.view)), (row, column)
            index, is_seen = through_view(
                b, view, bool(has_extents), order, layout.span, at, columns
            )
        return tensor_element(b, layout, self.mode, index), is_seen

    def access(self, pointer: int, type: Type, element: TensorElement) -> tuple[Vector, Access]:
        r, index = self.r, self.r.b.resize(element.index, "i64")
        at = r.pointer(pointer)
        first, place = r.variables.first_of(at, type, self.volatile)
        size = bytes_of(type)
        r.variables.check_reach(at, r.b(ops.ADD, r.b(ops.MUL, index, size), size - 1))
        return (*place.indices, index), replace(first, strides=(*first.strides, size))

    def decoded(self, pointer: int, type_id: int, element: TensorElement) -> Value:
        r, b = self.r, self.r.b
        block = r.types.pointee(r.parameter_type(self.decoder, 0))
        offset = b(ops.MUL, b.resize(element.index, "i64"), r.types.extent(block, laid_out=True))
        address = b(ops.ADD, r.variables.comparable(cast(Value, r.value(pointer))), offset)
        return _called(r, type_id, self.decoder, [address, element.block, element.within_block])


def _load_tensor(
    r: ElementReader, type_id: int, _id: int, pointer: int, old: int, *operands: int
) -> Data:
    b, addressing, type = r.b, _Addressing.of(r, pointer, *operands), r.types.scalar(type_id)
    results = _FragmentArray(r, components(r.value(old)))
    with _each_element(r, type_id) as (n, row, column):
        element, is_seen = addressing.element(type_id, row, column)
        unread = results[n]
        if addressing.mode == ClampMode.CONSTANT:
            (word,) = TensorLayout.of(r.value(addressing.layout)).clamp_value
            outside = b.bitcast(b.resize(word, f"i{WIDTHS[type]}"), type)
            unread = b.select(is_seen, outside, unread)
            is_seen = b(ops.AND, is_seen, element.is_inside)

        def read() -> Vector:
            if addressing.decoder:
                return (addressing.decoded(pointer, type_id, element),)
            indices, access = addressing.access(pointer, type, element)
            return b.append(ops.LOAD, indices, (type,), access)

        (results[n],) = either(b, is_seen, read, lambda: [unread])
    return results.elements()


def _store_tensor(r: ElementReader, pointer: int, matrix: int, *operands: int) -> None:
    addressing, type_id = _Addressing.of(r, pointer, *operands), r.type_of(matrix)
    elements = _FragmentArray(r, components(r.value(matrix)))
    with _each_element(r, type_id) as (n, row, column):
        element, is_seen = addressing.element(type_id, row, column)

        def write() -> Vector:
            indices, access = addressing.access(pointer, r.types.scalar(type_id), element)
            return r.b.append(ops.STORE, (*indices, elements[n]), (), access)

        either(r.b, r.b(ops.AND, is_seen, element.is_inside), write, tuple)


RESULTS: dict[int, Callable[..., Data]] = {
    Op.CooperativeMatrixPerElementOpNV: _per_element,
    Op.CooperativeMatrixReduceNV: _reduce,
    Op.CooperativeMatrixLoadTensorNV: _load_tensor,
}
STATEMENTS: dict[int, Callable[..., None]] = {Op.CooperativeMatrixStoreTensorNV: _store_tensor}
