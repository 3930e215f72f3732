"""What only a checked kernel has: checks of its indices, its messages, and its exits."""

from collections.abc import Callable, Iterable, Sequence

from halbuild.lowering.ir import (
    WIDTHS,
    Block,
    Body,
    If,
    Instruction,
    Jump,
    Note,
    Statement,
    Value,
    bodies,
    falls_through,
    has_barrier,
    is_float,
    jumps_to,
    ops,
    signed,
    walk,
)
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.types import MemoryLocation, Types
from halbuild.spirv.enums import Op


def check(b: Builder, holds: Value, complaint: str) -> None:
    if not holds.bits:
        b.append(ops.CHECK, (holds,), (), Note(complaint))


def check_index(b: Builder, index: Value, length: Value, array: str) -> None:
    """`length` is an i64."""
    if index.type != "i64":
        index = b.resize(index, "i32", ops.SEXT)
        length = b.resize(b(ops.UMIN, length, 1 << 31), "i32")
    is_known = index.bits is not None and length.bits is not None
    if not (is_known and 0 <= signed(index.bits or 0, index.type) < (length.bits or 0)):
        b.append(ops.CHECK_INDEX, (index, length), (), Note(array))


def check_path(
    b: Builder,
    types: Types,
    place: MemoryLocation,
    path: Sequence[Value],
    buffer_bytes: Callable[[], Value] | None = None,
) -> None:
    """Check each index against its own dimension. An open array ends where its buffer does."""
    for index in path:
        if length := types.length(place.type):
            check_index(b, index, b.bits("i64", length), place.name)
        elif buffer_bytes and types.opcode(place.type) == Op.TypeRuntimeArray:
            stride = types.stride(place)
            after = b(ops.SUB, b(ops.UMAX, buffer_bytes(), place.offset), place.offset)
            # The last element may lack its padding. The check of the access sees to the rest.
            check_index(b, index, b(ops.UDIV, b(ops.ADD, after, stride - 1), stride), place.name)
        place = types.step(place, index)


def print_message(b: Builder, format: str, scalars: Iterable[Value]) -> None:
    words, widths = [], []
    for x in scalars:
        if is_float(x.type):
            words.append(
                b.bitcast(x if x.type == "double" else b(ops.FPEXT, x, to="double"), "i64")
            )
        else:
            words.append(b.resize(x, "i64"))
        widths.append(0 if is_float(x.type) else WIDTHS[x.type])
    b.append(ops.PRINT, words or [b.bits("i64", 0)], (), Note(format, tuple(widths)))


def keep_final_exits(kernel: Body) -> None:
    """The reader puts an `exit` at every return. Keep those after which nothing is left to do."""
    every = [kernel, *(body for statement in walk(kernel) for body in bodies(statement))]
    after = {statement: (body, n) for body in every for n, statement in enumerate(body, 1)}

    def is_final(statement: Statement) -> bool:
        (body, n), known = after[statement], dict[Value, int | None]()
        while n < len(body):
            match body[n]:
                case Instruction() as each if each.is_pure or each.op is ops.EXIT:
                    n += 1
                case Block() as block:
                    body, n = block.body, 0
                case If() as branch if (taken := known.get(branch.condition)) is not None:
                    body, n = branch.then if taken else branch.otherwise, 0
                case Jump(target, values):
                    bits = [known.get(value, value.bits) for value in values]
                    known.update(zip(target.results, bits, strict=True))
                    body, n = after[target]
                case _:
                    return False
        return body is kernel  # The end of any other body is that of a loop, which repeats.

    exits = (s for s in after if isinstance(s, Instruction) and s.op is ops.EXIT)
    dropped = {each for each in exits if not is_final(each)}
    for body in every:
        body[:] = [statement for statement in body if statement not in dropped]


def put_returns_before_barriers(kernel: Body) -> None:
    """Nest the code that follows a branch, if the side with a barrier never comes to that code.

        if (c) { barrier(); break; } rest    ->    if (c) { barrier(); break; } else { rest }

    The cases of a `switch` are such branches. The emitter runs the side without a barrier first,
    so the invocations that return in `rest` have done so before the checker counts the arrivals.
    """
    if not has_barrier(kernel):
        return
    for body in [body for statement in walk(kernel) for body in bodies(statement)]:
        if falls_through(body):
            continue  # The end of a loop's body cannot move into a branch.
        for n, block in reversed([*enumerate(body)]):
            match block:
                case Block([If() as branch]) if _waits_and_leaves(branch.then, block):
                    block.body, branch.otherwise = branch.otherwise, body[n:]
                    body[n:] = [branch]
                case Block([If() as branch]) if _waits_and_leaves(branch.otherwise, block):
                    block.body, branch.then = branch.then, body[n:]
                    body[n:] = [branch]


def _waits_and_leaves(side: Body, block: Block) -> bool:
    return has_barrier(side) and not jumps_to(side, block)
