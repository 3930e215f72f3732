"""Modules that each serve one test."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from halbuild.errors import UsageError, suggest
from halbuild.model.program import ParameterTensor
from halbuild.package.manifest import Export
from halbuild.runtime import Device, Module
from halbuild.runtime.commands import Bytes
from halbuild.runtime.dtypes import NUMPY
from halbuild.runtime.weights.parameters import ParameterFiles, map_parameters


class SharingModule(Module):
    """Such modules share their loaded binaries, since thousands of tests may have one library."""

    def with_parameters(self, given: ParameterFiles | Mapping[str, ArrayLike]) -> Self:
        wanted = self.manifest.parameters
        if isinstance(given, Mapping):
            mapped = {each.name: _bytes_of(each, given) for each in wanted}
        else:
            mapped = map_parameters(wanted, given)
        return type(self)(self._package, self.device, self._chooser, mapped)

    def _load(self, export: Export, binary: bytes) -> object:
        return _loaded(self.device, binary)


def _bytes_of(parameter: ParameterTensor, arrays: Mapping[str, ArrayLike]) -> Bytes:
    if parameter.key not in arrays:
        hint = suggest(parameter.key, arrays, otherwise="")
        raise UsageError(f"there is no array for the parameter '{parameter.key}'", hint=hint)
    array, shape = np.asarray(arrays[parameter.key], order="C"), parameter.lengths({})
    if (array.dtype, array.shape) != (np.dtype(NUMPY[parameter.dtype]), tuple(shape)):
        raise UsageError(
            f"'{parameter.key}' is {array.dtype}{list(array.shape)}, and the function needs "
            f"{parameter.dtype}{list(shape)}"
        )
    return array.reshape(-1).view(np.uint8)


@lru_cache(maxsize=4)
def _loaded(device: Device, binary: bytes) -> object:
    return device.load(binary)
