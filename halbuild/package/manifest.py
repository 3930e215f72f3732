"""The fields of `manifest.json`. Readers ignore fields that they do not know."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from halbuild.model.layout import Layout, SpecConstant
from halbuild.model.library import Condition, DebugLevel, Optimize
from halbuild.model.module import WorkgroupSize
from halbuild.model.needs import MatrixShape
from halbuild.model.program import (
    Dispatch,
    Fill,
    ParameterTensor,
    Requirement,
    Signature,
    Tensor,
    aligned,
)
from halbuild.model.tuning import Pick

FORMAT_VERSION = 2
"""The newest that is read. A package is written in the oldest that no reader would misread."""
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Header:
    """What is read first. The `manifest.json` of a compressed package's zip has nothing else."""

    format_version: int
    compressed: bool = False


@dataclass(frozen=True)
class Jit:
    """What a target with `jit` keeps, so that the runtime can compile an export again."""

    spirv: str
    """A member of the zip."""
    entry_point: str
    """The export's name inside that member."""
    settings: str
    """The member with the `JitSettings`. A host's CPU features would swell the manifest."""


@dataclass(frozen=True)
class JitSettings:
    options: dict[str, Any]
    """The target's keys, resolved."""
    optimize: Optimize
    debug_level: DebugLevel
    subgroup_size: int | None
    """The executable's."""


@dataclass(frozen=True)
class Export:
    name: str
    ordinal: int
    """Its index in the variant's exports, which is the same in every variant of one device."""
    entry_point: str
    """Its name inside the binary."""
    binary: str
    """A member of the zip, and a path under the build folder."""
    workgroup_size: WorkgroupSize
    layout: Layout
    shared_bytes: int = 0
    spec_constants: tuple[SpecConstant, ...] = ()
    subgroup_multiple: int = 0
    subgroup_size: int = 0
    jit: Jit | None = None
    axes: dict[str, str] = field(default_factory=dict, hash=False)
    """Its executable's place in the spec's matrix."""
    metadata: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def files(self) -> tuple[str, ...]:
        return (self.binary, self.jit.spirv, self.jit.settings) if self.jit else (self.binary,)


@dataclass(frozen=True)
class Variant:
    backend: str
    device: str
    targets: tuple[str, ...]
    architecture: str
    requires: tuple[str, ...]
    condition: Condition
    exports: tuple[Export, ...]
    device_features: tuple[str, ...] = ()
    """This field and those after it are the fields of `Needs`."""
    device_extensions: tuple[str, ...] = ()
    device_properties: tuple[str, ...] = ()
    matrix_shapes: tuple[MatrixShape, ...] = ()
    driver_version: int = 0


@dataclass(frozen=True)
class Executable:
    name: str
    variants: tuple[Variant, ...]
    """In order of preference."""


@dataclass(frozen=True)
class ConstantPool:
    binary: str
    bytes: int


@dataclass(frozen=True)
class PooledConstant:
    name: str
    dtype: str
    shape: tuple[int, ...]
    pool: int
    offset: int
    bytes: int


@dataclass(frozen=True)
class Transient:
    tensor: Tensor
    waves: tuple[int, int]
    """The first and the last wave that use the transient."""
    above: tuple[str, ...]
    """The transient starts where the highest of these earlier ones ends."""
    offset: int | None = None
    """None if that depends on a dimension."""


@dataclass(frozen=True)
class Wave:
    """Dispatches that may run concurrently. There is a barrier between waves."""

    dispatches: tuple[Dispatch, ...]
    zero: tuple[str, ...] = ()
    """The tensors to fill with zeros, before their first use."""
    fills: tuple[Fill, ...] = ()
    """More to fill with zeros, which may be slices, and may have been used before."""


@dataclass(frozen=True)
class Function:
    name: str
    arena_bytes: int | None
    doc: str = ""
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    transients: tuple[Transient, ...] = ()
    waves: tuple[Wave, ...] = ()
    inouts: tuple[Tensor, ...] = ()
    require: tuple[Requirement, ...] = ()
    """In the order in which to check them. Slices' bounds are among them."""
    parameters: tuple[ParameterTensor, ...] = ()

    @property
    def signature(self) -> Signature:
        return Signature(self.inputs, self.outputs, self.doc, self.inouts)

    @property
    def dispatches(self) -> list[Dispatch]:
        return [dispatch for wave in self.waves for dispatch in wave.dispatches]


@dataclass(frozen=True)
class Site:
    function: str
    dispatch: int
    resources: tuple[str, ...]
    """The resource that the dispatch binds to each descriptor."""
    lengths: tuple[int, ...] = ()
    """As `Dispatch.lengths`. Where an array has no size, a descriptor's place differs by site."""
    indirect: tuple[int, ...] = ()


@dataclass(frozen=True)
class Usage:
    """How functions use an export."""

    sites: tuple[Site, ...]
    indirect: tuple[int, ...]
    """The descriptors that change between calls."""


@dataclass(frozen=True)
class SkippedExport:
    """An export that a target with `unsupported: skip` cannot do."""

    name: str
    target: str
    device: str
    reason: str


@dataclass(frozen=True)
class Manifest:
    format_version: int
    module: str
    executables: tuple[Executable, ...]
    constant_pools: tuple[ConstantPool, ...] = ()
    functions: tuple[Function, ...] = ()
    targets: tuple[str, ...] = ()
    """In order of preference."""
    constants: tuple[PooledConstant, ...] = ()
    usage: dict[str, Usage] = field(default_factory=dict)
    skipped: tuple[SkippedExport, ...] = ()
    options: dict[str, str] = field(default_factory=dict)
    tuned: dict[str, tuple[Pick, ...]] = field(default_factory=dict)
    """A tuned name -> what it may stand for: each device's winners, and then the defaults."""

    @property
    def parameters(self) -> list[ParameterTensor]:
        """Those of all the functions, each once."""
        return list(dict.fromkeys(p for function in self.functions for p in function.parameters))

    def export_at(self, executable: str, ordinal: int) -> Export:
        found = next(each for each in self.executables if each.name == executable)
        return found.variants[0].exports[ordinal]

    def binaries(self) -> list[str]:
        """Every file that the manifest refers to, sorted."""
        variants = (variant for executable in self.executables for variant in executable.variants)
        code = {path for variant in variants for each in variant.exports for path in each.files}
        return sorted(code.union(pool.binary for pool in self.constant_pools))


def oldest_version(functions: Sequence[Function], *, compressed: bool) -> int:
    """A reader of version 1 would take a compressed package for a damaged one."""
    return 2 if compressed or any(map(_needs_version_2, functions)) else 1


def _needs_version_2(function: Function) -> bool:
    """A reader of version 1 would pass over these fields, and cannot parse a comparison."""
    texts = [length for each in function.transients for length in each.tensor.shape]
    texts += (length for tensor in function.signature.tensors for length in tensor.shape)
    texts += (tensor.default or "" for tensor in function.inputs)
    for dispatch in function.dispatches:
        texts += *dispatch.workload, *dispatch.workgroups
        texts += (element for value in dispatch.push.values() for element in value.elements)
    return (
        bool(function.inouts or function.require or function.parameters)
        or any(wave.fills for wave in function.waves)
        or any(each.specialize or each.slices or each.tuned for each in function.dispatches)
        or re.search(r"[<>=]|\b(and|or)\b", " ".join(texts)) is not None
    )


def place(transients: Sequence[Transient], sizes: Mapping[str, int]) -> tuple[dict[str, int], int]:
    """The offset of each transient for these sizes in bytes, and the size of the arena."""
    offsets: dict[str, int] = {}
    ends: dict[str, int] = {}
    for each in transients:
        name = each.tensor.name
        offsets[name] = max(map(ends.__getitem__, each.above), default=0)
        ends[name] = offsets[name] + aligned(sizes[name])
    return offsets, max(ends.values(), default=0)
