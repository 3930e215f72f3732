"""Reductions and scans as rounds of shuffles, in which idle lanes hold the identity."""

from typing import Protocol

from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.text import Function, Operand, constant
from halbuild.lowering.ir import Fold


class Lanes(Protocol):
    """Where the lane to read from does not exist, these give `otherwise`."""

    def across(self, x: Operand, bit: int, otherwise: Operand) -> Operand:
        """The value of the lane whose number differs in one bit."""

    def from_below(self, x: Operand, distance: int, otherwise: Operand) -> Operand: ...


def folded(f: Function, lanes: Lanes, op: str, fold: Fold, x: Operand, active: Operand) -> Operand:
    identity = constant(x.element, fold.identity.bits or 0, x.lanes)
    x = f.select(active, x, identity)
    distances = [1 << bit for bit in range(fold.cluster.bit_length() - 1)]
    if op == "reduce":
        for bit in reversed(distances):
            x = operation(f, fold.op, x, lanes.across(x, bit, identity))
        return x
    for distance in distances:
        x = operation(f, fold.op, lanes.from_below(x, distance, identity), x)
    return x if op == "scan" else lanes.from_below(x, 1, identity)
