"""The pattern that an index probably has across a gang, where `shapes` can prove none.

An index into a tensor is often split by sizes and put together by strides that are push constants,
and is then almost always as contiguous as the id that it came from. An access checks the guess as
it runs, so a wrong one costs only time.
"""

from functools import cached_property

from halbuild.lowering.analysis.shapes import Shapes
from halbuild.lowering.ir import Body, Jump, Loop, Value, is_float, ops, signed, walk, wrapped

Lanes = tuple[int, ...]

# The value assumed for an unknown right operand: strides are 1, and sizes and bounds are large.
_LARGE = 1 << 30
_TYPICAL = {ops.MUL: 1, ops.SHL: 0, ops.LSHR: 30, ops.ASHR: 30, ops.AND: _LARGE - 1}
_TYPICAL |= dict.fromkeys((*ops.DIVISIONS, ops.UMIN, ops.SMIN), _LARGE)


class Guesses:
    """Evaluates an index's arithmetic for one gang, taking each unknown addend to be 0."""

    def __init__(self, body: Body, shapes: Shapes) -> None:
        self._body, self._shapes = body, shapes
        self._samples: dict[Value, Lanes | None] = {}

    def offsets(self, index: Value) -> Lanes | None:
        """The likely difference between each lane's index and the first lane's."""
        lanes = self._sample(index)
        return lanes and tuple(signed(lane - lanes[0], index.type) for lane in lanes)

    @cached_property
    def _origins(self) -> dict[Value, Value]:
        """One of the values that each parameter or result can take."""
        origins: dict[Value, Value] = {}
        for statement in walk(self._body):
            if isinstance(statement, Loop):
                origins.update(zip(statement.parameters, statement.initial, strict=True))
            elif isinstance(statement, Jump):
                origins.update(zip(statement.target.results, statement.values, strict=True))
        return origins

    def _sample(self, value: Value) -> Lanes | None:
        if value not in self._samples:
            self._samples[value] = self._compute(value)
        return self._samples[value]

    def _compute(self, value: Value) -> Lanes | None:
        if shape := self._shapes[value]:
            offsets = shape.offsets or (0,) * self._shapes.lanes
            return tuple(wrapped(shape.residue + n, value.type) for n in offsets)
        if value.source is None:
            return self._sample(self._origins[value])
        op, operands = value.source.op, list(value.source.operands)
        if op is ops.SELECT:
            _, a, b = operands
            return self._sample(b if self._is_uniform(a) and not self._is_uniform(b) else a)
        if not value.source.is_pure:
            return None
        if is_float(value.type) or op in (ops.FPTOSI, ops.FPTOUI):
            # A coordinate is scaled to a texture and back, so take it to step as its source does.
            sources = {self._sample(x) for x in operands if not self._is_uniform(x)}
            return sources.pop() if len(sources) == 1 else None
        if op.commutes:
            operands.sort(key=self._is_uniform)  # so that a uniform one is on the right
        samples = [lanes for operand in operands if (lanes := self._sample(operand))]
        if len(samples) < len(operands):
            return None
        if op in _TYPICAL and operands[1].bits is None:
            if self._is_uniform(operands[1]):
                samples[1] = (_TYPICAL[op],) * self._shapes.lanes
            elif not op.commutes:
                return None
        results = [op.evaluate(operands[0].type, lane) for lane in zip(*samples, strict=True)]
        return tuple(wrapped(bits, value.type) for bits in results if bits is not None) or None

    def _is_uniform(self, value: Value) -> bool:
        return self._shapes.is_uniform(self._shapes[value])
