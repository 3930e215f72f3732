"""Images, texel buffers and samplers. An image is always in the general layout."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from halbuild.errors import DeviceError
from halbuild.model.images import ImageShape, Sampler, TexelFormat
from halbuild.model.layout import Binding
from halbuild.runtime.commands import Bytes, Memory, Region
from halbuild.runtime.image_driver import ImageDriver, ImageRegion, ImageView, Texels
from halbuild.runtime.vulkan.api import Handle, OwnedObjects, vk
from halbuild.runtime.vulkan.context import VulkanContext, buffer_of
from halbuild.runtime.vulkan.physical import PhysicalDevice

_SUFFIXES = {"float": "SFLOAT", "unorm": "UNORM", "snorm": "SNORM", "int": "SINT", "uint": "UINT"}
_PACKED = {
    "r11f_g11f_b10f": "B10G11R11_UFLOAT_PACK32",
    "rgb10_a2": "A2B10G10R10_UNORM_PACK32",
    "rgb10_a2ui": "A2B10G10R10_UINT_PACK32",
}
_ADDRESS_MODES = {
    "clamp": "CLAMP_TO_EDGE",
    "repeat": "REPEAT",
    "mirror": "MIRRORED_REPEAT",
    "border": "CLAMP_TO_BORDER",
    "mirror-clamp": "MIRROR_CLAMP_TO_EDGE",
}
_BORDERS = {"transparent": "TRANSPARENT_BLACK", "black": "OPAQUE_BLACK", "white": "OPAQUE_WHITE"}
_MIRROR_CLAMP = "VK_KHR_sampler_mirror_clamp_to_edge", "samplerMirrorClampToEdge"
_NO_CLAMP = 1000.0  # VK_LOD_CLAMP_NONE
_serials = itertools.count()


class ImageHandles(NamedTuple):
    """The descriptor of an `ImageRegion`. A texel buffer has a buffer's view."""

    view: Handle
    sampler: Handle
    view_serial: int = 0
    """A driver reuses the handle of a view that is gone, and this number is never reused."""


class _ImageKind(NamedTuple):
    dimensions: int
    """It is 0 for a texel buffer."""
    arrayed: bool = False


def _vulkan_format(format: TexelFormat) -> int:
    channels = "".join(f"{c}{width}" for c, width in zip("RGBA", format.widths, strict=False))
    name = _PACKED.get(format.name, f"{channels}_{_SUFFIXES[format.encoding]}")
    return int(getattr(vk, f"FORMAT_{name}"))


class VulkanImages(ImageDriver):
    def __init__(
        self, context: VulkanContext, physical: PhysicalDevice, offered: frozenset[str]
    ) -> None:
        self.context, self.physical, self._offered = context, physical, offered
        self.sampler_handle = cache(self._new_sampler)
        self.features = cache(self._features)

    def allocate(self, shape: ImageShape) -> Texels:
        """The image starts as the first kind that the device can have, of those it may become."""
        axes = len(shape.extents)
        kinds = [likeliest := _ImageKind(axes - shape.layered, shape.layered)]
        if shape.levels == 1:
            kinds += [_ImageKind(axes), _ImageKind(axes - 1, True)] if axes > 1 else []
            kinds += [_ImageKind(0)] if shape.extents[:-1] in ((), (1,)) else []
        fitting = (kind for kind in kinds if not _excess(self, shape, kind))
        return _VulkanTexels(self, shape, next(fitting, likeliest), None)

    def over(self, region: Region, shape: ImageShape) -> Texels:
        return _VulkanTexels(self, shape, _ImageKind(0), region)

    def sampler(self, sampler: Sampler, *, for_integers: bool) -> ImageRegion:
        handles = ImageHandles(vk.ffi.NULL, self.sampler_handle(sampler, for_integers))
        return ImageRegion(*self.context.zeros).described(handles)

    def _new_sampler(self, sampler: Sampler, for_integers: bool) -> Handle:
        if "mirror-clamp" in sampler.address and self._offered.isdisjoint(_MIRROR_CLAMP):
            raise DeviceError(f"{self.physical.name} lacks the address mode mirror-clamp")
        modes = (_ADDRESS_MODES[mode] for mode in sampler.address_modes)
        u, v, w = (getattr(vk, f"SAMPLER_ADDRESS_MODE_{mode}") for mode in modes)
        filter = getattr(vk, f"FILTER_{sampler.filter.upper()}")
        border = f"BORDER_COLOR_{'INT' if for_integers else 'FLOAT'}_{_BORDERS[sampler.border]}"
        return vk.create(
            "Sampler",
            self.context.device,
            magFilter=filter,
            minFilter=filter,
            mipmapMode=getattr(vk, f"SAMPLER_MIPMAP_MODE_{sampler.mip_filter.upper()}"),
            addressModeU=u,
            addressModeV=v,
            addressModeW=w,
            maxLod=_NO_CLAMP * sampler.normalized,
            borderColor=getattr(vk, border),
            unnormalizedCoordinates=not sampler.normalized,
        )

    def _features(self, format: TexelFormat) -> int:
        """The bits for images and those for texel buffers do not overlap."""
        found = vk.struct("FormatProperties")
        vk.GetPhysicalDeviceFormatProperties(self.physical.handle, _vulkan_format(format), found)
        return int(found.optimalTilingFeatures | found.bufferFeatures)

    def check_use(self, format: TexelFormat, binding: Binding, sampler: Sampler | None) -> None:
        uses = [binding.type.replace("combined-image-sampler", "sampled-image")]
        if sampler and "linear" in (sampler.filter, sampler.mip_filter):
            uses.append("sampled-image-filter-linear")
        for use in uses:
            bit = getattr(vk, f"FORMAT_FEATURE_{use.upper().replace('-', '_')}_BIT")
            if not self.features(format) & bit:
                raise DeviceError(f"{self.physical.name} lacks {use} for the format {format.name}")


class _VulkanTexels(Texels):
    """An array does not say whether it is a volume or layers, a row or a texel buffer. Vulkan must
    know, so the texels move when a binding takes them as another kind than the last did."""

    def __init__(
        self, images: VulkanImages, shape: ImageShape, kind: _ImageKind, region: Region | None
    ) -> None:
        super().__init__(shape)
        self._images, self._context = images, images.context
        self._place(kind, region)

    def _place(self, kind: _ImageKind, region: Region | None) -> None:
        shape = self.shape
        nbytes = math.prod(shape.extents) * shape.format.nbytes
        if kind.dimensions:
            region = Region(VulkanImage(self._images, shape, kind), 0, nbytes)
        self._region = region or Region(self._context.allocate(nbytes), 0, nbytes)
        self._kind = kind
        self._owned = OwnedObjects(self._context.device)
        self._views: dict[tuple[int, int], Handle] = {}
        self._serial = next(_serials)

    def write(self, level: int, data: Bytes) -> None:
        self._region.memory.write(level or self._region.offset, data)

    def read(self, level: int, into: Bytes) -> None:
        self._region.memory.read(level or self._region.offset, into)

    def region(self, view: ImageView) -> ImageRegion:
        binding, sampler, format = view.binding, view.sampler, self.shape.format
        self._images.check_use(format, binding, sampler)
        if binding.is_texel_buffer:
            self._become(_ImageKind(0))
        else:
            assert binding.image
            self._become(_ImageKind(binding.image.dimensions, binding.image.arrayed))
        if (levels := (view.first_level, view.levels)) not in self._views:
            self._views[levels] = self._new_view(*levels)
        handle = self._images.sampler_handle(sampler, format.is_integer) if sampler else vk.ffi.NULL
        region = ImageRegion(*self._region._replace(offset=view.first_level or self._region.offset))
        return region.described(
            ImageHandles(self._views[levels], handle, self._serial), self._owned
        )

    def _become(self, kind: _ImageKind) -> None:
        if kind == self._kind:
            return
        self.read(0, contents := np.empty(self._region.nbytes, np.uint8))
        self._place(kind, None)
        self.write(0, contents)

    def _new_view(self, first_level: int, levels: int) -> Handle:
        memory, format = self._region.memory, _vulkan_format(self.shape.format)
        if isinstance(memory, VulkanImage):
            name = f"IMAGE_VIEW_TYPE_{self._kind.dimensions}D{'_ARRAY' * self._kind.arrayed}"
            return self._owned.create(
                "ImageView",
                image=memory.image,
                viewType=getattr(vk, name),
                format=format,
                subresourceRange=memory.levels(first_level, levels)[0],
            )
        if (count := self.shape.extents[-1]) > (most := self._images.physical.most_buffer_texels):
            raise DeviceError(f"a texel buffer has {count:,} texels, and the limit is {most:,}")
        _, offset, nbytes = self._region
        buffer = buffer_of(self._region)
        return self._owned.create(
            "BufferView", buffer=buffer, format=format, offset=offset, range=nbytes
        )


def _size(shape: ImageShape, kind: _ImageKind, level: int) -> tuple[tuple[int, ...], int]:
    """Vulkan's extent, and the number of layers."""
    extents = shape.extents_of(level)
    own = extents[::-1][: kind.dimensions]
    return (*own, 1, 1)[:3], extents[0] if kind.arrayed else 1


def _described(images: VulkanImages, shape: ImageShape, kind: _ImageKind) -> dict[str, int]:
    """The first arguments of vkGetPhysicalDeviceImageFormatProperties, in order."""
    usage = vk.IMAGE_USAGE_TRANSFER_SRC_BIT | vk.IMAGE_USAGE_TRANSFER_DST_BIT
    for use in ("SAMPLED", "STORAGE"):
        if images.features(shape.format) & getattr(vk, f"FORMAT_FEATURE_{use}_IMAGE_BIT"):
            usage |= getattr(vk, f"IMAGE_USAGE_{use}_BIT")
    return {
        "format": _vulkan_format(shape.format),
        "imageType": getattr(vk, f"IMAGE_TYPE_{kind.dimensions}D"),
        "tiling": vk.IMAGE_TILING_OPTIMAL,
        "usage": usage,
    }


def _excess(images: VulkanImages, shape: ImageShape, kind: _ImageKind) -> str:
    """Why the device cannot have such an image, or nothing. A texel buffer is checked later."""
    if not kind.dimensions:
        return ""
    most, physical = vk.struct("ImageFormatProperties"), images.physical
    arguments = _described(images, shape, kind).values()
    try:
        vk.GetPhysicalDeviceImageFormatProperties(physical.handle, *arguments, 0, most)
    except DeviceError:
        return f"{physical.name} has no {kind.dimensions}D images of the format {shape.format.name}"
    extent, layers = _size(shape, kind, 0)
    limits = most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth, most.maxArrayLayers
    names = "width", "height", "depth", "number of layers"
    for name, own, limit in zip(names, (*extent, layers), limits, strict=True):
        if own > limit:
            return f"an image's {name} is {own:,}, and {physical.name} allows {limit:,}"
    return ""


class VulkanImage(Memory):
    """An image with an allocation of its own. An offset into it is the number of a mip level."""

    def __init__(self, images: VulkanImages, shape: ImageShape, kind: _ImageKind) -> None:
        super().__init__(math.prod(shape.extents) * shape.format.nbytes)
        if excess := _excess(images, shape, kind):
            raise DeviceError(excess)
        self._context, self._shape, self._kind = images.context, shape, kind
        context, (extent, self._layers) = images.context, _size(shape, kind, 0)
        context.finish()
        self._owned = OwnedObjects(context.device)
        self.image = self._owned.create(
            "Image",
            **_described(images, shape, kind),
            extent=extent,
            mipLevels=shape.levels,
            arrayLayers=self._layers,
            samples=vk.SAMPLE_COUNT_1_BIT,
        )
        needs = vk.struct("MemoryRequirements")
        vk.GetImageMemoryRequirements(context.device, self.image, needs)
        memory = self._owned.adopt("DeviceMemory", context.device_memory(needs, mapped=False))
        vk.BindImageMemory(context.device, self.image, memory, 0)
        self._make_general()

    def _make_general(self) -> None:
        barrier = vk.struct(
            "ImageMemoryBarrier",
            dstAccessMask=vk.ACCESS_MEMORY_READ_BIT | vk.ACCESS_MEMORY_WRITE_BIT,
            newLayout=vk.IMAGE_LAYOUT_GENERAL,
            image=self.image,
            subresourceRange=self.levels(0, self._shape.levels)[0],
        )
        stage, null = vk.PIPELINE_STAGE_ALL_COMMANDS_BIT, vk.ffi.NULL
        with self._context.submitted() as commands:
            vk.CmdPipelineBarrier(commands.handle, stage, stage, 0, 0, null, 0, null, 1, barrier)

    @property
    def address(self) -> NoReturn:
        raise DeviceError("a Vulkan image has no address")

    def levels(self, first: int, count: int) -> Any:
        fields = vk.IMAGE_ASPECT_COLOR_BIT, first, count, 0, self._layers
        return vk.ffi.new("VkImageSubresourceRange *", fields)

    def clear(self, commands: Handle, level: int) -> None:
        zeros, general = vk.ffi.new("VkClearColorValue *"), vk.IMAGE_LAYOUT_GENERAL
        vk.CmdClearColorImage(commands, self.image, general, zeros, 1, self.levels(level, 1))

    @contextmanager
    def _staged(self, level: int, nbytes: int) -> Iterator[tuple[Region, Any]]:
        """Memory that the host can reach, and the copy between it and a level."""
        self._context.finish()
        extent, layers = _size(self._shape, self._kind, level)
        part = vk.IMAGE_ASPECT_COLOR_BIT, level, 0, layers
        copy = vk.struct("BufferImageCopy", imageSubresource=part, imageExtent=extent)
        with self._context.transfers.borrowed() as scratch:
            yield Region(scratch.reserve(nbytes), 0, nbytes), copy

    def write(self, offset: int, data: Bytes) -> None:
        with self._staged(offset, data.size) as (staging, copy):
            staging.memory.write(0, data)
            places = buffer_of(staging), self.image, vk.IMAGE_LAYOUT_GENERAL
            with self._context.submitted() as commands:
                vk.CmdCopyBufferToImage(commands.handle, *places, 1, copy)

    def read(self, offset: int, into: Bytes) -> None:
        with self._staged(offset, into.size) as (staging, copy):
            places = self.image, vk.IMAGE_LAYOUT_GENERAL, buffer_of(staging)
            with self._context.submitted() as commands:
                vk.CmdCopyImageToBuffer(commands.handle, *places, 1, copy)
            staging.memory.read(0, into)
