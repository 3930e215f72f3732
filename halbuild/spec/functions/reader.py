"""From a function's keys to a flat list of dispatches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from halbuild.errors import Location, SpecError
from halbuild.model.images import Sampler
from halbuild.model.program import (
    MODULE_MEMBERS,
    Dispatch,
    Fill,
    FunctionSpec,
    Origin,
    ParameterTensor,
    PushValue,
    Signature,
    Slice,
    Tensor,
    is_floating,
)
from halbuild.spec.functions.budget import Budget, turns
from halbuild.spec.functions.calls import Call
from halbuild.spec.functions.requirements import Requirements
from halbuild.spec.functions.scope import Scope, check_alignment
from halbuild.spec.functions.slices import TensorPart, split_subscript
from halbuild.spec.functions.tensors import (
    declare_tensors,
    inputs_of,
    new_dimensions,
    read_input,
    read_tensor,
    read_written,
)
from halbuild.spec.functions.weights import check_name
from halbuild.spec.nodes import Text, Texts
from halbuild.spec.schema import CallKeys, DispatchKeys, FunctionKeys, LoopKeys, SamplerKeys, Step

Item = TypeVar("Item")


def check_function(name: Text, keys: FunctionKeys) -> None:
    check_name(name, "a function")
    if name in MODULE_MEMBERS and not keys.private:
        raise SpecError(f"a loaded module has a member '{name}' already", name.where)
    if not (keys.outputs or keys.inouts):
        where = (keys.node.key("outputs") if "outputs" in keys.node else name).where
        raise SpecError(f"the function '{name}' has no outputs or inouts", where)


class FunctionReader:
    def __init__(
        self, name: Text, top: Scope, budget: Budget, origins: dict[Origin, Location]
    ) -> None:
        self._name, self._top, self._budget, self._origins = name, top, budget, origins
        self.inlined_inputs: dict[Origin, str] = {}
        self._transients: list[Tensor] = []
        self._dispatches: list[Dispatch] = []
        self._fills: list[tuple[int, Fill]] = []
        self._parameters: dict[str, ParameterTensor] = {}
        self._used: set[str] = set()
        self._calls = 0
        self._callers: list[Text] = []
        """The calls that are being inlined, outermost first."""

    def read(self) -> FunctionSpec:
        keys, scope = self._budget.function(self._name), self._top.inner()
        self._record(self._name)
        signature = self._signature(keys, scope)
        self._body(self._name, keys, scope, "")
        if not self._dispatches:
            message = f"the function '{self._name}' has no dispatches"
            raise SpecError(message, keys.node.key("dispatches").where)
        return FunctionSpec(
            str(self._name),
            signature,
            tuple(self._transients),
            tuple(self._dispatches),
            scope.requirements.all(),
            tuple(self._parameters.values()),
            tuple(self._fills),
        )

    def _origin(self, *path: str | int) -> Origin:
        return "functions", str(self._name), *path

    def _record(self, text: Text, *path: str | int) -> None:
        self._origins[self._origin(*path)] = text.where

    def _signature(self, keys: FunctionKeys, scope: Scope) -> Signature:
        declare_tensors(scope, keys)
        given = inputs_of(keys)
        scalars = {str(n): each.dtype for n, each in given.items() if each.dtype and not each.shape}
        shaped = *given.values(), *keys.inouts.values()
        dimensions = {name for each in shaped for _, name in new_dimensions(scope, each)}
        scope.numbers.update({name: name for name in (*scalars, *sorted(dimensions))})
        scope.fractional = frozenset(name for name, dtype in scalars.items() if is_floating(dtype))
        unsigned = {name for name, dtype in scalars.items() if dtype[0] == "u" or dtype == "bool"}
        scope.requirements = Requirements(dimensions | unsigned)

        def added(name: Text, tensor: Tensor) -> Tensor:
            scope.tensors[tensor.name] = TensorPart(tensor)
            self._record(name, "tensors", tensor.name)
            return tensor

        inputs = [added(n, read_input(scope, n, each)) for n, each in given.items()]
        inouts = [added(n, read_tensor(scope, n, each)) for n, each in keys.inouts.items()]
        scope.define_sizes(keys.sizes)
        outputs = [
            added(n, read_written(scope, n, k, zeroed=True)) for n, k in keys.outputs.items()
        ]
        for name, each in given.items():
            if each.default:
                self._record(each.default, "defaults", str(name))
        return Signature(tuple(inputs), tuple(outputs), keys.doc.strip(), tuple(inouts))

    def _body(self, name: Text, keys: FunctionKeys, scope: Scope, prefix: str) -> None:
        """`prefix` makes the names of an inlined function's transients its own."""
        for own, each in keys.transients.items():
            tensor = replace(read_written(scope, own, each, zeroed=False), name=prefix + own)
            scope.tensors[str(own)] = TensorPart(tensor)
            self._transients.append(tensor)
        for text in keys.require:
            condition = scope.expression(text)
            reason = f"'{name}' requires `{text}`" if prefix else f"from `{text}`"
            problem = f"'{name}' requires `{text}`, which is " + (
                "false here" if prefix else "false"
            )
            with SpecError.amending(where=text.where):
                is_as_typed = not prefix and condition == text.strip()
                scope.requirements.add(condition, "" if is_as_typed else reason, problem)
        self._budget.foresee(name, scope)
        self._steps(keys.dispatches, scope, is_unrolled=bool(prefix))

    def _steps(self, steps: Sequence[Step], scope: Scope, *, is_unrolled: bool = True) -> None:
        for step in steps:
            if isinstance(step, LoopKeys):
                if not step.for_:
                    raise SpecError("`for` needs a variable", step.node.key("for").where)
                self._loop(step, [*step.for_.items()], scope)
            elif isinstance(step, CallKeys):
                self._budget.spend(step)
                self._call(step, scope)
            else:
                if is_unrolled:
                    self._budget.spend(step)
                self._dispatches.append(self._dispatch(step, scope))

    def _loop(
        self, loop: LoopKeys, variables: list[tuple[Text, Text | Texts]], scope: Scope
    ) -> None:
        (name, given), *inner = variables
        values = turns(scope, given)
        scope.declare(name, "a loop's variable")
        for value in values:
            self._budget.spend(loop)
            scope.numbers[name] = str(value)
            if inner:
                self._loop(loop, inner, scope)
            else:
                self._steps(loop.dispatches, scope)
        scope.numbers.pop(name, None)
        del scope.declared[name]

    def _call(self, keys: CallKeys, caller: Scope) -> None:
        function = self._budget.function(keys.call)
        call = Call(keys, function, caller)
        for part, text in call.zeroed:
            if not (part.tensor.zeroed and part.tensor.name not in self._used):
                fill = Fill(part.tensor.name, self._slice(part, text))
                self._fills.append((len(self._dispatches), fill))
        self._calls += 1
        with self._inlining(keys.call):
            self._body(keys.call, function, call.scope, f"{keys.call}#{self._calls}.")

    @contextmanager
    def _inlining(self, call: Text) -> Iterator[None]:
        """A mistake in a called function may be one only for these arguments."""
        self._callers.append(call)
        try:
            yield
        except SpecError as error:
            if self._callers[-1] is not call:  # An inner call has been named.
                raise
            note = f"this is in the call at {call.where}"
            notes = (replace(d, hint=f"{d.hint}; {note}".lstrip("; ")) for d in error.diagnostics)
            raise SpecError.of(notes) from None
        self._callers.pop()

    def _dispatch(self, keys: DispatchKeys, scope: Scope) -> Dispatch:
        index = len(self._dispatches)

        def record(text: Text, *path: str | int) -> None:
            self._record(text, "dispatches", index, *path)

        record(keys.export)
        for key in keys.node:
            record(key, str(key))
        bindings, samplers, slices = [], {}, {}
        listed: list[Text | SamplerKeys] = _flat(keys.bindings)
        for position, given in enumerate(listed):
            if isinstance(given, SamplerKeys):
                samplers[position] = _sampler(given)
                text = given.image or Text("").at(given.node)
            else:
                text = given
            record(text, "bindings", position)
            if not text and position in samplers:
                bindings.append("")
                continue
            resource, slices[position] = self._binding(text := scope.filled(text), scope)
            bindings.append(resource)
            if self._callers and (own := split_subscript(text)[0]) in scope.inputs:
                origin = self._origin("dispatches", index, "bindings", position)
                self.inlined_inputs[origin] = str(own)
        for name in keys.push:
            record(name, "push", str(name))
        for name in keys.specialize:
            if not (name.isascii() and (name.isidentifier() or name.isdecimal())):
                raise SpecError(f"'{name}' is not the name or the id of a constant", name.where)
            record(name, "specialize", str(name))
        if (keys.workload is None) == (keys.workgroups is None):
            raise SpecError("a dispatch takes either `workload` or `workgroups`", keys.node.where)
        if not 1 <= len(keys.workload or keys.workgroups or ()) <= 3:
            key = keys.node.key("workgroups" if keys.workload is None else "workload")
            raise SpecError(f"`{key}` has one to three counts", key.where)
        positions = range(len(bindings))
        return Dispatch(
            str(scope.filled(keys.export)),
            tuple(bindings),
            {str(name): _push_value(scope, name, value) for name, value in keys.push.items()},
            tuple(map(scope.count, keys.workload or ())),
            tuple(map(scope.count, keys.workgroups or ())),
            lengths=_lengths(keys.bindings),
            samplers=tuple(map(samplers.get, positions)) if samplers else (),
            slices=tuple(map(slices.get, positions)) if any(slices.values()) else (),
            specialize={str(name): scope.expression(t) for name, t in keys.specialize.items()},
        )

    def _binding(self, text: Text, scope: Scope) -> tuple[str, Slice | None]:
        if scope.is_whole_constant(text):
            return str(text), None
        part = scope.part(text)
        if isinstance(part.tensor, ParameterTensor):
            self._parameters[part.tensor.name] = part.tensor
        return part.tensor.name, self._slice(part, text)

    def _slice(self, part: TensorPart, text: Text) -> Slice | None:
        """The slice of a part that is about to be used."""
        self._used.add(part.tensor.name)
        if not part.ranges:
            return None
        with SpecError.amending(where=text.where):
            if found := part.slice:
                check_alignment(part.tensor, found.offset, text)
        return found


def _push_value(scope: Scope, name: Text, value: Text | Sequence[Text | Texts]) -> PushValue:
    if isinstance(value, Text):
        return PushValue((scope.expression(value),))
    rows = {() if isinstance(row, Text) else (len(row),) for row in value}
    if len(rows) != 1:
        raise SpecError(f"the value of '{name}' is empty or ragged", name.where)
    return PushValue(tuple(map(scope.expression, _flat(value))), (len(value), *rows.pop()))


def _sampler(keys: SamplerKeys) -> Sampler:
    sampler = Sampler(keys.filter, keys.address, keys.mip_filter, keys.border, keys.normalized)
    if problem := sampler.problem():
        raise SpecError(problem, keys.node.where)
    return sampler


def _lengths(items: Sequence[object]) -> tuple[int, ...]:
    lengths = tuple(len(item) if isinstance(item, tuple) else 1 for item in items)
    return () if set(lengths) <= {1} else lengths


def _flat(items: Sequence[Item | tuple[Item, ...]]) -> list[Item]:
    return [each for item in items for each in (item if isinstance(item, tuple) else [item])]
