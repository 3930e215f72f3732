"""The memory that a module's functions share: its constants, its parameters and one arena."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np

from halbuild.errors import UsageError
from halbuild.model.layout import Binding, Dtype
from halbuild.package.archive import Package
from halbuild.runtime.commands import Bytes, Memory, Region
from halbuild.runtime.device import Device
from halbuild.runtime.dtypes import NUMPY
from halbuild.runtime.image import Image
from halbuild.runtime.image_bindings import copied_for


class Resources:
    def __init__(
        self,
        package: Package,
        device: Device,
        parameters: Mapping[str, Bytes],
        on_move: Callable[[], None],
    ) -> None:
        """`on_move` must drop every reference to the arena and the parameters."""
        self._package, self._device, self._on_move = package, device, on_move
        self._constants = {constant.name: constant for constant in package.manifest.constants}
        self._mapped_parameters = dict(parameters)
        self._parameters: dict[str, Memory] = {}
        self._mappings: dict[int, Bytes] = {}
        self._pools: dict[int, Memory] = {}
        self._images: dict[tuple[object, ...], Image] = {}
        self._arena: Memory | None = None

    def replace_parameters(self, mapped: Mapping[str, Bytes]) -> None:
        self._mapped_parameters |= mapped
        self._parameters = {n: held for n, held in self._parameters.items() if n not in mapped}
        self._on_move()

    def parameter(self, name: str) -> Region:
        """A parameter reaches the device once, when it is first needed."""
        if name not in self._parameters:
            if name not in self._mapped_parameters:
                hint = 'name its file, as in `load(path, parameters="model.safetensors")`, or with'
                message = f"the parameter '{name}' was not loaded"
                raise UsageError(message, hint=f"{hint} `--parameters`")
            self._parameters[name] = self._device.hold(self._mapped_parameters[name])
            del self._mapped_parameters[name]
        return Region(self._parameters[name], 0, self._parameters[name].nbytes)

    def constant(self, name: str) -> Region:
        """A pool reaches the device once, when the first of its constants is needed."""
        constant = self._constants[name]
        if constant.pool not in self._pools:
            self._pools[constant.pool] = self._device.hold(self._mapped(constant.pool))
            del self._mappings[constant.pool]  # A GPU has its own copy now.
        return Region(self._pools[constant.pool], constant.offset, constant.bytes)

    def constant_image(self, name: str, binding: Binding) -> Image:
        """A constant is copied once for each type of image as which it is bound."""
        if (key := (name, binding.image, binding.image_kind)) not in self._images:
            constant = self._constants[name]
            data = self._mapped(constant.pool)[constant.offset :][: constant.bytes]
            array = data.view(NUMPY[cast(Dtype, constant.dtype)]).reshape(constant.shape)
            self._images[key] = copied_for(self._device, binding, array)
        return self._images[key]

    def _mapped(self, pool: int) -> Bytes:
        """Mapping a pool reads all of it, to check its CRC."""
        if pool not in self._mappings:
            binary = self._package.manifest.constant_pools[pool].binary
            self._mappings[pool] = np.frombuffer(self._package.map(binary), np.uint8)
        return self._mappings[pool]

    def arena(self, nbytes: int) -> Memory:
        """Calls take turns, so one arena serves them all. It grows to the largest."""
        # An empty transient at the very end still needs an address inside.
        if self._arena is None or self._arena.nbytes <= nbytes:
            self._arena = None
            self._on_move()
            self._arena = self._device.allocate(nbytes + 1)
        return self._arena

    def release(self) -> None:
        self._mappings, self._pools, self._images = {}, {}, {}
        self._mapped_parameters, self._parameters = {}, {}
        self._arena = None
        self._on_move()
