"""Pure instructions, atomics and subgroup reductions as LLVM IR, for scalars and vectors."""

from typing import Protocol

from halbuild.lowering import maths
from halbuild.lowering.emit.text import (
    MANY_INSTRUCTIONS,
    FunctionBuilder,
    Operand,
    constant,
    type_name,
)
from halbuild.lowering.ir import Fold, Operation, Type, ops

_BINARY = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.UDIV, ops.SDIV, ops.UREM, ops.SREM),
    *(ops.AND, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR),
    *(ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV),
    *(op for op in ops.ALL if op.fixed_result == "i1"),
)
_CASTS = (
    *(ops.TRUNC, ops.ZEXT, ops.SEXT, ops.FPTRUNC, ops.FPEXT, ops.BITCAST),
    *(ops.FPTOUI, ops.FPTOSI, ops.UITOFP, ops.SITOFP),
)
_INTRINSICS = (
    *(ops.UMIN, ops.UMAX, ops.SMIN, ops.SMAX, ops.CTPOP, ops.BITREVERSE),
    *(ops.SADD_SAT, ops.SSUB_SAT, ops.UADD_SAT, ops.FABS, ops.COPYSIGN, ops.SQRT),
    *(ops.FLOOR, ops.CEIL, ops.ROUNDEVEN, ops.MINNUM, ops.MAXNUM, ops.FMULADD, ops.FMA),
)

# In a template, {0} is an operand with its type, {bare} is the last without, and {T} the result's.
_TEMPLATES = {
    **{op: f"{op} {{0}}, {{bare}}" for op in _BINARY},
    **{op: f"{op} {{0}} to {{T}}" for op in _CASTS},
    **{op: f"call {{T}} @llvm.{op}({{all}})" for op in _INTRINSICS},
    **{op: f"call {{T}} @llvm.{op}({{0}}, i1 false)" for op in (ops.ABS, ops.CTLZ, ops.CTTZ)},
    ops.FTRUNC: "call {T} @llvm.trunc({0})",
    ops.FNEG: "fneg {0}",
    ops.FREEZE: "freeze {0}",
    ops.SELECT: "select {all}",
}
_FUSIBLE = {op: f"{op} contract {{0}}, {{bare}}" for op in (ops.FADD, ops.FSUB, ops.FMUL)}

# An update -> its name in `atomicrmw`.
_UPDATES = {
    **{op: op.name for op in (ops.ADD, ops.SUB, ops.AND, ops.OR, ops.XOR)},
    **{op: op.name for op in (ops.UMIN, ops.UMAX, ops.FADD)},
    ops.SMIN: "min",
    ops.SMAX: "max",
    ops.MINNUM: "fmin",
    ops.MAXNUM: "fmax",
    ops.EXCHANGE: "xchg",
}


def operation(
    f: FunctionBuilder, op: Operation, *operands: Operand, to: Type = "", exact: bool = True
) -> Operand:
    """All operands must have the same number of lanes, except the condition of a select."""
    last = operands[-1]
    to = to or op.fixed_result or last.element
    if template := _TEMPLATES.get(op):
        template = template if exact else _FUSIBLE.get(op, template)
        typed = list(map(str, operands))
        fields = {"T": type_name(to, last.lanes), "bare": last.text, "all": ", ".join(typed)}
        return f.let(to, last.lanes, template.format(*typed, **fields))
    match op, operands:
        case ops.RSQRT, _:
            one = f.splat(Operand(to, 1, "1.0"), last.lanes)
            return operation(f, ops.FDIV, one, operation(f, ops.SQRT, last))
        case ops.EXCHANGE, _:
            return last
        case ops.COMPARE_EXCHANGE, (old, expected, new):
            return f.select(operation(f, ops.ICMP_EQ, old, expected), new, old)
    f.maths.add(function := maths.MathsFunction(op, operands[0].element, last.lanes))
    f.size += MANY_INSTRUCTIONS
    return f.call(to, last.lanes, function.symbol, *operands)


def atomic(
    f: FunctionBuilder, update: Operation, pointer: Operand, *operands: Operand, scope: str = ""
) -> Operand:
    """A relaxed read-modify-write, which gives the old value."""
    order = f'syncscope("{scope}") monotonic' if scope else "monotonic"
    if update is not ops.COMPARE_EXCHANGE:
        return f.like(operands[0], f"atomicrmw {_UPDATES[update]} {pointer}, {operands[0]} {order}")
    expected, new = operands
    exchange = f"cmpxchg {pointer}, {expected}, {new} {order} monotonic"
    pair = f.let(f"{{{new.type}, i1}}", 1, exchange)
    return f.like(new, f"extractvalue {pair}, 0")


class LaneShuffles(Protocol):
    """Reads from other lanes. Each method gives `otherwise` where that lane does not exist."""

    def across(self, x: Operand, bit: int, otherwise: Operand) -> Operand:
        """The value of the lane whose number differs in one bit."""

    def from_below(self, x: Operand, distance: int, otherwise: Operand) -> Operand: ...


def folded(
    f: FunctionBuilder, lanes: LaneShuffles, op: Operation, fold: Fold, x: Operand, active: Operand
) -> Operand:
    """Reduce or scan in rounds of shuffles, in which inactive lanes hold the identity."""
    identity = constant(x.element, fold.identity.bits or 0, x.lanes)
    x = f.select(active, x, identity)
    distances = [1 << bit for bit in range(fold.cluster.bit_length() - 1)]
    if op is ops.REDUCE:
        for bit in reversed(distances):
            x = operation(f, fold.op, x, lanes.across(x, bit, identity))
        return x
    for distance in distances:
        x = operation(f, fold.op, lanes.from_below(x, distance, identity), x)
    return x if op is ops.SCAN else lanes.from_below(x, 1, identity)
