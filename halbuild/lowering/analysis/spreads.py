"""How far apart the invocations of a whole workgroup are in a value.

`gl_GlobalInvocationID.x` is the first invocation's value plus 0 to 255, in a workgroup of 256. So
two comparisons, of its least and its greatest value, tell whether all pass a bounds check.
"""

from typing import NamedTuple

from halbuild.lowering.ir import Instruction, Value, ops, signed, wrapped

_WIDEST = 1 << 24


class Spread(NamedTuple):
    """The least and the greatest difference from the first invocation's value."""

    low: int
    high: int


NO_SPREAD = Spread(0, 0)


class Spreads:
    """Knows only the values that pure instructions compute from the ids and the push constants."""

    def __init__(self, invocations: int) -> None:
        self._invocations = invocations
        self._spreads: dict[Value, Spread | None] = {}
        self._lists: dict[Value, list[int] | None] = {}

    def assume(self, value: Value, spread: Spread) -> None:
        self._spreads[value] = spread

    def each(self, value: Value) -> list[int] | None:
        """Each invocation's value, if it follows from the local index alone."""
        if value.bits is not None:
            return [value.bits] * self._invocations
        if value not in self._lists:
            self._lists[value] = self._evaluated(value.source) if value.source else None
        return self._lists[value]

    def _evaluated(self, source: Instruction) -> list[int] | None:
        if source.op is ops.LOCAL_INDEX:
            return list(range(self._invocations))
        if source.op.evaluator is None:
            return None
        columns = []
        for operand in source.operands:
            if (column := self.each(operand)) is None:
                return None
            columns.append(column)
        given, result = source.operands[0].type, source.results[0].type
        rows = list(zip(*columns, strict=True))
        results = {row: wrapped(source.op.evaluate(given, row) or 0, result) for row in set(rows)}
        return [results[row] for row in rows]

    def __getitem__(self, value: Value) -> Spread | None:
        if value.bits is not None:
            return NO_SPREAD
        if value not in self._spreads:
            found = self._computed(value)
            self._spreads[value] = found if found and found.high - found.low < _WIDEST else None
        return self._spreads[value]

    def _computed(self, value: Value) -> Spread | None:
        if (source := value.source) is None or not source.is_pure:
            return None
        spreads = [self[operand] for operand in source.operands]
        if not source.op.varies and all(spread == NO_SPREAD for spread in spreads):
            return NO_SPREAD
        match source.op, source.operands, spreads:
            case ops.ADD, _, [Spread() as a, Spread() as b]:
                return Spread(a.low + b.low, a.high + b.high)
            case ops.SUB, _, [Spread() as a, Spread() as b]:
                return Spread(a.low - b.high, a.high - b.low)
            case ops.MUL | ops.SHL, (_, Value(bits=int(bits))), [Spread() as a, _]:
                factor = signed(bits if source.op is ops.MUL else 1 << bits, value.type)
                return Spread(*sorted((a.low * factor, a.high * factor)))
        if numbers := self.each(value):
            differences = [signed(number - numbers[0], value.type) for number in set(numbers)]
            return Spread(min(differences), max(differences))
        return None
