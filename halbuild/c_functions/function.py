"""One function as C: its declaration, and a body that lists a call's steps through call.h."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

from halbuild.c_functions.expressions import c_count, with_text
from halbuild.c_functions.slot_maps import Kernels, SlotMaps
from halbuild.embed.text import braced, comment, distinct, string
from halbuild.model.layout import dtype_bytes
from halbuild.model.program import Dispatch, Fill, ParameterTensor, Slice, Tensor
from halbuild.package.manifest import Function, PooledConstant, Usage

_FLOATS = {"f16": "float", "bf16": "float", "f32": "float", "f64": "double"}


@dataclass(frozen=True)
class ModulePlan:
    """What all of a module's functions refer to."""

    prefix: str
    maps: SlotMaps
    constants: Mapping[str, PooledConstant]
    parameters: Mapping[str, ParameterTensor]
    usage: Mapping[str, Usage]

    @cached_property
    def parameter_ordinals(self) -> dict[str, int]:
        return {name: ordinal for ordinal, name in enumerate(self.parameters)}


def obstacle(function: Function, kernels: Kernels) -> str:
    """Why C cannot call a function, or else nothing."""
    for dispatch in function.dispatches:
        if not (layouts := kernels.layouts(dispatch.export)):
            return f"'{dispatch.export}' is built only for `checked` targets"
        bindings = [binding for layout in layouts for binding in layout.bindings]
        if not all(binding.is_buffer for binding in bindings):
            return f"'{dispatch.export}' takes an image or a sampler"
        if any(binding.is_open for binding in bindings):
            return f"'{dispatch.export}' has an array of descriptors with no size"
        if dispatch.specialize:
            return f"'{dispatch.export}' is specialised with values that only a call knows"
    return ""


class CFunction:
    def __init__(self, plan: ModulePlan, function: Function, word: str, obstacle: str) -> None:
        self._plan, self._function, self._word, self._obstacle = plan, function, word, obstacle
        self._dispatches = [] if obstacle else function.dispatches
        self._scalars = [tensor for tensor in function.inputs if not tensor.shape]
        self._spans = [tensor for tensor in function.signature.tensors if tensor.shape]
        self._spans += [t for t in (*function.inouts, *function.outputs) if not t.shape]
        lengths = (n for tensor in (*function.inputs, *function.inouts) for n in tensor.shape)
        scalars = [tensor.name for tensor in self._scalars]
        self._dimensions = [
            n for n in dict.fromkeys(lengths) if n.isidentifier() and n not in scalars
        ]
        bound = [name for dispatch in self._dispatches for name in dispatch.bindings]
        bound += (fill.tensor for wave in function.waves for fill in wave.fills)
        self._bound = dict.fromkeys(bound)
        passed = (tensor.name for tensor in function.signature.tensors)
        transients = (each.tensor.name for each in function.transients)
        # A prefix keeps users' names apart from keywords, macros and the names in call.h.
        self._words = distinct({*self._dimensions, *passed, *transients, *self._bound})
        self._numbers = {name: f"n_{self._words[name]}" for name in (*self._dimensions, *scalars)}
        self._sizes: dict[str, str] = {}

    def room(self) -> tuple[int, int, int]:
        """The most steps, bindings and 64-bit words of push constants that a call lists."""
        waves, dispatches = self._function.waves, self._dispatches
        # A scalar that is bound takes two fills, and a barrier follows those.
        fills = sum(len(wave.zero) + len(wave.fills) for wave in waves) + 2 * len(self._scalars)
        return (
            len(dispatches) + fills + len(waves),
            fills + sum(len(dispatch.bindings) for dispatch in dispatches),
            sum(self._plan.maps.push_words(dispatch.export) for dispatch in dispatches),
        )

    def declaration(self) -> str:
        function = self._function
        notes = [function.doc.strip(), self._obstacle and f"It always fails: {self._refusal}."]
        notes += (f"It requires {each}." for each in function.require if not each.reason)
        text = "\n".join(filter(None, notes)) or function.name
        parameters = [f"{kind} {comment(label)}" for kind, _, label in self._parameters()]
        return f"\n{comment(text)}\n{self._head(['halbuild_module *', *parameters])};\n"

    def definition(self, ordinal: int) -> str:
        parameters = [f"{kind} a_{self._words[name]}" for kind, name, _ in self._parameters()]
        body = "".join(f"  {line}".rstrip() + "\n" for line in self._body(ordinal))
        name, program = string(self._function.name), f"&{self._plan.prefix}_contents"
        info = braced(program, name, ordinal, len(self._dispatches))
        return (
            f"\nstatic const halbuild_function_info function_{ordinal} = {info};\n"
            f"\n{self._head(['halbuild_module *self', *parameters])} {{\n{body}}}\n"
        )

    @property
    def _refusal(self) -> str:
        return f"only Python can call this function, since {self._obstacle}"

    def _head(self, parameters: list[str]) -> str:
        listed = ",\n    ".join(parameters)
        return f"halbuild_result {self._plan.prefix}_call_{self._word}(\n    {listed})"

    def _parameters(self) -> Iterator[tuple[str, str, str]]:
        """The C type, the name and a description of each."""
        function = self._function
        yield from (("int64_t", name, name) for name in self._dimensions)
        roles = ("", function.inputs), ("inout ", function.inouts), ("out ", function.outputs)
        for role, tensors in roles:
            for tensor in tensors:
                kind = _scalar_type(tensor) if tensor in self._scalars else "halbuild_span"
                default = f", by default {tensor.default}" if tensor.default else ""
                yield kind, tensor.name, f"{role}{tensor.name}: {tensor}{default}"

    def _body(self, ordinal: int) -> Iterator[str]:
        yield "call c[1];"
        yield f"if (!begin(c, self, &function_{ordinal})) return c->result;"
        if self._obstacle:
            yield from (f"(void)a_{self._words[name]};" for _, name, _ in self._parameters())
            yield f'refuse(c, HALBUILD_ERROR_UNSUPPORTED, "%s", {string(self._refusal)});'
            yield "return c->result;"
            return
        for section in self._arithmetic(), self._arguments(), self._arena(), self._resources():
            if lines := list(section):
                yield from ("", *lines)
        yield from self._waves()
        yield "return submit(c);"

    def _arithmetic(self) -> Iterator[str]:
        for name in self._dimensions:
            value = f"dimension(c, {string(name)}, a_{self._words[name]})"
            yield f"const number {self._numbers[name]} = {value};"
        for tensor in self._scalars:
            given = f"a_{self._words[tensor.name]}"
            kind = "real" if tensor.floating else "natural" if tensor.dtype[0] == "u" else "whole"
            value = f"scalar(c, {string(tensor.name)}, {_typed(tensor)}, {kind}({given}))"
            yield f"const number {self._numbers[tensor.name]} = {value};"
        if self._numbers:
            yield ", ".join(f"(void){variable}" for variable in self._numbers.values()) + ";"
        for each in self._function.require:
            reason = string(each.reason and f" ({each.reason})")
            yield f"require({with_text(each.condition, self._numbers)}, {reason});"
        for tensor in (*self._spans, *(each.tensor for each in self._function.transients)):
            if (key := str(tensor)) not in self._sizes:
                self._sizes[key] = f"bytes_{len(self._sizes)}"
                lengths = (f"natural({c_count(length, self._numbers)})" for length in tensor.shape)
                width = f"natural({dtype_bytes(tensor.dtype)})"
                product = reduce(lambda a, b: f"multiply({a}, {b})", lengths, width)
                yield f"const uint64_t {self._sizes[key]} = size_of(c, {string(key)}, {product});"

    def _span(self, name: str, part: Slice | None = None) -> str:
        if part is None:
            return f"t_{self._words[name]}"
        offset, nbytes = (c_count(text, self._numbers) for text in (part.offset, part.nbytes))
        return f"halbuild_subspan({self._span(name)}, {offset}, {nbytes})"

    def _declared(self, name: str, value: str) -> str:
        return f"const halbuild_span {self._span(name)} = {value};"

    def _arguments(self) -> Iterator[str]:
        for tensor in self._spans:
            name, size = tensor.name, self._sizes[str(tensor)]
            value = f"argument(c, {string(name)}, a_{self._words[name]}, {size})"
            yield self._declared(name, value)
        written = {tensor.name for tensor in (*self._function.inouts, *self._function.outputs)}
        if len(self._spans) > 1:
            yield "const passed arguments[] = {"
            for name in (tensor.name for tensor in self._spans):
                yield f"  {braced(string(name), f'&{self._span(name)}', int(name in written))},"
            yield "};"
            yield f"apart(c, arguments, {len(self._spans)});"

    def _arena(self) -> Iterator[str]:
        for each in self._function.transients:
            offset = reduce(lambda a, b: f"above({self._span(b)}, {a})", each.above, "0")
            size = self._sizes[str(each.tensor)]
            yield self._declared(each.tensor.name, f"transient(c, {size}, {offset})")
        if stored := [tensor for tensor in self._scalars if tensor.name in self._bound]:
            for tensor in stored:
                value = f"stored(c, {self._numbers[tensor.name]}, {_typed(tensor)})"
                yield self._declared(tensor.name, value)
            yield "barrier(c);"

    def _resources(self) -> Iterator[str]:
        """A function's own tensor hides a constant or a parameter of the same name."""
        function = self._function
        own = {
            t.name for t in (*function.signature.tensors, *(t.tensor for t in function.transients))
        }
        parameters = {parameter.name for parameter in function.parameters}
        for name in self._bound:
            if name in parameters:
                yield self._declared(name, f"parameter(c, {self._plan.parameter_ordinals[name]})")
            elif name not in own:
                each = self._plan.constants[name]
                yield self._declared(name, f"constant(c, {each.pool}, {each.offset}, {each.bytes})")

    def _waves(self) -> Iterator[str]:
        indirect = {
            site.dispatch: site.indirect
            for export in {dispatch.export for dispatch in self._dispatches}
            for site in self._plan.usage[export].sites
            if site.function == self._function.name
        }
        in_order = (indirect[index] for index in range(len(self._dispatches)))
        for index, wave in enumerate(self._function.waves):
            yield from ("barrier(c);", "") if index else ("",)
            for fill in (*map(Fill, wave.zero), *wave.fills):
                yield f"zero(c, {string(str(fill))}, {self._span(fill.tensor, fill.slice)});"
            for dispatch in wave.dispatches:
                yield from self._dispatch(dispatch, next(in_order))

    def _dispatch(self, dispatch: Dispatch, indirect: tuple[int, ...]) -> Iterator[str]:
        counts = (*dispatch.workload, *dispatch.workgroups, "1", "1")[:3]
        grid = ", ".join(c_count(text, self._numbers) for text in counts)
        unit = "INVOCATIONS" if dispatch.workload else "WORKGROUPS"
        yield f"if ({self._plan.maps.launch(dispatch.export, f'{unit}, {grid}')}) {{"
        for position, name in enumerate(dispatch.bindings):
            kind, part = (
                "INDIRECT" if position in indirect else "DIRECT",
                dispatch.slice_at(position),
            )
            label = string(f"{name}{part or ''}")
            yield f"  attach(c, {kind}, {label}, {self._span(name, part)});"
        for _, value in sorted(dispatch.push.items()):
            yield from (f"  push({with_text(text, self._numbers)});" for text in value.elements)
        yield "}"


def _scalar_type(tensor: Tensor) -> str:
    """An 8-bit float is given as its bits."""
    if tensor.dtype == "bool":
        return "int"
    sign = "" if tensor.dtype[0] == "i" else "u"
    return _FLOATS.get(tensor.dtype) or f"{sign}int{8 * dtype_bytes(tensor.dtype)}_t"


def _typed(tensor: Tensor) -> str:
    return f"{string(tensor.dtype)}, {dtype_bytes(tensor.dtype)}"
