"""bfloat16 and the 8-bit floats. They are held as bits, and only converted to and from float."""

from halbuild.lowering.ir import Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import CONVERSIONS
from halbuild.spirv.enums import Op
from halbuild.spirv.floats import BFLOAT16, SINGLE, FloatFormat

_BEYOND_DOUBLE = (1 << 11) - 1
"""The low bits of a 64-bit integer, for which a double may have no room."""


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


def encode(b: Builder, x: Value, form: FloatFormat, *, saturate: bool) -> Value:
    """Rounds a float to nearest, ties to even."""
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
    convert = CONVERSIONS[conversion]
    if x.type not in ("i32", "i64", "double"):
        return convert(b, x, "float")
    if x.type == "i64":
        size = b(ops.ABS, x) if conversion == Op.ConvertSToF else x
        sticky = b(ops.ADD, b(ops.AND, x, _BEYOND_DOUBLE), _BEYOND_DOUBLE)
        odd = b(ops.AND, b(ops.OR, x, sticky), ~_BEYOND_DOUBLE)
        x = b.select(b(ops.ICMP_ULT, size, 1 << 53), x, odd)
    wide = convert(b, x, "double")
    nearest = b(ops.FPTRUNC, wide, to="float")
    back = b(ops.FPEXT, nearest, to="double")
    is_beyond = b(ops.FCMP_OGT, b(ops.FABS, back), b(ops.FABS, wide))
    truncated = b(ops.SUB, b.bitcast(nearest, "i32"), b.resize(is_beyond, "i32"))
    return b.bitcast(b(ops.OR, truncated, b.resize(b(ops.FCMP_ONE, back, wide), "i32")), "float")
