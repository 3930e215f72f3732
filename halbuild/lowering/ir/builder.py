"""Appending instructions to a body, with constant folding of integer arithmetic."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from halbuild.lowering.ir import ops
from halbuild.lowering.ir.fragments import Product
from halbuild.lowering.ir.operation import Operation
from halbuild.lowering.ir.scalars import WIDTHS, Type, float_bits, is_float, wrapped
from halbuild.lowering.ir.tree import Access, Body, Fold, Instruction, Note, SourceLine, Value


class Builder:
    """`b(ops.FMUL, x, 0.5)` appends an instruction. A number takes the other operand's type."""

    def __init__(self) -> None:
        self.body: Body = []
        self.count = 0
        """The number of values defined so far."""
        self.exact = False
        self.where: SourceLine | None = None
        self._constants: dict[tuple[Type, int], Value] = {}

    @contextmanager
    def inside(self, body: Body) -> Iterator[None]:
        """Append to another body for a while."""
        outer, self.body = self.body, body
        yield
        self.body = outer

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
        op: Operation,
        operands: Sequence[Value] = (),
        results: Sequence[Type] = (),
        detail: Access | Fold | Note | Product | None = None,
    ) -> tuple[Value, ...]:
        values = tuple(map(self.value, results))
        instruction = Instruction(op, tuple(operands), values, detail, self.exact, self.where)
        for value in values:
            value.source = instruction
        self.body.append(instruction)
        return values

    def __call__(self, op: Operation, *operands: Value | float, to: Type = "") -> Value:
        type = next(x.type for x in operands if isinstance(x, Value))
        values = [x if isinstance(x, Value) else self.constant(type, x) for x in operands]
        result = to or op.fixed_result or type
        if op.commutes and op.identity is not None and values[0].bits is not None:
            values.reverse()
        return self._folded(op, values, result) or self.append(op, values, (result,))[0]

    def select(self, condition: Value, a: Value | float, b: Value | float, to: Type = "") -> Value:
        type = to or next(x.type for x in (a, b) if isinstance(x, Value))
        a, b = (x if isinstance(x, Value) else self.constant(type, x) for x in (a, b))
        if condition.bits is not None or a is b:
            return a if condition.bits else b
        return self.append(ops.SELECT, (condition, a, b), (type,))[0]

    def resize(self, x: Value, to: Type, extend: Operation = ops.ZEXT) -> Value:
        if x.type == to:
            return x
        return self(extend if WIDTHS[to] > WIDTHS[x.type] else ops.TRUNC, x, to=to)

    def bitcast(self, x: Value, to: Type) -> Value:
        return x if x.type == to else self(ops.BITCAST, x, to=to)

    def _folded(self, op: Operation, values: list[Value], result: Type) -> Value | None:
        if (last := values[-1].bits) is None:
            return None
        known = [value.bits for value in values if value.bits is not None]
        if len(known) == len(values):
            bits = op.evaluate(values[0].type, known)
            return None if bits is None else self.bits(result, bits)
        if op.identity is not None and last == wrapped(op.identity, result):
            return values[0]
        if op.absorbing is not None and last == wrapped(op.absorbing, result):
            return values[1]
        if op in (ops.UDIV, ops.UREM) and last.bit_count() == 1:
            if op is ops.UDIV:
                return self(ops.LSHR, values[0], last.bit_length() - 1)
            return self(ops.AND, values[0], last - 1)
        return None
