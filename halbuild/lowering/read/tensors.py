"""The tensor layouts and views of SPV_NV_tensor_addressing. Each is a vector of 32-bit words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import partial
from itertools import islice
from typing import Self, cast

from halbuild.lowering.ir import Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import EACH_SCALAR, total
from halbuild.lowering.read.data import Data, Vector, components
from halbuild.lowering.read.pointers import PointerReader
from halbuild.spirv.enums import Op


class ClampMode(IntEnum):
    UNDEFINED = 0
    CONSTANT = 1
    TO_EDGE = 2
    REPEAT = 3
    MIRRORED = 4


@dataclass(frozen=True)
class TensorLayout:
    """Each field but the last has a word for each dimension, from the outermost."""

    block: Vector
    extent: Vector
    stride: Vector
    offset: Vector
    span: Vector
    clamp_value: Vector

    @classmethod
    def of(cls, data: Data) -> Self:
        words, rank = iter(components(data)), (len(components(data)) - 1) // 5
        return cls(*(tuple(islice(words, rank)) for _ in fields(cls)))


@dataclass(frozen=True)
class TensorView:
    extent: Vector
    stride: Vector
    clip: Vector
    """The first row and the number of rows, and then those of the columns."""

    @classmethod
    def of(cls, data: Data) -> Self:
        words = components(data)
        rank = (len(words) - 4) // 2
        return cls(words[:rank], words[rank:-4], words[-4:])


def _words(state: TensorLayout | TensorView) -> Vector:
    return tuple(word for part in vars(state).values() for word in part)


def _divided(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    return EACH_SCALAR[Op.UDiv](b, x, y), EACH_SCALAR[Op.UMod](b, x, y)


def _packed_strides(b: Builder, extents: Vector) -> Vector:
    strides = [b.i32(1)]
    for extent in extents[:0:-1]:
        strides.append(b(ops.MUL, strides[-1], extent))
    return tuple(reversed(strides))


def _coordinates(b: Builder, index: Value, extents: Vector, order: Sequence[int]) -> Vector:
    found = {}
    for dimension in reversed(order):
        index, found[dimension] = _divided(b, index, extents[dimension])
    return tuple(found[dimension] for dimension in sorted(found))


def _dot(b: Builder, coordinates: Sequence[Value], strides: Vector) -> Value:
    return total(b, ops.ADD, map(partial(b, ops.MUL), coordinates, strides))


@dataclass(frozen=True)
class TensorElement:
    index: Value
    """In elements, or in blocks."""
    block: Vector
    within_block: Vector
    is_inside: Value
    """Whether it needed no clamping."""


def through_view(
    b: Builder,
    view: TensorView,
    has_extents: bool,
    order: Sequence[int],
    span: Vector,
    at: tuple[Value, Value],
    columns: int,
) -> tuple[Value, Value]:
    """A matrix's element as an index into the layout's span, and whether the clip lets it be."""
    top, height, left, width = view.clip
    row, column = b(ops.SUB, at[0], top), b(ops.SUB, at[1], left)
    tests = [b(ops.ICMP_UGE, at[0], top), b(ops.ICMP_UGE, at[1], left)]
    tests += [b(ops.ICMP_ULT, row, height), b(ops.ICMP_ULT, column, width)]
    index = b(ops.ADD, b(ops.MUL, row, b(ops.UMIN, width, columns)), column)
    extents, strides = (
        (view.extent, view.stride) if has_extents else (span, _packed_strides(b, span))
    )
    return _dot(b, _coordinates(b, index, extents, order), strides), total(b, ops.AND, tests)


def tensor_element(b: Builder, layout: TensorLayout, mode: int, index: Value) -> TensorElement:
    within_span = _coordinates(b, index, layout.span, range(len(layout.span)))
    wanted = [*map(partial(b, ops.ADD), within_span, layout.offset)]
    is_inside = total(b, ops.AND, map(partial(b, ops.ICMP_ULT), wanted, layout.extent))
    clamped = map(partial(_clamped, b, mode), wanted, layout.extent)
    block, within = zip(*map(partial(_divided, b), clamped, layout.block), strict=True)
    is_inside = b.bits("i1", 1) if mode == ClampMode.UNDEFINED else is_inside
    return TensorElement(_dot(b, block, layout.stride), block, within, is_inside)


def _clamped(b: Builder, mode: int, x: Value, extent: Value) -> Value:
    if mode == ClampMode.TO_EDGE:
        return b(ops.SMIN, b(ops.SMAX, x, 0), b(ops.SUB, extent, 1))
    if mode == ClampMode.REPEAT:
        return cast(Value, EACH_SCALAR[Op.SMod](b, x, extent))
    if mode == ClampMode.MIRRORED:
        period = b(ops.SUB, b(ops.SHL, extent, 1), 2)
        x = EACH_SCALAR[Op.SMod](b, x, period)
        return b.select(b(ops.ICMP_SGE, x, extent), b(ops.SUB, period, x), x)
    return x


def _with_extents(b: Builder, layout: TensorLayout, extents: Vector) -> TensorLayout:
    def blocks(extent: Value, block: Value) -> Value:
        return _divided(b, b(ops.ADD, extent, b(ops.SUB, block, 1)), block)[0]

    stride = _packed_strides(b, tuple(map(blocks, extents, layout.block)))
    zeros = (b.i32(0),) * len(extents)
    return replace(layout, extent=extents, span=extents, offset=zeros, stride=stride)


def _sliced(b: Builder, layout: TensorLayout, words: Vector) -> TensorLayout:
    offset = tuple(map(partial(b, ops.ADD), layout.offset, words[::2]))
    return replace(layout, offset=offset, span=words[1::2])


def _setter(
    kind: type[TensorLayout | TensorView], change: Callable[..., TensorLayout | TensorView]
) -> Callable[..., Data]:
    def handler(r: PointerReader, _type: int, _id: int, old: int, *operands: int) -> Data:
        return _words(change(r.b, kind.of(r.value(old)), tuple(map(r.scalar, operands))))

    return handler


def _field(name: str) -> Callable[..., TensorLayout | TensorView]:
    return lambda _b, state, words: replace(state, **{name: words})


def _new_layout(r: PointerReader, type_id: int, _id: int) -> Data:
    zeros = TensorLayout.of(r.types.zero(type_id))
    return _words(replace(zeros, block=(r.b.i32(1),) * len(zeros.block)))


def _new_view(r: PointerReader, type_id: int, _id: int) -> Data:
    everything = (r.b.i32(0), r.b.i32(-1)) * 2
    return _words(replace(TensorView.of(r.types.zero(type_id)), clip=everything))


RESULTS: dict[int, Callable[..., Data]] = {
    Op.CreateTensorLayoutNV: _new_layout,
    Op.TensorLayoutSetBlockSizeNV: _setter(TensorLayout, _field("block")),
    Op.TensorLayoutSetDimensionNV: _setter(TensorLayout, _with_extents),
    Op.TensorLayoutSetStrideNV: _setter(TensorLayout, _field("stride")),
    Op.TensorLayoutSliceNV: _setter(TensorLayout, _sliced),
    Op.TensorLayoutSetClampValueNV: _setter(TensorLayout, _field("clamp_value")),
    Op.CreateTensorViewNV: _new_view,
    Op.TensorViewSetDimensionNV: _setter(
        TensorView, lambda b, view, words: TensorView(words, _packed_strides(b, words), view.clip)
    ),
    Op.TensorViewSetStrideNV: _setter(TensorView, _field("stride")),
    Op.TensorViewSetClipNV: _setter(TensorView, _field("clip")),
}
