"""What a machine can do by itself. The reader expands whatever else a kernel uses."""

from dataclasses import dataclass, field

from halbuild.lowering.ir import Operation, Type, ops
from halbuild.lowering.read.matrix_unit import MatrixUnit


@dataclass(frozen=True)
class Hardware:
    subgroup_size: int
    has_local_ids: bool
    """Whether the machine gives an invocation's x, y and z, rather than its flat index."""
    is_checked: bool = False
    """Whether the kernel reports to a checker, and can print."""
    fused_types: frozenset[Type] = frozenset()
    """The floats for which the machine has a multiply-add that rounds once."""
    truncating_types: frozenset[Type] = frozenset()
    """The floats for which the machine has the operations of `ops.TOWARD_ZERO`."""
    clocks: tuple[Operation, Operation] = (ops.CYCLE_COUNTER, ops.STEADY_COUNTER)
    """What gives a subgroup's time, and the device's."""
    has_textures: bool = False
    """Whether the machine can sample an image by itself."""
    has_robust_images: bool = field(default=False, kw_only=True)
    """Whether even a checked kernel may go outside an image."""
    matrices: MatrixUnit = field(default_factory=MatrixUnit, kw_only=True)
