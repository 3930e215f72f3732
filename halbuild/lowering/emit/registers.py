"""Where each value is held: in an LLVM register within its region, and in a stack slot after."""

import math
from dataclasses import dataclass
from typing import Protocol

from halbuild.lowering.analysis.divergence import Uniformity
from halbuild.lowering.analysis.shapes import Shapes
from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.text import (
    FunctionBuilder,
    Lines,
    Operand,
    constant,
    numbers,
    type_name,
)
from halbuild.lowering.ir import WIDTHS, Type, Value, ops


@dataclass(frozen=True)
class Slot:
    """A variable on the stack. LLVM turns those that are not `per_gang` back into registers."""

    address: Operand
    element: Type
    lanes: int
    uniform: bool
    """Whether the slot can be written outside a region."""
    per_gang: bool


@dataclass(frozen=True)
class ValueForms:
    """Says whether each value is a scalar or a vector. The defaults describe a CUDA thread."""

    uniformity: Uniformity
    lanes: int = 1
    gangs: int = 1
    shapes: Shapes | None = None

    def offsets(self, value: Value) -> tuple[int, ...] | None:
        """What each lane adds to a scalar (empty for nothing), or None if the value is a vector."""
        if value.bits is not None or self.shapes is None:
            return ()
        shape = self.shapes.facts.get(value)
        return shape.offsets if shape else None

    def is_uniform(self, value: Value) -> bool:
        """Whether one copy serves every gang."""
        return value.bits is not None or self.uniformity.facts.get(value, False)


class Emitter(Protocol):
    def in_region(self) -> bool: ...

    def recomputed(self, value: Value) -> Operand | None:
        """Recompute a value of an earlier region, or return None if spilling it is cheaper."""


class Registers:
    """A value is spilled only when a later region uses it, by a store after its definition."""

    def __init__(self, f: FunctionBuilder, forms: ValueForms, emitter: Emitter) -> None:
        self._f, self._forms, self._emitter = f, forms, emitter
        self.gang = constant("i32", 0)
        self.spilled_bytes = 0
        self._unscoped: dict[Value, Operand] = {}
        self._in_scope: dict[Value, Operand] = {}
        self._origins: dict[Value, tuple[Operand, Lines, Operand]] = {}
        """Each value's register, the point after its definition, and the gang's number there."""
        self._spill_slots: dict[Value, Slot] = {}

    def mark(self) -> int:
        return len(self._in_scope)

    def release(self, mark: int) -> None:
        """Forget the registers that were filled since the mark."""
        while len(self._in_scope) > mark:
            self._in_scope.popitem()

    def define(self, value: Value, operand: Operand) -> None:
        if self._emitter.in_region():
            self._in_scope[value] = operand
            self._origins[value] = operand, self._f.insertion_point(), self.gang
        else:
            self._unscoped[value] = operand

    def hoist(self, value: Value, operand: Operand) -> None:
        """Define a value that was computed ahead of the region."""
        self._unscoped[value] = operand

    def is_hoisted(self, value: Value) -> bool:
        return value.bits is not None or value in self._unscoped

    def receive(self, value: Value, slot: Slot) -> None:
        if slot.per_gang:
            self._spill_slots[value] = slot
        else:
            self.define(value, self.read(slot))

    def __getitem__(self, value: Value) -> Operand:
        if value.bits is not None:
            return constant(value.type, value.bits)
        found = self._in_scope.get(value) or self._unscoped.get(value)
        if found is None:
            found = self._emitter.recomputed(value) or self.read(self._spill_slot(value))
            if self._emitter.in_region():
                self._in_scope[value] = found
        return found

    def vector(self, value: Value) -> Operand:
        """Every lane's value."""
        held = self._f.splat(self[value], self._forms.lanes)
        offsets = self._forms.offsets(value)
        return operation(self._f, ops.ADD, held, numbers(value.type, offsets)) if offsets else held

    def widened(self, value: Value, lanes: int) -> Operand:
        return self[value] if lanes == 1 else self.vector(value)

    def slot(self, value: Value, *, lasting: bool) -> Slot:
        """A new slot for a value. A `lasting` slot keeps its contents from region to region."""
        lanes = self._forms.lanes if self._forms.offsets(value) is None else 1
        uniform = self._forms.is_uniform(value)
        per_gang = lasting and not uniform and self._forms.gangs > 1
        type = type_name(value.type, lanes)
        if per_gang:
            type = f"[{self._forms.gangs} x {type}]"
            self.spilled_bytes += self._forms.gangs * math.ceil(lanes * WIDTHS[value.type] / 8)
        return Slot(self._f.alloca(type), value.type, lanes, uniform, per_gang)

    def read(self, slot: Slot) -> Operand:
        return self._f.load(slot.element, slot.lanes, self._address(slot, self.gang))

    def write(self, slot: Slot, operand: Operand, gang: Operand | None = None) -> None:
        self._f.store(operand, self._address(slot, gang or self.gang))

    def _address(self, slot: Slot, gang: Operand) -> Operand:
        if not slot.per_gang:
            return slot.address
        type = type_name(slot.element, slot.lanes)
        return self._f.let("ptr", 1, f"getelementptr inbounds {type}, {slot.address}, {gang}")

    def _spill_slot(self, value: Value) -> Slot:
        if value not in self._spill_slots:
            operand, insertion_point, gang = self._origins[value]
            self._spill_slots[value] = self.slot(value, lasting=True)
            with self._f.writing(insertion_point):
                self.write(self._spill_slots[value], operand, gang)
        return self._spill_slots[value]
