"""The circular functions and their inverses, in single precision."""

from math import inf, nan, pi

from halbuild.lowering.maths import fits
from halbuild.lowering.maths.basic import (
    copysign,
    mad,
    nearest,
    negated,
    odd_polynomial,
    polynomial,
    sqrt,
    where,
)
from halbuild.lowering.maths.expression import Integer, Real

# π/2 in three parts. The first two have 12 bits, so their products with 12-bit counts are exact.
HEAD = round(pi / 2 * 2**11) / 2**11
MIDDLE = round((pi / 2 - HEAD) * 2**29) / 2**29
TAIL = pi / 2 - HEAD - MIDDLE

LARGEST_ANGLE = 2**24
"""Larger floats are 2 or more apart, which says little of an angle. They are treated as 0."""


def _quadrant(x: Real) -> tuple[Real, Real, Integer]:
    """sin r, cos r and n, where |x| = r + n·π/2 (mod 2π) and |r| <= π/4.

    The quarter turns are counted in two digits of 12 bits, so that no FMA is needed even for the
    large angles of rotary embeddings. A kernel that takes both sin x and cos x does this once.
    """
    a = abs(x)
    a = where(a > LARGEST_ANGLE, a * 0, a)
    coarse, _ = nearest(a, times=2 / pi, step=2**12)
    rest = mad(coarse, -HEAD, a)
    fine, n = nearest(mad(coarse, -MIDDLE, rest), times=2 / pi)
    r = mad(fine, -HEAD, rest)
    r = mad(coarse, -MIDDLE, r)
    r = mad(fine, -MIDDLE, r)
    r = mad(coarse + fine, -TAIL, r)
    return odd_polynomial(r, fits.SIN), polynomial(r * r, (1, *fits.COS)), n


def sin(x: Real) -> Real:
    sine, cosine, n = _quadrant(x)
    return negated(where(n.odd(), cosine, sine), (n << 30) ^ x.bits())


def cos(x: Real) -> Real:
    sine, cosine, n = _quadrant(x)
    return negated(where(n.odd(), sine, cosine), (n + 1) << 30)


def tan(x: Real) -> Real:
    sine, cosine, n = _quadrant(x)
    odd = n.odd()
    return negated(where(odd, cosine, sine) / where(odd, sine, cosine), (n << 31) ^ x.bits())


def _arcsine(x: Real) -> Real:
    """asin |x| up to 1/2. Above that, where asin grows steep, it is half of acos |x|."""
    a = abs(x)
    return odd_polynomial(where(a > 0.5, sqrt(mad(a, -0.5, 0.5)), a), fits.ASIN)


def asin(x: Real) -> Real:
    angle = _arcsine(x)
    return copysign(where(abs(x) > 0.5, mad(angle, -2, pi / 2), angle), x)


def acos(x: Real) -> Real:
    angle = _arcsine(x)
    steep = where(x < 0, mad(angle, -2, pi), 2 * angle)
    return where(abs(x) > 0.5, steep, pi / 2 - copysign(angle, x))


def atan(x: Real) -> Real:
    a = abs(x)
    steep = a > 1
    angle = odd_polynomial(where(steep, 1 / a, a), fits.ATAN)
    return copysign(where(steep, pi / 2 - angle, angle), x)


def atan2(y: Real, x: Real) -> Real:
    rise, run = abs(y), abs(x)
    steep = rise > run
    short, long = where(steep, run, rise), where(steep, rise, run)
    # As in C, 0/0 counts as 0 and ∞/∞ as 1.
    slope = where(long.equals(0), 0, where(short.equals(inf), 1, short / long))
    angle = odd_polynomial(slope, fits.ATAN)
    angle = where(steep, pi / 2 - angle, angle)
    angle = where(x.bits() < 0, pi - angle, angle)
    return where(x.unordered(y), nan, copysign(angle, y))
