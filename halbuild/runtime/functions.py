"""Calling a package's functions."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from halbuild.errors import UsageError
from halbuild.model.expression import Number, parse
from halbuild.model.program import Dispatch, byte_sizes
from halbuild.package import manifest
from halbuild.runtime.abi import Abi, Call
from halbuild.runtime.bindings import check_size
from halbuild.runtime.commands import Command, Kernel, Launch, Recording, Region, Zero
from halbuild.runtime.device import Device
from halbuild.runtime.resources import Resources
from halbuild.runtime.site import Site

_PLANS_KEPT = 32
"""For each function. A plan holds no buffers of its own, only the driver's commands."""


@dataclass
class Plan:
    """A function's commands for one set of shapes."""

    waves: list[list[Command]]
    varying: list[Site]
    """The dispatches whose push constants depend on scalars that shape nothing."""
    recording: Recording | None = None

    def constants(self, numbers: Mapping[str, Number]) -> list[bytes]:
        return [site.push_constants(numbers) for site in self.varying]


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
        transients = [transient.tensor for transient in declared.transients]
        self._tensors = [*declared.inputs, *declared.outputs, *transients]
        bound = {name for dispatch in declared.dispatches for name in dispatch.bindings}
        self._constants = sorted(bound.difference(tensor.name for tensor in self._tensors))
        self._sites: list[Site] = []
        counts = [count for d in declared.dispatches for count in (*d.workload, *d.workgroups)]
        shaping = [t.dimensions for t in self._tensors] + [parse(count).names for count in counts]
        self._shaping = sorted(frozenset().union(*shaping))
        """The names that a size or a count depends on, whose values are the key of a plan."""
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
        self._sites = []

    def _planned(self, numbers: Mapping[str, Number]) -> Plan:
        # Kernels come first: if the device lacks one, nothing should be uploaded.
        sites = self._sites or [Site(d, self._kernel_for(d)) for d in self.declared.dispatches]
        sizes = byte_sizes(self._tensors, numbers)
        offsets, arena_bytes = manifest.place(self.declared.transients, sizes)
        places: dict[str, Region | int] = dict(self.abi.slots)
        for name, offset in offsets.items():
            places[name] = Region(self._resources.arena(arena_bytes), offset, sizes[name])
        for name in self._constants:
            places[name] = region = self._resources.constant(name)
            sizes[name] = region.nbytes
        self._sites = sites  # only now, since an arena that grows forgets them

        plan, unplanned = Plan([], []), iter(sites)
        for wave in self.declared.waves:
            commands: list[Command] = [Zero(places[n], sizes[n]) for n in wave.zero if sizes[n]]
            for site in islice(unplanned, len(wave.dispatches)):
                for name, binding in site.bindings:
                    check_size(self._device, binding, sizes[name], name)
                if all(grid := site.workgroups(self._device, numbers)):
                    bindings = tuple([places[name] for name, _ in site.bindings])
                    constants = self._push_constants(site, plan, numbers)
                    commands.append(Launch(site.kernel, grid, bindings, constants))
            if commands:
                plan.waves.append(commands)
        return plan

    def _push_constants(self, site: Site, plan: Plan, numbers: Mapping[str, Number]) -> bytes | int:
        if site.pushed_names.issubset(self._shaping):
            return site.push_constants(numbers)
        plan.varying.append(site)
        return len(plan.varying) - 1
