"""The ways to run a case: halbuild's code, and its peers."""

import ctypes
import subprocess
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.kernels.cases import Array, Case
from halbuild.host.cpu import host_cpu
from halbuild.runtime import Device, Module
from halbuild.runtime.bindings import bind
from halbuild.runtime.commands import Kernel, Launch, Region
from halbuild.runtime.push import pack_push_constants
from halbuild.toolchain.tools import CLANG, LLD, CondaTool

HERE = Path(__file__).parent
OPENMP = CondaTool("openmp", pins=("llvm-openmp==22.1.5",), parts=(("lib/libomp.so",),))
SLEEF = CondaTool("sleef", pins=("sleef==3.9.0",), parts=(("lib/libsleef.so",),))
ISPC = CondaTool("ispc", pins=("ispc==1.17.0",), parts=(("bin/ispc",),))

ISPC_TARGETS = {
    "avx2-i32x8": "avx2",
    "avx2-i32x16": "avx2",
    "avx512skx-i32x16": "avx512vl",
    "avx512skx-i16x32": "avx512vl",
}
"""Each with the feature that it needs."""


@dataclass(frozen=True)
class Prepared:
    """A case whose data is on the device."""

    result: Array
    """What the first launch gave."""
    run: Callable[[], object]
    launches: int
    """How many launches one `run` makes."""


Runner = Callable[[str, Case], Prepared | None]
"""It gives None for a case that it has no code for."""


def _prepare(device: Device, kernel: Kernel, case: Case, launches: int) -> Prepared:
    buffers = case.bindings(device)
    regions = tuple(
        each for each in bind(device, kernel.export, buffers)[1] if isinstance(each, Region)
    )
    launch = Launch(kernel, case.workgroups, regions, pack_push_constants(kernel.export, case.push))
    device.record([[launch]]).run([])
    recording = device.record([[launch]] * launches)
    return Prepared(buffers[-1].numpy(), lambda: recording.run([]), launches)


def packaged(module: Module, launches: int) -> Runner:
    """halbuild's own output, or its SPIR-V on a Vulkan driver."""

    def prepare(name: str, case: Case) -> Prepared | None:
        own = case.on(module.device)
        return own and _prepare(module.device, module.kernel(own.export or name), own, launches)

    return prepare


def nvcc(module: Module, launches: int, folder: Path) -> Runner:
    cubin, device = folder / "peers.cubin", module.device
    subprocess.run(
        ["nvcc", "-O3", "-arch=native", "-cubin", HERE / "peers.cu", "-o", cubin], check=True
    )
    loaded = device.load(cubin.read_bytes())

    def prepare(name: str, case: Case) -> Prepared | None:
        if f" {name}(" not in (HERE / "peers.cu").read_text():
            return None
        kernel = device.kernel(loaded, replace(module.export(name), entry_point=name))
        return _prepare(device, kernel, case, launches)

    return prepare


def openmp(local: Device, folder: Path) -> Runner:
    return _native(local, _library(folder / "peers.so", "peers.c", SLEEF.files()))


def ispc(local: Device, folder: Path) -> Runner:
    """Each kernel gets the target that is quickest for it on this machine."""
    candidates = []
    for target in (name for name, feature in ISPC_TARGETS.items() if host_cpu().has(feature)):
        code, flags = folder / f"{target}.o", ["-O3", "--pic", "--woff", f"--target={target}"]
        subprocess.run([*ISPC.files(), *flags, HERE / "peers.ispc", "-o", code], check=True)
        library = _library(folder / f"ispc-{target}.so", "ispc_tasks.c", [code])
        candidates.append(_native(local, library))

    def prepare(name: str, case: Case) -> Prepared | None:
        prepared = filter(None, (candidate(name, case) for candidate in candidates))
        return min(prepared, key=lambda each: min(timeit.repeat(each.run, number=1)), default=None)

    return prepare


def _library(binary: Path, source: str, others: Sequence[Path]) -> ctypes.CDLL:
    (clang,), (linker,), (runtime,) = CLANG.files(), LLD.files(), OPENMP.files()
    code, inputs = binary.with_suffix(".o"), [*others, runtime]
    # Only the compiler's own headers are needed. The process has libm already.
    flags = ["-O3", "-march=native", "-fopenmp", "-fPIC", "-nostdlibinc"]
    subprocess.run([clang, *flags, "-c", HERE / source, "-o", code], check=True)
    flags = ["-shared", "-Bsymbolic", *(f"-rpath={path.parent}" for path in inputs)]
    subprocess.run([linker, *flags, code, *inputs, "-o", binary], check=True)
    return ctypes.CDLL(str(binary))


def _native(local: Device, library: ctypes.CDLL) -> Runner:
    def prepare(name: str, case: Case) -> Prepared | None:
        if not hasattr(library, name):
            return None
        buffers, function = case.bindings(local), library[name]
        numbers = [ctypes.c_float(v) if isinstance(v, float) else v for v in case.push.values()]

        def run() -> None:
            pointers = (ctypes.c_void_p(buffer.address) for buffer in buffers)
            function(*pointers, *numbers, case.workgroups[0])

        run()
        return Prepared(buffers[-1].numpy(), run, 1)

    return prepare
