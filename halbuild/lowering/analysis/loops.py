"""Counting a loop's trips, and choosing the loops to interleave.

In `for (i = id; i < n; i += size)`, a GPU's workgroup reads memory from end to end. A gang that ran
the whole loop alone would read one cache line and skip many, which no prefetcher follows. So the
gangs are interleaved: each runs one iteration in turn.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from halbuild.lowering.analysis.shapes import Shapes
from halbuild.lowering.ir import (
    Access,
    Block,
    Body,
    Construct,
    If,
    Instruction,
    Jump,
    Loop,
    Value,
    bodies,
    falls_through,
    ops,
    signed,
    walk,
    wrapped,
)

_MAX_CARRIED = 8
"""An interleaved loop loads and stores each of its carried values in every iteration."""
_MAX_TRIPS = 64


@dataclass(frozen=True)
class InterleavedLoop:
    block: Block
    loop: Loop


def loops_to_interleave(
    body: Body, collective: Collection[Construct], shapes: Shapes
) -> Iterator[InterleavedLoop]:
    """Loops inside a loop that a gang runs alone are not considered."""
    for statement in body:
        match statement:
            case Block([Loop() as loop]) if statement not in collective:
                if statement not in shapes.escaped and _step(loop, shapes) > shapes.lanes:
                    yield InterleavedLoop(statement, loop)
            case _ if statement in collective or not isinstance(statement, Loop):
                for inner in bodies(statement):
                    yield from loops_to_interleave(inner, collective, shapes)


def _step(loop: Loop, shapes: Shapes) -> float:
    """How many elements an iteration advances in a buffer, or 0 if the loop is unsuitable."""
    inside = list(walk(loop.body))
    accesses = [s for s in inside if isinstance(s, Instruction) and isinstance(s.detail, Access)]
    if (
        not falls_through(loop.body)
        or len(loop.parameters) > _MAX_CARRIED
        or trip_count(loop) is not None
        or any(isinstance(s, Loop) and trip_count(s) is None for s in inside)
        or any(access.access.memory.kind == "private" for access in accesses)
    ):
        return 0
    following = dict(zip(loop.parameters, loop.following, strict=True))

    @cache
    def change(value: Value) -> float:
        """An upper bound on the change of a value in one iteration."""
        if value.number < loop.first_value:
            return 0
        if value in following:
            match following[value].source:
                case Instruction(ops.ADD, (same, Value(type, bits=int(bits)))) if same is value:
                    return abs(signed(bits, type))
        match value.source:
            case Instruction(ops.ADD | ops.SUB, operands):
                return sum(map(change, operands))
            case Instruction(ops.MUL, (x, Value(type, bits=int(bits)))):
                return change(x) * abs(signed(bits, type))
            case Instruction(_, operands) if not any(map(change, operands)):
                return 0
        return math.inf

    indices = (i for s in accesses if s.access.memory.kind == "buffer" for i in s.indices)
    return max((change(i) for i in indices if (shape := shapes[i]) and shape.offsets), default=0)


def trip_count(loop: Loop, *, local_id: int | None = None) -> int | None:
    """The trip count of a short loop whose only exit is a constant test at its top. With
    `local_id`, the test may also depend on an invocation's id, which is that on every axis."""
    inside = set(walk(loop.body))
    if len([s for s in inside if isinstance(s, Jump) and s.target not in inside]) != 1:
        return None
    match next((s for s in loop.body if not isinstance(s, Instruction)), None):
        case Block([If(condition, [Jump() as then], [Jump()])]) as test:
            stays_if = then.target is test
        case _:
            return None
    known: dict[Value, int] = {}

    def value_of(value: Value, depth: int = 4) -> int | None:
        if value.source and value.source.op is ops.LOCAL_ID:
            return local_id
        if value.source is None or not depth:
            return known.get(value, value.bits)
        operands = []
        for operand in value.source.operands:
            if (bits := value_of(operand, depth - 1)) is None:
                return None
            operands.append(bits)
        if not operands:
            return None
        result = value.source.op.evaluate(value.source.operands[0].type, operands)
        return None if result is None else wrapped(result, value.type)

    for trips in range(_MAX_TRIPS + 1):
        values = zip(loop.parameters, loop.following if trips else loop.initial, strict=True)
        known = {p: bits for p, value in values if (bits := value_of(value)) is not None}
        if (outcome := value_of(condition)) != stays_if:
            return None if outcome is None else trips
    return None
