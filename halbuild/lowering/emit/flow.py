"""Control flow under masks, for a group of invocations that must stay together.

A construct is *collective* if the whole group executes it together: a workgroup at a barrier on the
CPU, or a warp at a subgroup operation on CUDA. Where such a branch diverges, each side runs in turn
under a mask of the lanes that take it. Between collective constructs lie *regions*, which each
member of the group runs alone, and skips if its mask is empty.

On the CPU, a member is a gang, a region is inside a *sweep* (a loop over the gangs), and a region's
branches are masked too. On CUDA, a member is a thread, and a region's branches are plain ones.

Code never runs with an empty mask, unless it is pure. So a uniform load needs no guard.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from halbuild.lowering.analysis.divergence import Divergence
from halbuild.lowering.analysis.unrolling import Copies
from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.registers import Registers, Slot, ValueForms
from halbuild.lowering.emit.text import FunctionBuilder, Lines, Operand, Unrolling, constant, odds
from halbuild.lowering.ir import (
    Block,
    Body,
    Construct,
    If,
    Instruction,
    Jump,
    Loop,
    Value,
    falls_through,
    ops,
)

_LIKELY = 1000
_MAX_SPECULATED = 12
"""Up to this many pure instructions cost less than a branch around them."""


@dataclass
class _Target:
    label: str
    slots: list[Slot]
    divergent: bool
    blended: bool
    unwritten: bool = True
    """True while no jump has written the slots, and the next jump is outside any loop."""
    arrived: Slot | None = None
    """The mask of the lanes that have jumped here, or None if all that entered must."""


@dataclass(frozen=True)
class _Region:
    end: str
    mark: int


class MaskedFlow(ABC):
    """The control flow that both emitters share. `mask` is None when every lane is active."""

    def __init__(
        self, f: FunctionBuilder, forms: ValueForms, collective: set[Construct], unrolled: Copies
    ) -> None:
        self.f, self.forms, self.collective = f, forms, collective
        self.registers = Registers(f, forms, self)
        self._unrolled = unrolled
        self.mask: Value | None = None
        self.alone = False
        """Whether the current construct is one that each member runs by itself."""
        self._no_lanes = constant("i1", 0, forms.lanes)
        self._targets: dict[Block, _Target] = {}
        self._resume = f.name("stranded")
        """The label at which to continue once every active lane has jumped."""
        self.before_region: Lines = []
        self._region: _Region | None = None

    @abstractmethod
    def instruction(self, instruction: Instruction) -> None: ...

    @abstractmethod
    def any_in_member(self, mask: Operand) -> Operand: ...

    @abstractmethod
    def any_in_group(self, mask: Value) -> Operand:
        """Whether any lane of the whole group is set in the mask. This ends the sweep."""

    def begin_sweep(self) -> None:  # noqa: B027
        """From here on, code runs for each member."""

    def end_sweep(self) -> None:
        self.end_region()

    def recomputed(self, value: Value) -> Operand | None:
        return None

    def unrolling(self, loop: Loop) -> Unrolling | int:
        if loop.unroll is False:
            return Unrolling.NEVER
        return Unrolling.COMPLETELY if loop in self._unrolled else Unrolling.DEFAULT

    def runs_else_first(self, branch: If) -> bool:
        """The shorter side goes first, so that neither mask outlives the start of the longer."""
        return len(branch.otherwise) < len(branch.then)

    def begin_region(self) -> None:
        """From here on, code runs for each member that has an active invocation."""
        self.begin_sweep()
        if self.mask and not self._region and not self.alone:
            self.before_region = self.f.insertion_point()
            active = self.any_in_member(self.registers.vector(self.mask))
            self._region = _Region(self.f.name("skip"), self.registers.mark())
            self.f.continue_if(active, self._region.end)

    def end_region(self) -> None:
        if self._region:
            self.f.fall_through_to(self._region.end)
            self.registers.release(self._region.mark)
            self._region = None

    def in_region(self) -> bool:
        return self.alone or self._region is not None

    def active(self) -> Operand:
        if self.mask:
            return self.registers.vector(self.mask)
        return constant("i1", 1, self.forms.lanes)

    def kernel_body(self, body: Body) -> None:
        self.body(body)
        if falls_through(body):
            self.end_sweep()
            self.f.do("ret void")
        self.f.start(self._resume)  # Only a branch whose sides both loop for ever names it.
        self.f.do("ret void")

    def body(self, body: Body) -> None:
        outer = self.f.where
        for statement in body:
            self.f.where = statement.where
            if isinstance(statement, Instruction):
                self.instruction(statement)
            elif isinstance(statement, Jump):
                self._jump(statement)
            elif isinstance(statement, If):
                self._if(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            elif self.alone:
                self._block(statement)
            else:
                self.outer_block(statement)
        self.f.where = outer

    def outer_block(self, block: Block) -> None:
        """Emit a block that is not inside any region."""
        if block in self.collective:
            self._block(block)
            return
        self.begin_region()
        self.alone = True
        self._block(block)
        self.alone = False

    @property
    def _divergence(self) -> Divergence[Any] | None:
        """The divergence among the lanes that run this code, or None for a single thread."""
        return self.forms.shapes if self.alone else self.forms.uniformity

    def _is_divergent(self, construct: Construct) -> bool:
        return self._divergence is not None and construct in self._divergence.divergent

    def _for_all_members(self) -> None:
        """Leave the region: masks must be updated even for the members that skip it."""
        if not self.alone:
            self.end_region()
            self.begin_sweep()

    def _rejoin_group(self) -> None:
        if not self.alone:
            self.end_sweep()

    def _any(self, mask: Value) -> Operand:
        if self.alone:
            return self.any_in_member(self.registers.vector(mask))
        return self.any_in_group(mask)

    @contextmanager
    def _nested(self, resume: str) -> Iterator[None]:
        outer, self._resume, mark = self._resume, resume, self.registers.mark()
        yield
        self._resume = outer
        if self.alone:
            self.registers.release(mark)

    def _slots(self, values: Sequence[Value]) -> list[Slot]:
        return [self.registers.slot(value, lasting=not self.alone) for value in values]

    def _receive(self, values: Sequence[Value], slots: Sequence[Slot]) -> None:
        for value, slot in zip(values, slots, strict=True):
            self.registers.receive(value, slot)

    def _send(self, values: Sequence[Value], slots: Sequence[Slot], blend: bool = False) -> None:
        """Write the values whose slots are separate for each member."""
        pairs = [(x, slot) for x, slot in zip(values, slots, strict=True) if not slot.uniform]
        if pairs:
            self.begin_region()
        operands = [self.registers.widened(value, slot.lanes) for value, slot in pairs]
        for operand, (_, slot) in zip(operands, pairs, strict=True):
            if blend:
                operand = self.f.select(self.active(), operand, self.registers.read(slot))
            self.registers.write(slot, operand)

    def _leave(self, values: Sequence[Value], slots: Sequence[Slot]) -> None:
        """Rejoin the group before a branch, and write the values whose slots are uniform."""
        self._rejoin_group()
        for value, slot in zip(values, slots, strict=True):
            if slot.uniform:
                self.registers.write(slot, self.registers[value])

    def _block(self, block: Block) -> None:
        divergent = self._is_divergent(block)
        blended = self._divergence is not None and block in self._divergence.blended
        entered, arrivals = self.mask, Value("i1")
        target = _Target(self.f.name("merge"), self._slots(block.results), divergent, blended)
        self._targets[block] = target
        if divergent and block in self.forms.uniformity.escaped:
            (target.arrived,) = self._slots([arrivals])
            self._for_all_members()
            self.registers.write(target.arrived, self._no_lanes)
        if blended and self.alone:
            for slot in target.slots:  # or else they would be live around any outer loop
                self.registers.write(slot, constant(slot.element, 0, slot.lanes))
        with self._nested(target.label if divergent else self._resume):
            self.body(block.body)
        del self._targets[block]
        self.f.start(target.label)
        self.mask = entered
        if target.arrived:
            self.registers.receive(arrivals, target.arrived)
            self.f.continue_if(self._any(arrivals), self._resume)
            self.mask = arrivals
        self._receive(block.results, target.slots)

    def _jump(self, jump: Jump) -> None:
        target = self._targets[jump.target]
        self._send(jump.values, target.slots, blend=target.blended and not target.unwritten)
        target.unwritten = False
        if target.arrived:
            self.begin_sweep()
            so_far = self.registers.read(target.arrived)
            self.registers.write(target.arrived, operation(self.f, ops.OR, so_far, self.active()))
        self._leave(jump.values, target.slots)
        self.f.jump(self._resume if target.divergent else target.label)

    def _if(self, branch: If) -> None:
        f, entered = self.f, self.mask
        if not self._is_divergent(branch):
            self._rejoin_group()
            condition = self.registers[branch.condition]
            labels = f.name("then"), f.name("else")
            f.branch(condition, *labels, odds(_LIKELY, 1) if branch.is_likely else "")
            for label, arm in zip(labels, (branch.then, branch.otherwise), strict=True):
                f.start(label)
                self.mask = entered
                with self._nested(self._resume):
                    self.body(arm)
            return

        self._for_all_members()
        condition = self.registers.vector(branch.condition)
        then, otherwise = Value("i1"), Value("i1")
        self.registers.define(then, f.select(self.active(), condition, self._no_lanes))
        self.registers.define(otherwise, operation(f, ops.XOR, self.active(), self.registers[then]))
        usual, rare = (odds(_LIKELY, 1), odds(1, _LIKELY)) if branch.is_likely else ("", "")
        arms = [(then, branch.then, usual), (otherwise, branch.otherwise, rare)]
        if self.runs_else_first(branch):
            arms.reverse()
        between = f.name("else")
        self._arm(*arms[0], between)
        f.start(between)
        self._arm(*arms[1], self._resume)

    def _arm(self, mask: Value, arm: Body, metadata: str, resume: str) -> None:
        if not self._can_speculate(arm):
            self.f.continue_if(self._any(mask), resume, metadata)
        self.mask = mask
        with self._nested(resume):
            self.body(arm)

    def _can_speculate(self, arm: Body) -> bool:
        """Whether an arm is quicker to run with an empty mask than to skip."""
        return (
            len(arm) <= (_MAX_SPECULATED if self.alone else 1)
            and isinstance(arm[-1], Jump)
            and all(isinstance(s, Instruction) and s.is_pure for s in arm[:-1])
        )

    def _loop(self, loop: Loop) -> None:
        slots, staying = self._slots(loop.parameters), Value("i1")
        mask_slots = self._slots([staying] if self._is_divergent(loop) else [])
        header = self._enter(loop, slots, mask_slots)
        with self._nested(self._resume):
            self._receive(loop.parameters, slots)
            for slot in mask_slots:
                self.registers.receive(staying, slot)
                self.mask = staying
            self.body(loop.body)
            if falls_through(loop.body):
                self._carry(loop.following, slots, mask_slots)
                self.f.jump(header, self.f.unrolling(self.unrolling(loop)))

    def _enter(self, loop: Loop, slots: Sequence[Slot], mask_slots: Sequence[Slot]) -> str:
        self._carry(loop.initial, slots, mask_slots)
        self.f.fall_through_to(header := self.f.name("loop"))
        for target in self._targets.values():
            target.unwritten = False
        return header

    def _carry(
        self, values: Sequence[Value], slots: Sequence[Slot], mask_slots: Sequence[Slot]
    ) -> None:
        self._send(values, slots)
        for slot in mask_slots:
            self._for_all_members()
            self.registers.write(slot, self.active())
        self._leave(values, slots)

    def interleaved_loop(self, block: Block, loop: Loop) -> None:
        """Each member that is still in the loop runs one iteration in turn, until all have left."""
        f, entered, staying = self.f, self.mask, Value("i1")
        results, slots = self._slots(block.results), self._slots(loop.parameters)
        (remaining,) = self._slots([staying])
        header = self._enter(loop, slots, [remaining])
        again = f.stored(constant("i1", 0))
        self._receive(loop.parameters, slots)

        self.begin_sweep()
        self.registers.define(staying, self.registers.read(remaining))
        self.registers.write(remaining, self._no_lanes)
        self.mask = staying
        self.begin_region()
        assert self._region
        self._targets[block] = _Target("", results, divergent=True, blended=True, unwritten=False)
        self.alone = True
        with self._nested(self._region.end):
            self.body(loop.body)
            self._carry(loop.following, slots, [remaining])
            f.store(constant("i1", 1), again)
        self.alone, self.mask = False, entered
        self.end_sweep()

        more, done = f.load("i1", 1, again), f.name("merge")
        f.branch(more, header, done, f.unrolling(Unrolling.NEVER))
        f.start(done)
        self._receive(block.results, results)
