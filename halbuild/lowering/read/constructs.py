"""Branches and loops, for expansions that are written in Python and not read from SPIR-V."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from halbuild.lowering.ir import Block, Body, If, Jump, Loop, Value, ops
from halbuild.lowering.ir.builder import Builder

Values = Sequence[Value]


def either(
    b: Builder,
    condition: Value,
    then: Callable[[], Values],
    otherwise: Callable[[], Values],
    *,
    is_likely: bool = False,
) -> Values:
    """The results of whichever side the condition chooses."""
    if condition.bits is not None:
        return then() if condition.bits else otherwise()
    outer, branch = b.body, If(condition, first_value=b.count, where=b.where, is_likely=is_likely)
    outer.append(block := Block([branch], first_value=b.count, where=b.where))
    for b.body, side in ((branch.then, then), (branch.otherwise, otherwise)):
        values = [*side()]
        b.body.append(Jump(block, values, b.where))
    b.body, block.results = outer, [b.value(value.type) for value in values]
    return tuple(block.results)


@contextmanager
def counted_loop(
    b: Builder,
    start: Value,
    end: Value | int,
    step: int = 1,
    *,
    carried: list[Value] | None = None,
    unroll: bool | None = None,
) -> Iterator[Value]:
    """`for (i = start; i < end; i += step)` around what the block appends. It gives `i`.

    The list `carried` is updated in place: by the block for the next round, and here with the
    values that the block, and then the code after it, must use.
    """
    outer, where, carried = b.body, b.where, carried or []
    done, more = Block(first_value=b.count, where=where), Block(where=where)
    done.body = [
        loop := Loop(initial=[start, *carried], first_value=b.count, unroll=unroll, where=where)
    ]
    loop.parameters, b.body = [b.value(value.type) for value in loop.initial], loop.body
    counter, *carried[:] = loop.parameters
    is_inside = b(ops.ICMP_ULT, counter, end)
    more.first_value = b.count
    arms: list[Body] = [[Jump(more, [], where)], [Jump(done, [*carried], where)]]
    more.body = [If(is_inside, arms[0], arms[1], b.count, where)]
    b.body.append(more)
    yield counter
    loop.following = [b(ops.ADD, counter, step), *carried]
    done.results = [b.value(value.type) for value in carried]
    carried[:] = done.results
    b.body = outer
    outer.append(done)


def repeated(
    b: Builder, count: Value, initial: Values, step: Callable[[Value, Values], Values]
) -> Values:
    """`for i in range(count): values = step(i, values)`, which is not unrolled."""
    if count.bits is not None and count.bits < 2:
        return step(b.i32(0), initial) if count.bits else initial
    values = [*initial]
    with counted_loop(b, b.i32(0), count, carried=values, unroll=False) as counter:
        values[:] = step(counter, [*values])
    return values
