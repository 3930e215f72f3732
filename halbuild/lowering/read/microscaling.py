"""The microscaling formats. Each is held in the low bits of an i8, and only converted to float."""

from functools import partial

from halbuild.lowering.ir import WIDTHS, Type, Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import EACH_SCALAR, total
from halbuild.lowering.read.data import Data, components, leafwise
from halbuild.lowering.read.pointers import PointerReader
from halbuild.lowering.read.rounding import bits_of
from halbuild.spirv.enums import Op
from halbuild.spirv.floats import E8M0, MXINT8, SINGLE, ScaledFormat


def decode(b: Builder, x: Value, form: ScaledFormat) -> Value:
    if form is MXINT8:
        return b(ops.FMUL, b(ops.SITOFP, x, to="float"), form.decode(1))
    bits = b.resize(x, "i32")
    if form is E8M0:  # Only the ends of its range are not a float's exponent field.
        is_end = b(ops.ICMP_ULE, b(ops.ADD, x, 1), 1)
        top = b.select(is_end, 1 << SINGLE.mantissa - 1, 0, to="i32")
        return b.bitcast(b(ops.OR, b(ops.SHL, bits, SINGLE.mantissa), top), "float")
    sign = 1 << form.width - 1
    magnitude = b(ops.AND, bits, sign - 1)
    shifted = b(ops.SHL, magnitude, SINGLE.mantissa - form.mantissa)
    normal = b(ops.ADD, shifted, (SINGLE.bias - form.bias) << SINGLE.mantissa)
    tiny = b.bitcast(b(ops.FMUL, b(ops.SITOFP, magnitude, to="float"), form.decode(1)), "i32")
    size = b.select(b(ops.ICMP_ULT, magnitude, 1 << form.mantissa), tiny, normal)
    return b.bitcast(b(ops.OR, size, b(ops.SHL, b(ops.AND, bits, sign), 32 - form.width)), "float")


def _bit_field(b: Builder, base: Value, offset: Value, *, width: int, to: Type) -> Value:
    word = bits_of(b, base)
    field = b(ops.AND, EACH_SCALAR[Op.ShiftRightLogical](b, word, offset), (1 << width) - 1)
    return b.bitcast(b.resize(field, f"i{WIDTHS[to]}"), to)


def extract(r: PointerReader, type_id: int, _id: int, base: int, offset: int) -> Data:
    field = partial(_bit_field, r.b, width=r.types.bits(type_id), to=r.types.scalar(type_id))
    return leafwise(field, r.value(base), r.value(offset))


def bitcast(r: PointerReader, type_id: int, operand: int) -> Data:
    """As `arithmetic.regroup`, where the scalars of one side use only some of their bits."""
    b, scalars, to = r.b, components(r.value(operand)), r.types.scalar(type_id)
    old, new = r.types.bits(r.type_of(operand)), r.types.bits(type_id)
    word = f"i{max(WIDTHS[scalars[0].type], WIDTHS[to])}"
    words = [b.resize(bits_of(b, x), word) for x in scalars]

    def piece(start: int) -> Value:
        shifts = {n: n * old - start for n in range(start // old, (start + new - 1) // old + 1)}
        moved = (b(ops.SHL if by > 0 else ops.LSHR, words[n], abs(by)) for n, by in shifts.items())
        return _bit_field(b, total(b, ops.OR, moved), b.i32(0), width=new, to=to)

    return r.types.assembled(type_id, map(piece, range(0, len(words) * old, new)))
