"""bfloat16 and the 8-bit floats. They are held as bits, and only converted to and from float."""

from math import inf

from halbuild.lowering.ir import Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import CONVERSIONS
from halbuild.lowering.read.rounding import Rounding, from_integer, narrowed, toward
from halbuild.spirv.enums import Op
from halbuild.spirv.floats import BFLOAT16, SINGLE, FloatFormat


def decode(b: Builder, x: Value, form: FloatFormat) -> Value:
    bits = b.resize(x, "i32")
    if form == BFLOAT16:
        return b.bitcast(b(ops.SHL, bits, 16), "float")
    magnitude = b(ops.AND, bits, form.nan)
    shifted = b(ops.SHL, magnitude, SINGLE.mantissa - form.mantissa)
    value = b.bitcast(b(ops.ADD, shifted, (SINGLE.bias - form.bias) << SINGLE.mantissa), "float")
    tiny = b(ops.FMUL, b(ops.SITOFP, magnitude, to="float"), form.decode(1))
    value = b.select(b(ops.ICMP_ULT, magnitude, 1 << form.mantissa), tiny, value)
    value = b.select(b(ops.ICMP_UGT, magnitude, form.largest), float("nan"), value)
    if form.has_infinity:
        value = b.select(b(ops.ICMP_EQ, magnitude, form.largest + 1), float("inf"), value)
    return b.select(b(ops.ICMP_SLT, x, 0), b(ops.FNEG, value), value)


def encode(
    b: Builder, x: Value, form: FloatFormat, *, saturate: bool, mode: Rounding = Rounding.NEAREST
) -> Value:
    nearest = _nearest(b, x, form, saturate=saturate)
    if mode is Rounding.NEAREST:
        return nearest
    finite = _nearest(b, x, form, saturate=True)
    directed = toward(b, finite, decode(b, finite, form), x, mode)
    is_in_range = b(ops.FCMP_OLT, b(ops.FABS, x), form.decode(form.largest) if saturate else inf)
    return b.select(is_in_range, directed, nearest)


def _nearest(b: Builder, x: Value, form: FloatFormat, *, saturate: bool) -> Value:
    """Ties go to even."""
    bits, is_nan = b.bitcast(x, "i32"), b(ops.FCMP_UNO, x, x)
    if form == BFLOAT16:
        return b.resize(b.select(is_nan, 0x7FC0, _rounded(b, bits, 16)), "i16")
    size = b(ops.FABS, x)
    normal = _rounded(b, b.bitcast(size, "i32"), SINGLE.mantissa - form.mantissa)
    normal = b(ops.SUB, normal, (SINGLE.bias - form.bias) << form.mantissa)
    # Adding a number whose last place is the smallest denormal does the rounding.
    anchor = b.constant("float", form.decode(1) * 2**SINGLE.mantissa)
    tiny = b(ops.SUB, b.bitcast(b(ops.FADD, size, anchor), "i32"), b.bitcast(anchor, "i32"))
    magnitude = b.select(b(ops.FCMP_OLT, size, 2.0 ** (1 - form.bias)), tiny, normal)
    overflow = form.largest if saturate else form.largest + 1
    magnitude = b.select(is_nan, form.nan, b(ops.UMIN, magnitude, overflow))
    return b.resize(b(ops.OR, magnitude, b(ops.AND, b(ops.LSHR, bits, 24), 0x80)), "i8")


def _rounded(b: Builder, bits: Value, dropped: int) -> Value:
    odd = b(ops.AND, b(ops.LSHR, bits, dropped), 1)
    return b(ops.LSHR, b(ops.ADD, b(ops.ADD, bits, (1 << (dropped - 1)) - 1), odd), dropped)


def rounded_to_odd(b: Builder, x: Value, conversion: int) -> Value:
    """Convert to the float from which `encode` gives the correctly rounded result.

    The nearest float may be a tie for the small format, though `x` is none. So an inexact result
    is whichever neighbour of `x` has its last bit set, and that is never a tie.
    """
    if x.type not in ("i32", "i64", "double"):
        return CONVERSIONS[conversion](b, x, "float")
    if x.type == "double":
        return narrowed(b, x, "float", Rounding.TO_ODD)
    convert = ops.SITOFP if conversion == Op.ConvertSToF else ops.UITOFP
    return from_integer(b, convert, x, "float", Rounding.TO_ODD)
