"""The keys of a `cuda` target, and what its GPUs can hold."""

from dataclasses import dataclass

from halbuild.errors import SpecError, UnsupportedError, suggest
from halbuild.lowering.emit.gpu import shared_bytes
from halbuild.lowering.ir import ScalarKernel
from halbuild.model.image_descriptors import kernel_words
from halbuild.model.needs import Needs
from halbuild.toolchain import llvm

# Architecture -> the version of PTX to write.
_PTX_VERSIONS = {
    **{f"sm_{number}": 78 for number in (70, 72, 75, 80, 86, 87, 89, 90)},
    "sm_100": 86,
    "sm_103": 88,
    "sm_110": 90,
    "sm_120": 87,
    "sm_121": 88,
}
# A version of PTX -> the first driver that reads it, as cuDriverGetVersion counts them.
_DRIVER_VERSIONS = {78: 11080, 86: 12070, 87: 12080, 88: 12090, 90: 13000}
_MOST_SHARED_BYTES = 227 << 10
"""No GPU has more for a workgroup. PTX runs on later GPUs too, so the runtime checks the rest."""


@dataclass(frozen=True)
class CudaOptions:
    arch: str = "sm_75"
    """The oldest GPU to run on. The driver compiles the PTX for any later one."""
    jit: bool = False
    """Whether the package keeps the SPIR-V, so that `specialize` works at run time."""


def resolved(options: CudaOptions) -> CudaOptions:
    if options.arch not in _PTX_VERSIONS:
        hint = suggest(options.arch, _PTX_VERSIONS)
        raise SpecError(f"cuda has no architecture '{options.arch}'", hint=hint, about="arch")
    return options


def machine_for(arch: str) -> llvm.Machine:
    return llvm.Machine("nvptx64-nvidia-cuda", arch, f"+ptx{_PTX_VERSIONS[arch]}")


def needs_of(arch: str) -> Needs:
    return Needs(driver_version=_DRIVER_VERSIONS[_PTX_VERSIONS[arch]])


def check_limits(kernel: ScalarKernel, target: str) -> None:
    memories, layout = kernel.memories(), kernel.layout
    private = sum(memory.size for memory in memories if memory.kind == "private")
    limits = {
        "invocations in a workgroup": (kernel.invocations, 1024),
        "invocations along a workgroup's z": (kernel.workgroup_size[2], 64),
        "bytes of shared memory": (shared_bytes(kernel), _MOST_SHARED_BYTES),
        "bytes of local arrays": (private, 512 << 10),
        "bytes of parameters": (16 * len(layout.descriptors) + 4 * kernel_words(layout), 4096),
    }
    for what, (needed, most) in limits.items():
        if needed > most:
            about = "specialize workgroup_size source"
            raise UnsupportedError.beyond(needed, what, target, most, about)
