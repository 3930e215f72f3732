"""Dead code elimination. The reader leaves many dead values, since it tracks every variable."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from halbuild.lowering.ir import ops
from halbuild.lowering.ir.operation import Operation
from halbuild.lowering.ir.tree import (
    Block,
    Body,
    If,
    Instruction,
    Jump,
    Loop,
    Statement,
    Value,
    bodies,
    walk,
)

_IMPLIED_FENCES = {
    ops.BARRIER: (ops.WORKGROUP_FENCE, ops.SUBGROUP_FENCE),
    ops.SUBGROUP_BARRIER: (ops.SUBGROUP_FENCE,),
}
"""A barrier orders memory among the invocations that wait at it, and among no others."""


def prune(body: Body, *, keep_loads: bool = False, roots: Sequence[Value] = ()) -> None:
    live = live_values(body, keep_loads=keep_loads, roots=roots)
    if keep_loads:
        loads = (s for s in walk(body) if isinstance(s, Instruction) and s.op is ops.LOAD)
        live.update(load.results[0] for load in loads if not load.is_pure)
    _sweep(body, live)


def live_values(body: Body, *, keep_loads: bool, roots: Sequence[Value] = ()) -> set[Value]:
    """The values that an effect or a root depends on. With `keep_loads`, a load is an effect."""
    inputs: defaultdict[Value, list[Value]] = defaultdict(list)
    pending = list(roots)
    for statement in walk(body):
        if isinstance(statement, Instruction):
            if statement.op.is_observable or (keep_loads and statement.op is ops.LOAD):
                pending += statement.operands
        elif isinstance(statement, If):
            pending.append(statement.condition)
        elif isinstance(statement, Jump):
            for result, value in zip(statement.target.results, statement.values, strict=True):
                inputs[result].append(value)
        elif isinstance(statement, Loop):
            carried = statement.parameters, statement.initial, statement.following
            for parameter, *values in zip(*carried, strict=True):
                inputs[parameter] += values
    live: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in live:
            live.add(value)
            pending += value.source.operands if value.source else inputs.get(value, ())
    return live


def _without_implied_fences(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Leave out each fence that comes straight after a barrier which implies it."""
    implied: tuple[Operation, ...] = ()
    for statement in statements:
        op = statement.op if isinstance(statement, Instruction) else None
        if op not in implied:
            implied = _IMPLIED_FENCES.get(op, ()) if op else ()
            yield statement


def _sweep(body: Body, live: set[Value]) -> None:
    def kept(values: Sequence[Value], receivers: Sequence[Value]) -> list[Value]:
        return [value for value, to in zip(values, receivers, strict=True) if to in live]

    backwards = (
        s
        for s in reversed(body)
        if not isinstance(s, Instruction) or s.op.is_observable or not live.isdisjoint(s.results)
    )
    body[:] = _without_implied_fences(reversed([*_without_implied_fences(backwards)]))
    for statement in body:
        if isinstance(statement, Instruction):
            continue
        for inner in bodies(statement):
            _sweep(inner, live)
        if isinstance(statement, Jump):
            statement.values = kept(statement.values, statement.target.results)
        elif isinstance(statement, Block):
            statement.results = kept(statement.results, statement.results)
        elif isinstance(statement, Loop):
            statement.initial = kept(statement.initial, statement.parameters)
            statement.following = kept(statement.following, statement.parameters)
            statement.parameters = kept(statement.parameters, statement.parameters)
