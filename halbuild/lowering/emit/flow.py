"""Control flow under masks, for a group of invocations that must stay together.

A construct is *joint* if the whole group goes through it as one: a workgroup at a barrier on the
CPU, or a warp at a subgroup operation on CUDA. Its branches are then the group's. Where they split
the group, each side runs in turn, under a mask of who is on it. Between joint constructs lie
*regions*, which each member runs alone, and skips if its mask is empty.

On the CPU, a member is a gang, a region stands inside a *sweep* over the gangs, and branches inside
it are masked in just the same way. On CUDA, a member is a thread, and they are plain branches.

Code never runs with an empty mask, unless it is pure. So a uniform load needs no guard.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from halbuild.lowering.divergence import Divergence, Uniformity
from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.registers import Forms, Registers, Slot
from halbuild.lowering.emit.text import Function, Lines, Operand, constant
from halbuild.lowering.ir import (
    IMPURE,
    Block,
    Body,
    Construct,
    If,
    Instruction,
    Jump,
    Loop,
    Value,
    falls_through,
)

_MOST_SPECULATED = 12
"""A branch around this many pure instructions costs more than they do."""


@dataclass
class _Target:
    label: str
    slots: list[Slot]
    split: bool
    blended: bool
    arrived: Slot | None
    """Who has jumped here. Not kept if that must be all who entered."""
    pristine: bool
    """No jump has written the slots yet, and the first that does is in no loop."""


class Flow(ABC):
    """`mask` is None when all are active."""

    def __init__(
        self,
        f: Function,
        forms: Forms,
        joint: set[Construct],
        group: Uniformity,
        member: Divergence[Any] | None,
    ) -> None:
        self.f, self.joint = f, joint
        self.registers = Registers(f, forms, self)
        self._group, self._member = group, member
        self.mask: Value | None = None
        self.alone = False
        """Whether this is inside a construct that is not joint."""
        self._targets: dict[Block, _Target] = {}
        self._resume = ""
        """Where to go once all who are active have jumped."""
        self.before_region: Lines = []
        self._region_end: tuple[str, int] | None = None

    @abstractmethod
    def instruction(self, instruction: Instruction) -> None: ...

    @abstractmethod
    def any_in_member(self, mask: Operand) -> Operand: ...

    @abstractmethod
    def any_in_group(self, mask: Value) -> Operand:
        """Ends the sweep."""

    def begin_sweep(self) -> None:  # noqa: B027
        """From here on, code runs for each member."""

    def end_sweep(self) -> None:
        self.end_region()

    def recomputed(self, value: Value) -> Operand | None:
        return None

    @abstractmethod
    def unrolling(self, loop: Loop) -> bool | None:
        """Completely, not at all, or as LLVM sees fit."""

    def begin_region(self) -> None:
        """From here on, code runs for each member that has an active invocation."""
        self.begin_sweep()
        if self.mask and not self._region_end and not self.alone:
            self.before_region = self.f.gap()
            active = self.any_in_member(self.registers.vector(self.mask))
            self._region_end = self.f.name("skip"), self.registers.mark()
            self.f.continue_if(active, self._region_end[0])

    def end_region(self) -> None:
        if self._region_end:
            self.f.go_on_at(self._region_end[0])
            self.registers.release(self._region_end[1])
            self._region_end = None

    def in_region(self) -> bool:
        return self.alone or self._region_end is not None

    def active(self) -> Operand:
        return (
            self.registers.vector(self.mask)
            if self.mask
            else constant("i1", 1, self.registers.lanes)
        )

    def body(self, body: Body) -> None:
        for statement in body:
            if isinstance(statement, Instruction):
                self.instruction(statement)
            elif isinstance(statement, Jump):
                self._jump(statement)
            elif isinstance(statement, If):
                self._if(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            elif self.alone or statement in self.joint:
                self._block(statement)
            else:
                self.block_alone(statement)

    def block_alone(self, block: Block) -> None:
        self.begin_region()
        self.alone = True
        self._block(block)
        self.alone = False

    def _is_split(self, construct: Construct) -> bool:
        analysis = self._member if self.alone else self._group
        return analysis is not None and construct in analysis.split

    def _everywhere(self) -> None:
        """Masks must be kept for every member, also for those that skip the regions."""
        if not self.alone:
            self.end_region()
            self.begin_sweep()

    def _together(self) -> None:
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
        """Fill the slots that each member has its own of."""
        pairs = [pair for pair in zip(values, slots, strict=True) if not pair[1].uniform]
        if pairs:
            self.begin_region()
        operands = [self.registers.widened(value, slot.lanes) for value, slot in pairs]
        for operand, (_, slot) in zip(operands, pairs, strict=True):
            if blend:
                operand = self.f.select(self.active(), operand, self.registers.read(slot))
            self.registers.write(slot, operand)

    def _leave(self, values: Sequence[Value], slots: Sequence[Slot]) -> None:
        """Get ready to branch, and fill the other slots."""
        self._together()
        for value, slot in zip(values, slots, strict=True):
            if slot.uniform:
                self.registers.write(slot, self.registers[value])

    def _block(self, block: Block) -> None:
        analysis, split = self._member if self.alone else self._group, self._is_split(block)
        blended = analysis is not None and block in analysis.blended
        entered, arrivals = self.mask, Value("i1")
        target = _Target(
            self.f.name("merge"), self._slots(block.results), split, blended, None, True
        )
        self._targets[block] = target
        if split and block in self._group.leaky:
            (target.arrived,) = self._slots([arrivals])
            self._everywhere()
            self.registers.write(target.arrived, constant("i1", 0, self.registers.lanes))
        if blended and self.alone:
            for slot in target.slots:  # or else they would be live around any outer loop
                self.registers.write(slot, constant(slot.element, 0, slot.lanes))
        with self._nested(target.label if split else self._resume):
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
        self._send(jump.values, target.slots, blend=target.blended and not target.pristine)
        target.pristine = False
        if target.arrived:
            self.begin_sweep()
            so_far = self.registers.read(target.arrived)
            self.registers.write(target.arrived, operation(self.f, "or", so_far, self.active()))
        self._leave(jump.values, target.slots)
        self.f.jump(self._resume if target.split else target.label)

    def _if(self, branch: If) -> None:
        f, entered = self.f, self.mask
        if not self._is_split(branch):
            self._together()
            condition = self.registers[branch.condition]
            labels = f.name("then"), f.name("else")
            f.branch(condition, *labels)
            for label, arm in zip(labels, (branch.then, branch.otherwise), strict=True):
                f.start(label)
                self.mask = entered
                with self._nested(self._resume):
                    self.body(arm)
            return

        self._everywhere()
        condition, nobody = (
            self.registers.vector(branch.condition),
            constant("i1", 0, self.registers.lanes),
        )
        then, otherwise = Value("i1"), Value("i1")
        self.registers.define(then, f.select(self.active(), condition, nobody))
        self.registers.define(otherwise, operation(f, "xor", self.active(), self.registers[then]))
        arms = [(then, branch.then), (otherwise, branch.otherwise)]
        if len(branch.otherwise) < len(branch.then):
            arms.reverse()  # so that neither mask outlives the start of the longer one
        between = f.name("else")
        self._arm(*arms[0], between)
        f.start(between)
        self._arm(*arms[1], self._resume)

    def _arm(self, mask: Value, arm: Body, resume: str) -> None:
        if not self._is_harmless(arm):
            self.f.continue_if(self._any(mask), resume)
        self.mask = mask
        with self._nested(resume):
            self.body(arm)

    def _is_harmless(self, arm: Body) -> bool:
        """Whether an arm is quicker to run with an empty mask than to skip."""
        return (
            len(arm) <= (_MOST_SPECULATED if self.alone else 1)
            and isinstance(arm[-1], Jump)
            and all(isinstance(s, Instruction) and s.op not in IMPURE for s in arm[:-1])
        )

    def _loop(self, loop: Loop) -> None:
        slots, header, staying = self._slots(loop.parameters), self.f.name("loop"), Value("i1")
        mask_slots = self._slots([staying] if self._is_split(loop) else [])

        def go_round(values: Sequence[Value]) -> None:
            self._send(values, slots)
            for slot in mask_slots:
                self._everywhere()
                self.registers.write(slot, self.active())
            self._leave(values, slots)

        go_round(loop.initial)
        self.f.go_on_at(header)
        for target in self._targets.values():
            target.pristine = False
        with self._nested(self._resume):
            self._receive(loop.parameters, slots)
            for slot in mask_slots:
                self.registers.receive(staying, slot)
                self.mask = staying
            self.body(loop.body)
            if falls_through(loop.body):
                go_round(loop.following)
                self.f.jump(header, self.f.unrolling(self.unrolling(loop)))
