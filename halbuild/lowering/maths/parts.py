"""Functions that take a number apart, and are exact in any format."""

from math import inf

from halbuild.lowering.maths.basic import clamp, copysign, mad, scaled, where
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


def fmod(x: Real, y: Real) -> Real:
    """C's remainder, with the sign of x.

    It is exact while x/y has a fraction: below 2²³ for floats and 2⁵² for doubles. Beyond that,
    where an exact answer would take a loop, it is 0.
    """
    a, b = abs(x), abs(y)
    whole = 2.0**x.format.fraction_bits
    ratio = a / b
    q = (ratio + whole) - whole
    q = where(q > ratio, q - 1, q)
    r = a
    b_halves = _halves(b)
    for q_half in _halves(-q):
        for b_half in b_halves:
            r = mad(q_half, b_half, r)
    # The division may have rounded up to a whole number.
    r = where(r < 0, r + b, r)
    r = where(ratio < whole, r, a * 0)
    r = where(a < b, a, r)
    return copysign(where(b > 0, r, float("nan")), x)


def _halves(x: Real) -> tuple[Real, Real]:
    """Two numbers that add up to x, each so short that their products are exact."""
    high = (x.bits() & -(1 << (x.format.fraction_bits + 2) // 2)).reinterpreted(x.format)
    return high, x - high
