"""Choosing the loops to interleave and the loops to unroll.

In `for (i = id; i < n; i += size)`, a GPU's workgroup reads memory from end to end. A gang that ran
the whole loop alone would read one cache line and skip many, which no prefetcher follows. So the
gangs are interleaved: each runs one iteration in turn.

A loop is unrolled completely where LLVM's own limits would leave a private array in memory.

A GPU's thread waits for a load only when it needs the value. So there a loop that loads is unrolled
too, at least in part, which lets the loads of several iterations be in flight together.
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
    Statement,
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


def loops_to_unroll(body: Body, budget: int, for_arrays: int = 0) -> set[Loop]:
    """The loops with a constant trip count that index a private array, filter or say `unroll`.

    Inner loops come first, and no loop grows beyond `budget` instructions. One that indexes a
    private array may grow to `for_arrays`, if that is more.
    """
    chosen: set[Loop] = set()

    def measure(body: Body) -> tuple[int, bool]:
        """The size once unrolled, and whether a private array is indexed."""
        size, indexed = 0, False
        for statement in body:
            if isinstance(statement, Instruction):
                size += max(1, len(statement.results))
                if statement.op in (ops.LOAD, ops.STORE) and statement.indices:
                    indexed |= statement.access.memory.kind == "private"
                continue
            if _is_filter(statement):
                size += 1
                continue
            for own_size, own_indexed in map(measure, bodies(statement)):
                if isinstance(statement, Loop):
                    gains = own_indexed or _filters(statement)
                    wanted = gains if statement.unroll is None else statement.unroll
                    trips = trip_count(statement) if wanted else None
                    most = max(budget, for_arrays) if own_indexed else budget
                    if trips is not None and trips * own_size <= most:
                        chosen.add(statement)
                        own_size *= trips
                size, indexed = size + own_size, indexed or own_indexed
        return size, indexed

    measure(body)
    return chosen


def _is_filter(statement: Statement) -> bool:
    """Only the fast way of filtering an image is marked as likely. Most of its code never runs."""
    return isinstance(statement, If) and statement.is_likely


def _filters(loop: Loop) -> bool:
    """Once such a loop is unrolled, each sample's x can be worked out ahead of the outer loops."""
    return any(map(_is_filter, walk(loop.body)))


def loops_to_overlap(
    body: Body, collective: Collection[Construct], unrolled: Collection[Loop], budget: int
) -> Iterator[tuple[Loop, int]]:
    """The loops that load, and how many of their iterations to make into one.

    Any loop inside such a loop is among the `unrolled`. The number divides the trip count of a
    workgroup's first invocation, and no loop grows beyond `budget` instructions.
    """

    def size(statement: Statement) -> int:
        if isinstance(statement, Instruction):
            return max(1, len(statement.results))
        copies = trip_count(statement) if isinstance(statement, Loop) else 1
        return (copies or 0) * sum(size(each) for inner in bodies(statement) for each in inner)

    for loop in (s for s in walk(body) if isinstance(s, Loop) and s.unroll is not False):
        inside = list(walk(loop.body))
        instructions = [s for s in inside if isinstance(s, Instruction)]
        loaded = {i.access.memory.kind for i in instructions if i.op is ops.LOAD}
        if (
            loaded & {"buffer", "address", "shared"}
            and loop not in unrolled
            and all(s in unrolled for s in inside if isinstance(s, Loop))
            # LLVM refuses to unroll in part what a warp runs together.
            and loop not in collective
            and not any(i.op.synchronizes or i.op.is_on_matrices for i in instructions)
            and (trips := trip_count(loop, local_id=0))
        ):
            most = min(trips, budget // sum(map(size, loop.body)))
            if count := next((n for n in range(most, 1, -1) if trips % n == 0), None):
                yield loop, count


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
