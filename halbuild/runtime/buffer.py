"""Arrays that stay on a device between dispatches."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from halbuild.errors import UsageError
from halbuild.runtime import dlpack
from halbuild.runtime.commands import Memory, Region, as_bytes
from halbuild.runtime.dtypes import without_note
from halbuild.runtime.image import Image

if TYPE_CHECKING:
    from halbuild.runtime.device import Device


@dataclass(frozen=True, eq=False, repr=False)
class Buffer:
    """A C-contiguous array in device memory. Get one from a device's `upload` or `empty`."""

    device: "Device"
    memory: Memory
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read_only: bool = False
    """It is over another library's tensor, which must not change."""
    region: Region = field(init=False)

    def __post_init__(self) -> None:
        nbytes = math.prod(self.shape) * self.dtype.itemsize
        object.__setattr__(self, "region", Region(self.memory, self.offset, nbytes))

    @classmethod
    def allocate(cls, device: "Device", shape: int | Sequence[int], dtype: DTypeLike) -> Self:
        shape, dtype = tuple(map(operator.index, np.atleast_1d(shape))), np.dtype(dtype)
        nbytes = math.prod(shape) * dtype.itemsize
        if any(length < 0 for length in shape) or nbytes >= 2**62:
            raise UsageError(f"a buffer cannot have the shape {shape}")
        if problem := dtype_problem(dtype):
            raise UsageError(f"a buffer cannot hold {problem}")
        with device.lock:
            return cls(device, device.allocate(max(1, nbytes)), 0, shape, dtype)

    @property
    def nbytes(self) -> int:
        return self.region.nbytes

    @property
    def address(self) -> int:
        """Where it starts on the device, for kernels that take pointers."""
        self.device.check_process()
        self.memory.expose()
        return self.memory.address + self.offset

    def write(self, array: ArrayLike) -> None:
        """Replace the contents with an array of the same shape and dtype."""
        if self.read_only:
            raise UsageError(f"cannot write to {self!r}, which is read-only")
        array = dlpack.on_host(array)
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise UsageError(f"cannot write {array.dtype}{list(array.shape)} to {self!r}")
        if array.nbytes:
            with self.device.lock:
                self.device.wait()
                self.memory.write(self.offset, as_bytes(np.asarray(array, order="C")))

    def numpy(self) -> NDArray[Any]:
        """A copy of the contents."""
        array = np.empty(self.shape, without_note(self.dtype))
        with self.device.lock:
            self.device.wait()
            if array.nbytes:
                self.memory.read(self.offset, as_bytes(array))
        return array

    def texels(self, format: str) -> Image:
        """The same memory as a texel buffer of this format."""
        return Image.over(self, format)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a device buffer cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> dlpack.Place:
        return self.memory.place

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: dlpack.Place | None = None,
        copy: bool | None = None,
    ) -> object:
        """A capsule for another library's `from_dlpack`, as the array API standard defines it."""
        place, start = self.memory.place, self.memory.shared_address
        wanted = place if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
        if wanted == (dlpack.CPU, 0) and (copy or (copy is None and wanted != place)):
            array = self.numpy()
            lent = dlpack.Borrowed(array.ctypes.data, self.shape, None, self.dtype, False, array)
            return dlpack.lend(lent, wanted, max_version, copied=True)
        if copy or wanted != place or start is None:
            wish = "be copied to" if copy else "be shared with a library on"
            raise BufferError(
                f"{self!r} cannot {wish} {dlpack.place_name(wanted)}; `.numpy()` gives a copy"
            )
        self.device.hand_over(stream)
        start += self.offset
        lent = dlpack.Borrowed(start, self.shape, None, self.dtype, self.read_only, self)
        return dlpack.lend(lent, place, max_version, copied=False)

    def __getitem__(self, rows: slice) -> Self:
        """A range along the first axis, which shares this buffer's memory."""
        if not isinstance(rows, slice) or rows.step not in (None, 1) or not self.shape:
            raise UsageError(
                "a buffer can only be sliced along its first axis, without a step",
                hint="`.numpy()` gives an array",
            )
        taken = range(self.shape[0])[rows]
        skipped = taken.start * math.prod(self.shape[1:]) * self.dtype.itemsize if taken else 0
        return replace(self, offset=self.offset + skipped, shape=(len(taken), *self.shape[1:]))

    def __repr__(self) -> str:
        return f"<buffer {self.dtype}{list(self.shape)} on {self.device.kind}>"


def dtype_problem(dtype: np.dtype[Any]) -> str | None:
    """Why a kernel cannot use arrays of this type, or None if it can."""
    if dtype.hasobject:
        return "Python objects"
    return None if dtype.isnative else f"numbers in the wrong byte order ({dtype.str})"
