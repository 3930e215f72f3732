"""The small operations that the formulas are made of, and `frexp` and `ldexp`, which are exact."""

from collections.abc import Sequence
from math import inf
from typing import TypeVar

from halbuild.lowering.maths.expression import Boolean, Format, Integer, Real

Number = TypeVar("Number", Real, Integer)


def where(condition: Boolean, yes: Number | float, no: Number | float) -> Number:
    """`yes` in the lanes where the condition holds. One of the two may be a plain number."""
    model = no if isinstance(yes, float | int) else yes
    assert not isinstance(model, float | int)
    choices = ", ".join(f"{model.type} {model.operand(value)}" for value in (yes, no))
    return type(model)(model.body, model.scalar, model.body.emit(f"select {condition}, {choices}"))


def clamp(x: Number, low: int, high: int) -> Number:
    """A NaN is returned unchanged."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


def mad(a: Real, b: Real | float, c: Real | float) -> Real:
    """a·b + c, rounded once if the target has FMA and twice if not. A formula must suit both."""
    return a.intrinsic("fmuladd", b, c)


def sqrt(x: Real) -> Real:
    return x.intrinsic("sqrt")


def copysign(magnitude: Real, sign: Real) -> Real:
    return magnitude.intrinsic("copysign", sign)


def negated(x: Real, flag: Integer) -> Real:
    """-x where the top bit of `flag` is set."""
    return (x.bits() ^ (flag & -(1 << x.format.width - 1))).reinterpreted(x.format)


def polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """Horner's rule. The constant term comes first."""
    total = x.constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = mad(total, x, coefficient)
    return total


def odd_polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """x + x³·P(x²). Adding x last keeps the other roundings out of the result's last place."""
    square = x * x
    return mad(x * square, polynomial(square, coefficients), x)


def nearest(x: Real, *, times: float = 1.0, step: int = 1) -> tuple[Real, Integer]:
    """The multiple of `step` nearest to x·times, and how many steps that is (fewer than 2²²).

    Adding a large constant rounds the fraction away, and leaves the count in the low bits.
    LLVM's own rounding would call libm on baseline x86-64.
    """
    large = x.constant(1.5 * step * 2**x.format.fraction_bits)
    shifted = x + large if times == 1 else mad(x, times, large)
    return shifted - large, shifted.bits() - large.bits()


def power_of_two(n: Integer, format: Format) -> Real:
    """2ⁿ if that is a normal number, and 0 for the n just below."""
    return ((n + format.bias) << format.fraction_bits).reinterpreted(format)


def scaled(x: Real, n: Integer) -> Real:
    """x·2ⁿ for x near 1, in two steps, so that it can overflow or become denormal."""
    half = n >> 1
    return x * power_of_two(half, x.format) * power_of_two(n - half, x.format)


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
    # Within this range the first step of the scaling is exact, so a denormal is rounded once.
    reach = 2 * (x.format.bias - 2)
    total = e.resized(32) + clamp(n, -2 * reach, 2 * reach)
    return scaled(m, clamp(total, -reach, reach).resized(x.format.width))
