"""Reading a SPIR-V entry point into a `ScalarKernel`, or saying why it cannot be lowered."""

from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.matrices import awaits_whole_subgroups
from halbuild.lowering.read.matrix_unit import MatrixUnit, MatrixUse
from halbuild.lowering.read.reader import read_kernel

__all__ = ["Hardware", "MatrixUnit", "MatrixUse", "awaits_whole_subgroups", "read_kernel"]
