"""The `cuda` device: an NVIDIA GPU, running the PTX that the `cuda` backend builds."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from halbuild.errors import DeviceError, PackageError
from halbuild.host.drivers import loaded_libraries
from halbuild.model.layout import BINDING_ALIGNMENT
from halbuild.package.manifest import Export, Variant
from halbuild.runtime import dlpack
from halbuild.runtime.commands import Grid, Kernel, Memory, Recording, Waves
from halbuild.runtime.cuda.api import Handle, cu
from halbuild.runtime.cuda.context import BorrowedMemory, CudaContext, CudaMemory
from halbuild.runtime.cuda.images import CudaImages
from halbuild.runtime.cuda.recording import CudaKernel, CudaRecording
from halbuild.runtime.cuda.streams import DEFAULT, UNORDERED, handle_of
from halbuild.runtime.device import Device, Limits, select
from halbuild.runtime.linear_images import with_descriptors

_LOG_BYTES = 4096


@dataclass(frozen=True, eq=False)
class _Module:
    handle: Handle


class CudaDevice(Device):
    kind = "cuda"

    def __init__(self, selector: str = "") -> None:
        self.check_process()
        devices = [cu.DeviceGet(index) for index in range(cu.DeviceGetCount())]
        self.claim_driver()
        names = [cu.DeviceGetName(256, device).partition(b"\0")[0].decode() for device in devices]
        index = select(self.kind, names, selector)

        def query(name: str) -> int:
            attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(cu.DeviceGetAttribute(attribute, devices[index]))

        def grid(name: str) -> Grid:
            return query(f"{name}_X"), query(f"{name}_Y"), query(f"{name}_Z")

        limits = Limits(
            alignment=BINDING_ALIGNMENT,
            workgroup_count=grid("MAX_GRID_DIM"),
            workgroup_size=grid("MAX_BLOCK_DIM"),
            invocations=query("MAX_THREADS_PER_BLOCK"),
            shared_bytes=query("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        )
        super().__init__(names[index], query("WARP_SIZE"), limits)
        self.capability = query("COMPUTE_CAPABILITY_MAJOR"), query("COMPUTE_CAPABILITY_MINOR")
        self.driver_version = int(cu.DriverGetVersion())
        # Many releases of the driver have one version of CUDA. Its file's name has the release.
        files = map(os.path.basename, loaded_libraries())
        release = [name for name in files if name.startswith("libcuda.so")]
        self.driver = " ".join([f"CUDA {_release(self.driver_version)}", *release])
        self._context = CudaContext(devices[index], index)
        self.images = CudaImages(self._context, query)

    def lacks(self, variant: Variant) -> list[str]:
        if not runs(self.capability, variant.architecture):
            return ["{} (this is sm_{}{})".format(variant.architecture, *self.capability)]
        if variant.driver_version > self.driver_version:
            needed, own = map(_release, (variant.driver_version, self.driver_version))
            return [f"the driver of CUDA {needed}, for its PTX (this is {own})"]
        return []

    def allocate(self, nbytes: int) -> Memory:
        return CudaMemory(self._context, nbytes)

    def borrow(
        self, tensor: dlpack.SupportsDLPack, place: dlpack.Place
    ) -> tuple[dlpack.Borrowed, Memory] | None:
        context = self._context
        if place not in (context.place, (dlpack.CUDA_MANAGED, context.place[1])):
            return None
        borrowed = dlpack.borrow(tensor, context.streams.for_producer(tensor))
        context.stream()  # Work on any other stream will now follow this one.
        return borrowed, BorrowedMemory(context, borrowed)

    def hand_over(self, stream: object) -> None:
        if stream != UNORDERED:
            with self.lock:
                self._context.stream()
                self._context.precede(DEFAULT if stream is None else handle_of(stream))

    def using_stream(self, stream: object) -> AbstractContextManager[None]:
        return self._context.streams.using(stream)

    def wait(self) -> None:
        with self.lock:
            self._context.finish()

    def load(self, binary: bytes) -> _Module:
        log, option = bytearray(_LOG_BYTES), cu.CUjit_option
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        self._context.finish()
        try:
            with self._context:
                handle = cu.ModuleLoadDataEx(binary + b"\0", 2, options, [log, len(log)])
        except DeviceError as error:
            reason = log.partition(b"\0")[0].decode(errors="replace").strip()
            message = f"{error.message}\n{reason}"
            raise DeviceError(message.strip()) from None
        module = _Module(handle)
        self._context.release_with(module, cu.ModuleUnload, handle)
        return module

    def kernel(self, loaded: object, export: Export) -> Kernel:
        assert isinstance(loaded, _Module)
        self._context.finish()
        with self._context:
            try:
                function = cu.ModuleGetFunction(loaded.handle, export.entry_point.encode())
            except DeviceError as error:
                reason = error.message
                message = f"cannot load '{export.entry_point}' from {export.binary}: {reason}"
                raise PackageError(message) from None
            kernel = CudaKernel(export, function, loaded)
            if kernel.dynamic_shared_bytes:
                most = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                cu.FuncSetAttribute(function, most, kernel.dynamic_shared_bytes)
        return kernel

    def record(self, waves: Waves) -> Recording:
        return with_descriptors(waves, partial(CudaRecording, self._context))


def _release(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def runs(capability: tuple[int, int], architecture: str) -> bool:
    """PTX for `sm_90` runs on all later GPUs, `sm_100f` in its family and `sm_90a` on one alone."""
    if not (match := re.fullmatch(r"sm_(\d+)(\d)([af]?)", architecture)):
        return False
    wanted = int(match[1]), int(match[2])
    if match[3] == "a":
        return capability == wanted
    return capability >= wanted and (not match[3] or capability[0] == wanted[0])
