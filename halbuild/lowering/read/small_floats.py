"""bfloat16 and the 8-bit floats. They are held as bits, and only converted to and from float."""

from halbuild.lowering.builder import Builder
from halbuild.lowering.ir import Value
from halbuild.lowering.read.arithmetic import CONVERSIONS
from halbuild.spirv.enums import Op
from halbuild.spirv.floats import BFLOAT16, SINGLE, FloatFormat

_BEYOND_DOUBLE = (1 << 11) - 1
"""The low bits of a 64-bit integer, for which a double may have no room."""


def decode(b: Builder, x: Value, form: FloatFormat) -> Value:
    bits = b.resize(x, "i32")
    if form == BFLOAT16:
        return b.bitcast(b("shl", bits, 16), "float")
    magnitude = b("and", bits, form.nan)
    shifted = b("shl", magnitude, SINGLE.mantissa - form.mantissa)
    value = b.bitcast(b("add", shifted, (SINGLE.bias - form.bias) << SINGLE.mantissa), "float")
    tiny = b("fmul", b("sitofp", magnitude, to="float"), form.decode(1))
    value = b.select(b("icmp ult", magnitude, 1 << form.mantissa), tiny, value)
    value = b.select(b("icmp ugt", magnitude, form.largest), float("nan"), value)
    if form.has_infinity:
        value = b.select(b("icmp eq", magnitude, form.largest + 1), float("inf"), value)
    return b.select(b("icmp slt", x, 0), b("fneg", value), value)


def encode(b: Builder, x: Value, form: FloatFormat, *, saturate: bool) -> Value:
    """Rounds a float to nearest, ties to even."""
    bits, is_nan = b.bitcast(x, "i32"), b("fcmp uno", x, x)
    if form == BFLOAT16:
        return b.resize(b.select(is_nan, 0x7FC0, _rounded(b, bits, 16)), "i16")
    size = b("fabs", x)
    normal = _rounded(b, b.bitcast(size, "i32"), SINGLE.mantissa - form.mantissa)
    normal = b("sub", normal, (SINGLE.bias - form.bias) << form.mantissa)
    # Adding a number whose last place is the smallest denormal does the rounding.
    anchor = b.constant("float", form.decode(1) * 2**SINGLE.mantissa)
    tiny = b("sub", b.bitcast(b("fadd", size, anchor), "i32"), b.bitcast(anchor, "i32"))
    magnitude = b.select(b("fcmp olt", size, 2.0 ** (1 - form.bias)), tiny, normal)
    overflow = form.largest if saturate else form.largest + 1
    magnitude = b.select(is_nan, form.nan, b("umin", magnitude, overflow))
    return b.resize(b("or", magnitude, b("and", b("lshr", bits, 24), 0x80)), "i8")


def _rounded(b: Builder, bits: Value, dropped: int) -> Value:
    odd = b("and", b("lshr", bits, dropped), 1)
    return b("lshr", b("add", b("add", bits, (1 << (dropped - 1)) - 1), odd), dropped)


def rounded_to_odd(b: Builder, x: Value, conversion: int) -> Value:
    """Convert to the float from which `encode` gives the correctly rounded result.

    The nearest float may be a tie for the small format, though `x` is none. So an inexact result
    is whichever neighbour of `x` has its last bit set, and that is never a tie.
    """
    convert = CONVERSIONS[conversion]
    if x.type not in ("i32", "i64", "double"):
        return convert(b, x, "float")
    if x.type == "i64":
        size = b("abs", x) if conversion == Op.ConvertSToF else x
        sticky = b("add", b("and", x, _BEYOND_DOUBLE), _BEYOND_DOUBLE)
        odd = b("and", b("or", x, sticky), ~_BEYOND_DOUBLE)
        x = b.select(b("icmp ult", size, 1 << 53), x, odd)
    wide = convert(b, x, "double")
    nearest = b("fptrunc", wide, to="float")
    back = b("fpext", nearest, to="double")
    is_beyond = b("fcmp ogt", b("fabs", back), b("fabs", wide))
    truncated = b("sub", b.bitcast(nearest, "i32"), b.resize(is_beyond, "i32"))
    return b.bitcast(b("or", truncated, b.resize(b("fcmp one", back, wide), "i32")), "float")
