"""What kernels expect of the tensors and constants that functions bind."""

from dataclasses import dataclass
from typing import Self

from halbuild.model.layout import Binding, Dtype
from halbuild.runtime.dtypes import are_different_floats


@dataclass(frozen=True)
class Use:
    """A resource at a binding. It names no export, so that renaming one writes no pool again."""

    resource: str
    dtype: Dtype | None
    min_bytes: int

    @classmethod
    def of(cls, resource: str, binding: Binding) -> Self:
        return cls(resource, binding.dtype, binding.min_bytes)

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
