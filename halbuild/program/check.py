"""Checking a function's dispatches against their exports' layouts, and how each export is used."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from halbuild.errors import Location, SpecError, counted, suggest
from halbuild.model.expression import Expression, parse
from halbuild.model.images import ImageShape, image_mismatch, texel_format
from halbuild.model.layout import Binding, Dtype, Layout, PushConstant
from halbuild.model.program import (
    Dispatch,
    FunctionSpec,
    Origin,
    Program,
    PushValue,
    Slice,
    Tensor,
    is_floating,
)
from halbuild.package.manifest import Site, Usage
from halbuild.program.uses import Use
from halbuild.runtime.push import fits, type_of

Layouts = Mapping[str, Mapping[str, Layout]]
"""Export -> target -> layout. Defines can make an export's layout differ between targets."""


@dataclass(frozen=True)
class Checked:
    function: FunctionSpec
    writes: tuple[tuple[bool, ...], ...]
    """For each descriptor of each dispatch, whether any variant may write it."""


def unchecked(function: FunctionSpec) -> Checked:
    """Assume that every binding is written. A dry run uses this, having compiled nothing."""
    return Checked(function, tuple((True,) * len(d.bindings) for d in function.dispatches))


def uses(program: Program, function: FunctionSpec, layouts: Layouts) -> dict[Use, Location]:
    """Each distinct use in a function that has been checked, and where it first stands."""
    found: dict[Use, Location] = {}
    for index, dispatch in enumerate(function.dispatches):
        for layout in layouts[dispatch.export].values():
            descriptors = layout.with_lengths(dispatch.lengths).descriptors
            pairs = zip(dispatch.bindings, descriptors, strict=True)
            for position, (name, binding) in enumerate(pairs):
                origin = "functions", function.name, "dispatches", index, "bindings", position
                if binding.is_buffer:
                    found.setdefault(Use.of(name, binding), program.origins[origin])
                elif binding.image:
                    use = Use.of_image(name, binding, dispatch.sampler_at(position))
                    found.setdefault(use, program.origins[origin])
    return found


class FunctionChecker:
    def __init__(self, program: Program, function: FunctionSpec) -> None:
        self._origins, self._function = program.origins, function
        self._tensors, self._inlined_inputs = function.tensors(), program.inlined_inputs
        self._read_only = {tensor.name: "input" for tensor in function.signature.inputs}
        self._read_only |= {tensor.name: "parameter" for tensor in function.parameters}
        self._unwritten = {t.name for t in function.transients if not t.zeroed}
        self._fractional = function.signature.fractional
        self._kinds: dict[str, str] = {}
        """The kind as which each image was first bound."""
        self._index = 0
        """The index of the dispatch that is being checked."""

    def check(self, layouts: Layouts) -> Checked:
        """Raises SpecError at the first dispatch that does not fit its export."""
        function, writes, written = self._function, [], set[str]()
        for tensor in function.signature.inputs:
            self._check_default(tensor)
        fills = function.fills_by_dispatch()
        for index, dispatch in enumerate(function.dispatches):
            self._index = index
            self._unwritten -= {fill.tensor for fill in fills.get(index, ())}
            writes.append(self._check_dispatch(dispatch, layouts[dispatch.export]))
            written |= (now := set(compress(dispatch.bindings, writes[-1])))
            self._unwritten -= now
        for output in function.signature.outputs:
            if output.name not in written:
                message = f"no dispatch writes the output '{output.name}'"
                raise SpecError(message, self._at("tensors", output.name))
        return Checked(function, tuple(writes))

    def _at(self, *path: str | int) -> Location:
        """The location of a key, or of the nearest enclosing key that the spec has."""
        origin: Origin = "functions", self._function.name, *path
        return self._origins.get(origin) or self._at(*path[:-1])

    def _here(self, *path: str | int) -> Location:
        return self._at("dispatches", self._index, *path)

    def _check_default(self, tensor: Tensor) -> None:
        if tensor.default and not fits(tensor.dtype, parse(tensor.default).evaluate({})):
            message = f"'{tensor.name}' is of type {tensor.dtype} and cannot be {tensor.default}"
            raise SpecError(message, self._at("defaults", tensor.name))

    def _check_dispatch(
        self, dispatch: Dispatch, layouts: Mapping[str, Layout]
    ) -> tuple[bool, ...]:
        first_targets: dict[Layout, str] = {}
        for target, layout in layouts.items():
            first_targets.setdefault(layout, target)
        writes = []
        for layout, target in first_targets.items():
            export = f"'{dispatch.export}'" + (f" for '{target}'" if len(first_targets) > 1 else "")
            writes.append(self._check_bindings(export, dispatch, layout))
            self._check_push(export, dispatch.push, layout)
        return tuple(map(any, zip(*writes, strict=True)))

    def _check_bindings(self, export: str, dispatch: Dispatch, layout: Layout) -> list[bool]:
        names = dispatch.bindings
        for binding in layout.bindings:
            if kind := binding.unbindable:
                message = f"{binding} of {export} is a {kind}, which a function cannot bind"
                raise SpecError(message, self._here())
        if layout.has_open_arrays:
            layout = layout.with_lengths(self._checked_lengths(export, dispatch, layout))
        if len(names) != len(descriptors := layout.descriptors):
            labels = ", ".join(binding.label for binding in descriptors)
            raise SpecError(
                f"{export} takes {counted(len(descriptors), 'binding')}, not {len(names)}",
                self._here("bindings"),
                hint=labels and f"in order: {labels}",
            )
        for position, (name, binding) in enumerate(zip(names, descriptors, strict=True)):
            where = self._here("bindings", position)
            if problem := self._kind_mismatch(dispatch, position, binding):
                raise SpecError(f"{binding.label} of {export} {problem}", where)
            self._check_access(export, name, binding, position)
            self._check_size(name, dispatch.slice_at(position), binding, where)
        return [not binding.read_only for binding in descriptors]

    def _checked_lengths(self, export: str, dispatch: Dispatch, layout: Layout) -> Sequence[int]:
        lengths = dispatch.lengths or [1] * len(dispatch.bindings)
        if len(lengths) != len(layout.bindings):
            raise SpecError(
                f"{export} takes {counted(len(layout.bindings), 'binding')}, not {len(lengths)}",
                self._here("bindings"),
                hint="give each array of descriptors a list of its own, as in `[[a, b], c]`",
            )
        for binding, length in zip(layout.bindings, lengths, strict=True):
            if not length or binding.count not in (0, length):
                wanted = binding.count or "one or more"
                message = f"{binding.label} of {export} takes {wanted}, not {length}"
                raise SpecError(message, self._here("bindings"))
        return lengths

    def _kind_mismatch(self, dispatch: Dispatch, position: int, binding: Binding) -> str:
        """Why a binding cannot take a buffer, an image or a sampler; or else nothing."""
        name, sampler = dispatch.bindings[position], dispatch.sampler_at(position)
        tensor, part = self._tensors.get(name), dispatch.slice_at(position)
        if binding.image and name and not tensor and part:
            return f"is a {binding.type}, and takes a constant whole"
        if binding.image and name and not tensor:
            return ""  # The pool's task checks a constant.
        if not (binding.image and tensor and tensor.format):
            if binding.image:
                return f"is a {binding.type}, and takes a tensor that has a `format`"
            if binding.type == "sampler":
                return "is a sampler, and takes one such as {filter: linear}" if name else ""
            is_image = sampler or (tensor and tensor.format)
            return "is a buffer, and takes neither an image nor a sampler" if is_image else ""
        if self._kinds.setdefault(name, binding.image_kind) != binding.image_kind:
            return f"takes '{name}' as another kind of image than an earlier binding does"
        extents = tuple(1 if length == "1" else 2 for length in tensor.shape[:-1])
        return image_mismatch(binding, ImageShape(texel_format(tensor.format), extents), sampler)

    def _check_access(self, export: str, name: str, binding: Binding, position: int) -> None:
        where = self._here("bindings", position)
        if binding.read_only:
            if name in self._unwritten:
                message = f"{export} reads the transient '{name}', which no earlier dispatch writes"
                hint = "if it should start as zeros, add `zeroed: true`"
                raise SpecError(message, where, hint=hint)
            return
        kind = self._read_only.get(name) if name in self._tensors else "constant"
        origin = "functions", self._function.name, "dispatches", self._index, "bindings", position
        if origin in self._inlined_inputs:
            kind, name = "input", self._inlined_inputs[origin]
        if kind:
            held = "buffer" if binding.is_buffer else "image"
            hint = f"if the kernel only reads it, declare the {held} `readonly`"
            raise SpecError(
                f"{export} may write the {kind} '{name}' through {binding.label}",
                where,
                hint=hint + "; or else move it to `inouts`" * (kind == "input"),
            )

    def _check_size(self, name: str, part: Slice | None, binding: Binding, where: Location) -> None:
        """The pool's task checks a whole constant, and each call a size that varies."""
        if part and not (size := parse(part.nbytes)).names:
            name, nbytes = f"{name}{part}", size.count({})
        elif not part and (tensor := self._tensors.get(name)) and not tensor.dimensions:
            nbytes = tensor.nbytes({})
        else:
            return
        if too_small := Use.of(name, binding).size_error(nbytes):
            raise SpecError(too_small, where)

    def _check_push(self, export: str, push: Mapping[str, PushValue], layout: Layout) -> None:
        constants = {constant.name: constant for constant in layout.push_constants}
        if layout.constant_count and not constants:
            message = f"the push constants of {export} have no names"
            hint = "name them with `layout: {push_constants: ...}`"
            raise SpecError(message, self._here(), hint=hint)
        for name in push:
            if name not in constants:
                message = f"{export} has no push constant '{name}'"
                raise SpecError(message, self._here("push", name), hint=suggest(name, constants))
        missing = [f"'{c.name}' ({type_of(c)})" for c in constants.values() if c.name not in push]
        if missing:
            message = f"{export} needs a value for the push constant {', '.join(missing)}"
            raise SpecError(message, self._here("push"))
        for name, value in push.items():
            if problem := self._mismatch(constants[name], value):
                message = f"the push constant '{name}' of {export} is of type"
                message += f" {type_of(constants[name])} and cannot be {value}"
                raise SpecError(message, self._here("push", name), hint=problem)

    def _mismatch(self, constant: PushConstant, value: PushValue) -> str:
        if value.shape != constant.shape:
            return "give a list for a vector, and a list of columns for a matrix"
        problems = (mismatch(constant.dtype, parse(e), self._fractional) for e in value.elements)
        return next(filter(None, problems), "")


def mismatch(dtype: Dtype, value: Expression, fractional: Collection[str]) -> str:
    """Why a scalar of this type cannot take a value, or nothing if it can."""
    floating = is_floating(dtype)
    if not floating and not value.is_whole(fractional):
        return "it takes whole numbers"
    if floating and value.truncates(fractional):
        return "`/` rounds whole numbers down: write `1.0 * a / b`, or `a // b` if you mean it"
    if not value.names and not fits(dtype, value.evaluate({})):
        return "that is out of its range"
    return ""


def analyse(functions: Iterable[FunctionSpec]) -> dict[str, Usage]:
    """Export -> its usage. A descriptor is indirect if any site binds it to a caller's tensor."""
    sites: dict[str, list[Site]] = defaultdict(list)
    indirect: dict[str, set[int]] = defaultdict(set)
    for function in functions:
        passed = {tensor.name for tensor in function.signature.tensors}
        for index, dispatch in enumerate(function.dispatches):
            own = tuple(n for n, name in enumerate(dispatch.bindings) if name in passed)
            site = Site(function.name, index, dispatch.bindings, dispatch.lengths, own)
            sites[dispatch.export].append(site)
            indirect[dispatch.export].update(own)
    return {
        name: Usage(tuple(sites[name]), tuple(sorted(indirect[name]))) for name in sorted(sites)
    }
