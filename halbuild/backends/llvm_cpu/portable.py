"""Lowers SPIR-V kernels for the CPU."""

from dataclasses import replace

from halbuild.backends import lowered
from halbuild.backends.llvm_cpu.systems import architecture_of, system_of
from halbuild.errors import UnsupportedError
from halbuild.lowering.emit.cpu import STACK_PROBES, cpu_function
from halbuild.lowering.emit.cpu_checks import checked_cpu_function
from halbuild.lowering.emit.cpu_tuned import tuned_cpu_function
from halbuild.lowering.emit.simd import CPU, Simd
from halbuild.lowering.ir import ScalarKernel, ops
from halbuild.lowering.read import Hardware
from halbuild.model.checks import CHECKED, INVOCATION_BITS, MOST_SUBGROUPS, ROBUST_IMAGES
from halbuild.model.job import Job
from halbuild.model.layout import CPU_SUBGROUP_SIZES
from halbuild.model.library import Configuration, DebugLevel, Optimize
from halbuild.model.module import EntryPoint, Interface, Module
from halbuild.toolchain import llvm

_STACK_BYTES = 6 << 20
"""A kernel may use this much of its thread's 8 MB. The rest is for spilled registers."""
_MOST_INVOCATIONS = 1 << 30
"""An invocation's index is a signed 32-bit number, also in the idle lanes of the last gang."""

# How each system wants a kernel's frame made. Windows has probes without asking, and would take
# "inline-asm" for the name of a function. Its debuggers and Apple's walk the stack in these ways.
_FRAMES = {
    "ELF": STACK_PROBES,
    "COFF": "uwtable",
    "Mach-O": f'{STACK_PROBES} "frame-pointer"="non-leaf"',
}

# The features that each needs -> the vector unit. The first that fits is taken.
_X86_UNITS = {
    ("avx512bw", "avx512vl"): Simd(16, masked=(1, 2, 4, 8), gathers=(4, 8)),
    ("avx2",): Simd(8, masked=(4, 8)),
}


def configure(
    job: Job,
    module: Module,
    configuration: Configuration,
    debug_level: DebugLevel,
    interface: Interface,
    subgroup_size: int,
    jit: bool,
) -> tuple[bytes, tuple[EntryPoint, ...]]:
    """`interface` is that of the result, but for its entry points."""
    # `configured` refuses an executable that needs a size beyond the nearest.
    subgroup_size = min(CPU_SUBGROUP_SIZES, key=lambda size: abs(size - subgroup_size))
    most_checked = min(1 << INVOCATION_BITS, MOST_SUBGROUPS * subgroup_size)
    hardware = _hardware(interface, subgroup_size)
    most = most_checked if hardware.is_checked else _MOST_INVOCATIONS

    def check(kernel: ScalarKernel) -> None:
        if kernel.invocations > most:
            what, about = "invocations in a workgroup", "specialize workgroup_size source"
            raise UnsupportedError.beyond(kernel.invocations, what, job.target, most, about)
        _check_stack(job, sum(memory.size for memory in kernel.memories()))

    return lowered.configured(job, module, configuration, debug_level, hardware, check, jit=jit)


def lower(
    job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel, machine: llvm.Machine
) -> tuple[llvm.IrModule, tuple[EntryPoint, ...]]:
    simd = _vector_unit(module.interface)
    hardware = _hardware(module.interface, module.interface.entry_points[0].subgroup_size)
    unchecked = tuned_cpu_function if optimize == "performance" else cpu_function
    emit = checked_cpu_function if hardware.is_checked else unchecked
    functions = {
        symbol: emit(kernel, symbol, simd, lines=debug_level >= 2)
        for symbol, kernel in lowered.kernels(job, module, optimize, debug_level, hardware).items()
    }
    _check_stack(job, max(function.stack_bytes for function in functions.values()))
    job.dump("vectorisation.txt", lambda: "\n".join(f.report() for f in functions.values()))
    frames = _FRAMES[system_of(machine.triple).object_format]
    ir = llvm.joined([f.text.replace(STACK_PROBES, frames) for f in functions.values()], machine)
    pairs = zip(module.interface.entry_points, functions.items(), strict=True)
    return ir, tuple(replace(e, name=symbol, stack_bytes=f.stack_bytes) for e, (symbol, f) in pairs)


def _hardware(interface: Interface, subgroup_size: int) -> Hardware:
    """LLVM has no steady counter for x86-64 or AArch64, whose cycle counters are steady in fact.
    Linux keeps RISC-V's cycle counter from programs."""
    architecture = architecture_of(interface.architecture)
    has_fma = architecture != "x86_64" or "fma" in interface.requires
    clock = ops.STEADY_COUNTER if architecture == "riscv64" else ops.CYCLE_COUNTER
    fused_types = frozenset(("float", "double") if has_fma else ())
    hardware = replace(CPU, subgroup_size=subgroup_size, is_checked=CHECKED in interface.requires)
    hardware = replace(hardware, has_robust_images=ROBUST_IMAGES in interface.requires)
    return replace(hardware, fused_types=fused_types, clocks=(clock, clock))


def _vector_unit(interface: Interface) -> Simd:
    units = _X86_UNITS if architecture_of(interface.architecture) == "x86_64" else {}
    features = set(interface.requires)
    return next((unit for needs, unit in units.items() if features.issuperset(needs)), Simd())


def _check_stack(job: Job, needed: int) -> None:
    if needed > _STACK_BYTES:
        raise UnsupportedError(
            f"a workgroup's shared and local variables take {needed:,} bytes or more, and the "
            f"target '{job.target}' has room for {_STACK_BYTES:,}",
            hint="use smaller arrays or smaller workgroups, or keep the data in a buffer",
            about="source",
            reason=f"a workgroup's variables take more than {_STACK_BYTES:,} bytes",
        )
