"""Branches and loops, for expansions that are written in Python and not read from SPIR-V."""

from collections.abc import Callable, Sequence

from halbuild.lowering.ir import ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.ir.tree import Block, If, Jump, Loop, Value

Values = Sequence[Value]


def either(
    b: Builder, condition: Value, then: Callable[[], Values], otherwise: Callable[[], Values]
) -> Values:
    """The results of whichever side the condition chooses."""
    if condition.bits is not None:
        return then() if condition.bits else otherwise()
    outer, branch = b.body, If(condition, first_value=b.count, where=b.where)
    outer.append(block := Block([branch], first_value=b.count, where=b.where))
    for b.body, side in ((branch.then, then), (branch.otherwise, otherwise)):
        values = [*side()]
        b.body.append(Jump(block, values, b.where))
    b.body, block.results = outer, [b.value(value.type) for value in values]
    return tuple(block.results)


def repeated(
    b: Builder, count: Value, initial: Values, step: Callable[[Value, Values], Values]
) -> Values:
    """`for i in range(count): values = step(i, values)`, which is not unrolled."""
    if count.bits is not None and count.bits < 2:
        return step(b.i32(0), initial) if count.bits else initial
    outer, where = b.body, b.where
    loop = Loop(initial=[b.i32(0), *initial], first_value=b.count, unroll=False, where=where)
    outer.append(done := Block([loop], first_value=b.count, where=where))
    counter, *values = loop.parameters = [b.value(value.type) for value in loop.initial]
    b.body = loop.body
    is_inside = b(ops.ICMP_ULT, counter, count)
    b.body.append(more := Block(first_value=b.count, where=where))
    more.body = [
        If(is_inside, [Jump(more, [], where)], [Jump(done, values, where)], b.count, where)
    ]
    following = step(counter, values)
    loop.following = [b(ops.ADD, counter, 1), *following]
    b.body, done.results = outer, [b.value(value.type) for value in values]
    return tuple(done.results)
