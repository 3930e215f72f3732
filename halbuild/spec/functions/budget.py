"""The limits on unrolling. They are checked from the steps as written, before any is unrolled."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from halbuild.errors import SpecError, suggest
from halbuild.spec import limits
from halbuild.spec.functions.scope import Scope
from halbuild.spec.nodes import Text, Texts
from halbuild.spec.schema import CallKeys, DispatchKeys, FunctionKeys, LoopKeys, Step

_VALUES_PER_STEP = 32


def turns(scope: Scope, values: Text | Texts) -> Sequence[int]:
    """The values of a loop's variable. As in a `matrix`, a range includes its end."""
    what = "a loop's values"
    if not isinstance(values, Text):
        return [scope.known(each, what) for each in values]
    first, dots, rest = values.partition("..")
    if not dots:
        hint = "write a range such as `0..layers - 1`, or a list"
        raise SpecError(f"expected a range, found '{values}'", values.where, hint=hint)
    last, *by = re.split(r" step ", rest, maxsplit=1)
    start, end, step = (scope.known(values.changed(n), what) for n in (first, last, *(by or "1")))
    if not step:
        raise SpecError("a range's step cannot be 0", values.where)
    if (end - start) // step >= limits.UNROLLED_STEPS:
        raise _too_many(values)
    return range(start, end + (1 if step > 0 else -1), step)


class _Extent(NamedTuple):
    steps: int
    """A lower bound, since a loop whose values are not known yet may have none."""
    depth: int


class Budget:
    def __init__(self, functions: Mapping[Text, FunctionKeys], top: Scope) -> None:
        self._functions, self._top = functions, top
        self._left = limits.UNROLLED_STEPS
        self._extents: dict[str, _Extent] = {}
        self._callers: list[str] = []

    def function(self, name: Text) -> FunctionKeys:
        if name not in self._functions:
            hint = suggest(name, self._functions)
            raise SpecError(f"there is no function '{name}'", name.where, hint=hint)
        return self._functions[name]

    def spend(self, step: Step) -> None:
        """Count a dispatch or a call that was unrolled, or one turn of a loop."""
        self._left -= self._weight(step)
        if self._left < 0:
            raise _too_many(_keyword(step))

    def foresee(self, name: Text, scope: Scope) -> None:
        """Refuse a function that calls itself, nests too deeply, or is sure to be too long."""
        self._callers = [name]
        for step in self._functions[name].dispatches:
            if (
                not isinstance(step, DispatchKeys)
                and self._extent(step, scope, 0).steps > self._left
            ):
                raise _too_many(_keyword(step))

    def _extent(self, step: Step, scope: Scope, depth: int) -> _Extent:
        if isinstance(step, DispatchKeys):
            return _Extent(self._weight(step), 0)
        levels = len(step.for_) if isinstance(step, LoopKeys) else 1
        _check_depth(depth + levels, step)
        if isinstance(step, CallKeys):
            inner, count = self._called(step.call, depth + 1), 1
        else:
            inner, count = self._sum(step.dispatches, scope, depth + levels), 1
            for values in step.for_.values():
                known: Sequence[int] = ()
                with suppress(SpecError):  # Unrolling reports it, if it is a mistake.
                    known = turns(scope, values)
                count *= len(known)
        _check_depth(depth + levels + inner.depth, step)
        return _Extent(count * (self._weight(step) + inner.steps), levels + inner.depth)

    def _sum(self, steps: Sequence[Step], scope: Scope, depth: int) -> _Extent:
        extents = [_Extent(0, 0), *(self._extent(step, scope, depth) for step in steps)]
        return _Extent(sum(each.steps for each in extents), max(each.depth for each in extents))

    def _called(self, name: Text, depth: int) -> _Extent:
        if name in self._callers:
            chain = " -> ".join([*self._callers[self._callers.index(name) :], name])
            hint = "calls are inlined, so none can be recursive; use `for`"
            raise SpecError(f"'{name}' calls itself: {chain}", name.where, hint=hint)
        if name not in self._extents:
            self._callers.append(name)
            self._extents[name] = self._sum(self.function(name).dispatches, self._top, depth)
            self._callers.pop()
        return self._extents[name]

    def _weight(self, step: Step) -> int:
        """A step with very many values counts as several."""
        if isinstance(step, LoopKeys):
            return 1
        if isinstance(step, CallKeys):
            called = self.function(step.call)
            names = *called.inputs, *called.inouts, *called.outputs, *called.transients
            count = len(names) + len(called.sizes) + len(called.require)
        else:
            count = _count([*step.bindings, *step.push.values(), *step.specialize])
        return 1 + count // _VALUES_PER_STEP


def _count(values: Sequence[object]) -> int:
    return sum(_count(each) if isinstance(each, tuple) else 1 for each in values)


def _keyword(step: Step) -> Text:
    if isinstance(step, LoopKeys):
        return step.node.key("for")
    return step.call if isinstance(step, CallKeys) else step.export


def _check_depth(depth: int, step: Step) -> None:
    if depth > limits.CALL_DEPTH:
        message = f"loops and calls are nested more than {limits.CALL_DEPTH} deep"
        raise SpecError(message, _keyword(step).where)


def _too_many(culprit: Text) -> SpecError:
    return SpecError(
        f"the spec's loops and calls unroll to more than {limits.UNROLLED_STEPS:,} steps",
        culprit.where,
        hint="loop inside a kernel, or call the function many times",
    )
