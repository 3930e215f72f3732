"""What this machine's CPU can do, as Linux reports it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from halbuild.host.machine import architecture

# LLVM's name for a feature -> Linux's, where they differ. Linux lists a feature only if it also
# saves the registers that come with it, which CPUID alone would not say.
_LINUX_NAMES = {
    "x86_64": {
        "sse3": "pni",
        "sse4.1": "sse4_1",
        "sse4.2": "sse4_2",
        "bmi": "bmi1",
        "lzcnt": "abm",
        "egpr": "apx",
        "avxvnni": "avx_vnni",
        "avx512bf16": "avx512_bf16",
        "avx512bitalg": "avx512_bitalg",
        "avx512fp16": "avx512_fp16",
        "avx512vbmi2": "avx512_vbmi2",
        "avx512vnni": "avx512_vnni",
        "avx512vpopcntdq": "avx512_vpopcntdq",
    },
    "aarch64": {
        "crc": "crc32",
        "dotprod": "asimddp",
        "fp16fml": "asimdfhm",
        "fullfp16": "asimdhp",
        "lse": "atomics",
        "rcpc": "lrcpc",
        "rdm": "asimdrdm",
    },
}


@dataclass(frozen=True)
class Cpu:
    machine: str
    name: str
    flags: frozenset[str]

    @classmethod
    def parse(cls, machine: str, cpuinfo: str) -> Self:
        """Keeps the features that every core has, since a thread may run on any of them."""
        name, cores = machine, []
        for line in cpuinfo.splitlines():
            key, _, value = (part.strip() for part in line.partition(":"))
            if key == "model name":
                name = value
            elif key in ("flags", "Features"):
                cores.append(frozenset(value.split()))
            elif key == "isa":  # An example is rv64imafdcv_zba_zbb.
                letters, *extensions = value.removeprefix("rv64").split("_")
                cores.append(frozenset([*letters, *extensions]))
        return cls(machine, name, frozenset.intersection(*cores or [frozenset()]))

    def has(self, feature: str) -> bool:
        """`feature` is LLVM's name."""
        return _LINUX_NAMES.get(self.machine, {}).get(feature, feature) in self.flags


@cache
def host_cpu() -> Cpu:
    """Without Linux's /proc/cpuinfo, the CPU is taken to have no optional features."""
    path = Path("/proc/cpuinfo")
    return Cpu.parse(architecture(), path.read_text(errors="replace") if path.exists() else "")
