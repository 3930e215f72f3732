"""Which loops a workgroup's gangs should take turns in, an iteration at a time.

In `for (i = id; i < n; i += size)`, a GPU's workgroup reads memory from end to end. A gang that ran
the whole loop alone would read one cache line and skip many, which no prefetcher follows.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from halbuild.lowering.ir import (
    Access,
    Block,
    Body,
    Construct,
    Instruction,
    Loop,
    Value,
    bodies,
    falls_through,
    signed,
    walk,
)
from halbuild.lowering.shapes import Shapes
from halbuild.lowering.unrolling import trip_count

_MOST_CARRIED = 8
"""Each value that a loop carries is loaded and stored at every turn."""


@dataclass(frozen=True)
class Interleaved:
    block: Block
    loop: Loop
    leaps: bool
    """Whether its step is no constant, and so is likely to be the size of the whole grid."""


def loops_to_interleave(
    body: Body, joint: Collection[Construct], shapes: Shapes
) -> Iterator[Interleaved]:
    """None is inside a loop that a gang runs alone."""
    for statement in body:
        match statement:
            case Block([Loop() as loop]) if statement not in joint:
                if statement not in shapes.leaky and (step := _step(loop, shapes)) > shapes.lanes:
                    yield Interleaved(statement, loop, leaps=step == math.inf)
            case _ if statement in joint or not isinstance(statement, Loop):
                for inner in bodies(statement):
                    yield from loops_to_interleave(inner, joint, shapes)


def _step(loop: Loop, shapes: Shapes) -> float:
    """By how many elements an iteration moves a gang's run in a buffer; 0 if it is no candidate."""
    inside = list(walk(loop.body))
    accesses = [s for s in inside if isinstance(s, Instruction) and isinstance(s.detail, Access)]
    if (
        not falls_through(loop.body)
        or len(loop.parameters) > _MOST_CARRIED
        or trip_count(loop) is not None
        or any(isinstance(s, Loop) and trip_count(s) is None for s in inside)
        or any(access.access.memory.kind == "private" for access in accesses)
    ):
        return 0
    following = dict(zip(loop.parameters, loop.following, strict=True))

    @cache
    def pace(value: Value) -> float:
        """At most how much a value changes in an iteration."""
        if value.number < loop.first_value:
            return 0
        if value in following:
            match following[value].source:
                case Instruction("add", (same, Value(type, bits=int(bits)))) if same is value:
                    return abs(signed(bits, type))
        match value.source:
            case Instruction("add" | "sub", operands):
                return sum(map(pace, operands))
            case Instruction("mul", (x, Value(type, bits=int(bits)))):
                return pace(x) * abs(signed(bits, type))
            case Instruction(_, operands) if not any(map(pace, operands)):
                return 0
        return math.inf

    indices = (i for s in accesses if s.access.memory.kind == "buffer" for i in s.indices)
    return max((pace(i) for i in indices if (shape := shapes[i]) and shape.offsets), default=0)
