"""A CPU's vector unit, and what a gang does with its masks and across its lanes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.text import FunctionBuilder, Operand, Unrolling, constant, numbers
from halbuild.lowering.ir import ScalarKernel, ops
from halbuild.lowering.read import Hardware
from halbuild.model.layout import CPU_SUBGROUP_SIZE

CPU = Hardware(subgroup_size=CPU_SUBGROUP_SIZE, has_local_ids=False)


@dataclass(frozen=True)
class Simd:
    lanes: int = 8
    """The largest number of invocations in a gang."""
    masked: tuple[int, ...] = ()
    """The sizes of element that have masked loads and stores."""
    gathers: tuple[int, ...] = ()
    """The sizes of element that have masked gathers and scatters."""

    def lanes_for(self, kernel: ScalarKernel) -> int:
        """A gang should neither be half empty nor span two rows of the workgroup."""
        lanes, row = self.lanes, next((n for n in kernel.workgroup_size if n > 1), 1)
        while lanes > CPU.subgroup_size:
            half = lanes // 2
            spans_rows = row not in (1, kernel.invocations) and row % lanes == half
            if kernel.invocations > half and not spans_rows:
                break
            lanes = half
        return lanes


@dataclass(frozen=True)
class Gang:
    """Consecutive invocations, one to a vector lane. A gang holds one subgroup or several."""

    f: FunctionBuilder
    lanes: int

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
        yield f.cast("zext", f.call(bits.element, 1, "llvm.cttz", bits, "i1 true"), "i64")
        rest = operation(f, ops.AND, bits, f.like(bits, f"add {bits}, -1"))
        f.store(rest, remaining)
        f.branch(f.let("i1", 1, f"icmp ne {rest}, 0"), loop, done, f.unrolling(Unrolling.NEVER))
        f.start(done)

    def _first_lanes(self) -> Operand:
        return numbers("i32", (lane - lane % CPU.subgroup_size for lane in range(self.lanes)))

    def ballot(self, flags: Operand) -> Operand:
        f, bits = self.f, self.bits(flags)
        every = f.splat(f.cast("zext", bits, "i32"), self.lanes)
        own = operation(f, ops.LSHR, every, self._first_lanes())
        return operation(f, ops.AND, own, constant("i32", (1 << CPU.subgroup_size) - 1, self.lanes))

    def shuffle(self, x: Operand, source: Operand) -> Operand:
        """LLVM folds these extractions and insertions into one permutation."""
        sources = self.f.elements(operation(self.f, ops.OR, source, self._first_lanes()))
        return self.f.concatenated([self.f.element(x, lane) for lane in sources])

    def across(self, x: Operand, bit: int, otherwise: Operand) -> Operand:
        return self.f.shuffle(x, [lane ^ bit for lane in range(self.lanes)])

    def from_below(self, x: Operand, distance: int, otherwise: Operand) -> Operand:
        size, lanes = CPU.subgroup_size, self.lanes
        picks = [lane - distance if lane % size >= distance else lanes for lane in range(lanes)]
        return self.f.shuffle(x, picks, otherwise)
