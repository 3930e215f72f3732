"""An export's interface: what a host must bind and push to dispatch it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

BindingType = Literal[
    "storage",
    "uniform",
    "storage-image",
    "sampled-image",
    "combined-image-sampler",
    "sampler",
    "storage-texel-buffer",
    "uniform-texel-buffer",
    "acceleration-structure",
    "tensor",
]
BindingFlag = Literal["read-only", "indirect"]
"""`indirect`: a function binds it to an input or an output, which changes between calls."""

Dtype = Literal[
    "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f8", "bf16", "f16", "f32", "f64"
]


# Code for CPUs and CUDA is built to assume these, so their drivers must provide them.
BINDING_ALIGNMENT = 16
MOST_DESCRIPTORS = 1 << 16
TABLE_ROW_BYTES = 16
"""An array of descriptors with no size is passed as a table of addresses and sizes."""
CUDA_STATIC_SHARED_BYTES = 48 << 10
"""A CUDA kernel that needs more has only dynamic shared memory, whose size each launch gives."""
CPU_SUBGROUP_SIZE = 8
"""The default. A target or an executable may choose another of `CPU_SUBGROUP_SIZES`."""
CPU_SUBGROUP_SIZES = (4, 8, 16, 32, 64)


def dtype_bytes(dtype: Dtype) -> int:
    """The size of a scalar. A boolean is a 32-bit word, as in Vulkan."""
    return 4 if dtype == "bool" else int(dtype.lstrip("biuf")) // 8


@dataclass(frozen=True)
class ImageType:
    """What a kernel declares of an image or a texel buffer."""

    dimensions: Literal[1, 2, 3] = 2
    arrayed: bool = False
    format: str = ""
    """As GLSL spells it. It is empty if the kernel takes any, as it does of all that it samples."""
    sampled_type: Dtype = "f32"
    write_only: bool = False
    cube: bool = False
    multisampled: bool = False

    @property
    def axes(self) -> int:
        return self.dimensions + self.arrayed

    @property
    def kind(self) -> str:
        shape = "cube" if self.cube else f"{self.dimensions}D"
        return (
            f"{'multisampled ' * self.multisampled}{shape} {'array' if self.arrayed else 'image'}"
        )

    def __str__(self) -> str:
        return f"{'write-only ' * self.write_only}{self.kind} of {self.format or self.sampled_type}"


@dataclass(frozen=True)
class Binding:
    ordinal: int
    type: BindingType = "storage"
    flags: tuple[BindingFlag, ...] = ()
    set: int = 0
    count: int = 1
    """The length of an array of descriptors; 0 if the host chooses it."""
    name: str = ""
    dtype: Dtype | None = None
    """For a buffer whose scalars are all of one type, that type."""
    min_bytes: int = 0
    """For a buffer that the kernel uses, the size of its block without any open-ended array."""
    image: ImageType | None = None
    """For an image or a texel buffer, its type, unless the kernel declares it as several."""

    @property
    def is_buffer(self) -> bool:
        return self.type in ("storage", "uniform")

    @property
    def is_texel_buffer(self) -> bool:
        return self.type.endswith("texel-buffer")

    @property
    def has_texels(self) -> bool:
        return "image" in self.type or self.is_texel_buffer

    @property
    def has_sampler(self) -> bool:
        return self.type.endswith("sampler")

    @property
    def image_kind(self) -> str:
        """Vulkan has an image as one kind at a time. It is empty if the type is not known."""
        return "texel buffer" if self.is_texel_buffer else self.image.kind if self.image else ""

    @property
    def unbindable(self) -> str:
        """What it is, if the runtime cannot bind that; or else nothing."""
        if self.image and (self.image.cube or self.image.multisampled):
            return self.image.kind
        is_known = self.is_buffer or self.type == "sampler" or self.image
        return "" if is_known else self.type + " of no single type" * self.has_texels

    @property
    def slot(self) -> tuple[int, int]:
        return self.set, self.ordinal

    @property
    def is_open(self) -> bool:
        """Whether it is an array of descriptors with no size."""
        return not self.count

    @property
    def read_only(self) -> bool:
        return "read-only" in self.flags

    @property
    def label(self) -> str:
        return f"{self} ('{self.name}')" if self.name else str(self)

    def __str__(self) -> str:
        return f"binding {self.ordinal}" + (f" of set {self.set}" if self.set else "")


@dataclass(frozen=True)
class ChosenArray(Binding):
    """An array of descriptors with no size, whose `count` a dispatch has chosen."""

    @property
    def is_open(self) -> bool:
        return True


@dataclass(frozen=True)
class PushConstant:
    """A scalar, or an array of scalars with NumPy's `shape` and `strides`.

    Members of nested structs are named by their path, such as `tiles[1].width`.
    """

    name: str
    dtype: Dtype
    offset: int
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    @property
    def end(self) -> int:
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return self.offset + last + dtype_bytes(self.dtype)


@dataclass(frozen=True)
class Layout:
    constant_count: int = 0
    """The size of the push constants, in 32-bit words."""
    bindings: tuple[Binding, ...] = ()
    """In ascending order of set, then ordinal: the order in which a dispatch lists its buffers."""
    push_constants: tuple[PushConstant, ...] = ()

    @property
    def descriptors(self) -> list[Binding]:
        """The bindings, with an array of descriptors repeated for each of its elements.

        An array with no size counts once, since a kernel is given one table for it.
        """
        return [binding for binding in self.bindings for _ in range(binding.count or 1)]

    def with_lengths(self, lengths: Sequence[int]) -> Self:
        """The layout of a dispatch that binds so many descriptors at each binding, or else one."""
        lengths = lengths or [1] * len(self.bindings)
        bindings = (
            binding if binding.count else replace(ChosenArray(**vars(binding)), count=lengths[n])
            for n, binding in enumerate(self.bindings)
        )
        return replace(self, bindings=tuple(bindings))

    def without_lengths(self) -> Self:
        """The layout that the kernel was built for."""
        bindings = (
            replace(Binding(**vars(each)), count=0) if each.is_open else each
            for each in self.bindings
        )
        return replace(self, bindings=tuple(bindings))

    @property
    def has_open_arrays(self) -> bool:
        return any(binding.is_open for binding in self.bindings)


def word_count(push_constants: tuple[PushConstant, ...]) -> int:
    """How many 32-bit words hold these push constants."""
    return (max((constant.end for constant in push_constants), default=0) + 3) // 4


@dataclass(frozen=True)
class SpecConstant:
    """A specialisation constant that the host may still set."""

    id: int
    name: str
    dtype: Dtype
    default: bool | int | float | None
    """None if it is infinite or not a number, which JSON cannot say."""
