"""The images of a function's calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from halbuild.errors import UsageError
from halbuild.model.images import ImageShape, Sampler, texel_format
from halbuild.model.layout import Binding, Layout
from halbuild.package import manifest
from halbuild.runtime.abi import BoundCall
from halbuild.runtime.device import Device
from halbuild.runtime.image import Image, SampledImage
from halbuild.runtime.image_bindings import ImageBinder
from halbuild.runtime.image_driver import ImageRegion


class ImageUse(NamedTuple):
    """An image or a sampler at a descriptor. Each is an argument of the function's recordings."""

    name: str
    layout: Layout
    binding: Binding
    sampler: Sampler | None


class FunctionImages:
    """Images are not in the arena, since a Vulkan image is not plain memory. The transients of the
    last call, and its copies of arrays, are kept for the next. Callers hold the device's lock."""

    def __init__(
        self, function: manifest.Function, device: Device, constant: Callable[[str, Binding], Image]
    ) -> None:
        self._function, self._device, self._constant = function, device, constant
        self._kept: dict[tuple[ImageShape, str, int], Image] = {}
        self._images: dict[str, Image] = {}

    def release(self) -> None:
        self._kept, self._images = {}, {}

    def regions(self, call: BoundCall, uses: Sequence[ImageUse]) -> list[ImageRegion]:
        """Gives each tensor an image, and uploads the arrays."""
        kinds = {use.name: use.binding.image_kind for use in uses}
        given = {name: value for name, value in call.images.items() if isinstance(value, Image)}
        self._images = given | dict(self._lent(call, kinds, given))
        for tensor in self._function.signature.tensors:
            is_empty = tensor.zeroed or tensor.name in call.unwritten
            if tensor.name in self._images.keys() - given.keys() and not is_empty:
                self._images[tensor.name].write(call.images[tensor.name])
        binder = ImageBinder(self._device)
        return [self._region(binder, use) for use in uses]

    def download(self, call: BoundCall) -> None:
        images, self._images = self._images, {}
        for tensor in (*self._function.inouts, *self._function.outputs):
            if isinstance(array := call.images.get(tensor.name), np.ndarray):
                array[...] = images[tensor.name].numpy()

    def _region(self, binder: ImageBinder, use: ImageUse) -> ImageRegion:
        try:
            value: object = use.sampler
            if use.name:
                image = self._images.get(use.name) or self._constant(use.name, use.binding)
                value = SampledImage(image, use.sampler) if use.sampler else image
            return binder.region(use.layout, use.binding, value)
        except UsageError as error:
            raise UsageError(f"{use.binding.label}, with '{use.name}', {error.message}") from None

    def _lent(
        self, call: BoundCall, kinds: Mapping[str, str], given: Mapping[str, Image]
    ) -> Iterator[tuple[str, Image]]:
        """Transients of one shape share an image if their lifetimes do not meet."""
        function, whole_call = self._function, (0, len(self._function.waves))
        lives = [(tensor, whole_call) for tensor in function.signature.tensors]
        lives += sorted(((t.tensor, t.waves) for t in function.transients), key=lambda t: t[1])
        earlier, self._kept = self._kept, {}
        busy_until: dict[tuple[ImageShape, str, int], int] = {}
        for tensor, (first, last) in lives:
            if tensor.name in kinds and tensor.name not in given:
                shape = ImageShape(texel_format(tensor.format), tensor.lengths(call.numbers)[:-1])
                key = shape, kinds[tensor.name], 0
                while busy_until.get(key, -1) >= first:
                    key = shape, key[1], key[2] + 1
                if key not in busy_until:
                    self._kept[key] = earlier.get(key) or Image.allocate(self._device, shape)
                busy_until[key] = last
                yield tensor.name, self._kept[key]
