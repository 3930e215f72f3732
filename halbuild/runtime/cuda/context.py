"""A device's primary context, and memory in it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from halbuild.errors import DeviceError
from halbuild.runtime.commands import Bytes, Memory, Scratch
from halbuild.runtime.cuda.api import Handle, cu
from halbuild.runtime.releases import Releases

STREAM = 0
"""The default stream, which orders kernels with the blocking copies of this and other libraries."""

_SCRATCH_ALIGNMENT = 256  # cuMemAlloc aligns as much, which lets a warp's accesses coalesce.
_SPIN_SECONDS = 0.02
_LONGEST_NAP_SECONDS = 0.01


class CudaContext:
    """It is current only inside `with`, so that other CUDA libraries keep their own context."""

    def __init__(self, device: Handle) -> None:
        self.handle = cu.DevicePrimaryCtxRetain(device)
        self.scratch = Scratch(lambda nbytes: CudaMemory(self, nbytes), _SCRATCH_ALIGNMENT)
        self.releases = Releases()

    def __enter__(self) -> None:
        cu.CtxPushCurrent(self.handle)

    def __exit__(self, *_: object) -> None:
        cu.CtxPopCurrent()

    def finish(self) -> None:
        """Wait for the work that was submitted. Call this before anything else that would wait for
        it, since the driver's own waits ignore Ctrl-C.

        It spins at first, as the driver does. Later naps add at most 1% to the wait.
        """
        if not self.releases.busy:
            return
        start = time.monotonic()
        with self:
            while cu.StreamQuery(STREAM):
                if (waited := time.monotonic() - start) > _SPIN_SECONDS:
                    time.sleep(min(waited / 200, _LONGEST_NAP_SECONDS))
        self.releases.became_idle()

    def release_with(
        self, owner: object, release: Callable[[Handle], None], handle: Handle
    ) -> None:
        """Release a handle when `owner` is collected."""
        self.releases.when_collected(owner, partial(self._release, release, handle))

    def _release(self, release: Callable[[Handle], None], handle: Handle) -> None:
        # After a kernel has faulted every call fails, and that has been reported already.
        with suppress(DeviceError), self:
            release(handle)


class CudaMemory(Memory):
    def __init__(self, context: CudaContext, nbytes: int) -> None:
        super().__init__(nbytes)
        self._context = context
        context.finish()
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
        self._context.finish()
        with self._context:
            cu.MemcpyHtoD(self._address + offset, data.ctypes.data, data.size)

    def read(self, offset: int, into: Bytes) -> None:
        self._context.finish()
        with self._context:
            cu.MemcpyDtoH(into.ctypes.data, self._address + offset, into.size)
