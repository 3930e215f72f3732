"""Shorter formulas for floats on NVIDIA's GPUs, from the estimates of their special function unit.

The unit's 2ˣ is within 2 ULP, and its reciprocal within 1. Its logarithm bounds only the absolute
error, so it gives no more than an exponent. The estimates flush denormals, since keeping them costs
three more instructions. Every GPU has FMA.
"""

from halbuild.lowering.ir import float_bits, float_value
from halbuild.lowering.maths import fits
from halbuild.lowering.maths.basic import copysign, mad, odd_polynomial, polynomial, where
from halbuild.lowering.maths.exponential import LOG2_E, binary_log, natural_log
from halbuild.lowering.maths.expression import FLOAT, Real

EXP2, LOG2 = "llvm.nvvm.ex2.approx.ftz.f32", "llvm.nvvm.lg2.approx.ftz.f"
RECIPROCAL = "llvm.nvvm.rcp.approx.ftz.f"

_LOG2_E_HEAD = float_value(float_bits(LOG2_E, "float"), "float")
_ROUNDER = 1.5 * 2**23
"""Adding it rounds a number to a whole one, which the sum has in its low bits."""


def _estimate(intrinsic: str, x: Real) -> Real:
    return Real(x.body, x.scalar, x.body.emit(f"call float @{intrinsic}({x})"))


def exp(x: Real) -> Real:
    """2ⁿ·2ʳ. n stays a normal exponent and r takes the rest, so there is no special case."""
    biased = _ROUNDER + FLOAT.bias
    shifted = mad(x, _LOG2_E_HEAD, biased)
    shifted = shifted.intrinsic("maxnum", biased - 126).intrinsic("minnum", biased + 127)
    r = mad(x, LOG2_E - _LOG2_E_HEAD, mad(x, _LOG2_E_HEAD, biased - shifted))
    return _estimate(EXP2, r) * (shifted.bits() << 23).reinterpreted(FLOAT)


def _log_parts(x: Real) -> tuple[Real, Real, Real]:
    """The portable formula's parts. Where x is not positive and finite, e is the answer."""
    is_denormal = x < 2.0**-126
    x = where(is_denormal, x * 2.0**24, x)
    shifted = _estimate(LOG2, x) + _ROUNDER
    f = (x.bits() - (shifted.bits() << 23)).reinterpreted(FLOAT) - 1
    e = shifted - where(is_denormal, x.constant(_ROUNDER + 24), _ROUNDER)
    return e, f, f * f * polynomial(f, fits.LOG)


def log(x: Real) -> Real:
    return natural_log(*_log_parts(x))


def log2(x: Real) -> Real:
    return binary_log(*_log_parts(x))


def tanh(x: Real) -> Real:
    """1 - 2/(e²ˣ + 1), but for small x, where that cancels."""
    a = abs(x)
    large = mad(_estimate(RECIPROCAL, _estimate(EXP2, a * (2 * LOG2_E)) + 1), -2, 1)
    return copysign(where(a < 0.6, odd_polynomial(a, fits.TANH), large), x)
