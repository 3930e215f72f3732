"""Sampling and gathering, by the formulas of Vulkan's chapter "Image Operations".

The sampler and the format are known only at run time, so the general code is a loop around one
load. The commonest case, one level of a 2D image, has a faster way beside it: a GPU's texture unit,
or on a CPU two loads for each of a few formats.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial

from halbuild.lowering.ir import Value, float_bits, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import total
from halbuild.lowering.read.constructs import Values, either, repeated
from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.image_descriptors import BoundImage
from halbuild.lowering.read.texels import MipLevel, TexelCodec, mip_level
from halbuild.model.image_descriptors import (
    ADDRESS_MODES,
    AS_FRACTION,
    BORDERS,
    SamplerWords,
    format_words,
)
from halbuild.model.images import FORMAT_NAMES, AddressMode, texel_format
from halbuild.model.layout import ImageType

_FAST_FORMATS = ("rgba8", "rgba16f", "rgba32f", "r32f", "r8")
_FARTHEST = 2.0**30
"""A coordinate is brought within this many texels, so that it fits an integer."""
_GATHERED = ((0, 1), (1, 1), (1, 0), (0, 0))


def is_flat_float(type: ImageType) -> bool:
    """Whether images of this type have a faster way to be sampled."""
    return (type.dimensions, type.arrayed, type.sampled_type) == (2, False, "f32")


def texture_of(b: Builder, sampler: SamplerWords[Value]) -> Value:
    low, high = (b.resize(x, "i64") for x in (sampler.texture_low, sampler.texture_high))
    return b(ops.OR, low, b(ops.SHL, high, 32))


class Sampling:
    """One instruction. Its results are the bits of four channels."""

    def __init__(self, image: BoundImage, both: Value, hardware: Hardware, at: Values) -> None:
        """`both` is the value that stands for the image with its sampler."""
        sampler = image.descriptors.sampler(both)
        # A texture object is of one binding's image with that binding's sampler.
        self._is_combined = both.bits is not None and len({*divmod(both.bits, 2**32)}) == 1
        self._is_listed = any(image.descriptors.bindings[n].is_open for n in image.choice)
        self._image, self._sampler, self._hardware, self._b = image, sampler, hardware, image.b
        b, dimensions = image.b, image.type.dimensions
        self._codec = TexelCodec(image, is_exact=hardware.is_checked)
        self._at, self._layer = at[:dimensions], list[Value]()
        self._modes = sampler.address_x, sampler.address_y, sampler.address_z
        self._is_linear = b(ops.ICMP_NE, sampler.is_linear, 0)
        self._is_unnormalized = b(ops.ICMP_NE, sampler.is_unnormalized, 0)
        self._is_float = image.type.sampled_type == "f32"
        if image.type.arrayed:
            layer = self._whole(b(ops.ROUNDEVEN, at[dimensions]))
            self._layer = [self._clamped(layer, image.size[dimensions])]

    def lod_of_gradients(self, along_x: Values, along_y: Values) -> Value:
        b = self._b

        def squared(gradient: Values) -> Value:
            pairs = zip(gradient, self._image.size, strict=False)
            texels = [b(ops.FMUL, x, b(ops.SITOFP, extent, to="float")) for x, extent in pairs]
            return total(b, ops.FADD, (b(ops.FMUL, x, x) for x in texels))

        return b(ops.FMUL, b(ops.LOG2, b(ops.MAXNUM, squared(along_x), squared(along_y))), 0.5)

    def sample(self, lod: Value, offset: Values, *, has_texture: bool) -> Values:
        """`has_texture` says that a texture object is known to be there, if one may be."""
        b, general = self._b, partial(self._between_levels, lod, offset)
        if not is_flat_float(self._image.type) or self._hardware.is_checked:
            return general()
        if not self._hardware.has_textures:
            return self._within_edges(lod, offset, general)
        if offset or not self._is_combined:
            return general()
        texture = texture_of(b, self._sampler)
        exists = (
            b.bits("i1", 1) if has_texture and not self._is_listed else b(ops.ICMP_NE, texture, 0)
        )
        return either(b, exists, partial(self._by_texture, texture), general)

    def gather(self, channel: Value, offsets: Sequence[Values]) -> Values:
        """`offsets` has one for all four texels, or one for each."""
        b, level = self._b, mip_level(self._image, self._b.i32(0))
        corner, _ = self._split(level, b.bits("i1", 1), offsets[0] if len(offsets) == 1 else ())
        steps = offsets if len(offsets) == 4 else [[*map(b.i32, step)] for step in _GATHERED]

        def picked(number: Value, options: Values) -> Value:
            chosen = options[0]
            for n, option in enumerate(options[1:], 1):
                chosen = b.select(b(ops.ICMP_EQ, number, n), option, chosen)
            return chosen

        def one_more(tap: Value, earlier: Values) -> Values:
            at = [b(ops.ADD, corner[n], picked(tap, [step[n] for step in steps])) for n in range(2)]
            return (*earlier[1:], picked(channel, self._texel(level, at)))

        return repeated(b, b.i32(4), [b.i32(0)] * 4, one_more)

    def _has_format(self, name: str) -> Value:
        return self._b(ops.ICMP_EQ, self._codec.format.number, FORMAT_NAMES.index(name))

    def _has_mode(self, axis: int, mode: AddressMode) -> Value:
        return self._b(ops.ICMP_EQ, self._modes[axis], ADDRESS_MODES.index(mode))

    def _floats(self, texel: Values) -> Values:
        return [self._b.bitcast(bits, "float") for bits in texel]

    def _bits(self, floats: Values) -> Values:
        return [self._b.bitcast(x, "i32") for x in floats]

    def _between(self, x: Value, low: Value, high: Value) -> Value:
        """A NaN becomes `low`. On x86 these selects are one instruction each, unlike `minnum`."""
        x = self._b.select(self._b(ops.FCMP_OGT, x, low), x, low)
        return self._b.select(self._b(ops.FCMP_OLT, x, high), x, high)

    def _whole(self, x: Value) -> Value:
        low, high = (self._b.constant("float", sign * _FARTHEST) for sign in (-1, 1))
        return self._b(ops.FPTOSI, self._between(x, low, high), to="i32")

    def _clamped(self, coordinate: Value, extent: Value) -> Value:
        b = self._b
        return b(ops.SMIN, b(ops.SMAX, coordinate, 0), b(ops.SUB, extent, 1))

    def _split(self, level: MipLevel, is_linear: Value, offset: Values) -> tuple[Values, Values]:
        """The first texel of the footprint, and the weight of the next one along each axis."""
        b, corner, weights = self._b, [], []
        for axis, x in enumerate(self._at):
            scale = b.select(
                self._is_unnormalized, 1, b(ops.SITOFP, level.extents[axis], to="float")
            )
            x = b(ops.FMULADD, x, scale, b.select(is_linear, -0.5, 0, to="float"))
            whole = self._whole(floor := b(ops.FLOOR, x))
            corner.append(b(ops.ADD, whole, offset[axis]) if offset else whole)
            weights.append(b.select(is_linear, b(ops.FSUB, x, floor), 0))
        return corner, weights

    def _wrapped(self, axis: int, x: Value, extent: Value) -> Value:
        """Beyond a border, this gives the texel at the edge."""
        b = self._b

        def periodic() -> Values:
            is_repeated, last = self._has_mode(axis, "repeat"), b(ops.SUB, extent, 1)
            folded = b(ops.XOR, x, b(ops.ASHR, x, 31))  # -1 becomes 0, -2 becomes 1, and so on
            period = b.select(is_repeated, extent, b(ops.SHL, extent, 1))
            rest = b(ops.UREM, folded, period)
            is_back = b.select(is_repeated, b(ops.ICMP_SLT, x, 0), b(ops.ICMP_UGT, rest, last))
            rest = b.select(is_back, b(ops.SUB, b(ops.SUB, period, 1), rest), rest)
            return [b.select(self._has_mode(axis, "mirror-clamp"), b(ops.UMIN, folded, last), rest)]

        is_clamped = b(ops.OR, self._has_mode(axis, "clamp"), self._has_mode(axis, "border"))
        return either(b, is_clamped, lambda: [self._clamped(x, extent)], periodic)[0]

    def _texel(self, level: MipLevel, at: Values) -> Values:
        b, codec, is_outside = self._b, self._codec, self._b.bits("i1", 0)
        inside = [self._wrapped(n, x, level.extents[n]) for n, x in enumerate(at)]
        for axis, x in enumerate(at):
            is_beyond = b(ops.ICMP_UGE, x, level.extents[axis])
            is_outside = b(
                ops.OR, is_outside, b(ops.AND, is_beyond, self._has_mode(axis, "border"))
            )
        texel = codec.load(level.texel_index(b, [*inside, *self._layer]))
        return [b.select(is_outside, *pair) for pair in zip(self._border(), texel, strict=True)]

    def _border(self) -> Values:
        """The border's colour takes the place of a texel, so it has only the format's channels."""
        b, border, codec = self._b, self._sampler.border, self._codec
        one = b.bitcast(b.constant("float", 1), "i32") if self._is_float else b.i32(1)
        colour = b.select(b(ops.ICMP_EQ, border, BORDERS.index("white")), one, 0)
        alpha = b.select(b(ops.ICMP_EQ, border, BORDERS.index("transparent")), 0, one)
        return codec.with_absent_channels([colour, colour, colour, alpha])

    def _between_levels(self, lod: Value, offset: Values) -> Values:
        b = self._b
        if lod.bits == 0:
            return self._in_level(mip_level(self._image, b.i32(0)), offset)
        last = b(ops.SITOFP, b(ops.SUB, self._image.size.levels, 1), to="float")
        lod = b(ops.MINNUM, b(ops.MAXNUM, lod, 0), last)
        is_linear = b(ops.ICMP_NE, self._sampler.is_mip_linear, 0)
        floor = b.select(is_linear, b(ops.FLOOR, lod), b(ops.CEIL, b(ops.FSUB, lod, 0.5)))
        first, weight = (
            b(ops.FPTOSI, floor, to="i32"),
            b.select(is_linear, b(ops.FSUB, lod, floor), 0),
        )

        def term(number: Value) -> tuple[Value, Values]:
            own = b.select(b(ops.ICMP_EQ, number, 0), b(ops.FSUB, 1, weight), weight)
            return own, self._in_level(mip_level(self._image, b(ops.ADD, first, number)), offset)

        return self._sum(b.select(b(ops.FCMP_OGT, weight, 0), 2, 1, to="i32"), term)

    def _in_level(self, level: MipLevel, offset: Values) -> Values:
        b = self._b
        corner, weights = self._split(level, self._is_linear, offset)

        def term(tap: Value) -> tuple[Value, Values]:
            steps = [b(ops.AND, b(ops.LSHR, tap, axis), 1) for axis in range(len(corner))]
            factors = (
                b.select(b(ops.ICMP_EQ, step, 0), b(ops.FSUB, 1, weight), weight)
                for step, weight in zip(steps, weights, strict=True)
            )
            own = total(b, ops.FMUL, factors)
            return own, self._texel(level, [*map(partial(b, ops.ADD), corner, steps)])

        return self._sum(b.select(self._is_linear, 1 << len(corner), 1, to="i32"), term)

    def _sum(self, count: Value, term: Callable[[Value], tuple[Value, Values]]) -> Values:
        """The sum of texels times their weights. Integers are never filtered."""
        b = self._b
        if not self._is_float:
            return term(b.i32(0))[1]

        def added(number: Value, totals: Values) -> Values:
            weight, texel = term(number)
            return [*map(partial(b, ops.FMULADD, weight), self._floats(texel), totals)]

        return self._bits(repeated(b, count, [b.constant("float", -0.0)] * 4, added))

    def _by_texture(self, texture: Value) -> Values:
        floats = self._b.append(ops.TEXTURE, (texture, *self._at), ("float",) * 4)
        return self._codec.with_absent_channels(self._bits(floats))

    def _within_edges(self, lod: Value, offset: Values, otherwise: Callable[[], Values]) -> Values:
        """Bilinear filtering for the invocations whose four texels are neighbours in the image."""
        b, size, places = self._b, self._image.size, []
        needs = [self._is_linear, total(b, ops.OR, map(self._has_format, _FAST_FORMATS))]
        needs += [] if lod.bits == 0 else [b(ops.ICMP_EQ, size.levels, 1)]
        for axis, (x, extent) in enumerate(zip(self._at, size, strict=False)):
            length = b(ops.SITOFP, extent, to="float")
            period = b.select(self._has_mode(axis, "repeat"), b(ops.FNEG, length), 0)
            scaled = b(ops.FMULADD, x, b.select(self._is_unnormalized, 1, length), -0.5)
            x = b(ops.FMULADD, b(ops.FLOOR, x), period, scaled)
            x = b(ops.FADD, x, b(ops.SITOFP, offset[axis], to="float")) if offset else x
            last = b(ops.FSUB, length, 1)
            places.append(place := self._between(x, b.constant("float", 0), last))
            is_kept = b(ops.OR, self._has_mode(axis, "clamp"), b(ops.FCMP_OEQ, place, x))
            needs += b(ops.ICMP_UGT, extent, 1), is_kept
        is_fast = total(b, ops.AND, needs)
        return either(b, is_fast, partial(self._bilinear, places), otherwise, is_likely=True)

    def _bilinear(self, places: Values) -> Values:
        b, size = self._b, self._image.size
        corner = [
            b(ops.SMIN, b(ops.FPTOSI, x, to="i32"), b(ops.SUB, extent, 2))
            for x, extent in zip(places, size, strict=False)
        ]
        after = (
            b(ops.FSUB, x, b(ops.SITOFP, n, to="float"))
            for x, n in zip(places, corner, strict=True)
        )
        columns, rows = ((b(ops.FSUB, 1, weight), weight) for weight in after)
        top = mip_level(self._image, b.i32(0)).texel_index(b, corner)

        def filtered(name: str, *others: str) -> Values:
            if others:
                rest = partial(filtered, *others)
                return either(b, self._has_format(name), partial(filtered, name), rest)
            image = copy(self._image)
            image.format = [*map(b.i32, format_words(texel_format(name)))]
            codec = TexelCodec(image, is_exact=True)
            # The weights of the two rows scale fractions, which spares a product for each channel.
            scale, one = b.bitcast(codec.channels[0].scale, "float"), b.i32(float_bits(1, "float"))
            codec.channels = [channel._replace(scale=one) for channel in codec.channels]
            is_fraction = codec.format.meaning.bits == AS_FRACTION
            scaled = [b(ops.FMUL, row, scale) for row in rows] if is_fraction else rows
            weights = [b(ops.FMUL, row, column) for row in scaled for column in columns]
            first, *texels = map(self._floats, codec.load_square(top))
            totals: Values = [b(ops.FMUL, weights[0], x) for x in first]
            for weight, texel in zip(weights[1:], texels, strict=True):
                totals = [*map(partial(b, ops.FMULADD, weight), texel, totals)]
            return codec.with_absent_channels(self._bits(totals))

        return filtered(*_FAST_FORMATS)
