"""A loop of the reader's own, which the SPIR-V does not have."""

from collections.abc import Iterator
from contextlib import contextmanager

from halbuild.lowering.ir import Block, Body, If, Jump, Loop, Value, ops
from halbuild.lowering.ir.builder import Builder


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
