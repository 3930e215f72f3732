"""What code needs of a device, beyond an architecture and its capabilities or CPU features."""

from dataclasses import dataclass

SUBGROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True, order=True)
class MatrixShape:
    """A product of cooperative matrices, or one matrix, which leaves the other fields empty.

    The types have the names of VkComponentTypeKHR, such as `FLOAT16`.
    """

    m: int = 0
    n: int = 0
    k: int = 0
    a: str = ""
    b: str = ""
    c: str = ""
    """Without a `result`, this is an accumulator, which may be either C or the result."""
    result: str = ""
    saturating: bool = False
    scope: int = 3
    """A VkScopeKHR: 3 is a subgroup, and 2 a workgroup."""

    def __str__(self) -> str:
        extents = "x".join(str(extent or "?") for extent in (self.m, self.n, self.k))
        types = {"A": self.a, "B": self.b, "C": self.c, "result": self.result}
        words = [f"{role}={name}" for role, name in types.items() if name]
        words += ["saturating"] * self.saturating + ["workgroup"] * (self.scope == 2)
        return f"{extents} matrices ({' '.join(words)})"


@dataclass(frozen=True)
class Needs:
    """The manifest's variants have the same fields. Each tuple is sorted."""

    device_features: tuple[str, ...] = ()
    device_extensions: tuple[str, ...] = ()
    """Without those that are part of the variant's version of Vulkan."""
    device_properties: tuple[str, ...] = ()
    """What a Vulkan device must have, and cannot be asked to enable."""
    matrix_shapes: tuple[MatrixShape, ...] = ()
    driver_version: int = 0
    """The oldest CUDA driver that reads the PTX, as `cuDriverGetVersion` gives it."""
