"""Images that stay on a device between dispatches, and their samplers."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from halbuild.errors import DeviceError, UsageError, suggest
from halbuild.model.images import (
    AddressMode,
    Border,
    Filter,
    ImageShape,
    Sampler,
    TexelFormat,
    texel_format,
)
from halbuild.runtime.commands import as_bytes
from halbuild.runtime.dtypes import NUMPY
from halbuild.runtime.image_driver import ImageDriver, Texels
from halbuild.runtime.texel_arrays import as_texels, extents_of, halved, natural_format

if TYPE_CHECKING:
    from halbuild.runtime.buffer import Buffer
    from halbuild.runtime.device import Device


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """Texels in device memory. Get one from a device's `image` or `empty_image`."""

    device: "Device"
    texels: Texels
    first_level: int
    levels: int
    has_channel_axis: bool = True
    is_in_buffer: bool = False
    read_only: bool = False

    @classmethod
    def allocate(cls, device: "Device", shape: ImageShape) -> Self:
        """Its contents are undefined."""
        if problem := shape.problem():
            raise UsageError(problem)
        with device.lock:
            return cls(device, driver_of(device).allocate(shape), 0, shape.levels)

    @classmethod
    def of_array(
        cls, device: "Device", given: ArrayLike, name: str | None, levels: int, layered: bool
    ) -> Self:
        array = np.asarray(given)
        channels = array.shape[-1] if array.ndim > 2 else 1
        format = natural_format(array.dtype, channels) if name is None else texel_format(name)
        shape = checked_shape(format, extents_of(array.shape, format), levels, layered)
        image = cls.allocate(device, shape)
        image = replace(image, has_channel_axis=array.ndim > len(shape.extents))
        image.write(array)
        return image

    @classmethod
    def over(cls, buffer: "Buffer", name: str) -> Self:
        format, device = texel_format(name), buffer.device
        count, rest = divmod(buffer.nbytes, format.nbytes)
        if rest or buffer.offset % device.limits.alignment:
            raise UsageError(
                f"{buffer!r} is not whole {name} texels that start at a multiple of "
                f"{device.limits.alignment} bytes"
            )
        texels = driver_of(device).over(buffer.region, checked_shape(format, (count,)))
        return cls(device, texels, 0, 1, is_in_buffer=True, read_only=buffer.read_only)

    @property
    def described(self) -> ImageShape:
        """The levels that this object stands for."""
        whole = self.texels.shape
        return replace(whole, extents=whole.extents_of(self.first_level), levels=self.levels)

    @property
    def format(self) -> str:
        return self.texels.shape.format.name

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(NUMPY[self.texels.shape.format.dtype])

    @property
    def shape(self) -> tuple[int, ...]:
        channels = (self.texels.shape.format.channels,) * self.has_channel_axis
        return (*self.described.extents, *channels)

    def level(self, number: int) -> Self:
        """One mip level, which shares this image's memory."""
        if not 0 <= number < self.levels:
            raise UsageError(f"{self!r} has no level {number}")
        return replace(self, first_level=self.first_level + number, levels=1)

    def overlaps(self, other: "Image") -> bool:
        end = min(self.first_level + self.levels, other.first_level + other.levels)
        return self.texels is other.texels and max(self.first_level, other.first_level) < end

    def write(self, array: ArrayLike) -> None:
        """Replace the first level with an array of its shape, and make the others from that."""
        shape, array = self.described, np.asarray(array)
        if self.read_only:
            raise UsageError(f"cannot write to {self!r}, which is read-only")
        if array.shape != self.shape:
            raise UsageError(f"cannot write {array.dtype}{list(array.shape)} to {self!r}")
        with self.device.lock:
            self.device.wait()
            texels = as_texels(array, shape.format)
            for level in range(self.levels):
                if level:
                    texels = halved(texels, shape.extents_of(level), shape.format)
                self.texels.write(self.first_level + level, as_bytes(np.ascontiguousarray(texels)))

    def numpy(self) -> NDArray[Any]:
        """A copy of the first level, in the type that its format stores."""
        array = np.empty(self.shape, self.dtype)
        with self.device.lock:
            self.device.wait()
            self.texels.read(self.first_level, as_bytes(array))
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an image cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def sampled(
        self,
        filter: str | Sampler = "nearest",
        address: str | Sequence[str] = "clamp",
        **others: Any,
    ) -> "SampledImage":
        """The image with a sampler, or with the keywords of `Device.sampler`."""
        if isinstance(filter, Sampler):
            return SampledImage(self, filter)
        return SampledImage(self, self.device.sampler(filter, address, **others))

    def __repr__(self) -> str:
        levels = f", {self.levels} levels," if self.levels > 1 else ""
        return f"<image {self.format}{list(self.described.extents)}{levels} on {self.device.kind}>"


@dataclass(frozen=True)
class SampledImage:
    """What a combined image sampler, such as GLSL's `sampler2D`, is bound to."""

    image: Image
    sampler: Sampler


def driver_of(device: "Device") -> ImageDriver:
    if device.images is None:
        raise DeviceError(f"{device} has no images")
    return device.images


def checked_sampler(
    filter: str, address: str | Sequence[str], mip_filter: str, border: str, normalized: bool
) -> Sampler:
    def one_of(keyword: str, value: object, choices: object) -> Any:
        if value not in get_args(choices):
            hint = suggest(str(value), get_args(choices))
            raise UsageError(f"a sampler's `{keyword}` cannot be {value!r}", hint=hint)
        return value

    modes = address if isinstance(address, list | tuple) else [address]
    sampler = Sampler(
        one_of("filter", filter, Filter),
        tuple(cast(AddressMode, one_of("address", mode, AddressMode)) for mode in modes),
        one_of("mip_filter", mip_filter, Filter),
        one_of("border", border, Border),
        bool(normalized),
    )
    if problem := sampler.problem():
        raise UsageError(problem)
    return sampler


def checked_shape(
    format: TexelFormat, extents: Sequence[int], levels: int = 1, layered: bool = False
) -> ImageShape:
    try:
        whole = tuple(map(operator.index, extents)), operator.index(levels)
    except TypeError:
        raise UsageError("an image's extents and levels must be whole numbers") from None
    if problem := (shape := ImageShape(format, *whole, bool(layered))).problem():
        raise UsageError(problem)
    return shape
