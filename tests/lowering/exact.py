"""Exact arithmetic on fractions, rounded to a binary format in any direction."""

import math
from fractions import Fraction
from typing import NamedTuple


class Format(NamedTuple):
    precision: int
    least_exponent: int
    """That of the smallest normal number."""
    largest: float


FORMATS = {
    "half": Format(11, -14, 65504.0),
    "float": Format(24, -126, (2 - 2**-23) * 2.0**127),
    "double": Format(53, -1022, (2 - 2**-52) * 2.0**1023),
    "bfloat": Format(8, -126, (2 - 2**-7) * 2.0**127),
    "e5m2": Format(3, -14, 57344.0),
}


def rounded(exact, type, mode):
    """`mode` is RTE, RTZ, RTP or RTN. A float stands for itself: a zero, an infinity or a NaN."""
    if isinstance(exact, float):
        return exact
    form, size, sign = FORMATS[type], abs(exact), -1.0 if exact < 0 else 1.0
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, form.least_exponent) + 1 - form.precision)
    is_outward = mode == ("RTN" if exact < 0 else "RTP")
    size = unit * (round if mode == "RTE" else math.ceil if is_outward else math.floor)(size / unit)
    if size > form.largest:
        size = math.inf if mode == "RTE" or is_outward else form.largest
    return sign * float(size)


def flushed(number, type):
    return number * 0 if abs(number) < 2.0 ** FORMATS[type].least_exponent else number


def number(x):
    return Fraction(x) if x and math.isfinite(x) else float(x)


def _like(x):
    """What a result with a zero, an infinity or a NaN depends on: a number's sign."""
    return x if isinstance(x, float) else -1.0 if x < 0 else 1.0


def product(x, y):
    return _like(x) * _like(y) if float in (type(x), type(y)) else x * y


def total(x, y):
    if any(isinstance(each, float) and each for each in (x, y)) or not (x or y):
        return _like(x) + _like(y)
    return Fraction(x) + Fraction(y) or 0.0


def quotient(x, y):
    return product(x, math.copysign(math.inf, y) if y == 0 else 1 / y)


def root(x):
    """A number that rounds as the square root does."""
    if isinstance(x, float) or x < 0:
        return math.nan if x < 0 else x
    scaled = int(x * 4**1200)
    whole = math.isqrt(scaled)
    return Fraction(2 * whole + (whole * whole != scaled), 2**1201)
