"""Rounding in any direction, from operations that round to nearest.

A machine has one mode for all widths, or one for each instruction, and LLVM assumes the default.
So each function here takes the nearest result, finds on which side of it the exact one lies, and
moves by a unit in the last place. The builder must not fuse operations, nor apply any mode.
"""

from enum import IntEnum

from halbuild.lowering.ir import WIDTHS, Operation, Type, Value, ops
from halbuild.lowering.ir.builder import Builder


class Rounding(IntEnum):
    """The first four are SPIR-V's FPRoundingMode."""

    NEAREST = 0
    TOWARD_ZERO = 1
    UP = 2
    DOWN = 3
    TO_ODD = 4
    """An inexact result has its last bit set, so a narrower type can be rounded from it."""


def bits_of(b: Builder, x: Value) -> Value:
    return b.bitcast(x, f"i{WIDTHS[x.type]}")


def is_negative(b: Builder, x: Value) -> Value:
    """The sign bit, which -0 has too."""
    return b(ops.ICMP_SLT, bits_of(b, x), 0)


def corrected(
    b: Builder, nearest: Value, is_beyond: Value, is_inexact: Value, mode: Rounding
) -> Value:
    """`nearest` is a float, or the bits of one. `is_beyond` says that it is further from zero than
    the exact result, which an infinity that came from an overflow is."""
    bits = bits_of(b, nearest)
    result = b(ops.SUB, bits, b.resize(is_beyond, bits.type))
    if mode is Rounding.TO_ODD:
        result = b(ops.OR, result, b.resize(is_inexact, bits.type))
    elif mode is not Rounding.TOWARD_ZERO:
        is_outward = b(ops.XOR, is_negative(b, nearest), int(mode is Rounding.UP))
        result = b(ops.ADD, result, b.resize(b(ops.AND, is_inexact, is_outward), bits.type))
    return b.bitcast(result, nearest.type)


def toward(b: Builder, nearest: Value, widened: Value, exact: Value, mode: Rounding) -> Value:
    """Correct `nearest`, which `widened` gives in the type of `exact`."""
    is_beyond = b(ops.FCMP_OGT, b(ops.FABS, widened), b(ops.FABS, exact))
    return corrected(b, nearest, is_beyond, b(ops.FCMP_ONE, widened, exact), mode)


def narrowed(b: Builder, x: Value, to: Type, mode: Rounding) -> Value:
    nearest = b(ops.FPTRUNC, x, to=to)
    if mode is Rounding.NEAREST:
        return nearest
    return toward(b, nearest, b(ops.FPEXT, nearest, to=x.type), x, mode)


def added(b: Builder, x: Value, y: Value, mode: Rounding) -> Value:
    """Dekker's exact error of a sum. A sum that cancels is +0, as it is not if rounded `DOWN`."""
    is_ordered = b(ops.FCMP_OGE, b(ops.FABS, x), b(ops.FABS, y))
    large, small = b.select(is_ordered, x, y), b.select(is_ordered, y, x)
    nearest = b(ops.FADD, large, small)
    error = b(ops.FSUB, small, b(ops.FSUB, nearest, large))
    is_inexact = b(ops.FCMP_ONE, error, 0)
    is_opposed = b(ops.XOR, is_negative(b, error), is_negative(b, nearest))
    return corrected(b, nearest, b(ops.AND, is_inexact, is_opposed), is_inexact, mode)


def from_integer(b: Builder, convert: Operation, x: Value, to: Type, mode: Rounding) -> Value:
    """`convert` is `sitofp` or `uitofp`."""
    if x.type == "i64":  # Each half is exact as a double.
        upper = b(ops.ASHR if convert is ops.SITOFP else ops.LSHR, x, 32)
        high = b(ops.FMUL, b(convert, b.resize(upper, "i32"), to="double"), 2.0**32)
        low = b(ops.UITOFP, b.resize(x, "i32"), to="double")
        wide = added(b, high, low, mode if to == "double" else Rounding.TO_ODD)
    else:
        wide = b(convert, x, to="double")
    return wide if to == "double" else narrowed(b, wide, to, mode)
