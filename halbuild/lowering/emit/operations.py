"""Pure instructions, atomics and subgroup reductions as LLVM IR, for scalars and vectors."""

from typing import Protocol

from halbuild.lowering import maths
from halbuild.lowering.emit.text import FunctionBuilder, Operand, constant, type_name
from halbuild.lowering.ir import Fold, Type

_BINARY = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr fadd fsub fmul fdiv"
_CASTS = "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp bitcast"
_INTRINSICS = "umin umax smin smax ctpop bitreverse sadd.sat uadd.sat "
_INTRINSICS += "fabs copysign sqrt floor ceil roundeven minnum maxnum fmuladd"

# In a template, {0} is an operand with its type, {bare} is the last without, and {T} the result's.
_TEMPLATES = {
    **{op: f"{op} {{0}}, {{bare}}" for op in _BINARY.split()},
    **{op: f"{op} {{0}} to {{T}}" for op in _CASTS.split()},
    **{op: f"call {{T}} @llvm.{op}({{all}})" for op in _INTRINSICS.split()},
    **{op: f"call {{T}} @llvm.{op}({{0}}, i1 false)" for op in ("abs", "ctlz", "cttz")},
    "ftrunc": "call {T} @llvm.trunc({0})",
    "fneg": "fneg {0}",
    "freeze": "freeze {0}",
    "select": "select {all}",
}
_FUSIBLE = {op: f"{op} contract {{0}}, {{bare}}" for op in ("fadd", "fsub", "fmul")}


def operation(
    f: FunctionBuilder, op: str, *operands: Operand, to: Type = "", exact: bool = True
) -> Operand:
    """All operands must have the same number of lanes, except the condition of a select."""
    last = operands[-1]
    if op.startswith(("icmp", "fcmp")):
        return f.let("i1", last.lanes, f"{op} {operands[0]}, {last.text}")
    to = to or last.element
    if op == "rsqrt":
        one = f.splat(Operand(to, 1, "1.0"), last.lanes)
        return operation(f, "fdiv", one, operation(f, "sqrt", last))
    if op not in _TEMPLATES:
        f.maths.add(function := maths.MathsFunction(op, operands[0].element, last.lanes))
        return f.call(to, last.lanes, function.symbol, *operands)
    template = _TEMPLATES[op] if exact else _FUSIBLE.get(op, _TEMPLATES[op])
    typed = list(map(str, operands))
    fields = {"T": type_name(to, last.lanes), "bare": last.text, "all": ", ".join(typed)}
    return f.let(to, last.lanes, template.format(*typed, **fields))


def atomic(
    f: FunctionBuilder, update: str, pointer: Operand, *operands: Operand, scope: str = ""
) -> Operand:
    """A relaxed read-modify-write, which gives the old value."""
    order = f'syncscope("{scope}") monotonic' if scope else "monotonic"
    if update != "cmpxchg":
        return f.like(operands[0], f"atomicrmw {update} {pointer}, {operands[0]} {order}")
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
    f: FunctionBuilder, lanes: LaneShuffles, op: str, fold: Fold, x: Operand, active: Operand
) -> Operand:
    """Reduce or scan in rounds of shuffles, in which inactive lanes hold the identity."""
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
