"""Reading a SPIR-V entry point into a `ScalarKernel`, or saying why it cannot be lowered."""

from halbuild.lowering.read.invocations import Hardware
from halbuild.lowering.read.reader import read_kernel

__all__ = ["Hardware", "read_kernel"]
