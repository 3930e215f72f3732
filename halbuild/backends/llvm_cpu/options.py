"""The keys of an `llvm-cpu` target, and the machine that they mean."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from llvmlite import binding

from halbuild.backends.llvm_cpu.systems import LINUX, architecture_of, system_of
from halbuild.errors import SpecError, suggest
from halbuild.host.cpu import host_cpu
from halbuild.host.cpu_features import VECTOR_LENGTHS, detectable
from halbuild.host.machine import architecture as host_architecture
from halbuild.host.start_up import starting_up
from halbuild.model.layout import CPU_SUBGROUP_SIZE, CPU_SUBGROUP_SIZES
from halbuild.model.module import Interface
from halbuild.toolchain import llvm


@dataclass(frozen=True)
class CpuOptions:
    triple: str = ""
    """This machine's, by default."""
    cpu: str = ""
    """LLVM's name, or `host`. By default, the oldest of the architecture."""
    features: tuple[str, ...] = ()
    """LLVM's names, with `+` or `-`."""
    checked: bool = False
    """Whether a shader stops at its mistakes."""
    subgroup_size: int = CPU_SUBGROUP_SIZE
    """That of the executables which name none."""
    jit: bool = False
    """Whether the package keeps the SPIR-V, so that `specialize` works at run time."""
    robust_images: bool = False
    """Whether a checked shader may go outside an image, as an unchecked one always may."""


@dataclass(frozen=True)
class _Architecture:
    """LLVM may use any `detectable` feature that is not `on_request`, so each is required."""

    baseline: str
    on_request: str
    """Only intrinsics use these. They are required if `features` names them, and not if `cpu`
    brings them, since many Cortex-A72 boards and virtual machines lack some."""
    undetectable: str = ""
    """LLVM may use these, and Linux does not show them. So they are off unless they are named."""
    assumed: tuple[str, ...] = ()
    """Features that every Linux system has, though LLVM's baseline does not."""
    abi: str = ""


_ARCHITECTURES = {
    "x86_64": _Architecture(
        "x86-64",
        "adx aes avx512vp2intersect cmpccxadd movrs pclmul raoint rdrnd rdseed sha sha512 sm3 sm4 "
        "vaes vpclmulqdq",
    ),
    "aarch64": _Architecture(
        "generic",
        "aes f32mm f64mm fp8 fp8dot2 fp8dot4 fp8fma jsconv rand sha2 sm4 sme sme2 sve-aes sve-sm4",
        "f16f32dot f16f32mm f16mm lsfe sve-bfscale sve2p3",
    ),
    "riscv64": _Architecture(
        "generic-rv64",
        "zbc zbkc zbkx zknd zkne zknh zksed zksh zvbc zvkg zvkned zvknha zvknhb zvksed zvksh",
        "q unaligned-vector-mem zcmp zcmt zdinx zfinx zhinx zhinxmin xandesbfhcvt xandesperf "
        "xandesvbfhcvt xmipscbop xmipscmov xmipslsp xtheadba xtheadbb xtheadbs xtheadcondmov "
        "xtheadfmemidx xtheadmac xtheadmemidx xtheadmempair xventanacondops",
        ("+m", "+a", "+f", "+d", "+c"),
        "lp64d",
    ),
}

_PARTS = {
    "v": ("zve32x", "zve32f", "zve64x", "zve64f", "zve64d", "zvl64b", "zvl128b"),
    "zfh": ("zfhmin",),
    "zvfh": ("zvfhmin", "zfhmin"),
    "zvbb": ("zvkb",),
    **{longer: (shorter,) for shorter, longer in pairwise(VECTOR_LENGTHS)},
}
"""A RISC-V extension -> those within it. Older kernels show only the whole."""


def resolved(options: CpuOptions) -> CpuOptions:
    host = host_architecture()
    name = architecture_of(options.triple or host)
    if name not in _ARCHITECTURES:
        hint = suggest(name, _ARCHITECTURES)
        raise SpecError(f"llvm-cpu has no architecture '{name}'", hint=hint, about="triple")
    system = system_of(options.triple) if options.triple else LINUX
    for key in ("checked", "jit"):
        if getattr(options, key) and system is not LINUX:
            message = f"`{key}` needs the Python runtime, whose CPU device runs only on Linux"
            raise SpecError(message, hint=f"the triple is for {system.name}", about=key)
    if options.subgroup_size not in CPU_SUBGROUP_SIZES:
        message = f"a subgroup size is a power of two from 4 to 64, not {options.subgroup_size}"
        raise SpecError(message, about="subgroup_size")
    architecture = _ARCHITECTURES[name]
    triple, cpu = system.triple(name), options.cpu or architecture.baseline
    features = [*architecture.assumed]
    if cpu != architecture.baseline:
        features += (f"-{feature}" for feature in architecture.undetectable.split())
    if cpu == "host":
        if name != host:
            raise SpecError(f"the host is {host}, and the triple is for {name}", about="cpu")
        cpu = binding.get_host_cpu_name()
        features += binding.get_host_cpu_features().flatten().split(",")
        if name != "x86_64":  # There LLVM goes by the CPU's name, which may promise too much.
            promised = required_features(machine_for(CpuOptions(triple, cpu, tuple(features))))
            features += (f"-{feature}" for feature in promised if not host_cpu().has(feature))
    features += (f if f.startswith(("+", "-")) else f"+{f}" for f in options.features)
    full = replace(options, triple=triple, cpu=cpu, features=tuple(features))
    _check_names(machine_for(full))
    return full


def _check_names(machine: llvm.Machine) -> None:
    if not (
        warning := re.search(r"'[+-]?(.*)' is not a recognized (\w+)", _llvm_warnings(machine))
    ):
        return
    unknown, kind = warning.groups()
    listings = _llvm_help(machine.triple).split("Available features")
    about, listing = ("cpu", listings[0]) if kind == "processor" else ("features", listings[-1])
    known = re.findall(r"^  (\S+) +- ", listing, re.MULTILINE)
    raise SpecError(
        f"LLVM knows no {architecture_of(machine.triple)} {kind} '{unknown}'",
        hint="`host` is this machine's" if unknown == "native" else suggest(unknown, known),
        about=about,
    )


def machine_for(options: CpuOptions) -> llvm.Machine:
    """The options must be resolved."""
    abi = _ARCHITECTURES[architecture_of(options.triple)].abi
    return llvm.Machine(options.triple, options.cpu, ",".join(options.features), abi)


def machine_of(interface: Interface) -> llvm.Machine:
    """The machine that a module was configured for."""
    return llvm.Machine(**interface.attributes)


def baseline(triple: str) -> llvm.Machine:
    own = _ARCHITECTURES[architecture_of(triple)]
    return machine_for(CpuOptions(triple, own.baseline, own.assumed))


def _llvm_warnings(machine: llvm.Machine) -> str:
    """LLVM reports an unknown name only by printing a warning, and then goes on without it."""
    with tempfile.TemporaryFile("w+") as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            llvm.target_machine(machine, "none")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        return log.read()


def _llvm_help(triple: str) -> str:
    """LLVM lists processors and features only once in a process, so this starts a new one."""
    code = "import sys; triple, *sys.path = sys.argv[1:]; from halbuild.toolchain import llvm; "
    code += "llvm.target_machine(llvm.Machine(triple, 'help'), 'none')"
    command = [sys.executable, "-c", code, triple, *sys.path]
    return subprocess.run(command, capture_output=True, text=True).stderr


@cache
@starting_up()
def required_features(machine: llvm.Machine) -> tuple[str, ...]:
    """All that a CPU must have to run a machine's code."""
    name = architecture_of(machine.triple)
    own = _ARCHITECTURES[name]
    if_named = {*own.on_request.split(), *own.undetectable.split()}
    named = {each[1:] for each in machine.features.split(",") if each.startswith("+")}
    found = _enabled(machine, (detectable(name) - if_named) | (if_named & named))
    return tuple(sorted(found.difference(*(_PARTS.get(feature, ()) for feature in found))))


def _enabled(machine: llvm.Machine, optional: set[str]) -> set[str]:
    """Those of some features that a machine has, those implied by its CPU included.

    LLVM's C API does not list them. But it inlines a function only into a caller that has all of
    its features, so call one that asks for each feature on top, and see which calls are gone. (It
    ignores cx16 and sahf, which every CPU with SSE4 has.)
    """
    own = machine.features and f"{machine.features},"
    functions = (
        f'define internal void @"{feature}"(ptr %p) '
        f'"target-features"="{own}+{feature}" '
        "{ store volatile i8 0, ptr %p  ret void }\n"
        f'define void @"calls.{feature}"(ptr %p) {{ call void @"{feature}"(ptr %p)  ret void }}\n'
        for feature in sorted(optional)
    )
    probe = llvm.parse("".join(functions))
    llvm.retarget(probe, machine)
    llvm.optimize(probe, machine, "performance")
    return optional - {function.name for function in probe.functions}
