"""Submitting command buffers, and waiting for them."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from queue import SimpleQueue

from halbuild.errors import DeviceError
from halbuild.runtime.in_flight import InFlight, WhenOver
from halbuild.runtime.vulkan.api import Handle, OwnedObjects, failure_of, releases_of, vk

_WAIT_NANOSECONDS = 50_000_000
"""Python handles signals only between calls, so a long wait is many short ones."""

_SPIN_SECONDS = 0.0005
"""A driver's wait sleeps, and waking from it takes longer than a small kernel does."""

_BATCH = 8
_LINGER_SECONDS = 0.002


class _Fence(OwnedObjects):
    def __init__(self, device: Handle, spins: bool) -> None:
        super().__init__(device)
        self.handle = self.create("Fence")
        self._pointer, self._spins = vk.ffi.new("VkFence *", self.handle), spins

    def reset(self) -> None:
        vk.ResetFences(self._device, 1, self._pointer)

    def is_signalled(self) -> bool:
        return not vk.GetFenceStatus(self._device, self.handle)

    def wait(self) -> None:
        end = time.monotonic() + _SPIN_SECONDS
        while self._spins and not self.is_signalled() and time.monotonic() < end:
            pass
        while vk.WaitForFences(self._device, 1, self._pointer, True, _WAIT_NANOSECONDS):
            pass


class Queue:
    """A device's one queue. Callers hold the device's lock.

    A submission costs a GPU more than a small kernel. So while the GPU is behind, launches gather
    in a batch, which is submitted when it is full, before any wait, or by a thread of its own once
    it has lingered. A GPU that keeps up gets each launch at once.
    """

    def __init__(
        self,
        device: Handle,
        family: int,
        lock: Callable[[], AbstractContextManager[object]],
        *,
        spins: bool,
    ) -> None:
        """`spins` is false where the device's work needs the host's cores."""
        pointer = vk.ffi.new("VkQueue *")
        vk.GetDeviceQueue(device, family, 0, pointer)
        self._handle, self._lock, self._releases = pointer[0], lock, releases_of(device)
        self._in_flight = InFlight(partial(_Fence, device, spins), _Fence.is_signalled, _Fence.wait)
        self._raw_submit = vk.raw_QueueSubmit
        self._batch: list[tuple[Handle, WhenOver]] = []
        self._failure: DeviceError | None = None
        """Of a submission by the thread. The next wait raises it."""
        self._alarms: SimpleQueue[bool] = SimpleQueue()
        self._is_watched = False
        self._watcher = threading.Thread(target=self._watch, name="halbuild", daemon=True)

    def run(self, commands: Handle | None) -> None:
        """Submit any commands, and wait for them and all earlier work."""
        self._flush()
        buffers = [] if commands is None else [commands]
        fence, submission, _array = self._submission(buffers)
        try:
            vk.QueueSubmit(self._handle, len(buffers), submission, fence.handle)
        finally:  # Any sooner, and a signal handler could still find the device idle.
            self._releases.busy = True
        fence.wait()
        self._in_flight.recycle(fence)
        self._in_flight.retire()
        if not (self._in_flight or self._batch):  # A signal handler may have launched meanwhile.
            self._releases.became_idle()
        if failure := self._failure:
            self._failure = None
            raise failure

    def start(self, commands: Handle, when_over: WhenOver) -> None:
        """The commands must not be changed or submitted again before `when_over` is called."""
        if not self._batch:
            self._in_flight.retire()
        self._releases.busy = True
        self._batch.append((commands, when_over))
        if len(self._batch) >= _BATCH or len(self._in_flight) < 2:
            self._flush()
        elif not self._is_watched:
            if not self._watcher.ident:
                self._watcher.start()
            self._alarms.put(True)
            self._is_watched = True

    def _flush(self) -> None:
        """Python runs a signal handler only after a call, or as a function or a loop begins. So the
        batch is taken just before the C function, and no handler can lose it or overtake it."""
        while batch := self._batch:
            taken = batch[:]
            buffers, callbacks = zip(*taken, strict=True)
            fence, submission, _array = self._submission(buffers)
            # A handler may have flushed or launched. The condition must not call even `len`.
            if batch is self._batch and batch[-1] is taken[-1]:
                self._batch = []
                if (result := self._raw_submit(self._handle, 1, submission, fence.handle)) < 0:
                    raise failure_of("QueueSubmit", result)
                self._in_flight.add(fence, *callbacks)

    def _submission(self, buffers: Sequence[Handle]) -> tuple[_Fence, Handle, object]:
        """A fence, a VkSubmitInfo, and the array that it points at. A signal handler may submit
        before they are used, so none is shared."""
        (fence := self._in_flight.marker()).reset()
        array = vk.ffi.new("VkCommandBuffer[]", buffers)
        fields = vk.STRUCTURE_TYPE_SUBMIT_INFO, vk.ffi.NULL, 0, vk.ffi.NULL, vk.ffi.NULL
        return fence, vk.ffi.new("VkSubmitInfo *", (*fields, len(buffers), array)), array

    def _watch(self) -> None:
        """It takes the lock only for a batch that has lingered, so as not to slow the launches."""
        while self._alarms.get():
            batch = None
            while batch is not self._batch:
                batch = self._batch
                time.sleep(_LINGER_SECONDS)
            with self._lock():
                self._is_watched = False
                try:
                    self._flush()
                except DeviceError as failure:
                    self._failure = failure
