"""A CPU's vector unit, and what a gang does with its masks and across its lanes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from halbuild.lowering.emit.cpu_matrices import VectorUnit
from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.text import FunctionBuilder, Operand, Unrolling, constant, numbers
from halbuild.lowering.ir import MatrixAccess, ScalarKernel, Type, ops
from halbuild.lowering.read import Hardware
from halbuild.model.layout import CPU_SUBGROUP_SIZE

CPU = Hardware(subgroup_size=CPU_SUBGROUP_SIZE, has_local_ids=False, matrices=VectorUnit())
_FEWEST_LANES = 8


@dataclass(frozen=True)
class Simd:
    lanes: int = 8
    """The number of invocations in a gang, unless a subgroup needs more."""
    masked: tuple[int, ...] = ()
    """The sizes of element that have masked loads and stores."""
    gathers: tuple[int, ...] = ()
    """The sizes of element that have masked gathers and scatters."""

    def lanes_for(self, kernel: ScalarKernel) -> int:
        """A gang should neither be half empty nor span two rows of the workgroup."""
        if any(isinstance(each.detail, MatrixAccess) for each in kernel.instructions()):
            return kernel.subgroup_size  # so that a gang has one matrix to load or store
        together = kernel.subgroup_size if kernel.uses_subgroups() else 1
        lanes, row = max(self.lanes, together), next((n for n in kernel.workgroup_size if n > 1), 1)
        while lanes > _FEWEST_LANES:
            half = lanes // 2
            spans_rows = row not in (1, kernel.invocations) and row % lanes == half
            if kernel.invocations > half and (half < together or not spans_rows):
                break
            lanes = half
        return lanes


@dataclass(frozen=True)
class Gang:
    """Consecutive invocations, one to a vector lane.

    If the kernel has subgroup operations, a gang holds whole subgroups, or the whole workgroup.
    """

    f: FunctionBuilder
    lanes: int
    subgroup_size: int
    """At most `lanes`."""

    def bits(self, mask: Operand) -> Operand:
        return self.f.let(f"i{self.lanes}", 1, f"bitcast {mask} to i{self.lanes}")

    def any(self, mask: Operand) -> Operand:
        return self.f.let("i1", 1, f"icmp ne {self.bits(mask)}, 0")

    def all(self, mask: Operand) -> Operand:
        return self.f.let("i1", 1, f"icmp eq {self.bits(mask)}, -1")

    def last_active(self, mask: Operand) -> Operand:
        bits = self.bits(mask)
        above = operation(self.f, ops.CTLZ, bits)
        return operation(self.f, ops.SUB, constant(bits.element, self.lanes - 1), above)

    @contextmanager
    def each_active(self, mask: Operand) -> Iterator[Operand]:
        """A loop over the numbers of the lanes in a mask, which must not be empty."""
        f, bits = self.f, self.bits(mask)
        remaining, loop, done = f.alloca(bits.type), f.name("lane"), f.name("lanes")
        f.store(bits, remaining)
        f.fall_through_to(loop)
        bits = f.load(bits.element, 1, remaining)
        yield f.resized(f.call(bits.element, 1, "llvm.cttz", bits, "i1 true"), "i64")
        rest = operation(f, ops.AND, bits, f.like(bits, f"add {bits}, -1"))
        f.store(rest, remaining)
        f.branch(f.let("i1", 1, f"icmp ne {rest}, 0"), loop, done, f.unrolling(Unrolling.NEVER))
        f.start(done)

    def _first_lanes(self, type: Type) -> Operand:
        return numbers(type, (lane - lane % self.subgroup_size for lane in range(self.lanes)))

    def ballot(self, flags: Operand, type: Type) -> Operand:
        f, bits = self.f, self.bits(flags)
        every = f.splat(f.resized(bits, type), self.lanes)
        own = operation(f, ops.LSHR, every, self._first_lanes(type))
        return operation(f, ops.AND, own, constant(type, (1 << self.subgroup_size) - 1, self.lanes))

    def shuffle(self, x: Operand, source: Operand) -> Operand:
        """LLVM folds these extractions and insertions into one permutation."""
        f = self.f
        source = operation(f, ops.AND, source, constant("i32", self.subgroup_size - 1, self.lanes))
        sources = f.elements(operation(f, ops.OR, source, self._first_lanes("i32")))
        return f.concatenated([f.element(x, lane) for lane in sources])

    def across(self, x: Operand, bit: int, otherwise: Operand) -> Operand:
        return self.f.shuffle(x, [lane ^ bit for lane in range(self.lanes)])

    def from_below(self, x: Operand, distance: int, otherwise: Operand) -> Operand:
        size, lanes = self.subgroup_size, self.lanes
        picks = [lane - distance if lane % size >= distance else lanes for lane in range(lanes)]
        return self.f.shuffle(x, picks, otherwise)
