"""The `local` device: this machine's CPU, running the libraries that `llvm-cpu` builds."""

import ctypes
import os

from halbuild.errors import DeviceError, PackageError
from halbuild.model.abi import BINDING_ALIGNMENT, CPU_SUBGROUP_SIZE
from halbuild.package.manifest import Export, Variant
from halbuild.runtime.commands import Bytes, Kernel, Memory, Recording, Waves
from halbuild.runtime.device import Device, Limits, select
from halbuild.runtime.local.cpu import Cpu, host_cpu
from halbuild.runtime.local.library import load_library
from halbuild.runtime.local.memory import HostMemory
from halbuild.runtime.local.pool import Pool
from halbuild.runtime.local.recording import LocalKernel, LocalRecording


class LocalDevice(Device):
    kind = "local"

    def __init__(self, selector: str = "", *, threads: int = 0, cpu: Cpu | None = None) -> None:
        """`cpu` stands in for the host's, to see what a lesser machine would choose."""
        self.cpu = cpu or host_cpu()
        select(self.kind, [self.cpu.name], selector)
        super().__init__(self.cpu.name, CPU_SUBGROUP_SIZE, Limits(alignment=BINDING_ALIGNMENT))
        self.threads = threads or _default_threads()
        self._pool = Pool(self.threads)

    def lacks(self, variant: Variant) -> list[str]:
        machine = variant.architecture.partition("-")[0]
        if machine != self.cpu.machine:
            return [f"{machine} (this is {self.cpu.machine})"]
        return [feature for feature in variant.requires if not self.cpu.has(feature)]

    def allocate(self, nbytes: int) -> Memory:
        return HostMemory.allocate(nbytes)

    def hold(self, data: Bytes) -> Memory:
        return super().hold(data) if data.ctypes.data % BINDING_ALIGNMENT else HostMemory(data)

    def load(self, binary: bytes) -> ctypes.CDLL:
        return load_library(binary)

    def kernel(self, loaded: object, export: Export) -> Kernel:
        assert isinstance(loaded, ctypes.CDLL)
        try:
            function = loaded[export.entry_point]
            self._pool.adopt(loaded)
        except AttributeError as error:
            symbol = str(error).rpartition(" ")[2]
            raise PackageError(f"{export.binary} has no symbol '{symbol}'") from None
        return LocalKernel(export, ctypes.cast(function, ctypes.c_void_p).value or 0)

    def record(self, waves: Waves) -> Recording:
        return LocalRecording(self._pool, waves)


def _default_threads() -> int:
    if not (text := os.environ.get("HALBUILD_THREADS")):
        return len(os.sched_getaffinity(0))
    if not text.isdecimal() or not int(text):
        raise DeviceError(f"HALBUILD_THREADS must be a positive number, not '{text}'")
    return int(text)
