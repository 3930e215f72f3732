"""Calling a package's functions."""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice, zip_longest
from typing import Any

from halbuild.errors import UsageError
from halbuild.model.checks import KERNEL_SUFFIX
from halbuild.model.expression import Number, parse
from halbuild.model.program import Dispatch, Slice, byte_sizes
from halbuild.package import manifest
from halbuild.runtime.abi import Abi, BoundCall
from halbuild.runtime.bindings import check_fixed_part, check_size
from halbuild.runtime.commands import (
    Argument,
    CheckedLaunch,
    Command,
    Grid,
    Kernel,
    Launch,
    Recording,
    Region,
    Zero,
)
from halbuild.runtime.device import Device, Specialization
from halbuild.runtime.function_images import FunctionImages, ImageUse
from halbuild.runtime.grid import checked_grid, covering
from halbuild.runtime.image_driver import ImageRegion
from halbuild.runtime.push import PACK_ERRORS, element_offsets, push_type_error, store_scalar
from halbuild.runtime.resources import Resources
from halbuild.runtime.slices import PlannedSlices, SliceUse, staged
from halbuild.runtime.weights.parameters import Weights, map_parameters

_PLANS_KEPT = 32
"""Each function caches this many. A plan holds no buffers, only the driver's commands."""


class DispatchSite:
    """One dispatch of a function, with all that can be worked out before any call."""

    def __init__(self, dispatch: Dispatch, kernel: Kernel) -> None:
        self.kernel, layout = kernel, kernel.export.layout
        self.bindings = list(zip(dispatch.bindings, layout.descriptors, strict=True))
        self.slices = dispatch.slices or (None,) * len(self.bindings)
        self.images = {
            position: ImageUse(name, layout, binding, dispatch.sampler_at(position))
            for position, (name, binding) in enumerate(self.bindings)
            if not binding.is_buffer
        }
        counts = *dispatch.workload, *dispatch.workgroups, "1", "1"
        self._counts = [parse(count) for count in counts[:3]]
        self._in_invocations = bool(dispatch.workload)
        self._push_bytes = 4 * layout.constant_count
        self._pushed = [
            (constant, offset, parse(text))
            for constant in layout.push_constants
            for offset, text in zip(
                element_offsets(constant), dispatch.push[constant.name].elements, strict=True
            )
        ]
        self.pushed_names = frozenset().union(*(value.names for _, _, value in self._pushed))

    def workgroups(self, device: Device, numbers: Mapping[str, Number]) -> Grid:
        export, counts = self.kernel.export, [count.count(numbers) for count in self._counts]
        workgroups = covering(export, counts) if self._in_invocations else counts
        return checked_grid(device, export, workgroups)

    def push_constants(self, numbers: Mapping[str, Number]) -> bytes:
        block = bytearray(self._push_bytes)
        for constant, offset, expression in self._pushed:
            value = expression.evaluate(numbers)
            try:
                store_scalar(block, offset, constant.dtype, value)
            except PACK_ERRORS:
                raise push_type_error(self.kernel.export, constant, value) from None
        return bytes(block)


@dataclass
class CallPlan:
    """A function's commands for one set of shapes."""

    waves: list[list[Command]]
    varying: list[DispatchSite]
    """The dispatches whose push constants depend on scalars outside the plan's key."""
    slices: PlannedSlices
    recording: Recording | None = None

    def constants(self, numbers: Mapping[str, Number]) -> list[bytes]:
        return [site.push_constants(numbers) for site in self.varying]


class LoadedFunction:
    """`module.functions[name]`. Calling it is the same as calling `module.name`."""

    def __init__(
        self,
        declared: manifest.Function,
        device: Device,
        resources: Resources,
        kernel_for: Callable[[Dispatch, Specialization, int | None], Kernel],
    ) -> None:
        self.declared = declared
        self.abi = Abi(declared, device)
        self._device, self._resources, self._kernel_for = device, resources, kernel_for
        transients = [transient.tensor for transient in declared.transients]
        self._tensors = [*declared.signature.tensors, *transients]
        self._sites: list[DispatchSite] = []
        self._image_uses: list[ImageUse] | None = None
        self.images = FunctionImages(declared, device, resources.constant_image)
        shaping = [t.dimensions for t in self._tensors] + [
            parse(text).names
            for d in declared.dispatches
            for text in (*d.workload, *d.workgroups, *d.specialize.values())
        ]
        fills = [fill for wave in declared.waves for fill in wave.fills]
        shaping += (parse(fill.slice.nbytes).names for fill in fills if fill.slice)
        sliced = {fill.tensor for fill in fills if fill.slice}
        for dispatch in declared.dispatches:
            sliced.update(compress(dispatch.bindings, dispatch.slices))
        self._sliced_slots = [slot for name, slot in self.abi.slots.items() if name in sliced]
        self._shape_names = sorted(frozenset().union(*shaping))
        """The names that a size, a count or a kernel depends on. Their values are a plan's key."""
        self._plans: OrderedDict[tuple[object, ...], CallPlan] = OrderedDict()

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        return self._submit(self.abi.call(*positional, **named), wait=True)

    def launch(self, /, *positional: Any, **named: Any) -> Any:
        """As a call, without the wait. The results are complete after `device.wait()`."""
        return self._submit(self.abi.call(*positional, **named), wait=False)

    def _submit(self, call: BoundCall, *, wait: bool) -> Any:
        with self._device.lock, staged(self._device, call.arguments, self._sliced_slots):
            try:
                arguments = self.arguments(call)
                plan = self.plan(call, arguments)
                arguments = plan.slices.after(arguments, call.numbers)
                constants = plan.constants(call.numbers)
            except UsageError as error:
                (fault,) = error.diagnostics
                message = f"in {self.declared.name}, {fault.message}"
                raise UsageError(message, hint=fault.hint) from None
            if plan.recording is None:
                plan.recording = self._device.record(plan.waves)
            submit = plan.recording.run if wait else plan.recording.start
            self._device.in_turn(submit, arguments, constants)
            if call.images:
                self.images.download(call)
        return call.results[0] if len(call.results) == 1 else call.results or None

    def load_parameters(self, weights: Weights) -> None:
        """Replace the parameters that this function binds, for all the module's functions."""
        mapped = map_parameters(self.declared.parameters, weights)
        with self._device.lock:
            self._resources.replace_parameters(mapped)

    def as_python(self) -> Callable[..., Any]:
        """A plain function with the right docstring and `inspect.signature`."""

        def call(*positional: Any, **named: Any) -> Any:
            return self(*positional, **named)

        call.__name__ = call.__qualname__ = self.declared.name
        call.__doc__ = self.abi.docstring()
        vars(call).update(__signature__=self.abi.signature, launch=self.launch)
        return call

    def arguments(self, call: BoundCall) -> list[Argument]:
        """The call's buffers, and then an image or a sampler for each descriptor that takes one."""
        if self._image_uses is None:
            self._sites = self._sites_for(call.numbers)
            self._image_uses = [use for site in self._sites for use in site.images.values()]
        if not self._image_uses:
            return call.arguments
        return [*call.arguments, *self.images.regions(call, self._image_uses)]

    def _sites_for(self, numbers: Mapping[str, Number]) -> list[DispatchSite]:
        return [
            known if known and not (each.specialize or each.tuned) else self._site(each, numbers)
            for each, known in zip_longest(self.declared.dispatches, self._sites)
        ]

    def plan(self, call: BoundCall, arguments: Sequence[Argument] = ()) -> CallPlan:
        images = [each.nbytes for each in arguments if isinstance(each, ImageRegion)]
        # As numbers, 0.0 would equal -0.0, and a NaN would not equal itself.
        key = *(repr(call.numbers[name]) for name in self._shape_names), *call.unwritten, *images
        if key not in self._plans:
            self._plans[key] = self._make_plan(call.numbers, call.unwritten, images)
            if len(self._plans) > _PLANS_KEPT:
                self._plans.popitem(last=False)
        self._plans.move_to_end(key)
        return self._plans[key]

    def forget_plans(self) -> None:
        self._plans.clear()
        self._sites, self._image_uses = [], None

    def _make_plan(
        self, numbers: Mapping[str, Number], outputs: tuple[str, ...], image_bytes: list[int]
    ) -> CallPlan:
        """`outputs` are those that hold nothing when the call begins."""
        # Kernels come first: if the device lacks one, nothing should be uploaded.
        sites = self._sites_for(numbers)
        sizes = byte_sizes(self._tensors, numbers)
        offsets, arena_bytes = manifest.place(self.declared.transients, sizes)
        places: dict[str, Region | int] = dict(self.abi.slots)
        for name, offset in offsets.items():
            places[name] = Region(self._resources.arena(arena_bytes), offset, sizes[name])
        buffers = {name for site in sites for name, binding in site.bindings if binding.is_buffer}
        parameters = {parameter.name for parameter in self.declared.parameters}
        for name in sorted(buffers.difference(sizes)):
            find = self._resources.parameter if name in parameters else self._resources.constant
            places[name] = region = find(name)
            sizes[name] = region.nbytes
        uses = [(site, n) for site in sites for n in site.images]
        image_places = {use: index for index, use in enumerate(uses, len(self.abi.slots))}
        for (site, n), nbytes in reversed([*zip(uses, image_bytes, strict=True)]):
            # An image is zeroed through the first binding that has it.
            if (name := site.images[n].name) not in buffers:
                places[name], sizes[name] = image_places[site, n], nbytes
        self._sites = sites  # This comes last, because growing the arena resets `_sites`.

        fixed = {name: numbers[name] for name in self._shape_names}
        slices = PlannedSlices(self._device, len(self.abi.slots) + len(uses), fixed)
        plan, unplanned = CallPlan([], [], slices), iter(sites)
        untouched = {*offsets, *outputs}

        def zero(name: str, part: Slice | None = None) -> Iterator[Zero]:
            untouched.discard(name)
            if nbytes := parse(part.nbytes).count(numbers) if part else sizes[name]:
                whole = places[name]
                yield Zero(
                    slices.place(SliceUse(name, part, whole, None)) if part else whole, nbytes
                )

        def bound(site: DispatchSite, position: int) -> Region | int:
            name, binding = site.bindings[position]
            if part := site.slices[position]:
                return slices.place(SliceUse(name, part, places[name], binding))
            check_fixed_part(binding, sizes[name], name)
            return image_places.get((site, position), places[name])

        for wave in self.declared.waves:
            commands: list[Command] = [each for name in wave.zero for each in zero(name)]
            commands += (each for fill in wave.fills for each in zero(fill.tensor, fill.slice))
            for site in islice(unplanned, len(wave.dispatches)):
                for (name, binding), part in zip(site.bindings, site.slices, strict=True):
                    if binding.is_buffer and not part:
                        check_size(self._device, binding, sizes[name], name)
                if all(grid := site.workgroups(self._device, numbers)):
                    names = [name for name, _ in site.bindings]
                    bindings = tuple(bound(site, position) for position in range(len(names)))
                    constants = self._push_constants(site, plan, numbers)
                    launch = Launch(site.kernel, grid, bindings, constants)
                    if site.kernel.export.entry_point.endswith(KERNEL_SUFFIX):
                        launch = CheckedLaunch(*launch)
                        launch.unwritten = tuple(places[n] for n in names if n in untouched)
                    untouched.difference_update(names)
                    commands.append(launch)
            if commands:
                plan.waves.append(commands)
        return plan

    def _site(self, dispatch: Dispatch, numbers: Mapping[str, Number]) -> DispatchSite:
        values: Specialization = {
            k: parse(t).evaluate(numbers) for k, t in dispatch.specialize.items()
        }
        counts = (parse(text).count(numbers) for text in dispatch.workload or dispatch.workgroups)
        kernel = self._kernel_for(dispatch, values, math.prod(counts) if dispatch.tuned else None)
        layout = kernel.export.layout
        given = len(dispatch.bindings), {name: each.shape for name, each in dispatch.push.items()}
        taken = len(layout.descriptors), {each.name: each.shape for each in layout.push_constants}
        if values and taken != given:
            raise UsageError(
                f"specialised with {values}, '{dispatch.export}' takes other bindings or push "
                "constants than its dispatch gives"
            )
        return DispatchSite(dispatch, kernel)

    def _push_constants(
        self, site: DispatchSite, plan: CallPlan, numbers: Mapping[str, Number]
    ) -> bytes | int:
        if site.pushed_names.issubset(self._shape_names):
            return site.push_constants(numbers)
        plan.varying.append(site)
        return len(plan.varying) - 1
