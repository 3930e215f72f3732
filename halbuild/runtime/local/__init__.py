"""The `local` device: this machine's CPU, running the libraries that `llvm-cpu` builds."""

import ctypes
import hashlib
import os

import msgspec
import numpy as np

from halbuild.errors import DeviceError, PackageError
from halbuild.host.cpu import Cpu, host_cpu
from halbuild.host.fork import PerProcess
from halbuild.host.loader import load_library
from halbuild.host.machine import cores
from halbuild.host.thread_pool import NativeThreadPool
from halbuild.model.checks import CHECKED, CHECKS_SUFFIX, KERNEL_SUFFIX, ROBUST_IMAGES, Checks
from halbuild.model.layout import BINDING_ALIGNMENT, CPU_SUBGROUP_SIZE
from halbuild.package.manifest import Export, Variant
from halbuild.runtime import dlpack
from halbuild.runtime.commands import Bytes, Kernel, Launch, Memory, Recording, Waves, as_bytes
from halbuild.runtime.device import Device, Limits, select
from halbuild.runtime.linear_images import LinearImages, with_descriptors
from halbuild.runtime.local.checked import CheckedKernel, CheckedRecording
from halbuild.runtime.local.memory import HostMemory
from halbuild.runtime.local.queue import LaunchQueue, QueuedRecording
from halbuild.runtime.local.recording import LocalKernel, LocalRecording

_libraries: dict[bytes, ctypes.CDLL] = {}
"""By digest. No library is ever unloaded, since worker threads may be waiting in its code."""


class LocalDevice(Device):
    kind = "local"

    def __init__(self, selector: str = "", *, threads: int = 0, cpu: Cpu | None = None) -> None:
        """`cpu` replaces the host's, to see what an older machine would choose."""
        self.cpu = cpu or host_cpu()
        select(self.kind, [self.cpu.name], selector)
        super().__init__(self.cpu.name, CPU_SUBGROUP_SIZE, Limits(alignment=BINDING_ALIGNMENT))
        self.driver = " ".join(sorted(self.cpu.flags))
        self.threads = threads or _default_threads()
        self._pool = NativeThreadPool(self.threads)
        self._queue = PerProcess(LaunchQueue)
        self.images = LinearImages(HostMemory.allocate)

    def lacks(self, variant: Variant) -> list[str]:
        machine = variant.architecture.partition("-")[0]
        if machine != self.cpu.machine:
            return [f"{machine} (this is {self.cpu.machine})"]
        features = (name for name in variant.requires if name not in (CHECKED, ROBUST_IMAGES))
        return [name for name in features if not self.cpu.has(name)]

    def allocate(self, nbytes: int) -> Memory:
        return HostMemory.allocate(nbytes)

    def hold(self, data: Bytes) -> Memory:
        return super().hold(data) if data.ctypes.data % BINDING_ALIGNMENT else HostMemory(data)

    def borrow(
        self, tensor: dlpack.SupportsDLPack, place: dlpack.Place
    ) -> tuple[dlpack.Borrowed, Memory] | None:
        if place[0] not in dlpack.HOST:
            return None
        borrowed = dlpack.borrow(tensor)
        # The caller refuses a tensor with gaps, which is not worth copying first.
        data = np.empty(0, np.uint8) if borrowed.strides else as_bytes(borrowed.as_array())
        return borrowed, HostMemory(data)

    def wait(self) -> None:
        with self.lock:
            self._queue.get().wait()

    def load(self, binary: bytes) -> ctypes.CDLL:
        if (digest := hashlib.sha256(binary).digest()) not in _libraries:
            try:
                _libraries[digest] = load_library(binary)
            except OSError as error:
                raise PackageError(str(error).partition(": ")[2]) from None
        return _libraries[digest]

    def kernel(self, loaded: object, export: Export) -> Kernel:
        assert isinstance(loaded, ctypes.CDLL)
        try:
            function = loaded[export.entry_point]
            is_checked = export.entry_point.endswith(KERNEL_SUFFIX)
            checks = _checks(loaded, export) if is_checked else None
            self._pool.adopt(loaded)
        except AttributeError as error:
            symbol = str(error).rpartition(" ")[2]
            raise PackageError(f"{export.binary} has no symbol '{symbol}'") from None
        address = ctypes.cast(function, ctypes.c_void_p).value or 0
        return CheckedKernel(export, address, checks) if checks else LocalKernel(export, address)

    def record(self, waves: Waves) -> Recording:
        return QueuedRecording(with_descriptors(waves, self._record), self._queue)

    def _record(self, waves: Waves) -> Recording:
        launches = (command for wave in waves for command in wave if isinstance(command, Launch))
        if any(isinstance(launch.kernel, CheckedKernel) for launch in launches):
            return CheckedRecording(self._pool, waves)
        return LocalRecording(self._pool, waves)


def _checks(library: ctypes.CDLL, export: Export) -> Checks:
    text = ctypes.CFUNCTYPE(ctypes.c_char_p)((export.entry_point + CHECKS_SUFFIX, library))()
    return msgspec.json.decode(text, type=Checks)


def _default_threads() -> int:
    if not (text := os.environ.get("HALBUILD_THREADS")):
        return cores()
    if not text.isdecimal() or not int(text):
        raise DeviceError(f"HALBUILD_THREADS must be a positive number, not '{text}'")
    return int(text)
