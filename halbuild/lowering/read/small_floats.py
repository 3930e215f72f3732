"""bfloat16 and the 8-bit floats. They are held as bits, and only converted to and from float."""

from dataclasses import dataclass

from halbuild.lowering.builder import Builder
from halbuild.lowering.ir import Value

_FLOAT_MANTISSA, _FLOAT_BIAS = 23, 127
_BFLOAT16, _E4M3, _E5M2 = 0, 4214, 4215  # SPIR-V's FPEncoding


@dataclass(frozen=True)
class _Float8:
    mantissa: int
    bias: int
    largest: int
    """The bits of the largest finite number. The next bit pattern is infinity or NaN."""


_FLOAT8 = {_E4M3: _Float8(3, 7, 0x7E), _E5M2: _Float8(2, 15, 0x7B)}
_NAN8 = 0x7F
ENCODINGS = frozenset((_BFLOAT16, *_FLOAT8))


def decode(b: Builder, x: Value, encoding: int) -> Value:
    bits = b.resize(x, "i32")
    if encoding == _BFLOAT16:
        return b.bitcast(b("shl", bits, 16), "float")
    form, magnitude = _FLOAT8[encoding], b("and", bits, 0x7F)
    shifted = b("shl", magnitude, _FLOAT_MANTISSA - form.mantissa)
    value = b.bitcast(b("add", shifted, (_FLOAT_BIAS - form.bias) << _FLOAT_MANTISSA), "float")
    tiny = b("fmul", b("sitofp", magnitude, to="float"), 2.0 ** (1 - form.bias - form.mantissa))
    value = b.select(b("icmp ult", magnitude, 1 << form.mantissa), tiny, value)
    value = b.select(b("icmp ugt", magnitude, form.largest), float("nan"), value)
    if form.largest + 1 != _NAN8:
        value = b.select(b("icmp eq", magnitude, form.largest + 1), float("inf"), value)
    return b.select(b("icmp slt", x, 0), b("fneg", value), value)


def encode(b: Builder, x: Value, encoding: int, *, saturate: bool) -> Value:
    """Rounds to nearest, ties to even."""
    bits, is_nan = b.bitcast(x, "i32"), b("fcmp uno", x, x)
    if encoding == _BFLOAT16:
        return b.resize(b.select(is_nan, 0x7FC0, _rounded(b, bits, 16)), "i16")
    form, size = _FLOAT8[encoding], b("fabs", x)
    normal = _rounded(b, b.bitcast(size, "i32"), _FLOAT_MANTISSA - form.mantissa)
    normal = b("sub", normal, (_FLOAT_BIAS - form.bias) << form.mantissa)
    # Adding a number whose last place is the smallest denormal does the rounding.
    anchor = b.constant("float", 2.0 ** (_FLOAT_MANTISSA + 1 - form.bias - form.mantissa))
    tiny = b("sub", b.bitcast(b("fadd", size, anchor), "i32"), b.bitcast(anchor, "i32"))
    magnitude = b.select(b("fcmp olt", size, 2.0 ** (1 - form.bias)), tiny, normal)
    overflow = form.largest if saturate else form.largest + 1
    magnitude = b.select(is_nan, _NAN8, b("umin", magnitude, overflow))
    return b.resize(b("or", magnitude, b("and", b("lshr", bits, 24), 0x80)), "i8")


def _rounded(b: Builder, bits: Value, dropped: int) -> Value:
    odd = b("and", b("lshr", bits, dropped), 1)
    return b("lshr", b("add", b("add", bits, (1 << (dropped - 1)) - 1), odd), dropped)
