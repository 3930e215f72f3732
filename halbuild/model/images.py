"""The formats and shapes of images, samplers, and which of them a binding takes."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, cast

from halbuild.errors import UsageError, counted, suggest
from halbuild.model.layout import Binding, Dtype

FORMAT_NAMES = (
    *("", "rgba32f", "rgba16f", "r32f", "rgba8", "rgba8_snorm", "rg32f", "rg16f"),
    *("r11f_g11f_b10f", "r16f", "rgba16", "rgb10_a2", "rg16", "rg8", "r16", "r8"),
    *("rgba16_snorm", "rg16_snorm", "rg8_snorm", "r16_snorm", "r8_snorm"),
    *("rgba32i", "rgba16i", "rgba8i", "r32i", "rg32i", "rg16i", "rg8i", "r16i", "r8i"),
    *("rgba32ui", "rgba16ui", "rgba8ui", "r32ui", "rgb10_a2ui", "rg32ui", "rg16ui", "rg8ui"),
    *("r16ui", "r8ui", "r64ui", "r64i"),
)
"""GLSL's name for each of SPIR-V's image formats, by its number. 0 is the unknown format."""

MOST_TEXELS = 1 << 30
"""Kernels index texels with signed 32-bit numbers, and mip levels may double their number."""

Encoding = Literal["float", "unorm", "snorm", "int", "uint"]
Filter = Literal["nearest", "linear"]
AddressMode = Literal["clamp", "repeat", "mirror", "border", "mirror-clamp"]
Border = Literal["transparent", "black", "white"]

# The end of a format's name -> its encoding, and the letter of its scalars.
_ENCODINGS: dict[str, tuple[Encoding, str]] = {
    "f": ("float", "f"),
    "": ("unorm", "u"),
    "_snorm": ("snorm", "i"),
    "i": ("int", "i"),
    "ui": ("uint", "u"),
}


@dataclass(frozen=True)
class TexelFormat:
    name: str
    encoding: Encoding
    widths: tuple[int, ...]
    """The bits of each channel, from the lowest."""
    dtype: Dtype
    channels: int
    """An array holds a texel as this many of `dtype`. A packed texel is one word."""

    @property
    def nbytes(self) -> int:
        return sum(self.widths) // 8

    @property
    def is_packed(self) -> bool:
        return self.channels != len(self.widths)

    @property
    def is_integer(self) -> bool:
        return self.encoding in ("int", "uint")

    @property
    def sampled_type(self) -> Dtype:
        """The type as which a kernel sees each channel."""
        if not self.is_integer:
            return "f32"
        return cast(Dtype, f"{self.encoding[0]}{max(32, self.widths[0])}")


@cache
def texel_format(name: str) -> TexelFormat:
    if not name or name not in FORMAT_NAMES:
        hint = suggest(name, FORMAT_NAMES[1:], otherwise="spell it as GLSL does, as in rgba16f")
        raise UsageError(f"there is no image format '{name}'", hint=hint)
    groups = re.findall(r"([rgba]+)(\d+)", name)
    widths = tuple(int(width) for letters, width in groups for _ in letters)
    encoding, letter = _ENCODINGS[re.split(r"\d", name)[-1]]
    if len(groups) > 1:
        return TexelFormat(name, encoding, widths, "u32", 1)
    return TexelFormat(name, encoding, widths, cast(Dtype, f"{letter}{widths[0]}"), len(widths))


@dataclass(frozen=True)
class Sampler:
    filter: Filter = "nearest"
    address: tuple[AddressMode, ...] = ("clamp",)
    """One mode for every axis, or one each for x, y and z. The last serves those that follow."""
    mip_filter: Filter = "nearest"
    border: Border = "transparent"
    normalized: bool = True

    @property
    def address_modes(self) -> tuple[AddressMode, ...]:
        return (*self.address, *self.address[-1:] * 2)[:3]

    def problem(self) -> str:
        """What Vulkan forbids about it, or nothing."""
        if not 1 <= len(self.address) <= 3:
            return "a sampler has one to three address modes"
        if not self.normalized and not {*self.address} <= {"clamp", "border"}:
            return "with coordinates that are not normalised, `address` must be clamp or border"
        if not self.normalized and self.mip_filter != "nearest":
            return "with coordinates that are not normalised, there are no mip levels to filter"
        return ""

    def __str__(self) -> str:
        changed = (k for k, value in vars(self).items() if value != getattr(Sampler, k))
        shown = vars(self) | {"address": "/".join(self.address)}
        return f"sampler({', '.join(f'{key}={shown[key]}' for key in changed)})"


@dataclass(frozen=True)
class ImageShape:
    format: TexelFormat
    extents: tuple[int, ...]
    """In texels, and in NumPy's order: the width is last."""
    levels: int = 1
    layered: bool = False
    """Whether the first extent counts layers, of which every mip level has all."""

    def extents_of(self, level: int) -> tuple[int, ...]:
        halved = (max(1, extent >> level) for extent in self.extents[self.layered :])
        return (*self.extents[: self.layered], *halved)

    @property
    def most_levels(self) -> int:
        return max(self.extents[self.layered :]).bit_length()

    def problem(self) -> str:
        """Why no device can have such an image, or nothing."""
        extents = list(self.extents)
        if not 1 + self.layered <= len(extents) <= 3 or min(extents) < 1:
            kind = "a layered image" if self.layered else "an image"
            return f"{kind} cannot have the extents {extents}"
        if math.prod(extents) > MOST_TEXELS:
            return f"an image of {extents} has more than {MOST_TEXELS:,} texels"
        if not 1 <= self.levels <= self.most_levels:
            return f"an image of {extents} has 1 to {self.most_levels} levels, not {self.levels}"
        return ""


def image_mismatch(binding: Binding, shape: ImageShape, sampler: Sampler | None) -> str:
    """Why a binding cannot take an image, in words that follow its name; or else nothing."""
    wanted, format, axes = binding.image, shape.format, len(shape.extents)
    if sampler and binding.type != "combined-image-sampler":
        return f"is a {binding.type}, which takes an image without a sampler"
    assert wanted
    takes = f"takes a {binding.image_kind}"
    is_one_row = shape.extents[:-1] == (1,) and shape.levels == 1
    if axes != wanted.axes and not (is_one_row and wanted.axes == 1):
        needed = counted(wanted.axes, "extent")
        return f"{takes}, with {needed} besides the channels, and the image has {axes}"
    if shape.levels > 1 and (shape.layered != wanted.arrayed or binding.is_texel_buffer):
        return f"{takes}, and the image has mip levels and is {'not ' * (not shape.layered)}layered"
    if wanted.format not in ("", format.name):
        return f"is declared as {wanted.format}, and the image is {format.name}"
    if wanted.sampled_type != format.sampled_type:
        return f"holds {wanted.sampled_type}, and {format.name} texels are {format.sampled_type}"
    if sampler and format.is_integer and "linear" in (sampler.filter, sampler.mip_filter):
        return f"has a linear filter, and {format.name} texels are integers"
    if sampler and not sampler.normalized and (wanted.arrayed or wanted.dimensions > 2):
        return f"{takes}, for which coordinates must be normalised"
    return ""
