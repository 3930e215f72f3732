"""Divergence analysis: the branches and values on which the invocations of a group differ.

The analysis is optimistic and iterates to a fixed point. It is generic in the fact that it holds
for a value, so it serves both a workgroup (is the value the same for all?) and a gang (`shapes`).
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Generic, TypeVar

from halbuild.lowering.ir import (
    Block,
    Body,
    Construct,
    If,
    Instruction,
    Jump,
    Loop,
    Statement,
    Value,
    bodies,
    ops,
)

Fact = TypeVar("Fact")
Member = TypeVar("Member", bound=Construct)


class Divergence(ABC, Generic[Fact]):
    def __init__(
        self, body: Body, divergent: Collection[Construct] = (), varying: Collection[Value] = ()
    ) -> None:
        self.facts: dict[Value, Fact] = dict.fromkeys(varying, self.varying())
        self.divergent: set[Construct] = set(divergent)
        """The ifs that go both ways, and the blocks and loops that some lanes leave early."""
        self.escaped: set[Construct] = set()
        """The blocks and loops that a jump leaves for an outer block."""
        self.blended: set[Block] = set()
        """The blocks whose results may come from several jumps in one visit."""
        self._repeatable: set[Block] = set()
        """The blocks that have several jumps, or one in a loop."""
        self._first_jumps: dict[Block, Jump] = {}
        self._changed = True
        while self._changed:
            self._changed = False
            self._visit(body, [])

    @abstractmethod
    def of_constant(self, value: Value) -> Fact: ...

    @abstractmethod
    def of_instruction(self, instruction: Instruction) -> Fact: ...

    @abstractmethod
    def join(self, a: Fact, b: Fact) -> Fact: ...

    @abstractmethod
    def is_uniform(self, fact: Fact) -> bool: ...

    @abstractmethod
    def varying(self) -> Fact: ...

    def __getitem__(self, value: Value) -> Fact:
        return self.facts[value] if value.bits is None else self.of_constant(value)

    def _visit(self, body: Body, around: list[Construct]) -> None:
        for statement in body:
            if isinstance(statement, Instruction):
                if statement.results:
                    self.facts |= dict.fromkeys(statement.results, self.of_instruction(statement))
                continue
            if isinstance(statement, Jump):
                self._jump(statement, around)
                continue
            if isinstance(statement, If) and not self.is_uniform(self[statement.condition]):
                self._add(self.divergent, statement)
            if isinstance(statement, Loop):
                self._flow(statement.initial, statement.parameters)
            around.append(statement)
            for inner in bodies(statement):
                self._visit(inner, around)
            around.pop()
            if isinstance(statement, Loop):
                self._flow(statement.following, statement.parameters)

    def _jump(self, jump: Jump, around: list[Construct]) -> None:
        target = jump.target
        partial = False  # whether only some lanes of the construct take this jump
        if self._first_jumps.setdefault(target, jump) is not jump:
            self._add(self._repeatable, target)
        for construct in reversed(around):
            if partial and not isinstance(construct, If):
                self._add(self.divergent, construct)
            if construct is target:
                break
            partial = partial or construct in self.divergent
            self.escaped.add(construct)
            if isinstance(construct, Loop):
                self._add(self._repeatable, target)
        if target in self.divergent and target in self._repeatable:
            self.blended.add(target)
            for result in target.results:
                self._join_into(result, self.varying())
        else:
            self._flow(jump.values, target.results)

    def _flow(self, sources: list[Value], receivers: list[Value]) -> None:
        for source, receiver in zip(sources, receivers, strict=True):
            self._join_into(receiver, self[source])

    def _join_into(self, value: Value, fact: Fact) -> None:
        if value not in self.facts:
            self.facts[value] = fact
        elif (joined := self.join(self.facts[value], fact)) != self.facts[value]:
            self.facts[value], self._changed = joined, True

    def _add(self, members: set[Member], member: Member) -> None:
        if member not in members:
            members.add(member)
            self._changed = True


class Uniformity(Divergence[bool]):
    """Finds the values that are equal in all the invocations of a workgroup that compute them.

    Without a race, all that load one address between two barriers see one value.
    """

    def of_constant(self, value: Value) -> bool:
        return True

    def of_instruction(self, instruction: Instruction) -> bool:
        if instruction.op is ops.LOAD:
            access = instruction.access
            if access.volatile or access.memory.kind == "private":
                return False
        return not instruction.op.varies and all(self[x] for x in instruction.operands)

    def join(self, a: bool, b: bool) -> bool:
        return a and b

    def is_uniform(self, fact: bool) -> bool:
        return fact

    def varying(self) -> bool:
        return False


def collective_constructs(body: Body, sync_points: Collection[Statement]) -> set[Construct]:
    """The constructs that a group must go through together.

    They are the constructs around a synchronisation point, and those that jump to such a block.
    """
    collective: set[Construct] = set()

    def mark(body: Body, around: list[Construct], by_jumps: bool) -> None:
        for statement in body:
            if statement in sync_points:
                collective.update(around)
            if isinstance(statement, Jump):
                if by_jumps and statement.target in collective:
                    collective.update(around)
            elif not isinstance(statement, Instruction):
                for inner in bodies(statement):
                    mark(inner, [*around, statement], by_jumps)

    mark(body, [], by_jumps=False)
    known = 0
    while len(collective) > known:
        known = len(collective)
        mark(body, [], by_jumps=True)
    return collective
