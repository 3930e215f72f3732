"""The keys of an `llvm-cpu` target, and the machine that they mean."""

import os
import re
import tempfile
from dataclasses import dataclass
from functools import cache

from llvmlite import binding

from halbuild.errors import SpecError, suggest
from halbuild.host.machine import architecture as host_architecture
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


@dataclass(frozen=True)
class _Architecture:
    baseline: str
    optional: str
    """The features that compiled code may come to use, and some CPUs lack."""
    assumed: tuple[str, ...] = ()
    """Features that every Linux system has, though LLVM's baseline does not."""
    abi: str = ""


_ARCHITECTURES = {
    "x86_64": _Architecture(
        "x86-64",
        "sse3 ssse3 sse4.1 sse4.2 sse4a popcnt avx avx2 bmi bmi2 f16c fma fma4 xop tbm "
        "lzcnt movbe xsave avx512f avx512bw avx512cd avx512dq avx512vl avx512vbmi avx512vbmi2 "
        "avx512vnni avx512bf16 avx512fp16 avx512bitalg avx512vpopcntdq avx512ifma avxvnni gfni "
        "egpr",
    ),
    "aarch64": _Architecture(
        "generic", "crc lse rdm rcpc fullfp16 fp16fml dotprod bf16 i8mm sve sve2"
    ),
    "riscv64": _Architecture(
        "generic-rv64", "v zba zbb zbs zfh zvfh", ("+m", "+a", "+f", "+d", "+c"), "lp64d"
    ),
}


def architecture_of(triple: str) -> str:
    name = triple.partition("-")[0]
    return {"arm64": "aarch64", "amd64": "x86_64"}.get(name, name)


def resolved(options: CpuOptions) -> CpuOptions:
    host = host_architecture()
    name = architecture_of(options.triple or host)
    if name not in _ARCHITECTURES:
        hint = suggest(name, _ARCHITECTURES)
        raise SpecError(f"llvm-cpu has no architecture '{name}'", hint=hint, about="triple")
    if not re.fullmatch(r"(\w+(-\w+)?-linux(-gnu|-musl)?)?", options.triple):
        message = f"llvm-cpu builds for Linux only, not for '{options.triple}'"
        raise SpecError(message, hint=f"such as {name}-linux-gnu", about="triple")
    architecture = _ARCHITECTURES[name]
    triple, cpu = f"{name}-unknown-linux-gnu", options.cpu or architecture.baseline
    features = [*architecture.assumed]
    if cpu == "host":
        if name != host:
            raise SpecError(f"the host is {host}, and the triple is for {name}", about="cpu")
        cpu = binding.get_host_cpu_name()
        features += binding.get_host_cpu_features().flatten().split(",")
    features += (f if f.startswith(("+", "-")) else f"+{f}" for f in options.features)
    full = CpuOptions(triple, cpu, tuple(features))
    _check_names(machine_for(full))
    return full


def _check_names(machine: llvm.Machine) -> None:
    if not (
        warning := re.search(r"'[+-]?(.*)' is not a recognized (\w+)", _llvm_warnings(machine))
    ):
        return
    unknown, kind = warning.groups()
    listings = _llvm_warnings(llvm.Machine(machine.triple, "help")).split("Available features")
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


def baseline(architecture: str) -> llvm.Machine:
    own = _ARCHITECTURES[architecture]
    return machine_for(CpuOptions(f"{architecture}-unknown-linux-gnu", own.baseline, own.assumed))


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


@cache
def required_features(machine: llvm.Machine) -> tuple[str, ...]:
    """The optional features that a machine has, those implied by its CPU included.

    LLVM's C API does not list them. But it inlines a function only into a caller that has all of
    its features, so call one that asks for each feature on top, and see which calls are gone. (It
    ignores cx16 and sahf, which every CPU with SSE4 has.)
    """
    optional = _ARCHITECTURES[architecture_of(machine.triple)].optional.split()
    own = machine.features and f"{machine.features},"
    functions = (
        f'define internal void @"{feature}"(ptr %p) '
        f'"target-features"="{own}+{feature}" '
        "{ store volatile i8 0, ptr %p  ret void }\n"
        f'define void @"calls.{feature}"(ptr %p) {{ call void @"{feature}"(ptr %p)  ret void }}\n'
        for feature in optional
    )
    probe = llvm.parse("".join(functions))
    llvm.retarget(probe, machine)
    llvm.optimize(probe, machine, "performance")
    return tuple(sorted(set(optional) - {function.name for function in probe.functions}))
