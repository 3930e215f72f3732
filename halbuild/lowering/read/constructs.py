"""Branches and loops, for expansions that are written in Python and not read from SPIR-V."""

from collections.abc import Callable, Sequence

from halbuild.lowering.ir import Block, If, Jump, Value
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.counted_loop import counted_loop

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
