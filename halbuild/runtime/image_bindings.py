"""Checking the images and samplers that a caller binds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import UsageError
from halbuild.model.images import Sampler, image_mismatch, texel_format
from halbuild.model.layout import Binding, Layout
from halbuild.runtime.buffer import Buffer
from halbuild.runtime.device import Device
from halbuild.runtime.dtypes import NUMPY
from halbuild.runtime.image import Image, SampledImage, driver_of
from halbuild.runtime.image_driver import ImageRegion, ImageView, Texels
from halbuild.runtime.texel_arrays import natural_format


class ImageBinder:
    """Makes the arguments of one submission. Its errors follow the name of a binding."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._kinds: dict[Texels, tuple[str, bool]] = {}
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
            array[...] = image.numpy()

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
            return value.texels(_format_for(binding, value.dtype, value.shape))
        if not isinstance(value, np.ndarray):
            raise UsageError(
                f"is a {binding.type}, and must be an image, not {type(value).__name__}",
                hint="make one with `module.device.image`",
            )
        if not (binding.read_only or value.flags.writeable):
            raise UsageError("may be written by the kernel, but the array is read-only")
        format = _format_for(binding, value.dtype, value.shape)
        if id(value) not in self._copies:
            try:
                self._copies[id(value)] = self._device.image(value, format)
            except UsageError as error:
                raise _of_binding(error) from None
        if not binding.read_only:
            self._written[self._copies[id(value)]] = value
        return self._copies[id(value)]

    def _view(self, binding: Binding, image: Image, sampler: Sampler | None) -> ImageRegion:
        if image.device is not self._device:
            hint = "make it with `module.device.image`"
            raise UsageError(f"is an image of another device, {image.device}", hint=hint)
        if problem := image_mismatch(binding, image.texels.shape, sampler):
            raise UsageError(problem)
        if image.is_in_buffer and not binding.is_texel_buffer:
            raise UsageError(f"is a {binding.type}, and cannot be the texels of a buffer")
        # To Vulkan, an image is of one kind at a time.
        kind = binding.image.kind if binding.image else "", binding.is_texel_buffer
        if self._kinds.setdefault(image.texels, kind) != kind:
            raise UsageError("is an image that another binding takes as another kind")
        if binding.has_sampler:
            sampler = sampler or Sampler()
        has_levels = binding.type != "storage-image" and (sampler is None or sampler.normalized)
        view = ImageView(binding, image.first_level, image.levels if has_levels else 1, sampler)
        return image.texels.region(view)


def _format_for(binding: Binding, dtype: np.dtype[Any], shape: Sequence[int]) -> str:
    """The format as which a binding takes an array or a buffer, whose bits stay as they are."""
    if (wanted := binding.image) and wanted.format:
        if dtype != (stored := NUMPY[texel_format(wanted.format).dtype]):
            raise UsageError(
                f"is declared as {wanted.format}, which is stored as {stored}, not {dtype}",
                hint=f'`module.device.image(array, format="{wanted.format}")` converts an array',
            )
        return wanted.format
    channels = shape[-1] if len(shape) > (wanted.axes if wanted else 2) else 1
    try:
        return natural_format(dtype, channels, wanted.sampled_type if wanted else None).name
    except UsageError as error:
        raise _of_binding(error) from None


def _of_binding(error: UsageError) -> UsageError:
    (fault,) = error.diagnostics
    return UsageError(f"takes an image, and {fault.message}", hint=fault.hint)
