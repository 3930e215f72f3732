"""Conversions and bitcasts, and the dot products that widen their operands."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, cast

from halbuild.lowering.ir import Value, ops
from halbuild.lowering.read import arithmetic, microscaling, small_floats
from halbuild.lowering.read.data import Data, Pointer, Unsupported, leafwise
from halbuild.lowering.read.float_modes import DEFAULT_MODES
from halbuild.lowering.read.matrices import MatrixReader
from halbuild.lowering.read.rounding import Rounding
from halbuild.spirv.declarations import Decorations
from halbuild.spirv.enums import Op
from halbuild.spirv.floats import SATURATED, FloatFormat


class ConversionReader(MatrixReader, Protocol):
    def __getitem__(self, id: int) -> Data: ...
    def decorations(self, id: int) -> Decorations: ...


def widened(r: ConversionReader, id: int) -> Data:
    """A value, with small floats widened."""
    if scaled := r.types.microscaled(r.type_of(id)):
        return leafwise(partial(microscaling.decode, r.b, form=scaled), r[id])
    if (form := r.types.small_float(r.type_of(id))) is None:
        return r.value(id)
    return leafwise(partial(small_floats.decode, r.b, form=form), r[id])


def _encoded(r: ConversionReader, form: FloatFormat, id: int, floats: Data) -> Data:
    saturate = SATURATED in r.decorations(id)
    mode = r.b.modes.conversions or Rounding.NEAREST
    encode = partial(small_floats.encode, r.b, form=form, saturate=saturate, mode=mode)
    with r.b.following(DEFAULT_MODES):
        return leafwise(encode, floats)


def _convert(r: ConversionReader, type_id: int, id: int, operand: int, *, opcode: int) -> Data:
    if r.types.microscaled(type_id):
        raise Unsupported("conversions to microscaling formats")
    data = r.matrices.converted(type_id, (r.type_of(operand), widened(r, operand)))
    if form := r.types.small_float(type_id):
        to_float = partial(small_floats.rounded_to_odd, r.b, conversion=opcode)
        with r.b.following(DEFAULT_MODES):
            data = leafwise(to_float, data)
        return _encoded(r, form, id, data)
    convert, to = arithmetic.CONVERSIONS[opcode], r.types.scalar(type_id)
    return leafwise(lambda x: r.b.flushed(convert(r.b, x, to)), data)


def _bitcast(r: ConversionReader, type_id: int, _id: int, operand: int) -> Data:
    if isinstance(pointer := r[operand], Pointer) and r.types.is_pointer(type_id):
        pointee = r.types.pointee(type_id)
        return r.variables.reinterpreted(pointer, pointee) if pointee else pointer
    if r.types.microscaled(type_id) or r.types.microscaled(r.type_of(operand)):
        return microscaling.bitcast(r, type_id, operand)
    scalars = arithmetic.regroup(r.b, r.value(operand), r.types.scalar(type_id))
    return r.types.assembled(type_id, iter(scalars))


def _float_dot(r: ConversionReader, type_id: int, id: int, *operands: int) -> Data:
    """A dot product of floats, plus the third operand if there is one."""
    form = r.types.small_float(type_id)
    to = "float" if form else r.types.scalar(type_id)
    resize = partial(arithmetic.resize_float, r.b, to=to)
    x, y, *addend = (leafwise(resize, widened(r, operand)) for operand in operands)
    dot = arithmetic.dot(r.b, x, y)
    dot = r.b(ops.FADD, dot, cast(Value, addend[0])) if addend else dot
    return _encoded(r, form, id, dot) if form else dot


RESULTS: dict[int, Callable[..., Data]] = {
    **{opcode: partial(_convert, opcode=opcode) for opcode in arithmetic.CONVERSIONS},
    Op.Bitcast: _bitcast,
    Op.BitcastExtractEXT: microscaling.extract,
    Op.Dot: _float_dot,
    Op.FDot2MixAcc32VALVE: _float_dot,
    Op.FDot2MixAcc16VALVE: _float_dot,
    Op.FDot4MixAcc32VALVE: _float_dot,
}
