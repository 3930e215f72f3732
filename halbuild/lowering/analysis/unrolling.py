"""Choosing the loops to unroll.

A loop is unrolled completely where LLVM's own limits would leave a private array in memory.

A GPU's thread waits for a load only when it needs the value. So there a loop that loads is unrolled
too, at least in part, which lets the loads of several iterations be in flight together.
"""

from collections.abc import Collection, Iterator, Mapping

from halbuild.lowering.analysis.loops import trip_count
from halbuild.lowering.ir import Body, Construct, If, Instruction, Loop, Value, bodies, ops, walk
from halbuild.lowering.maths import has_formula

Copies = Mapping[Loop, int]
"""How many copies of each loop's body there are once it is unrolled."""

_GLOBAL = ("buffer", "address")
_GLOBAL_LOAD = 48
"""The instructions that such a load counts as. Few can be in flight, and LLVM is slow with many."""
_FEWEST_SHARES = 3
"""Even a kernel's only loop gets no more than one such share of the budget."""


def loops_to_unroll(body: Body, budget: int, for_arrays: int = 0) -> Copies:
    """The loops with a constant trip count that index a private array, filter or say `unroll`.

    Inner loops come first, and no loop grows beyond `budget` instructions. One that indexes a
    private array may grow to `for_arrays`, if that is more.
    """
    chosen: dict[Loop, int] = {}
    for loop in reversed([each for each in walk(body) if isinstance(each, Loop)]):
        is_indexed = any(_private_indices(loop))
        # Once a loop that filters is unrolled, each sample's x is known ahead of the outer loops.
        gains = is_indexed or any(map(_is_filter, walk(loop.body)))
        trips = trip_count(loop) if (gains if loop.unroll is None else loop.unroll) else None
        most = max(budget, for_arrays) if is_indexed else budget
        if trips is not None and trips * _size(loop.body, chosen) <= most:
            chosen[loop] = trips
    return chosen


def loops_to_overlap(
    body: Body, collective: Collection[Construct], unrolled: Copies, budget: int
) -> Iterator[tuple[Loop, int]]:
    """The loops that wait for loads, and how many of their iterations to make into one.

    That number divides the trip count of a workgroup's first invocation. The loops get equal shares
    of `budget` instructions, which must also hold the copies that unrolling outer loops makes.
    """
    waiting = [
        (loop, copies, trips)
        for loop, copies in _innermost(body, unrolled)
        if loop.unroll is not False and loop not in collective and _waits_for_loads(loop)
        if (trips := trip_count(loop, local_id=0) or 0) > 1
    ]
    share = budget // max(_FEWEST_SHARES, len(waiting))
    for loop, copies, trips in waiting:
        most = min(trips, share // max(1, copies * _size(loop.body, unrolled, _GLOBAL_LOAD)))
        if count := next((n for n in range(most, 1, -1) if trips % n == 0), None):
            yield loop, count


def _innermost(body: Body, unrolled: Copies, copies: int = 1) -> Iterator[tuple[Loop, int]]:
    """The loops that are innermost after unrolling, and how many of each there are then."""
    for statement in body:
        if not isinstance(loop := statement, Loop):
            for inner in bodies(statement):
                yield from _innermost(inner, unrolled, copies)
        elif loop in unrolled:
            yield from _innermost(loop.body, unrolled, copies * unrolled[loop])
        elif any(_follows(index, loop) for index in _private_indices(loop)):
            continue  # While it is small, LLVM may unroll it and keep the array in registers.
        elif any(isinstance(each, Loop) and each not in unrolled for each in walk(loop.body)):
            yield from _innermost(loop.body, unrolled, copies)
        else:
            yield loop, copies


def _waits_for_loads(loop: Loop) -> bool:
    """LLVM refuses to unroll in part what threads run together. An atomic or a maths function takes
    many instructions, so copies of it would cost much and gain little."""
    instructions = [each for each in walk(loop.body) if isinstance(each, Instruction)]
    return any(_loads(i, *_GLOBAL, "shared") for i in instructions) and not any(
        i.op.synchronizes or i.op.is_on_matrices or i.op is ops.ATOMIC or has_formula(i.op)
        for i in instructions
    )


def _loads(instruction: Instruction, *kinds: str) -> bool:
    return instruction.op is ops.LOAD and instruction.access.memory.kind in kinds


def _size(body: Body, unrolled: Copies, global_load: int = 1) -> int:
    size = 0
    for statement in body:
        if isinstance(statement, Instruction):
            size += max(global_load if _loads(statement, *_GLOBAL) else 1, len(statement.results))
        elif _is_filter(statement):
            size += 1
        else:
            copies = unrolled.get(statement, 1) if isinstance(statement, Loop) else 1
            size += copies * sum(_size(inner, unrolled, global_load) for inner in bodies(statement))
    return size


def _is_filter(statement: object) -> bool:
    """Only the fast way of filtering an image is marked as likely. Most of its code never runs."""
    return isinstance(statement, If) and statement.is_likely


def _private_indices(loop: Loop) -> Iterator[Value]:
    for each in walk(loop.body):
        match each:
            case Instruction(ops.LOAD | ops.STORE) if each.access.memory.kind == "private":
                yield from each.indices


def _follows(value: Value, loop: Loop, depth: int = 4) -> bool:
    """Whether the value is computed from the loop's own parameters."""
    operands = value.source.operands if value.source and depth else ()
    return value in loop.parameters or any(_follows(x, loop, depth - 1) for x in operands)
