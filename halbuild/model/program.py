"""Functions, constants and parameters. Expressions are text.

Reading a spec unrolls its loops, inlines its calls and fills in its named sizes. So a function here
is a flat list of dispatches, whose expressions name only its dimensions and its scalar inputs.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from halbuild.errors import Location, SpecError, UsageError, suggest
from halbuild.model.expression import Number, parse
from halbuild.model.gguf import GGUF_TYPES
from halbuild.model.images import Sampler
from halbuild.model.layout import Dtype, dtype_bytes

ALIGNMENT = 256
"""Constants and transients have the largest alignment that a Vulkan device may ask for."""

MAX_POOL_BYTES = 1 << 27
"""The largest storage buffer that every Vulkan device can bind."""

MODULE_MEMBERS = (
    *("close", "device", "dispatch", "export", "exports"),
    *("functions", "kernel", "manifest", "variant"),
)
"""A loaded module has these members, so no function can have their names."""


def aligned(nbytes: int, alignment: int = ALIGNMENT) -> int:
    return -(-nbytes // alignment) * alignment


def is_floating(dtype: Dtype) -> bool:
    """An 8-bit float does not count: it has several encodings, and so is given as its bits."""
    return dtype in ("bf16", "f16", "f32", "f64")


@dataclass(frozen=True)
class Tensor:
    """An input, an inout, an output or a transient. An input without a shape is a scalar."""

    name: str
    dtype: Dtype
    shape: tuple[str, ...] = ()
    default: str | None = None
    zeroed: bool = False
    """Whether it is filled with zeros before its first use in each call."""
    format: str = ""
    """An image's. Its `dtype` and the last length of its `shape` are then those of a texel."""

    def lengths(self, values: Mapping[str, Number]) -> tuple[int, ...]:
        lengths = tuple(parse(length).count(values) for length in self.shape)
        if math.prod(filter(None, lengths)) >> 56:
            raise UsageError(f"{self.dtype}{list(lengths)} is too large for any device")
        return lengths

    def nbytes(self, values: Mapping[str, Number]) -> int:
        """The size of its buffer. An image has none."""
        return 0 if self.format else math.prod(self.lengths(values)) * dtype_bytes(self.dtype)

    @property
    def dimensions(self) -> frozenset[str]:
        """The names that its size depends on."""
        return frozenset().union(*(parse(length).names for length in self.shape))

    @property
    def floating(self) -> bool:
        return is_floating(self.dtype)

    def __str__(self) -> str:
        if self.format:
            return f"{self.format}[{', '.join(self.shape[:-1])}]"
        return f"{self.dtype}[{', '.join(self.shape)}]" if self.shape else self.dtype


@dataclass(frozen=True)
class ParameterTensor(Tensor):
    """Weights that come from a file when a package is loaded. Every length is a number."""

    key: str = ""
    """Its name in that file."""
    encoding: str = ""
    """One of GGUF's block types, such as `q8_0`. The tensor is then `u8`, with rows in bytes."""

    @property
    def stored_type(self) -> tuple[str, tuple[int, ...]]:
        """Its type and its shape as a file states them. A file counts elements, and not bytes."""
        shape = self.lengths({})
        if kind := GGUF_TYPES.get(self.encoding):
            shape = *shape[:-1], shape[-1] // kind.block_bytes * kind.block
        return self.encoding or self.dtype, shape


@dataclass(frozen=True)
class Slice:
    """A contiguous part of a tensor. The function's `require` keeps it inside that tensor."""

    ranges: tuple[tuple[str, str], ...]
    """The start and the stop on each of the first axes. All but the last have a length of 1."""
    offset: str
    """In bytes. A call must check it against the device's alignment."""
    nbytes: str

    def __str__(self) -> str:
        return f"[{', '.join(map(':'.join, self.ranges))}]"


@dataclass(frozen=True)
class Fill:
    """Zeros for what a call to another function passes as an output that is `zeroed`."""

    tensor: str
    slice: Slice | None = None

    def __str__(self) -> str:
        return f"{self.tensor}{self.slice or ''}"


@dataclass(frozen=True)
class Requirement:
    """A condition that a call checks before anything runs. It holds unless its value is 0."""

    condition: str
    reason: str = ""
    """Where it comes from, unless it stands in the function's own `require` just so."""

    def __str__(self) -> str:
        return f"`{self.condition}`" + (self.reason and f" ({self.reason})")

    def check(self, function: str, numbers: Mapping[str, Number]) -> None:
        if not (condition := parse(self.condition)).evaluate(numbers):
            raise UsageError(
                f"{function} requires {self}, which is false{condition.given(numbers)}"
            )


def byte_sizes(tensors: Iterable[Tensor], numbers: Mapping[str, Number]) -> dict[str, int]:
    """Each tensor's size, by name. A long function has many tensors, but few distinct types."""
    by_type: dict[tuple[str, tuple[str, ...]], int] = {}
    sizes = {}
    for tensor in tensors:
        if (key := (tensor.format or tensor.dtype, tensor.shape)) not in by_type:
            by_type[key] = tensor.nbytes(numbers)
        sizes[tensor.name] = by_type[key]
    return sizes


@dataclass(frozen=True)
class PushValue:
    """A scalar, or the elements of an array in row-major order."""

    elements: tuple[str, ...]
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"[{', '.join(self.elements)}]" if self.shape else self.elements[0]


@dataclass(frozen=True)
class Dispatch:
    export: str
    bindings: tuple[str, ...]
    """A resource for each descriptor: a tensor, a parameter or a constant. It is empty for a
    sampler by itself."""
    push: dict[str, PushValue]
    workload: tuple[str, ...] = ()
    workgroups: tuple[str, ...] = ()
    ordinals: dict[str, int] = field(default_factory=dict)
    """Once linked: the export's ordinal in each of the manifest's executables that has it."""
    specialize: dict[str, str] = field(default_factory=dict)
    """A specialisation constant's name or id -> its value in each call."""
    samplers: tuple[Sampler | None, ...] = ()
    """One for each of `bindings`, unless none has a sampler."""
    lengths: tuple[int, ...] = ()
    """How many of `bindings` each item of the spec's list gave, unless each gave one."""
    slices: tuple[Slice | None, ...] = ()
    """One for each of `bindings`, unless each is bound whole."""
    tuned: bool = False
    """Whether `export` is a tuned name, which has no `ordinals`."""

    @property
    def is_late(self) -> bool:
        """Whether `specialize` has a value that only a call knows."""
        return any(parse(text).names for text in self.specialize.values())

    def sampler_at(self, position: int) -> Sampler | None:
        return self.samplers[position] if self.samplers else None

    def slice_at(self, position: int) -> Slice | None:
        return self.slices[position] if self.slices else None

    def __str__(self) -> str:
        pushed = (f"{name}={value}" for name, value in self.push.items())
        grid = f"[{', '.join(self.workload or self.workgroups)}]"
        unit = "invocations" if self.workload else "workgroups"
        late = ", ".join(f"{key}={text}" for key, text in self.specialize.items())
        bound = [f"{name}{self.slice_at(n) or ''}" for n, name in enumerate(self.bindings)]
        for position, sampler in enumerate(self.samplers):
            bound[position] = " with ".join(str(x) for x in (bound[position], sampler) if x)
        if self.lengths:
            ends = [*accumulate(self.lengths, initial=0)]
            groups = (bound[start:end] for start, end in pairwise(ends))
            bound = [each[0] if len(each) == 1 else f"[{', '.join(each)}]" for each in groups]
        arguments = ", ".join([*bound, *pushed])
        return f"{self.export}({arguments}) over {grid} {unit}" + (late and f", with {late}")


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    doc: str = ""
    inouts: tuple[Tensor, ...] = ()
    """They follow the inputs, and are updated in place."""

    def __str__(self) -> str:
        def declared(tensors: tuple[Tensor, ...]) -> Iterator[str]:
            return (f"{t.name}: {t}" + f" = {t.default}" * bool(t.default) for t in tensors)

        taken = *declared(self.inputs), *(f"inout {each}" for each in declared(self.inouts))
        return f"({', '.join(taken)}) -> ({', '.join(declared(self.outputs))})"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """All that a caller passes or gets back, in order."""
        return *self.inputs, *self.inouts, *self.outputs

    @property
    def fractional(self) -> set[str]:
        """The scalars that are not integers."""
        return {t.name for t in self.inputs if not t.shape and t.floating}


@dataclass(frozen=True)
class FunctionSpec:
    name: str
    signature: Signature
    transients: tuple[Tensor, ...]
    dispatches: tuple[Dispatch, ...]
    require: tuple[Requirement, ...] = ()
    parameters: tuple[ParameterTensor, ...] = ()
    """Those that it binds."""
    fills: tuple[tuple[int, Fill], ...] = ()
    """Each comes before the dispatch with that index."""

    def tensors(self) -> dict[str, Tensor]:
        """The tensors and parameters, by name. Any other resource is a constant."""
        every = *self.signature.tensors, *self.transients, *self.parameters
        return {tensor.name: tensor for tensor in every}

    def fills_by_dispatch(self) -> dict[int, list[Fill]]:
        found: dict[int, list[Fill]] = {}
        for index, fill in self.fills:
            found.setdefault(index, []).append(fill)
        return found

    def constants(self) -> set[str]:
        return {
            name for d in self.dispatches for name in d.bindings if name
        } - self.tensors().keys()


@dataclass(frozen=True)
class Constant:
    """An entry of `constants:`. For an archive, `<name>.<key>` names each of its arrays."""

    name: str
    path: str
    """The path is relative to the spec's folder."""
    key: str | None = None
    dtype: Dtype | None = None


Origin = tuple[str | int, ...]
"""The keys that lead to a place in a spec, such as `("functions", "blur", "dispatches", 0)`."""


@dataclass(frozen=True)
class Program:
    functions: tuple[FunctionSpec, ...] = ()
    constants: tuple[Constant, ...] = ()
    max_pool_bytes: int = MAX_POOL_BYTES
    strip_unused: bool = False
    origins: Mapping[Origin, Location] = field(default_factory=dict)
    """Locations are kept apart from the functions, so that no key has a line number in it."""
    inlined_inputs: Mapping[Origin, str] = field(default_factory=dict)
    """The bindings that a called function has as an input, with its name there."""
    tuned: Mapping[str, set[str]] = field(default_factory=dict)
    """Each tuned name, and the exports that it may stand for."""

    def exports(self) -> set[str]:
        named = {dispatch.export for function in self.functions for dispatch in function.dispatches}
        return named.union(*(self.tuned.get(name, ()) for name in named))

    def check_exports(self, known: Collection[str]) -> None:
        for function in self.functions:
            for index, dispatch in enumerate(function.dispatches):
                if not (dispatch.export in known or dispatch.tuned):
                    raise SpecError(
                        f"there is no export '{dispatch.export}'",
                        self.origins["functions", function.name, "dispatches", index],
                        hint=suggest(dispatch.export, sorted([*known, *self.tuned])),
                    )
