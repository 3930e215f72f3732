"""The ways to run a case: halbuild's code, and its peers."""

import ctypes
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.kernels.cases import Array, Case
from halbuild.runtime import Buffer, Device, Module
from halbuild.runtime.commands import Kernel, Launch
from halbuild.runtime.push import pack_push_constants
from halbuild.toolchain.tools import CLANG, LLD, CondaTool

HERE = Path(__file__).parent
OPENMP = CondaTool("openmp", pins=("llvm-openmp==22.1.5",), parts=(("lib/libomp.so",),))


@dataclass(frozen=True)
class Prepared:
    """A case whose data is on the device."""

    result: Array
    """What the first launch gave."""
    run: Callable[[], object]
    launches: int
    """How many launches one `run` makes."""


Runner = Callable[[str, Case], Prepared]


def _buffers(device: Device, case: Case) -> list[Buffer]:
    return [device.upload(array) for array in (*case.inputs, np.zeros_like(case.expected))]


def _prepare(device: Device, kernel: Kernel, case: Case, launches: int) -> Prepared:
    buffers = _buffers(device, case)
    regions = tuple(buffer.region for buffer in buffers)
    launch = Launch(kernel, case.workgroups, regions, pack_push_constants(kernel.export, case.push))
    device.record([[launch]]).run([])
    recording = device.record([[launch]] * launches)
    return Prepared(buffers[-1].numpy(), lambda: recording.run([]), launches)


def packaged(module: Module, launches: int) -> Runner:
    """halbuild's own output, or its SPIR-V on a Vulkan driver."""
    return lambda name, case: _prepare(module.device, module.kernel(name), case, launches)


def nvcc(module: Module, launches: int, folder: Path) -> Runner:
    cubin, device = folder / "peers.cubin", module.device
    subprocess.run(
        ["nvcc", "-O3", "-arch=native", "-cubin", HERE / "peers.cu", "-o", cubin], check=True
    )
    loaded = device.load(cubin.read_bytes())

    def prepare(name: str, case: Case) -> Prepared:
        kernel = device.kernel(loaded, replace(module.export(name), entry_point=name))
        return _prepare(device, kernel, case, launches)

    return prepare


def openmp(local: Device, folder: Path) -> Runner:
    (clang,), (linker,), (runtime,) = CLANG.files(), LLD.files(), OPENMP.files()
    code, binary = folder / "peers.o", folder / "peers.so"
    # Only the compiler's own headers are needed. The process has libm already.
    flags = ["-O3", "-march=native", "-fopenmp", "-fPIC", "-nostdlibinc"]
    subprocess.run([clang, *flags, "-c", HERE / "peers.c", "-o", code], check=True)
    subprocess.run([linker, "-shared", "-Bsymbolic", code, runtime, "-o", binary], check=True)
    ctypes.CDLL(str(runtime))
    library = ctypes.CDLL(str(binary))

    def prepare(name: str, case: Case) -> Prepared:
        buffers = _buffers(local, case)
        numbers = [ctypes.c_float(v) if isinstance(v, float) else v for v in case.push.values()]

        def run() -> None:
            pointers = (ctypes.c_void_p(buffer.address) for buffer in buffers)
            library[name](*pointers, *numbers, case.workgroups[0])

        run()
        return Prepared(buffers[-1].numpy(), run, 1)

    return prepare
