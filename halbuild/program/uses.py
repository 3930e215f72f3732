"""What kernels expect of the tensors and constants that functions bind."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from halbuild.errors import UsageError
from halbuild.model.images import Sampler, image_mismatch
from halbuild.model.layout import Binding, Dtype
from halbuild.runtime.dtypes import NUMPY, are_different_floats, name_of
from halbuild.runtime.texel_arrays import shape_at


@dataclass(frozen=True)
class Use:
    """A resource at a binding. It names no export, so that renaming one writes no pool again."""

    resource: str
    dtype: Dtype | None
    min_bytes: int
    image_binding: Binding | None = None
    """For an image, a binding of the same type that has no name or place."""
    sampler: Sampler | None = None

    @classmethod
    def of(cls, resource: str, binding: Binding) -> Self:
        return cls(resource, binding.dtype, binding.min_bytes)

    @classmethod
    def of_image(cls, resource: str, binding: Binding, sampler: Sampler | None) -> Self:
        return cls(resource, None, 0, Binding(0, binding.type, image=binding.image), sampler)

    def image_error(self, dtype: str, shape: tuple[int, ...]) -> str | None:
        """Why a constant cannot be the image that its binding takes."""
        if not (binding := self.image_binding):
            return None
        stored = np.dtype(NUMPY.get(cast(Dtype, dtype), "uint8"))
        try:
            if name_of(stored) == dtype:
                problem = image_mismatch(binding, shape_at(binding, stored, shape), self.sampler)
            else:  # NumPy holds only the bits of this type.
                problem = f"takes an image, and no image format has texels of {dtype}"
        except UsageError as error:
            problem = error.message
        return f"the binding of '{self.resource}' {problem}" if problem else None

    def type_warning(self, dtype: str) -> str | None:
        """Kernels often read an array as integers, but one float type as another is a slip."""
        if not are_different_floats(dtype, self.dtype):
            return None
        return f"'{self.resource}' is of type {dtype}, and the kernel takes it as {self.dtype}"

    def size_error(self, nbytes: int) -> str | None:
        if nbytes >= self.min_bytes:
            return None
        return (
            f"'{self.resource}' has {nbytes} bytes, and the kernel needs at least {self.min_bytes}"
        )
