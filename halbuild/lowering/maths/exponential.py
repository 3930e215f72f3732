"""Exponentials, logarithms and the hyperbolic functions, in single precision."""

import math
from math import inf, nan

from halbuild.lowering.maths import fits
from halbuild.lowering.maths.basic import (
    clamp,
    copysign,
    mad,
    nearest,
    negated,
    odd_polynomial,
    polynomial,
    power_of_two,
    scaled,
    split,
    sqrt,
    where,
)
from halbuild.lowering.maths.expression import FLOAT, Integer, Real

LN2 = math.log(2)
LOG2_E = 1 / LN2

# The head has 15 bits, so its product with any exponent is exact.
LN2_HEAD = round(LN2 * 2**15) / 2**15
LN2_TAIL = LN2 - LN2_HEAD


def exp2(x: Real) -> Real:
    # At the lower limit `scaled` multiplies by zero. Masked softmax inputs end up there, and so
    # avoid the underflow that x86 handles in microcode.
    x = clamp(x, -254, 129)
    whole, n = nearest(x)
    return scaled(polynomial(x - whole, (1, *fits.EXP2)), n)


def _exp_parts(x: Real) -> tuple[Real, Integer]:
    """p and n with eˣ = (1 + p)·2ⁿ."""
    whole, n = nearest(x, times=LOG2_E)
    r = mad(whole, -LN2_TAIL, mad(whole, -LN2_HEAD, x))
    return mad(r * r, polynomial(r, fits.EXP), r), n


def exp(x: Real) -> Real:
    p, n = _exp_parts(clamp(x, -176, 90))
    return scaled(1 + p, n)


def _log_parts(x: Real) -> tuple[Real, Real, Real]:
    """e, f and a small c with ln x = e·ln 2 + f + c."""
    m, e = split(x, math.sqrt(0.5))
    f = m - 1
    return e.converted(FLOAT), f, f * f * polynomial(f, fits.LOG)


def _with_special_cases(x: Real, logarithm: Real) -> Real:
    """A logarithm, with IEEE 754's answers where x is not positive and finite."""
    beyond = where(x.equals(0), -inf, where(x < 0, nan, x))
    return where((x > 0) & (x < inf), logarithm, beyond)


def natural_log(e: Real, f: Real, c: Real) -> Real:
    return mad(e, LN2_HEAD, f + mad(e, LN2_TAIL, c))


def binary_log(e: Real, f: Real, c: Real) -> Real:
    return e + (f + mad(f, LOG2_E - 1, c * LOG2_E))


def log(x: Real) -> Real:
    return _with_special_cases(x, natural_log(*_log_parts(x)))


def log2(x: Real) -> Real:
    return _with_special_cases(x, binary_log(*_log_parts(x)))


def pow(x: Real, y: Real) -> Real:
    """Vulkan's formula, with C's answers where GLSL leaves it undefined.

    Shaders do square negative numbers with pow, which works on drivers that fold the constant.
    """
    base, size = abs(x), abs(y)
    power = where(base.equals(1) | y.equals(0), 1, exp2(y * log2(base)))
    # Floats from 2²³ on are whole, and from 2²⁴ on even.
    offset = where(size < 2**23, size.constant(2**23), 0)
    shifted = size + offset
    whole = (shifted - offset).equals(size)
    odd = whole & shifted.bits().odd() & (size < 2**24)
    signed = where(odd, negated(power, x.bits()), power)
    return where((x < 0) & (base < inf), where(whole, signed, nan), signed)


def _half_exp(x: Real) -> Real:
    """eˣ/2 for x >= 0. It is finite for a little longer than eˣ is."""
    p, n = _exp_parts(where(x > 90, 90, x))
    return scaled(1 + p, n - 1)


def sinh(x: Real) -> Real:
    a = abs(x)
    h = _half_exp(a)
    return copysign(where(a < 1, odd_polynomial(a, fits.SINH), h - 0.25 / h), x)


def cosh(x: Real) -> Real:
    h = _half_exp(abs(x))
    return h + 0.25 / h


def tanh(x: Real) -> Real:
    """t/(t + 2) with t = e²ˣ - 1, which does not cancel near 0. From 10 on, the answer is 1."""
    a = abs(x)
    p, n = _exp_parts(2 * where(a > 10, 10, a))
    scale = power_of_two(n, FLOAT)
    t = mad(p, scale, scale - 1)
    return copysign(t / (t + 2), x)


def _log1p(u: Real) -> Real:
    """ln(1 + u) for u >= 0, corrected by what rounding the sum lost."""
    w = 1 + u
    return log(w) + where(w < inf, (u - (w - 1)) / w, 0)


def _inverse_hyperbolic(x: Real, u: Real) -> Real:
    """ln(1 + u), or ln 2x where x is so large that they agree and u may have overflowed."""
    large = x > 2**12
    logarithm = _log1p(where(large, x - 1, u))
    return where(large, logarithm + LN2, logarithm)


def asinh(x: Real) -> Real:
    a = abs(x)
    return copysign(_inverse_hyperbolic(a, a + a * a / (1 + sqrt(mad(a, a, 1)))), x)


def acosh(x: Real) -> Real:
    t = x - 1
    return where(x < 1, nan, _inverse_hyperbolic(x, t + sqrt(mad(t, t, 2 * t))))


def atanh(x: Real) -> Real:
    a = abs(x)
    return copysign(where(a > 1, nan, 0.5 * _log1p(2 * a / (1 - a))), x)
