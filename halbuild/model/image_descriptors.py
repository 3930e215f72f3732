"""How a kernel on a CPU or on CUDA finds the texels of an image, and how it samples them.

An image's binding is the memory of its texels, row after row. All else is in its descriptor, whose
32-bit words follow the push constants. Each descriptor has those of the three parts below that its
binding needs. `halbuild_image` in llvm_cpu/images.h gives C the same words.
"""

import math
import struct
from collections.abc import Iterator
from functools import cache
from typing import Generic, NamedTuple, TypeVar, get_args

from halbuild.model.images import FORMAT_NAMES, AddressMode, Border, Sampler, TexelFormat
from halbuild.model.layout import TABLE_ROW_BYTES, Binding, Layout
from halbuild.model.program import aligned

Word = TypeVar("Word")
"""A number in the runtime, and a value of the IR in the reader."""

LEVEL_ALIGNMENT = 16
"""A mip level starts at a multiple of this many texels, so that it can be bound by itself."""

AS_BITS, AS_FRACTION, AS_HALF = range(3)
"""What a channel's field is: the value itself, a multiple of `scale`, or a 16-bit float."""

ADDRESS_MODES: tuple[AddressMode, ...] = get_args(AddressMode)
BORDERS: tuple[Border, ...] = get_args(Border)


class SizeWords(NamedTuple, Generic[Word]):
    """Layers count as the extent after the last. An extent that the image lacks is 1."""

    width: Word
    height: Word
    depth: Word
    row_texels: Word
    """The distance between the rows of the first level. Later levels have no gaps."""
    levels: Word


class ChannelWords(NamedTuple, Generic[Word]):
    """The channel's field is `(word << left >> right) & mask`, where the shift keeps the sign."""

    left: Word
    right: Word
    mask: Word
    """It is 0 for a channel that the format lacks."""
    scale: Word
    """A float."""


class FormatWords(NamedTuple, Generic[Word]):
    """Four `ChannelWords` follow these."""

    number: Word
    size_shift: Word
    """A texel has 2 to this power bytes."""
    meaning: Word
    least: Word
    """The lowest float that can be stored."""
    alpha: Word
    """The bits of 1 if the format has no alpha, and else 0."""


class SamplerWords(NamedTuple, Generic[Word]):
    is_linear: Word
    is_mip_linear: Word
    address_x: Word
    address_y: Word
    address_z: Word
    border: Word
    is_unnormalized: Word
    texture_low: Word
    """With the next word, a CUDA texture object, or else 0. For a 2D image without layers, it
    samples as the sampler does. For any other, it has all the texels as one row, for fetches."""
    texture_high: Word


_SIZE_WORDS, _SAMPLER_WORDS = len(SizeWords._fields), len(SamplerWords._fields)
FORMAT_WORDS = len(FormatWords._fields) + 4 * len(ChannelWords._fields)


class DescriptorPlace(NamedTuple):
    """The first word of each part of a descriptor, or None for a part that it does not have."""

    size: int | None
    format: int | None
    sampler: int | None
    end: int


def needs_format(binding: Binding) -> bool:
    return binding.has_texels and not (binding.image and binding.image.format)


def descriptor_places(layout: Layout) -> Iterator[DescriptorPlace]:
    """One for each of `layout.descriptors`. Words are counted from the first push constant."""
    end = layout.constant_count
    for binding in layout.descriptors:
        if binding.is_open:  # Its descriptors are in its table.
            yield DescriptorPlace(None, None, None, end)
        else:
            yield (place := _place_at(end, binding))
            end = place.end


def _place_at(size: int, binding: Binding) -> DescriptorPlace:
    format = size + _SIZE_WORDS * binding.has_texels
    sampler = format + FORMAT_WORDS * needs_format(binding)
    end = sampler + _SAMPLER_WORDS * binding.has_sampler
    spans = (size, format), (format, sampler), (sampler, end)
    first, second, third = (start if start < stop else None for start, stop in spans)
    return DescriptorPlace(first, second, third, end)


def row_place(binding: Binding) -> DescriptorPlace:
    """Where an element's descriptor is in its row, in the table of an array with no size."""
    return _place_at(TABLE_ROW_BYTES // 4, binding)


def table_row_bytes(binding: Binding) -> int:
    return aligned(4 * row_place(binding).end, TABLE_ROW_BYTES)


def kernel_words(layout: Layout) -> int:
    """The words that a kernel takes: its push constants, and its descriptors."""
    if all(binding.is_buffer for binding in layout.bindings):
        return layout.constant_count
    return max((place.end for place in descriptor_places(layout)), default=layout.constant_count)


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<f", number), "little")


@cache
def format_words(format: TexelFormat) -> tuple[int, ...]:
    """`FormatWords`, and the `ChannelWords` of four channels."""
    encoding, widths = format.encoding, format.widths
    is_signed, is_half = encoding in ("int", "snorm"), encoding == "float" and widths[0] < 32
    meaning = AS_HALF if is_half else AS_FRACTION if encoding.endswith("norm") else AS_BITS
    least = {"snorm": -1, "float": 0 if format.is_packed else -math.inf}.get(encoding, 0)
    alpha = 0 if len(widths) == 4 else 1 if format.is_integer else _bits(1)
    number, size_shift = FORMAT_NAMES.index(format.name), format.nbytes.bit_length() - 1
    words = [*FormatWords(number, size_shift, meaning, _bits(least), alpha)]
    for channel, width in enumerate(min(width, 32) for width in widths):
        # A float of 10 or 11 bits is a half without its sign and the end of its mantissa.
        dropped = 15 - width if is_half and format.is_packed else 0
        mask = 2**32 - 1 if is_signed else (2**width - 1) << dropped
        left, scale = -(sum(widths[:channel]) + width) % 32, 1 / (2 ** (width - is_signed) - 1)
        words += ChannelWords(left, 32 - width - dropped, mask, _bits(scale))
    return (*words, *ChannelWords(0, 0, 0, _bits(1)) * (4 - len(widths)))


def sampler_words(sampler: Sampler, texture: int = 0) -> SamplerWords[int]:
    x, y, z = map(ADDRESS_MODES.index, sampler.address_modes)
    linear, mip_linear = sampler.filter == "linear", sampler.mip_filter == "linear"
    border, (high, low) = BORDERS.index(sampler.border), divmod(texture, 2**32)
    return SamplerWords(linear, mip_linear, x, y, z, border, not sampler.normalized, low, high)
