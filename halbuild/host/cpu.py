"""What this machine's CPU can do, as Linux and the CPU itself report it."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from halbuild.host.cpu_features import VECTOR_LENGTHS, linux_name, shown_by
from halbuild.host.machine import architecture
from halbuild.host.memory import map_code

# Each is a function of two numbers and a pointer to its results. A test assembles them.
CPUID = bytes.fromhex("534989d089f889f10fa241890041895804418948084189500c5bc3")
XGETBV = bytes.fromhex("4989d089f90f01d0418900c3")
READ_VLENB = bytes.fromhex("732520c22320a60067800000")


@dataclass(frozen=True)
class Cpu:
    machine: str
    name: str
    flags: frozenset[str]
    """By Linux's names, or by LLVM's for the features that Linux does not name."""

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
        return linux_name(self.machine, feature) in self.flags


@cache
def host_cpu() -> Cpu:
    """Without Linux's /proc/cpuinfo, the CPU is taken to have no optional features.

    That file leaves out many of x86's features, such as AVX-IFMA, and RISC-V's vector length.
    """
    path, machine = Path("/proc/cpuinfo"), architecture()
    if not path.exists():
        return Cpu.parse(machine, "")
    cpu, more = Cpu.parse(machine, path.read_text(errors="replace")), set[str]()
    with suppress(OSError):  # A system that runs no such code loads no kernel, and says so then.
        if machine == "x86_64":
            more = {linux_name(machine, feature) for feature in shown_by(machine, x86_words())}
        elif machine == "riscv64" and cpu.flags & {"v", "zve32x"}:
            vector_bytes = _function(READ_VLENB)(0, 0)[0]
            more = {name for name, n in VECTOR_LENGTHS.items() if 1 << n <= vector_bytes}
    return replace(cpu, flags=cpu.flags | more)


def x86_words() -> list[int]:
    cpuid, xgetbv = _function(CPUID), _function(XGETBV)
    highest, basic, nothing = cpuid(0, 0)[0], cpuid(1, 0)[2], [0] * 4
    leaf_7 = cpuid(7, 0) if highest >= 7 else nothing
    leaf_7_1 = cpuid(7, 1) if leaf_7[0] >= 1 else nothing
    saved = xgetbv(0, 0)[0] if basic >> 27 & 1 else 0
    avx10 = cpuid(0x24, 0)[1] & 0xFF if highest >= 0x24 and leaf_7_1[3] >> 19 & 1 else 0
    last = saved & 0x7FFFFFFF | (avx10 >= 2) << 31
    return [basic, *leaf_7[1:], leaf_7_1[0], leaf_7_1[3], cpuid(0x80000001, 0)[2], last]


def _function(code: bytes) -> Callable[[int, int], list[int]]:
    kind = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p)
    function = kind(map_code(code))

    def call(first: int, second: int) -> list[int]:
        function(first, second, results := (ctypes.c_uint32 * 4)())
        return list(results)

    return call
