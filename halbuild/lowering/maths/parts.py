"""Functions that take a number apart, and are exact in any format."""

from math import inf

from halbuild.lowering.maths.basic import clamp, copysign, scaled, where
from halbuild.lowering.maths.expression import Integer, Real


def split(x: Real, least: float) -> tuple[Real, Integer]:
    """m and e with x = m·2ᵉ and least <= m < 2·least, for a finite x > 0."""
    format = x.format
    denormal = x < 2.0 ** (1 - format.bias)
    bits = (x * where(denormal, x.constant(2.0**format.fraction_bits), 1)).bits()
    e = (bits - x.constant(least).bits()) >> format.fraction_bits
    m = (bits - (e << format.fraction_bits)).reinterpreted(format)
    return m, where(denormal, e - format.fraction_bits, e)


def _frexp(x: Real) -> tuple[Real, Integer]:
    """Zeros, infinities and NaN are their own mantissas, with an exponent of 0."""
    size = abs(x)
    ordinary = (size > 0) & (size < inf)
    m, e = split(size, 0.5)
    return where(ordinary, copysign(m, x), x), where(ordinary, e, 0)


def frexp_mantissa(x: Real) -> Real:
    return _frexp(x)[0]


def frexp_exponent(x: Real) -> Integer:
    return _frexp(x)[1].resized(32)


def ldexp(x: Real, n: Integer) -> Real:
    m, e = _frexp(x)
    # Within this reach the first step of the scaling is exact, so a denormal is rounded once.
    reach = 2 * (x.format.bias - 2)
    total = e.resized(32) + clamp(n, -2 * reach, 2 * reach)
    return scaled(m, clamp(total, -reach, reach).resized(x.format.width))
