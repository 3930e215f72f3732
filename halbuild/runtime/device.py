"""The base class of drivers, and a device's limits."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import ClassVar, TypeVarTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from halbuild.errors import DeviceError, UsageError
from halbuild.host.fork import PerProcess, process_id
from halbuild.model.images import Sampler, texel_format
from halbuild.package.manifest import Export, Variant
from halbuild.runtime import dlpack, tensors
from halbuild.runtime.buffer import Buffer
from halbuild.runtime.commands import Argument, Bytes, Grid, Kernel, Memory, Recording, Waves
from halbuild.runtime.dtypes import NUMPY
from halbuild.runtime.image import Image, checked_sampler, checked_shape
from halbuild.runtime.image_driver import ImageDriver
from halbuild.runtime.subgroups import SubgroupRange

Ts = TypeVarTuple("Ts")

UNLIMITED = 2**32 - 1

Specialization = Mapping[str | int, bool | int | float]
"""A constant's name or id -> its value."""

FORK_HINT = (
    "use multiprocessing's 'spawn' or 'forkserver' start method, or open the device only after "
    "forking"
)
_driver_processes: dict[str, int] = {}
"""A kind of device -> the process that started its driver."""


@dataclass
class _Turns:
    lock: AbstractContextManager[object] = field(default_factory=threading.RLock)
    running: bool = False


@dataclass(frozen=True)
class Limits:
    alignment: int = 16
    """A binding's offset in its allocation must be a multiple of this."""
    workgroup_count: Grid = (UNLIMITED,) * 3
    workgroup_size: Grid = (UNLIMITED,) * 3
    invocations: int = UNLIMITED
    shared_bytes: int = UNLIMITED
    push_bytes: int = UNLIMITED
    descriptor_sets: int = UNLIMITED
    storage_bindings: int = UNLIMITED
    uniform_bindings: int = UNLIMITED
    storage_bytes: int = 2**63
    uniform_bytes: int = 2**63
    storage_images: int = UNLIMITED
    sampled_images: int = UNLIMITED
    samplers: int = UNLIMITED

    def exceeded_by(self, export: Export) -> Iterator[str]:
        """What a kernel needs beyond these limits."""
        (x, y, z), bindings = export.workgroup_size, export.layout.bindings

        def count(*types: str) -> int:
            return sum(binding.count for binding in bindings if binding.type in types)

        sampled = count("sampled-image", "combined-image-sampler", "uniform-texel-buffer")

        for needed, limit, what in (
            (x * y * z, self.invocations, "invocations in a workgroup"),
            (x, self.workgroup_size[0], "invocations along x"),
            (y, self.workgroup_size[1], "invocations along y"),
            (z, self.workgroup_size[2], "invocations along z"),
            (export.shared_bytes, self.shared_bytes, "bytes of shared memory"),
            (4 * export.layout.constant_count, self.push_bytes, "bytes of push constants"),
            (bindings[-1].set + 1 if bindings else 0, self.descriptor_sets, "descriptor sets"),
            (count("storage"), self.storage_bindings, "storage buffers"),
            (count("uniform"), self.uniform_bindings, "uniform buffers"),
            (count("storage-image", "storage-texel-buffer"), self.storage_images, "storage images"),
            (sampled, self.sampled_images, "sampled images"),
            (count("sampler", "combined-image-sampler"), self.samplers, "samplers"),
        ):
            if needed > limit:
                yield f"{needed} {what} (the limit is {limit})"


class Device(ABC):
    """Something that runs kernels. Register a subclass in the entry-point group `halbuild.devices`.

    The constructor takes a selector, which is whatever follows the colon in a name such as
    `vulkan:1`, and raises `DeviceError` if there is no such device. It asks the device all that
    choosing a variant will need, so that no query is made twice.
    """

    kind: ClassVar[str]
    """The name under which it is registered."""
    images: ImageDriver | None = None
    """A device without one runs only the kernels that bind nothing but buffers."""
    driver = ""
    """A text that changes with the driver. Tests run again when it or the device's name does."""

    def __init__(self, name: str, subgroup_size: int, limits: Limits) -> None:
        self.name = name
        self.subgroup_size = subgroup_size
        self.subgroup_range = SubgroupRange()
        self.limits = limits
        self._turns = PerProcess(_Turns)

    @property
    def lock(self) -> AbstractContextManager[object]:
        """Held during a run. Queues, scratch memory and worker threads serve one at a time."""
        self.check_process()
        return self._turns.get().lock

    def claim_driver(self) -> None:
        """Call this once a driver has started that does not work in a forked child."""
        _driver_processes[self.kind] = process_id()

    def check_process(self) -> None:
        if _driver_processes.get(self.kind) not in (None, process_id()):
            raise DeviceError(
                f"the {self.kind} driver was started before this process was forked, and works "
                "only in the process that started it",
                hint=FORK_HINT,
            )

    def run_recording(
        self, recording: Recording, arguments: Sequence[Argument], constants: Sequence[bytes] = ()
    ) -> None:
        self.in_turn(recording.run, arguments, constants)

    def in_turn(self, submit: Callable[[*Ts], None], *arguments: *Ts) -> None:
        """Submit work under the lock. Only a signal handler can then find a run under way."""
        self.check_process()
        with (turns := self._turns.get()).lock:
            if turns.running:
                raise UsageError(f"a signal handler cannot dispatch on {self} during a dispatch")
            try:
                turns.running = True
                submit(*arguments)
            finally:
                turns.running = False

    def wait(self) -> None:  # noqa: B027
        """Wait for every launch so far, and raise the error of the first that failed."""

    def using_stream(self, stream: object) -> AbstractContextManager[None]:
        """A context in which this thread's work goes to a CUDA stream, or to a stream's handle."""
        raise UsageError(f"{self} has no streams")

    def borrow(
        self, tensor: dlpack.SupportsDLPack, place: dlpack.Place
    ) -> tuple[dlpack.Borrowed, Memory] | None:
        """A tensor as this device's memory, or None if the device cannot use what is in `place`."""
        return None

    def hand_over(self, stream: object) -> None:
        """Order a DLPack consumer's work after all launches so far."""
        if stream is not None:
            raise BufferError(f"{self} has no streams")
        self.wait()

    def __str__(self) -> str:
        return f"{self.kind} ({self.name})"

    def __repr__(self) -> str:
        return f"<device {self}>"

    @abstractmethod
    def lacks(self, variant: Variant) -> list[str]:
        """Which of a variant's `architecture`, `requires` and other needs this device lacks."""

    @abstractmethod
    def allocate(self, nbytes: int) -> Memory:
        """Allocate uninitialised memory. `nbytes` is at least 1."""

    @abstractmethod
    def load(self, binary: bytes) -> object:
        """Load a file of a package. The result is only ever passed to `kernel`."""

    @abstractmethod
    def kernel(self, loaded: object, export: Export) -> Kernel: ...

    @abstractmethod
    def record(self, waves: Waves) -> Recording: ...

    def hold(self, data: Bytes) -> Memory:
        """Memory with these contents. It may be the array's own, and so read-only."""
        memory = self.allocate(data.size)
        memory.write(0, data)
        return memory

    def specialize(
        self, binary: bytes, export: Export, values: Specialization
    ) -> tuple[bytes, Export]:
        """Set constants that the build left open."""
        raise UsageError(
            f"the specialisation constants of '{export.name}' were fixed when it was built for "
            f"{self.kind}",
            hint="set them with `specialize:` in the spec, or give a shader's target `jit: true`",
        )

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Buffer:
        """A buffer whose contents are undefined."""
        return Buffer.allocate(self, shape, dtype)

    def upload(self, array: ArrayLike) -> Buffer:
        """A buffer with a copy of an array."""
        array = dlpack.on_host(array)
        buffer = self.empty(array.shape, array.dtype)
        buffer.write(array)
        return buffer

    def from_dlpack(self, tensor: dlpack.SupportsDLPack) -> Buffer:
        """A buffer that shares the memory of another library's tensor, and keeps it alive."""
        if isinstance(tensor, Buffer) and tensor.device is self:
            return tensor
        if not dlpack.is_tensor(tensor):
            raise UsageError(f"a {type(tensor).__name__} does not support DLPack")
        try:
            return tensors.shared(self, tensor, dlpack.place_of(tensor))
        except UsageError as error:
            (fault,) = error.diagnostics
            raise UsageError(f"the tensor {fault.message}", hint=fault.hint) from None

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Buffer:
        return self.upload(np.zeros(shape, dtype))

    def image(
        self, array: ArrayLike, format: str | None = None, *, levels: int = 1, layered: bool = False
    ) -> Image:
        """An image with a copy of an array of `[[depth,] height,] width, channels`.

        `format` is spelt as in GLSL, and by default is the one that holds the array as it is. Each
        of the mip `levels` is made from the one before. If `layered`, the first axis is not halved.
        """
        return Image.of_array(self, array, format, levels, layered)

    def empty_image(
        self, extents: int | Sequence[int], format: str, *, levels: int = 1, layered: bool = False
    ) -> Image:
        """An image of zeros. `extents` are `[[depth,] height,] width`."""
        texel = texel_format(format)
        shape = checked_shape(texel, np.atleast_1d(extents).tolist(), levels, layered)
        zeros = np.broadcast_to(np.zeros((), NUMPY[texel.dtype]), (*shape.extents, texel.channels))
        return self.image(zeros, format, levels=levels, layered=layered)

    def sampler(
        self,
        filter: str = "nearest",
        address: str | Sequence[str] = "clamp",
        *,
        mip_filter: str = "nearest",
        border: str = "transparent",
        normalized: bool = True,
    ) -> Sampler:
        """A sampler. `address` is one mode, or one each for x, y and z."""
        return checked_sampler(filter, address, mip_filter, border, normalized)


def select(kind: str, names: Sequence[str], selector: str) -> int:
    """The index of the first device that a selector fits: by its index, or by part of its name."""
    for index, name in enumerate(names):
        if selector == str(index):
            return index
        if not selector.isdigit() and selector.casefold() in name.casefold():
            return index
    if not names:
        raise DeviceError(f"there is no {kind} device")
    choices = ", ".join(f"{kind}:{index} ({name})" for index, name in enumerate(names))
    raise DeviceError(f"there is no device '{kind}:{selector}'", hint=f"there are {choices}")
