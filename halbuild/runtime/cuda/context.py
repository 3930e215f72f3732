"""A device's primary context, the order of its work, and memory in it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from halbuild.errors import DeviceError
from halbuild.runtime import dlpack
from halbuild.runtime.commands import Bytes, Memory, Scratch
from halbuild.runtime.cuda.api import Handle, cu
from halbuild.runtime.cuda.streams import DEFAULT, CallerStreams, Stream
from halbuild.runtime.in_flight import InFlight
from halbuild.runtime.releases import Releases

_SCRATCH_ALIGNMENT = 256  # cuMemAlloc aligns as much, which lets a warp's accesses coalesce.
_SPIN_SECONDS = 0.02
_LONGEST_NAP_SECONDS = 0.01


class CudaContext:
    """It is current only inside `with`, so that other CUDA libraries keep their own context.

    Work goes to the caller's stream. All of it shares scratch memory and arenas, so when that
    stream changes, the new one first waits for the old. To wait for the last is to wait for all.
    """

    def __init__(self, device: Handle, index: int) -> None:
        self.handle = cu.DevicePrimaryCtxRetain(device)
        self.place = dlpack.CUDA, index
        self.scratch = Scratch(lambda nbytes: CudaMemory(self, nbytes), _SCRATCH_ALIGNMENT)
        self.releases = Releases()
        self.streams = CallerStreams(index)
        self._last: Stream = DEFAULT, None
        self._stream = cu.CUstream(DEFAULT)
        self._in_flight = InFlight(
            _new_event, lambda event: not cu.EventQuery(event), partial(_poll, cu.EventQuery)
        )
        with self:
            self._edge = _new_event()

    def __enter__(self) -> None:
        cu.CtxPushCurrent(self.handle)

    def __exit__(self, *_: object) -> None:
        cu.CtxPopCurrent()

    def stream(self) -> Handle:
        """The caller's stream, on which work is about to go."""
        if (current := self.streams.current())[0] != self._last[0]:
            if self.releases.busy:
                self.precede(current[0])
            self._last, self._stream = current, cu.CUstream(current[0])
        elif current[1] is not None:  # A new stream may have the handle of one that was destroyed.
            self._last = current
        self.releases.busy = True
        return self._stream

    def precede(self, stream: int) -> None:
        """Make another stream wait for all the work so far."""
        if stream != self._last[0]:
            with self:
                cu.EventRecord(self._edge, self._stream)
                cu.StreamWaitEvent(stream, self._edge, 0)

    def hold(self, borrowed: object) -> None:
        """Keep other libraries' tensors until the work so far is over, and not much longer: their
        owner may never call `finish`. The context must be current."""
        event = self._in_flight.marker()
        cu.EventRecord(event, self._stream)
        self._in_flight.add(event, lambda: borrowed)
        self._in_flight.retire()

    def finish(self) -> None:
        """Wait for the work that was submitted. Call this before anything else that would wait for
        it, since the driver's own waits ignore Ctrl-C."""
        if self.releases.busy:
            with self:
                _poll(cu.StreamQuery, self._stream)
                self._in_flight.retire()
            self.releases.became_idle()

    def catch_up(self) -> None:
        """Wait only if much that has been dropped cannot be freed before."""
        if self.releases.is_overdue:
            self.finish()

    def copy(self, function: Callable[..., None], target: int, source: int, nbytes: int) -> None:
        """Copy to or from the host, after what the caller's stream holds already."""
        with self:
            stream = self.stream()
            _poll(cu.StreamQuery, stream)
            function(target, source, nbytes, stream)
            cu.StreamSynchronize(stream)
        self.finish()

    def release_with(
        self, owner: object, release: Callable[[Handle], None], handle: Handle, nbytes: int = 0
    ) -> None:
        """Release a handle when `owner` is collected."""
        self.releases.when_collected(owner, partial(self._release, release, handle), nbytes)

    def _release(self, release: Callable[[Handle], None], handle: Handle) -> None:
        # After a kernel has faulted every call fails, and that has been reported already.
        with suppress(DeviceError), self:
            release(handle)


def _new_event() -> Handle:
    return cu.EventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING)


def _poll(is_unfinished: Callable[[Handle], object], handle: Handle) -> None:
    """It spins at first, as the driver does. Later naps add at most 1% to the wait."""
    start = time.monotonic()
    while is_unfinished(handle):
        if (waited := time.monotonic() - start) > _SPIN_SECONDS:
            time.sleep(min(waited / 200, _LONGEST_NAP_SECONDS))


class _DeviceRange(Memory):
    def __init__(self, context: CudaContext, address: int, nbytes: int) -> None:
        super().__init__(nbytes)
        self._context, self.place = context, context.place
        self._address = self.shared_address = address

    @property
    def address(self) -> int:
        return self._address

    def write(self, offset: int, data: Bytes) -> None:
        self._context.copy(cu.MemcpyHtoDAsync, self._address + offset, data.ctypes.data, data.size)

    def read(self, offset: int, into: Bytes) -> None:
        self._context.copy(cu.MemcpyDtoHAsync, into.ctypes.data, self._address + offset, into.size)


class CudaMemory(_DeviceRange):
    def __init__(self, context: CudaContext, nbytes: int) -> None:
        context.catch_up()
        try:
            address = _allocated(context, nbytes)
        except DeviceError:
            context.finish()  # This frees what unfinished work was holding.
            address = _allocated(context, nbytes)
        super().__init__(context, address, nbytes)
        context.release_with(self, cu.MemFree, address, nbytes)


def _allocated(context: CudaContext, nbytes: int) -> int:
    try:
        with context:
            return int(cu.MemAlloc(nbytes))
    except DeviceError as error:
        raise DeviceError(f"cannot allocate {nbytes} bytes: {error.message}") from None


class BorrowedMemory(_DeviceRange):
    """Another library's tensor, which that library may reuse as soon as this is dropped."""

    def __init__(self, context: CudaContext, tensor: dlpack.Borrowed) -> None:
        super().__init__(context, tensor.address, tensor.nbytes)
        self._tensor = tensor
