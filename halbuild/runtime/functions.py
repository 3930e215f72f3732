"""Calling a package's functions."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from halbuild.errors import UsageError
from halbuild.model.expression import Number, parse
from halbuild.model.program import Dispatch
from halbuild.package import manifest
from halbuild.package.manifest import Export
from halbuild.runtime.abi import Abi, Call
from halbuild.runtime.bindings import check_size
from halbuild.runtime.commands import Command, Kernel, Launch, Recording, Region, Zero
from halbuild.runtime.device import Device
from halbuild.runtime.grid import workgroup_count
from halbuild.runtime.push import pack_push_constants
from halbuild.runtime.resources import Resources

_PLANS_KEPT = 32
"""For each function. A plan holds no buffers of its own, only the driver's commands."""


@dataclass
class Plan:
    """A function's commands for one set of shapes."""

    waves: list[list[Command]]
    varying: list[tuple[Export, Dispatch]]
    """The dispatches whose push constants depend on scalars that shape nothing."""
    recording: Recording | None = None

    def constants(self, numbers: Mapping[str, Number]) -> list[bytes]:
        return [_push(export, dispatch, numbers) for export, dispatch in self.varying]


class Function:
    """`module.functions[name]`. Calling it is the same as calling `module.name`."""

    def __init__(
        self,
        declared: manifest.Function,
        device: Device,
        resources: Resources,
        kernel_for: Callable[[Dispatch], Kernel],
    ) -> None:
        self.declared = declared
        self.abi = Abi(declared, device)
        self._device, self._resources, self._kernel_for = device, resources, kernel_for
        tensors = [*declared.inputs, *declared.outputs, *(t.tensor for t in declared.transients)]
        self._tensors = {tensor.name: tensor for tensor in tensors}
        counts = [count for d in declared.dispatches for count in (*d.workload, *d.workgroups)]
        shaping = [*(t.dimensions for t in tensors), *(parse(count).names for count in counts)]
        self._shaping = sorted(frozenset().union(*shaping))
        self._plans: OrderedDict[tuple[Number, ...], Plan] = OrderedDict()

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        call = self.abi.call(*positional, **named)
        with self._device.lock:
            try:
                plan = self.plan(call)
                constants = plan.constants(call.numbers)
            except UsageError as error:
                (fault,) = error.diagnostics
                message = f"in {self.declared.name}, {fault.message}"
                raise UsageError(message, hint=fault.hint) from None
            if plan.recording is None:
                plan.recording = self._device.record(plan.waves)
            plan.recording.run(call.arguments, constants)
        return call.results[0] if len(call.results) == 1 else call.results

    def as_python(self) -> Callable[..., Any]:
        """A plain function, for which `help` and `inspect.signature` tell the truth."""

        def call(*positional: Any, **named: Any) -> Any:
            return self(*positional, **named)

        call.__name__ = call.__qualname__ = self.declared.name
        call.__doc__ = self.abi.docstring()
        vars(call)["__signature__"] = self.abi.signature
        return call

    def plan(self, call: Call) -> Plan:
        key = tuple(call.numbers[name] for name in self._shaping)
        if key not in self._plans:
            self._plans[key] = self._planned(call.numbers)
            if len(self._plans) > _PLANS_KEPT:
                self._plans.popitem(last=False)
        self._plans.move_to_end(key)
        return self._plans[key]

    def forget_plans(self) -> None:
        self._plans.clear()

    def _planned(self, numbers: Mapping[str, Number]) -> Plan:
        # Kernels come first: if the device lacks one, nothing should be uploaded.
        kernels = iter([self._kernel_for(dispatch) for dispatch in self.declared.dispatches])
        sizes = {name: tensor.nbytes(numbers) for name, tensor in self._tensors.items()}
        offsets, arena_bytes = manifest.place(self.declared.transients, numbers)
        places: dict[str, Region | int] = dict(self.abi.slots)
        for name, offset in offsets.items():
            places[name] = Region(self._resources.arena(arena_bytes), offset, sizes[name])
        plan = Plan([], [])
        for wave in self.declared.waves:
            commands: list[Command] = [Zero(places[n], sizes[n]) for n in wave.zero if sizes[n]]
            for dispatch in wave.dispatches:
                commands += self._launch(plan, next(kernels), dispatch, numbers, places, sizes)
            if commands:
                plan.waves.append(commands)
        return plan

    def _launch(
        self,
        plan: Plan,
        kernel: Kernel,
        dispatch: Dispatch,
        numbers: Mapping[str, Number],
        places: Mapping[str, Region | int],
        sizes: Mapping[str, int],
    ) -> Iterator[Launch]:
        """Nothing, if it has no workgroups."""
        export, bindings = kernel.export, []
        for name, binding in zip(dispatch.bindings, export.layout.descriptors, strict=True):
            place = places[name] if name in places else self._resources.constant(name)
            nbytes = place.nbytes if isinstance(place, Region) else sizes[name]
            check_size(self._device, binding, nbytes, f"'{name}' ")
            bindings.append(place)
        workgroups, workload = (
            [parse(count).count(numbers) for count in counts] or None
            for counts in (dispatch.workgroups, dispatch.workload)
        )
        if not all(grid := workgroup_count(self._device, export, workgroups, workload)):
            return
        pushed = (parse(text).names for value in dispatch.push.values() for text in value.elements)
        if frozenset().union(*pushed).issubset(self._shaping):
            yield Launch(kernel, grid, tuple(bindings), _push(export, dispatch, numbers))
        else:
            yield Launch(kernel, grid, tuple(bindings), len(plan.varying))
            plan.varying.append((export, dispatch))


def _push(export: Export, dispatch: Dispatch, numbers: Mapping[str, Number]) -> bytes:
    values: dict[str, Any] = {}
    for name, value in dispatch.push.items():
        elements = [parse(text).evaluate(numbers) for text in value.elements]
        values[name] = (
            np.array(elements, object).reshape(value.shape) if value.shape else elements[0]
        )
    return pack_push_constants(export, values)
