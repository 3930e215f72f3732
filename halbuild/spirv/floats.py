"""SPIR-V's floating-point formats, and exact conversions between their bits and Python's floats."""

import math

from msgspec import Struct

from halbuild.spirv.binary import Words
from halbuild.spirv.enums import Decoration

SATURATED = Decoration.SaturatedToLargestFloat8NormalConversionEXT


class FloatFormat(Struct, frozen=True):
    width: int
    mantissa: int
    has_infinity: bool = True
    """Without infinity, the highest exponent holds numbers too, and one NaN."""

    @property
    def bias(self) -> int:
        return (1 << self.width - self.mantissa - 2) - 1

    @property
    def nan(self) -> int:
        """The bits of a NaN, which are all the bits but the sign."""
        return (1 << self.width - 1) - 1

    @property
    def largest(self) -> int:
        """The bits of the largest finite number. The next bit pattern is infinity or NaN."""
        return self.nan - (1 << self.mantissa if self.has_infinity else 1)

    def decode(self, bits: int) -> float:
        magnitude = bits & self.nan
        if magnitude <= self.largest:
            binade = max(0, (magnitude >> self.mantissa) - 1)
            significand = magnitude - (binade << self.mantissa)
            size = math.ldexp(significand, binade + 1 - self.bias - self.mantissa)
        else:
            size = math.inf if self.has_infinity and magnitude == self.largest + 1 else math.nan
        return math.copysign(size, -1 if bits > self.nan else 1)

    def encode(self, number: float, *, saturate: bool = False) -> int:
        """Rounds to nearest, ties to even."""
        magnitude = self.largest if saturate else self.largest + 1
        if math.isnan(number):
            magnitude = self.nan
        elif math.isfinite(size := abs(number)):
            exponent = math.frexp(max(size, 2.0 ** (1 - self.bias)))[1] - 1
            # The significand's leading 1, if it has one, carries into the exponent.
            significand = round(math.ldexp(size, self.mantissa - exponent))
            magnitude = min(magnitude, (exponent + self.bias - 1 << self.mantissa) + significand)
        return magnitude | (math.copysign(1, number) < 0) << self.width - 1


class ScaledFormat(Struct, frozen=True):
    """A format of the Open Compute Project's microscaling standard. None has an infinity."""

    width: int
    mantissa: int
    bias: int

    def decode(self, bits: int) -> float:
        if self is MXINT8:
            return math.ldexp((bits ^ 0x80) - 0x80, -self.mantissa)
        if self is E8M0:
            return math.nan if bits == 0xFF else math.ldexp(1, bits - self.bias)
        sign, magnitude = divmod(bits, 1 << self.width - 1)
        # A format with one more bit of exponent holds the same numbers, all below its NaN.
        wider = FloatFormat(self.width + 1, self.mantissa)
        return math.ldexp(wider.decode(magnitude), wider.bias - self.bias) * (-1 if sign else 1)


E8M0, MXINT8 = ScaledFormat(8, 0, 127), ScaledFormat(8, 6, 0)
MICROSCALING: dict[Words, ScaledFormat] = {
    (6, 4223): ScaledFormat(6, 3, 1),
    (6, 4224): ScaledFormat(6, 2, 3),
    (4, 4225): ScaledFormat(4, 1, 1),
    (8, 4226): E8M0,
    (8, 4227): MXINT8,
}
"""By the operands of OpTypeFloat. Vulkan converts from these, and never to them."""

HALF, SINGLE, BFLOAT16 = FloatFormat(16, 10), FloatFormat(32, 23), FloatFormat(16, 7)

FORMATS: dict[Words, FloatFormat] = {
    (16,): HALF,
    (32,): SINGLE,
    (64,): FloatFormat(64, 52),
    (16, 0): BFLOAT16,
    (8, 4214): FloatFormat(8, 3, has_infinity=False),
    (8, 4215): FloatFormat(8, 2),
}
"""By the operands of OpTypeFloat: the width, and the FPEncoding of a format that is not IEEE's."""
