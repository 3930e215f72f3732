"""Libraries for x86-64, AArch64 and RISC-V."""

from halbuild.backends.llvm_cpu.backend import LlvmCpu

__all__ = ["LlvmCpu"]
