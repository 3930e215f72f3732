"""Checking the images and samplers that a caller binds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import UsageError
from halbuild.model.images import Sampler, image_mismatch
from halbuild.model.layout import Binding, Layout
from halbuild.runtime.buffer import Buffer
from halbuild.runtime.device import Device
from halbuild.runtime.image import Image, SampledImage, driver_of
from halbuild.runtime.image_driver import ImageRegion, ImageView, Texels
from halbuild.runtime.texel_arrays import format_at, shape_at


def copied_for(device: Device, binding: Binding, array: NDArray[Any]) -> Image:
    """An image with the bits of an array, as a binding takes them."""
    image = Image.allocate(device, shape_at(binding, array.dtype, array.shape))
    device.wait()  # A launch may still be writing the array, which `reshape` may copy.
    image.write(array.reshape(image.shape))
    return image


class ImageBinder:
    """Makes the arguments of one submission. Its errors follow the name of a binding."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._kinds: dict[Texels, str] = {}
        self._copies: dict[int, Image] = {}
        self._written: dict[Image, NDArray[Any]] = {}

    def region(self, layout: Layout, binding: Binding, value: object) -> ImageRegion:
        with self._device.lock:
            if binding.type == "sampler":
                return self._sampler(layout, value)
            if isinstance(value, SampledImage):
                return self._view(binding, value.image, value.sampler)
            return self._view(binding, self._image(binding, value), None)

    def download(self) -> None:
        """Update the arrays that stood for images which the kernel may have written."""
        for image, array in self._written.items():
            array[...] = image.numpy().reshape(array.shape)

    def _sampler(self, layout: Layout, value: object) -> ImageRegion:
        if not isinstance(value, Sampler):
            hint = "make one with `module.device.sampler`"
            raise UsageError(f"must be a sampler, not {type(value).__name__}", hint=hint)
        images = (b.image for b in layout.bindings if b.type == "sampled-image" and b.image)
        for_integers = all(image.sampled_type != "f32" for image in images)
        return driver_of(self._device).sampler(value, for_integers=for_integers)

    def _image(self, binding: Binding, value: object) -> Image:
        if isinstance(value, Image):
            return value
        if isinstance(value, Buffer) and binding.is_texel_buffer:
            return value.texels(format_at(binding, value.dtype, value.shape).name)
        if not isinstance(value, np.ndarray):
            raise UsageError(
                f"is a {binding.type}, and must be an image, not {type(value).__name__}",
                hint="make one with `module.device.image`",
            )
        if not (binding.read_only or value.flags.writeable):
            raise UsageError("may be written by the kernel, but the array is read-only")
        if id(value) not in self._copies:
            self._copies[id(value)] = copied_for(self._device, binding, value)
        if not binding.read_only:
            self._written[self._copies[id(value)]] = value
        return self._copies[id(value)]

    def _view(self, binding: Binding, image: Image, sampler: Sampler | None) -> ImageRegion:
        if image.device is not self._device:
            hint = "make it with `module.device.image`"
            raise UsageError(f"is an image of another device, {image.device}", hint=hint)
        if problem := image_mismatch(binding, image.texels.shape, sampler):
            raise UsageError(problem)
        if image.read_only and not binding.read_only:
            raise UsageError("may be written by the kernel, but the tensor is read-only")
        if image.is_in_buffer and not binding.is_texel_buffer:
            raise UsageError(f"is a {binding.type}, and cannot be the texels of a buffer")
        # To Vulkan, an image is of one kind at a time.
        if self._kinds.setdefault(image.texels, binding.image_kind) != binding.image_kind:
            raise UsageError("is an image that another binding takes as another kind")
        if binding.has_sampler:
            sampler = sampler or Sampler()
        has_levels = binding.type != "storage-image" and (sampler is None or sampler.normalized)
        view = ImageView(binding, image.first_level, image.levels if has_levels else 1, sampler)
        return image.texels.region(view)
