"""A loop of the reader's own, which the SPIR-V does not have."""

from collections.abc import Iterator
from contextlib import contextmanager

from halbuild.lowering.ir import Block, Body, If, Jump, Loop, Value, ops
from halbuild.lowering.ir.builder import Builder


@contextmanager
def counted_loop(b: Builder, start: Value, end: Value | int, step: int = 1) -> Iterator[Value]:
    """`for (i = start; i < end; i += step)` around what the block appends. It gives `i`."""
    outer, where = b.body, b.where
    done, more = Block(first_value=b.count, where=where), Block(where=where)
    done.body = [loop := Loop(initial=[start], first_value=b.count, where=where)]
    loop.parameters, b.body = [counter := b.value(start.type)], loop.body
    is_inside = b(ops.ICMP_ULT, counter, end)
    more.first_value = b.count
    arms: list[Body] = [[Jump(block, where=where)] for block in (more, done)]
    more.body = [If(is_inside, arms[0], arms[1], b.count, where)]
    b.body.append(more)
    yield counter
    loop.following = [b(ops.ADD, counter, step)]
    b.body = outer
    outer.append(done)
