"""A device's primary context, and memory in it."""

import weakref
from collections.abc import Callable
from contextlib import suppress

from halbuild.errors import DeviceError
from halbuild.runtime.commands import Bytes, Memory, Scratch
from halbuild.runtime.cuda.api import Handle, cu

_SCRATCH_ALIGNMENT = 256  # cuMemAlloc aligns as much, which lets a warp's accesses coalesce.


class CudaContext:
    """It is current only inside `with`, so that other CUDA libraries keep their own context."""

    def __init__(self, device: Handle) -> None:
        self.handle = cu.DevicePrimaryCtxRetain(device)
        self.scratch = Scratch(lambda nbytes: CudaMemory(self, nbytes), _SCRATCH_ALIGNMENT)

    def __enter__(self) -> None:
        cu.CtxPushCurrent(self.handle)

    def __exit__(self, *_: object) -> None:
        cu.CtxPopCurrent()

    def release_with(
        self, owner: object, release: Callable[[Handle], None], handle: Handle
    ) -> None:
        """Release a handle when `owner` is collected."""
        weakref.finalize(owner, self._release, release, handle).atexit = False

    def _release(self, release: Callable[[Handle], None], handle: Handle) -> None:
        # After a kernel has faulted every call fails, and that has been reported already.
        with suppress(DeviceError), self:
            release(handle)


class CudaMemory(Memory):
    def __init__(self, context: CudaContext, nbytes: int) -> None:
        super().__init__(nbytes)
        self._context = context
        try:
            with context:
                self._address = int(cu.MemAlloc(nbytes))
        except DeviceError as error:
            message = f"cannot allocate {nbytes} bytes: {error.message}"
            raise DeviceError(message) from None
        context.release_with(self, cu.MemFree, self._address)

    @property
    def address(self) -> int:
        return self._address

    def write(self, offset: int, data: Bytes) -> None:
        with self._context:
            cu.MemcpyHtoD(self._address + offset, data.ctypes.data, data.size)

    def read(self, offset: int, into: Bytes) -> None:
        with self._context:
            cu.MemcpyDtoH(into.ctypes.data, self._address + offset, into.size)
