"""Reading a SPIR-V entry point into a `Kernel`, or saying why it cannot be lowered."""

from halbuild.lowering.read.invocations import Device
from halbuild.lowering.read.reader import read_kernel

__all__ = ["Device", "read_kernel"]
