"""Which loops to unroll completely, where LLVM's own limits would leave arrays in memory."""

from collections.abc import Mapping

from halbuild.lowering.builder import evaluate
from halbuild.lowering.ir import (
    Block,
    Body,
    If,
    Instruction,
    Jump,
    Loop,
    Value,
    bodies,
    walk,
    wrapped,
)

_MOST_TRIPS = 64


def loops_to_unroll(body: Body, budget: int) -> set[Loop]:
    """Those with a constant count that index a private array, or that the source asks for.

    Inner loops come first, and no loop grows beyond `budget` instructions.
    """
    chosen: set[Loop] = set()

    def measure(body: Body) -> tuple[int, bool]:
        """The size once unrolled, and whether a private array is indexed."""
        size, indexed = 0, False
        for statement in body:
            if isinstance(statement, Instruction):
                size += max(1, len(statement.results))
                if statement.op in ("load", "store") and statement.indices:
                    indexed |= statement.access.memory.kind == "private"
                continue
            for own_size, own_indexed in map(measure, bodies(statement)):
                if isinstance(statement, Loop):
                    wanted = own_indexed if statement.unroll is None else statement.unroll
                    trips = trip_count(statement) if wanted else None
                    if trips is not None and trips * own_size <= budget:
                        chosen.add(statement)
                        own_size *= trips
                size, indexed = size + own_size, indexed or own_indexed
        return size, indexed

    measure(body)
    return chosen


def trip_count(loop: Loop) -> int | None:
    """How often a short loop runs, if it has one exit, a test of constants at its top."""
    inside = set(walk(loop.body))
    if len([s for s in inside if isinstance(s, Jump) and s.target not in inside]) != 1:
        return None
    match next((s for s in loop.body if not isinstance(s, Instruction)), None):
        case Block([If(condition, [Jump() as then], [Jump()])]) as test:
            stays_if = then.target is test
        case _:
            return None
    known: dict[Value, int] = {}
    for trips in range(_MOST_TRIPS + 1):
        values = zip(loop.parameters, loop.following if trips else loop.initial, strict=True)
        known = {p: bits for p, value in values if (bits := _value_of(value, known)) is not None}
        if (outcome := _value_of(condition, known)) != stays_if:
            return None if outcome is None else trips
    return None


def _value_of(value: Value, known: Mapping[Value, int], depth: int = 4) -> int | None:
    if value.source is None or not depth:
        return known.get(value, value.bits)
    operands = []
    for operand in value.source.operands:
        if (bits := _value_of(operand, known, depth - 1)) is None:
            return None
        operands.append(bits)
    if not operands:
        return None
    result = evaluate(value.source.op, value.source.operands[0].type, operands)
    return None if result is None else wrapped(result, value.type)
