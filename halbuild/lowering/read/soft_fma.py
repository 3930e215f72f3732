"""A multiply-add that rounds once, with no such instruction and no libm.

The builder must not fuse operations, nor apply any mode. Rounding is to nearest or toward zero.
"""

from halbuild.lowering.ir import WIDTHS, Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.rounding import Rounding, added, bits_of, is_negative, narrowed

_FRACTION = 52
_LEAST_EXPONENT = -1074
"""The exponent of a denormal double's last place."""
_INFINITY = 0x7FF << _FRACTION
_TOP = 125
"""Both terms are put at about this bit of an i128, so that their sum leaves its sign bit free."""


def soft_fma(b: Builder, x: Value, y: Value, z: Value, mode: Rounding) -> Value:
    if x.type == "double":
        return _of_doubles(b, x, y, z, mode)
    wide_x, wide_y, wide_z = (b(ops.FPEXT, each, to="double") for each in (x, y, z))
    exact = b(ops.FMUL, wide_x, wide_y)
    return narrowed(b, added(b, exact, wide_z, Rounding.TO_ODD), x.type, mode)


def _of_doubles(b: Builder, x: Value, y: Value, z: Value, mode: Rounding) -> Value:
    (x_bits, x_exponent), (y_bits, y_exponent), (z_bits, z_exponent) = (
        _unpacked(b, each) for each in (x, y, z)
    )
    product = b(ops.SHL, b(ops.MUL, x_bits, y_bits), _TOP - 1 - 2 * _FRACTION)
    product_exponent = b(ops.SUB, b(ops.ADD, x_exponent, y_exponent), _TOP - 1 - 2 * _FRACTION)
    addend = b(ops.SHL, z_bits, _TOP - _FRACTION)
    addend_exponent = b(ops.SUB, z_exponent, _TOP - _FRACTION)
    addend_exponent = b.select(b(ops.FCMP_OEQ, z, 0), product_exponent, addend_exponent)

    # A term loses bits only if it is so much the smaller that at most two bits of the sum cancel.
    exponent = b(ops.SMAX, product_exponent, addend_exponent)
    product = _shifted_down(b, product, b(ops.SUB, exponent, product_exponent))
    addend = _shifted_down(b, addend, b(ops.SUB, exponent, addend_exponent))
    product_sign = b(ops.XOR, is_negative(b, x), is_negative(b, y))
    is_difference = b(ops.XOR, product_sign, is_negative(b, z))
    total = b(ops.ADD, product, b.select(is_difference, b(ops.SUB, 0, addend), addend))
    sign = b(ops.XOR, product_sign, b(ops.ICMP_SLT, total, 0))
    bits = _packed(b, b(ops.ABS, total), exponent, mode)
    bits = b(ops.OR, bits, b(ops.SHL, b.resize(sign, "i64"), 63))
    result = b.select(b(ops.ICMP_EQ, total, 0), 0, b.bitcast(bits, "double"))

    def is_finite(each: Value) -> Value:
        return b(ops.FCMP_OLT, b(ops.FABS, each), float("inf"))

    def is_ordinary(each: Value) -> Value:
        return b(ops.AND, is_finite(each), b(ops.FCMP_ONE, each, 0))

    unfused = b(ops.FADD, b(ops.FMUL, x, y), z)  # A product with 0, infinity or NaN is exact.
    result = b.select(is_finite(z), result, z)
    return b.select(b(ops.AND, is_ordinary(x), is_ordinary(y)), result, unfused)


def _unpacked(b: Builder, x: Value) -> tuple[Value, Value]:
    """An i128 of 53 bits, and the i32 exponent of its last place."""
    magnitude = b(ops.AND, bits_of(b, x), (1 << 63) - 1)
    binade = b(ops.SUB, b(ops.UMAX, b(ops.LSHR, magnitude, _FRACTION), 1), 1)
    significand = b(ops.SUB, magnitude, b(ops.SHL, binade, _FRACTION))
    missing = b(ops.SUB, b(ops.CTLZ, significand), 63 - _FRACTION)
    exponent = b(ops.ADD, b.resize(b(ops.SUB, binade, missing), "i32"), _LEAST_EXPONENT)
    return b.resize(b(ops.SHL, significand, missing), "i128"), exponent


def _shifted_down(b: Builder, x: Value, count: Value) -> Value:
    """A shift that sets the last bit if it drops any that are set."""
    count = b.resize(b(ops.UMIN, count, WIDTHS[x.type] - 1), x.type)
    kept = b(ops.LSHR, x, count)
    return b(ops.OR, kept, b.resize(b(ops.ICMP_NE, b(ops.SHL, kept, count), x), x.type))


def _packed(b: Builder, size: Value, exponent: Value, mode: Rounding) -> Value:
    """The bits of the double for `size` times 2 to the `exponent`."""
    spare = b(ops.SUB, b(ops.CTLZ, b(ops.OR, size, 1)), 1)
    size = b(ops.SHL, size, spare)  # Bit 126 is now the highest.
    exponent = b(ops.SUB, exponent, b.resize(spare, "i32"))
    last_place = b(ops.SMAX, b(ops.ADD, exponent, 126 - _FRACTION), _LEAST_EXPONENT)
    dropped = b(ops.SUB, b(ops.SUB, last_place, exponent), 2)
    quarters = b.resize(_shifted_down(b, size, dropped), "i64")
    if mode is Rounding.NEAREST:
        is_odd = b(ops.AND, b(ops.LSHR, quarters, 2), 1)
        quarters = b(ops.ADD, quarters, b(ops.ADD, is_odd, 1))
    binade = b.resize(b(ops.UMIN, b(ops.SUB, last_place, _LEAST_EXPONENT), 0x7FF), "i64")
    # The significand's leading 1, if it has one, carries into the exponent.
    bits = b(ops.ADD, b(ops.SHL, binade, _FRACTION), b(ops.LSHR, quarters, 2))
    return b(ops.UMIN, bits, _INFINITY - (mode is not Rounding.NEAREST))
