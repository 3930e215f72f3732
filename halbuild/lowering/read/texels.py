"""Finding, loading and storing texels. A texel is four i32, with the bits of its channels.

A format is the words of its descriptor. Where the kernel declares one they are constants, and the
same expansions fold to that format's own code.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from halbuild.lowering.ir import Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.constructs import Values, either, repeated
from halbuild.lowering.read.image_descriptors import BoundImage
from halbuild.model.image_descriptors import (
    AS_FRACTION,
    AS_HALF,
    LEVEL_ALIGNMENT,
    ChannelWords,
    FormatWords,
)

_RUNS = {4: ("i32", 4), 3: ("i32", 2), 2: ("i32", 1), 1: ("i16", 1), 0: ("i8", 1)}
"""A format's `size_shift` -> the scalars as which a texel is accessed."""
_ROUNDER = 1.5 * 2**23
"""The sum of this and a small float has that float's nearest integer in its low bits."""


class MipLevel(NamedTuple):
    start: Value
    """In texels, as `row_texels` is."""
    extents: Values
    """One for each coordinate, with the layers last."""
    row_texels: Value

    def texel_index(self, b: Builder, coordinates: Values) -> Value:
        x, y, z, *_ = *coordinates, b.i32(0), b.i32(0)
        row = b(ops.ADD, b(ops.MUL, z, self.extents[1]), y) if len(coordinates) > 2 else y
        return b(ops.ADD, b(ops.ADD, b(ops.MUL, row, self.row_texels), self.start), x)


def level_extents(image: BoundImage, number: Value) -> Values:
    b, dimensions, extents = image.b, image.type.dimensions, image.size[: image.type.axes]
    if number.bits == 0:
        return extents
    shift = b(ops.UMIN, number, 31)
    halved = (b(ops.UMAX, b(ops.LSHR, extent, shift), 1) for extent in extents[:dimensions])
    return (*halved, *extents[dimensions:])


def mip_level(image: BoundImage, number: Value) -> MipLevel:
    """The image must have the level."""
    b = image.b

    def row_texels(level: Value, width: Value) -> Value:
        return b.select(b(ops.ICMP_EQ, level, 0), image.size.row_texels, width)

    def past(level: Value, start: Values) -> Values:
        width, *others = level_extents(image, level)
        end = b(ops.ADD, start[0], reduce(partial(b, ops.MUL), others, row_texels(level, width)))
        return [b(ops.AND, b(ops.ADD, end, LEVEL_ALIGNMENT - 1), -LEVEL_ALIGNMENT)]

    (start,), extents = repeated(b, number, [b.i32(0)], past), level_extents(image, number)
    return MipLevel(start, extents, row_texels(number, extents[0]))


class TexelCodec:
    def __init__(self, image: BoundImage, *, is_exact: bool) -> None:
        """Unless `is_exact`, a load may read a texel's neighbours too, which takes less code."""
        self._image, self._b, words = image, image.b, image.format
        self._is_exact = is_exact or image.is_storage or words[0].bits is not None
        own, each = len(FormatWords._fields), len(ChannelWords._fields)
        self.format = FormatWords(*words[:own])
        self.channels = [ChannelWords(*words[n : n + each]) for n in range(own, len(words), each)]

    def zero(self) -> Values:
        """What robust image access gives: zeros, and an alpha of 1 if the format has none."""
        return (*[self._b.i32(0)] * 3, self.format.alpha)

    def with_absent_channels(self, texel: Values) -> Values:
        """The texel, with `zero()` in the channels that the format lacks."""
        b, parts = self._b, zip(texel, self.channels, self.zero(), strict=True)
        return [b.select(b(ops.ICMP_EQ, each.mask, 0), zero, x) for x, each, zero in parts]

    def load(self, index: Value) -> Values:
        b = self._b
        narrow = self._exact_words if self._is_exact else self._words_of_cell
        is_wide = b(ops.ICMP_EQ, self.format.size_shift, 4)
        return either(
            b, is_wide, partial(self._run, index, 4), lambda: self._decoded(*narrow(index))
        )

    def load_square(self, index: Value) -> Iterator[Values]:
        """A texel, the next, and the two below them. The format must be a constant.

        Each load has the same varying index, so a CPU checks its pattern once.
        """
        b, size_shift = self._b, self.format.size_shift.bits or 0
        count = _RUNS[size_shift][1]
        for row in (b.i32(0), self._image.size.row_texels):
            if size_shift == 4:
                yield from (self._run(index, 4, b(ops.ADD, row, step)) for step in range(2))
            else:
                words = self._run(index, size_shift, row, texels=2)
                yield from (self._decoded(words[n], words[n + count - 1]) for n in (0, count))

    def store(self, index: Value, texel: Values) -> None:
        b = self._b

        def stored(words: Values, size_shift: int) -> Values:
            type, count = _RUNS[size_shift]
            indices, access = self._image.access([index], type, count)
            b.append(ops.STORE, (*indices, *(b.resize(x, type) for x in words[:count])), (), access)
            return ()

        def narrow() -> Values:
            return self._by_size(partial(stored, self._encoded(texel)))

        either(b, b(ops.ICMP_EQ, self.format.size_shift, 4), partial(stored, texel, 4), narrow)

    def _run(self, index: Value, size_shift: int, *further: Value, texels: int = 1) -> Values:
        type, count = _RUNS[size_shift]
        indices, access = self._image.access([index, *further], type, count)
        loaded = self._b.append(ops.LOAD, indices, (type,) * count * texels, access)
        return [self._b.resize(word, "i32") for word in loaded]

    def _by_size(self, act: Callable[[int], Values], size_shift: int = 3) -> Values:
        if not size_shift:
            return act(0)
        is_this = self._b(ops.ICMP_EQ, self.format.size_shift, size_shift)
        smaller = partial(self._by_size, act, size_shift - 1)
        return either(self._b, is_this, partial(act, size_shift), smaller)

    def _exact_words(self, index: Value) -> Values:
        """The word with the first two channels, and that with the others. They may be one."""
        return self._by_size(lambda size_shift: ([*self._run(index, size_shift)] * 2)[:2])

    def _words_of_cell(self, index: Value) -> Values:
        """The same, from the aligned 8 bytes around the texel, which never cross a page."""
        b, shift = self._b, self.format.size_shift
        # Freezing the index keeps the CPU's emitter from guessing at a pattern that is not there.
        cell = b(ops.FREEZE, b(ops.LSHR, index, b(ops.SUB, 3, shift)))
        first, second = self._run(cell, 3)
        bit = b(ops.SHL, index, b(ops.ADD, shift, 3))
        word = b.select(b(ops.ICMP_EQ, b(ops.AND, bit, 32), 0), first, second)
        low = b(ops.LSHR, word, b(ops.AND, bit, 31))
        return low, b.select(b(ops.ICMP_EQ, shift, 3), second, low)

    def _has_whole_words(self) -> Value:
        """Whether each channel has 32 bits, so that the second is in the second word."""
        return self._b(ops.ICMP_EQ, self.channels[0].right, 0)

    def _converted(
        self, values: Values, *ways: Callable[[Value, ChannelWords[Value]], Value]
    ) -> Values:
        """`ways` are for fractions and for halves. Any other channel stays as it is."""
        b, meaning = self._b, self.format.meaning
        if self._image.type.sampled_type != "f32":
            return values
        fractions, halves = (partial(map, way, values, self.channels) for way in ways)

        def otherwise() -> Values:
            return either(b, b(ops.ICMP_EQ, meaning, AS_HALF), lambda: [*halves()], lambda: values)

        return either(b, b(ops.ICMP_EQ, meaning, AS_FRACTION), lambda: [*fractions()], otherwise)

    def _decoded(self, low: Value, high: Value) -> Values:
        b = self._b

        def fraction(field: Value, channel: ChannelWords[Value]) -> Value:
            x = b(ops.FMUL, b(ops.SITOFP, field, to="float"), b.bitcast(channel.scale, "float"))
            if self.format.least.bits != 0:  # The lowest signed field is a little below -1.
                x = b.select(b(ops.FCMP_OLT, x, -1), -1, x)
            return b.bitcast(x, "i32")

        def half(field: Value, _: ChannelWords[Value]) -> Value:
            return b.bitcast(
                b(ops.FPEXT, b.bitcast(b.resize(field, "i16"), "half"), to="float"), "i32"
            )

        words = low, b.select(self._has_whole_words(), high, low), high, high
        fields = [
            b(ops.AND, b(ops.ASHR, b(ops.SHL, word, channel.left), channel.right), channel.mask)
            for word, channel in zip(words, self.channels, strict=True)
        ]
        *colour, alpha = self._converted(fields, fraction, half)
        return (*colour, b(ops.OR, alpha, self.format.alpha))

    def _encoded(self, texel: Values) -> Sequence[Value]:
        """The two words of a texel that has 8 bytes or fewer."""
        b, least = self._b, self._b.bitcast(self.format.least, "float")

        def fraction(bits: Value, channel: ChannelWords[Value]) -> Value:
            x = b.bitcast(bits, "float")
            if self.format.least.bits != 0:  # A NaN must become 0.
                x = b.select(b(ops.FCMP_UNO, x, x), 0, x)
            x = b(ops.MINNUM, b(ops.MAXNUM, x, least), 1)
            most = b(ops.ROUNDEVEN, b(ops.FDIV, 1, b.bitcast(channel.scale, "float")))
            return b.bitcast(b(ops.FMULADD, x, most, _ROUNDER), "i32")

        def half(bits: Value, _: ChannelWords[Value]) -> Value:
            x = b.bitcast(bits, "float")
            x = b.select(b(ops.FCMP_OLT, x, least), least, x)
            return b.resize(b.bitcast(b(ops.FPTRUNC, x, to="half"), "i16"), "i32")

        red, green, blue, alpha = (
            b(ops.LSHR, b(ops.SHL, b(ops.AND, field, channel.mask), channel.right), channel.left)
            for field, channel in zip(
                self._converted(texel, fraction, half), self.channels, strict=True
            )
        )
        is_whole, high = self._has_whole_words(), b(ops.OR, blue, alpha)
        low = b(ops.OR, red, b.select(is_whole, 0, green))
        has_two = b(ops.ICMP_EQ, self.format.size_shift, 3)
        return b.select(has_two, low, b(ops.OR, low, high)), b.select(is_whole, green, high)
