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
