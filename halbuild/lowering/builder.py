"""Appending instructions to a body, with constant folding of integer arithmetic."""

import operator
from collections.abc import Callable, Sequence

from halbuild.errors import Location
from halbuild.lowering.ir import (
    WIDTHS,
    Access,
    Body,
    Fold,
    Instruction,
    Type,
    Value,
    float_bits,
    is_float,
    signed,
    wrapped,
)

_ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_UNSIGNED: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "umin": min,
    "umax": max,
    "trunc": int,
    "zext": int,
    "bitcast": int,
    "icmp eq": operator.eq,
    "icmp ne": operator.ne,
    **{f"icmp u{name}": compare for name, compare in _ORDERS.items()},
}
_SIGNED: dict[str, Callable[..., int]] = {
    "sdiv": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "srem": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    "ashr": operator.rshift,
    "smin": min,
    "smax": max,
    "sext": int,
    **{f"icmp s{name}": compare for name, compare in _ORDERS.items()},
}
_COMMUTATIVE = frozenset(("add", "mul", "and", "or", "xor"))
_RIGHT_IDENTITY = dict.fromkeys(("add", "sub", "or", "xor", "shl", "lshr", "ashr"), 0)
_RIGHT_IDENTITY |= {"mul": 1, "udiv": 1, "sdiv": 1, "and": -1}
_RIGHT_ABSORBING = {"mul": 0, "and": 0, "or": -1}


def evaluate(op: str, type: Type, operands: Sequence[int]) -> int | None:
    """Fold an integer operation on bit patterns of `type`. The caller wraps the result."""
    if op in _UNSIGNED:
        return _UNSIGNED[op](*operands)
    if op in _SIGNED:
        return _SIGNED[op](*(signed(bits, type) for bits in operands))
    return None


class Builder:
    """`b("fmul", x, 0.5)` appends an instruction. A number takes the other operand's type."""

    def __init__(self) -> None:
        self.body: Body = []
        self.count = 0
        """The number of values defined so far."""
        self.exact = False
        self.where: Location | None = None
        self._constants: dict[tuple[Type, int], Value] = {}

    def value(self, type: Type) -> Value:
        self.count += 1
        return Value(type, self.count - 1)

    def bits(self, type: Type, bits: int) -> Value:
        """Constants are interned, so `is` compares them."""
        bits = wrapped(bits, type)
        if (type, bits) not in self._constants:
            self._constants[type, bits] = Value(type, bits=bits)
        return self._constants[type, bits]

    def constant(self, type: Type, number: float) -> Value:
        return self.bits(type, float_bits(number, type) if is_float(type) else int(number))

    def i32(self, number: int) -> Value:
        return self.bits("i32", number)

    def append(
        self,
        op: str,
        operands: Sequence[Value] = (),
        results: Sequence[Type] = (),
        detail: Access | Fold | None = None,
    ) -> tuple[Value, ...]:
        values = tuple(map(self.value, results))
        instruction = Instruction(op, tuple(operands), values, detail, self.exact, self.where)
        for value in values:
            value.source = instruction
        self.body.append(instruction)
        return values

    def __call__(self, op: str, *operands: Value | float, to: Type = "") -> Value:
        type = next(x.type for x in operands if isinstance(x, Value))
        values = [x if isinstance(x, Value) else self.constant(type, x) for x in operands]
        result = to or ("i1" if op.startswith(("icmp", "fcmp")) else type)
        if op in _COMMUTATIVE and values[0].bits is not None:
            values.reverse()
        return self._folded(op, values, result) or self.append(op, values, (result,))[0]

    def select(self, condition: Value, a: Value | float, b: Value | float, to: Type = "") -> Value:
        type = to or next(x.type for x in (a, b) if isinstance(x, Value))
        a, b = (x if isinstance(x, Value) else self.constant(type, x) for x in (a, b))
        if condition.bits is not None or a is b:
            return a if condition.bits else b
        return self.append("select", (condition, a, b), (type,))[0]

    def resize(self, x: Value, to: Type, extend: str = "zext") -> Value:
        if x.type == to:
            return x
        return self(extend if WIDTHS[to] > WIDTHS[x.type] else "trunc", x, to=to)

    def bitcast(self, x: Value, to: Type) -> Value:
        return x if x.type == to else self("bitcast", x, to=to)

    def _folded(self, op: str, values: list[Value], result: Type) -> Value | None:
        if (last := values[-1].bits) is None:
            return None
        known = [value.bits for value in values if value.bits is not None]
        if len(known) == len(values):
            bits = evaluate(op, values[0].type, known)
            return None if bits is None else self.bits(result, bits)
        if op in _RIGHT_IDENTITY and last == wrapped(_RIGHT_IDENTITY[op], result):
            return values[0]
        if op in _RIGHT_ABSORBING and last == wrapped(_RIGHT_ABSORBING[op], result):
            return values[1]
        if op in ("udiv", "urem") and last.bit_count() == 1:
            if op == "udiv":
                return self("lshr", values[0], last.bit_length() - 1)
            return self("and", values[0], last - 1)
        return None
