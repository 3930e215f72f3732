"""The types that the runtime and every driver share: memory, kernels and commands."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from halbuild.model.program import aligned
from halbuild.package.manifest import Export
from halbuild.runtime import dlpack

T = TypeVar("T")

Bytes = NDArray[np.uint8]
"""A flat view of an array's memory."""

Grid = tuple[int, int, int]

_SCRATCH_GRANULE = 1 << 20
_serials = itertools.count()


class Memory(ABC):
    """An allocation on a device. It is freed with its last reference."""

    place: dlpack.Place = dlpack.EXTENSION, 0
    """Where DLPack would say that it is."""
    shared_address: int | None = None
    """Its address in that place, if other libraries can use it. Two memories may then overlap."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes
        self.serial = next(_serials)
        """Identifies the allocation without keeping it alive. A driver's handles are reused."""

    @property
    @abstractmethod
    def address(self) -> int:
        """The address at which a kernel sees the allocation."""

    def expose(self) -> None:  # noqa: B027
        """A user has the address, so from now on a kernel may reach the memory with no binding."""

    @abstractmethod
    def write(self, offset: int, data: Bytes) -> None: ...

    @abstractmethod
    def read(self, offset: int, into: Bytes) -> None: ...


class Region(NamedTuple):
    memory: Memory
    offset: int
    nbytes: int


class HostArray(NamedTuple):
    """Host memory that a device borrows for one run."""

    data: Bytes
    upload: bool
    """Whether the kernels must see what it holds now."""
    download: bool
    """Whether the host must see what the kernels leave in it."""


Argument = Region | HostArray


@dataclass(frozen=True, eq=False)
class Kernel:
    """An export that is ready to launch. Each driver adds its own handles."""

    export: Export


class Launch(NamedTuple):
    kernel: Kernel
    workgroups: Grid
    """No count is zero."""
    bindings: tuple[Region | int, ...]
    """One for each descriptor. A number is an index into the arguments of each run."""
    constants: bytes | int
    """A number is an index into the constants of each run."""


class CheckedLaunch(Launch):
    """A checked kernel's launch in a function. Plug-in devices rely on `Launch`'s four fields."""

    unwritten: tuple[Region | int, ...] = ()
    """The whole tensors that it is the first to bind, and that nothing has written yet."""


class Zero(NamedTuple):
    """Fills a binding with zeros."""

    binding: Region | int
    nbytes: int
    """The binding's size, which is not zero."""


Command = Launch | Zero

Waves = Sequence[Sequence[Command]]
"""Commands in one wave are independent. There is a barrier between waves."""


class Recording(ABC):
    """Waves in the form that a device runs fastest. It can be run any number of times."""

    @abstractmethod
    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        """Make one submission and wait for it. The caller holds the device's lock."""

    def start(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        """As `run`, but a driver that can need not wait. It then keeps the arguments alive, runs
        all work in order, and overrides `Device.wait`."""
        self.run(arguments, constants)

    def launcher(self, arguments: Sequence[Argument]) -> Callable[[bytes], None]:
        """`start` with these arguments and one block of constants, as cheap as a driver can."""
        return lambda block: self.start(arguments, (block,))

    def time(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> float:
        """As `run`, and gives the seconds that it took. A device with a clock of its own leaves out
        the submission, the wait, and the copies of host arrays."""
        start = perf_counter()
        self.run(arguments, constants)
        return perf_counter() - start


class Scratch:
    """Device memory for copies of host arrays.

    One allocation grows to fit the largest run, since allocating costs more than a dispatch.
    """

    def __init__(self, allocate: Callable[[int], Memory], alignment: int) -> None:
        self._allocate = allocate
        self._alignment = alignment
        self._memory: Memory | None = None

    def reserve(self, nbytes: int) -> Memory:
        if self._memory is None or self._memory.nbytes < nbytes:
            self._memory = None  # Free the old allocation first.
            self._memory = self._allocate(aligned(nbytes, _SCRATCH_GRANULE))
        return self._memory

    def place(self, arguments: Sequence[Argument]) -> list[Region]:
        """Where on the device each argument will be. Equal sizes give equal places."""
        offsets = [0]
        for argument in arguments:
            nbytes = argument.data.nbytes if isinstance(argument, HostArray) else 0
            offsets.append(aligned(offsets[-1] + nbytes, self._alignment))
        # The extra byte is for an empty array at the end, which still needs an address.
        return [
            Region(self.reserve(offsets[-1] + 1), offset, argument.data.nbytes)
            if isinstance(argument, HostArray)
            else argument
            for argument, offset in zip(arguments, offsets, strict=False)
        ]


def as_bytes(array: NDArray[np.generic]) -> Bytes:
    """A view of a C-contiguous array."""
    return array.reshape(-1).view(np.uint8)


def resolve(given: T | int, of_run: Sequence[T]) -> T:
    """Look up an indirect binding or block of constants in one run's list."""
    return of_run[given] if isinstance(given, int) else given
