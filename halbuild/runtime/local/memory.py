"""Memory that CPU kernels can use."""

from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from halbuild.errors import DeviceError
from halbuild.runtime import dlpack
from halbuild.runtime.commands import Bytes, Memory

_CACHE_LINE = 64


class HostMemory(Memory):
    place = dlpack.CPU, 0

    def __init__(self, data: Bytes) -> None:
        super().__init__(data.nbytes)
        self.data = data
        self._address = self.shared_address = data.ctypes.data

    @classmethod
    def allocate(cls, nbytes: int) -> Self:
        try:
            padded = np.empty(nbytes + _CACHE_LINE, np.uint8)
        except (MemoryError, ValueError):
            raise DeviceError(f"cannot allocate {nbytes} bytes: out of memory") from None
        return cls(padded[-padded.ctypes.data % _CACHE_LINE :][:nbytes])

    def expose(self) -> None:
        _exposed[self.serial] = self

    @property
    def address(self) -> int:
        return self._address

    def write(self, offset: int, data: Bytes) -> None:
        self.data[offset : offset + data.size] = data

    def read(self, offset: int, into: Bytes) -> None:
        into[:] = self.data[offset : offset + into.size]


_exposed: WeakValueDictionary[int, HostMemory] = WeakValueDictionary()


def addressed_memories() -> list[HostMemory]:
    """The memories whose addresses a user has asked for, and so may have given to a kernel."""
    references = _exposed.valuerefs()  # This is a copy, since another thread may add to them.
    return [memory for reference in references if (memory := reference())]
