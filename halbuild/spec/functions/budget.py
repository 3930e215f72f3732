"""The limits on unrolling. They are checked from the steps as written, before any is unrolled."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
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


class _Outline(NamedTuple):
    """What can be seen of some steps without the value of any name."""

    depth: int
    deciding: frozenset[str]
    """The words that the number of unrolled steps may depend on."""


class Budget:
    def __init__(self, functions: Mapping[Text, FunctionKeys], top: Scope) -> None:
        self._functions, self._top = functions, top
        self._left = limits.UNROLLED_STEPS
        self._callers: list[str] = []
        self._function_outlines: dict[str, _Outline] = {}
        self._deciding_in_loops: dict[int, frozenset[str]] = {}
        self._call_counts: dict[tuple[object, ...], int] = {}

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
        self._callers.clear()
        self._function_outline(name, 0)
        total = 0
        for step in self._functions[name].dispatches:
            if not isinstance(step, DispatchKeys):
                total += self._count(step, scope)
                if total > self._left:
                    raise _too_many(_keyword(step))

    def _function_outline(self, name: Text, depth: int) -> _Outline:
        if name in self._callers:
            chain = " -> ".join([*self._callers[self._callers.index(name) :], name])
            hint = "calls are inlined, so none can be recursive; use `for`"
            raise SpecError(f"'{name}' calls itself: {chain}", name.where, hint=hint)
        if name not in self._function_outlines:
            function = self.function(name)
            self._callers.append(name)
            inner = self._outline(function.dispatches, depth)
            self._callers.pop()
            deciding = set(inner.deciding)
            for size, text in reversed(function.sizes.items()):
                deciding.update(_words(text) if size in deciding else ())
            self._function_outlines[name] = _Outline(inner.depth, frozenset(deciding))
        return self._function_outlines[name]

    def _outline(self, steps: Sequence[Step], depth: int) -> _Outline:
        deepest, deciding = 0, set[str]()
        for step in steps:
            if isinstance(step, DispatchKeys):
                continue
            levels = len(step.for_) if isinstance(step, LoopKeys) else 1
            _check_depth(depth + levels, step)
            if isinstance(step, CallKeys):
                inner = self._function_outline(step.call, depth + 1)
                deciding.update(_words(*self._deciding_arguments(step).values()))
            else:
                inner = self._outline(step.dispatches, depth + levels)
                own = inner.deciding.union(_words(*step.for_.values()))
                self._deciding_in_loops[id(step)] = own
                deciding |= own
            _check_depth(depth + levels + inner.depth, step)
            deepest = max(deepest, levels + inner.depth)
        return _Outline(deepest, frozenset(deciding))

    def _deciding_arguments(self, call: CallKeys) -> dict[Text, Text]:
        given, names = call.arguments, self.function(call.call).inputs
        pairs = given.items() if isinstance(given, dict) else zip(names, given, strict=False)
        deciding = self._function_outlines[call.call].deciding
        return {name: text for name, text in pairs if name in deciding}

    def _count(self, step: Step, scope: Scope) -> int:
        """A lower bound, since a loop whose values cannot be known yet may have none.

        Counting stops once the limit is passed. Mistakes are left for unrolling to report.
        """
        if isinstance(step, LoopKeys):
            return self._count_loop(step, [*step.for_.items()], scope)
        inner = self._count_call(step, scope) if isinstance(step, CallKeys) else 0
        return self._weight(step) + inner

    def _total(self, counts: Iterator[int]) -> int:
        total = 0
        for count in counts:
            if (total := total + count) > self._left:
                break
        return total

    def _count_loop(
        self, loop: LoopKeys, variables: Sequence[tuple[Text, Text | Texts]], scope: Scope
    ) -> int:
        if not variables:
            return self._total(self._count(step, scope) for step in loop.dispatches)
        (name, given), *inner = variables
        values: Sequence[int] = ()
        with suppress(SpecError):
            values = turns(scope, given)
        own = replace(scope, numbers=scope.numbers.new_child())

        def turn(value: int) -> int:
            own.numbers[name] = str(value)
            return 1 + self._count_loop(loop, inner, own)

        if values and name not in self._deciding_in_loops[id(loop)]:
            return len(values) * turn(values[0])
        return self._total(map(turn, values))

    def _count_call(self, call: CallKeys, caller: Scope) -> int:
        numbers = {}
        for name, text in self._deciding_arguments(call).items():
            with suppress(SpecError):
                numbers[str(name)] = str(caller.known(text, "an argument"))
        if (key := (call.call, *numbers.items())) not in self._call_counts:
            function, scope = self.function(call.call), self._top.inner()
            scope.numbers.update(numbers)
            for size, text in function.sizes.items():
                if size in self._function_outlines[call.call].deciding:
                    with suppress(SpecError):
                        scope.numbers[size] = str(scope.known(text, "a size"))
            self._call_counts[key] = self._total(self._count(s, scope) for s in function.dispatches)
        return self._call_counts[key]

    def _weight(self, step: Step) -> int:
        """A step with very many values counts as several."""
        if isinstance(step, LoopKeys):
            return 1
        if isinstance(step, CallKeys):
            called = self.function(step.call)
            names = *called.inputs, *called.inouts, *called.outputs, *called.transients
            count = len(names) + len(called.sizes) + len(called.require)
        else:
            count = _leaves([*step.bindings, *step.push.values(), *step.specialize])
        return 1 + count // _VALUES_PER_STEP


def _leaves(values: Sequence[object]) -> int:
    return sum(_leaves(each) if isinstance(each, tuple) else 1 for each in values)


def _words(*values: Text | Texts) -> list[str]:
    texts = (each if isinstance(each, Text) else " ".join(each) for each in values)
    return re.findall(r"\w+", " ".join(texts))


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
