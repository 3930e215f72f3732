"""A spec with its matrices expanded: every executable on every one of its targets."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from halbuild.errors import Location
from halbuild.model.cases import CaseSpec
from halbuild.model.layout import Layout
from halbuild.model.module import WorkgroupSize
from halbuild.model.program import Program
from halbuild.model.source import Source
from halbuild.model.tuning import Tuning

Optimize = Literal["performance", "size", "none"]

DebugLevel = Literal[0, 1, 2, 3]
"""0: nothing. 1: the names that the optimiser leaves. 2: names and lines. 3: the source too."""

Embedding = Literal["c", "portable-c"]

Pairs = tuple[tuple[str, str], ...]

YES, NO = "yes", "no"
"""What a probe answers."""


@dataclass(frozen=True)
class Condition:
    """What a device must be, beyond what the code requires, for a target to be chosen."""

    device_name: tuple[str, ...] = ()
    """Shell patterns, of which one must match whatever the case."""
    subgroup_size: tuple[int, ...] = ()


@dataclass(frozen=True)
class Target:
    name: str
    backend: str
    device: str
    options: Any
    """An instance of the backend's `Options`."""
    condition: Condition = Condition()
    where: Location | None = field(default=None, compare=False)
    formats: tuple[str, ...] = ()
    """Some of the backend's `binary_formats`. They do not change the code, so are no option."""
    skips_unsupported: bool = False


@dataclass(frozen=True)
class Cell:
    """An executable's place in its matrix."""

    pattern: str = ""
    """Its name before the placeholders were filled in."""
    axes: tuple[tuple[str, str], ...] = ()
    """Each axis, with its value."""


@dataclass(frozen=True)
class Declared:
    """What the spec says of an entry point. Whatever it leaves out comes from the code."""

    entry_point: str | None = None
    """None stands for each of the module's entry points."""
    layout: Layout | None = None
    workgroup_size: WorkgroupSize | None = None
    or_only: bool = False
    """Whether a module's only entry point will do, whatever its name."""
    default_workgroup_size: WorkgroupSize | None = None
    """In place of `workgroup_size`, a size that leaves the kernel's constants open."""


@dataclass(frozen=True)
class Configuration:
    declared: tuple[Declared, ...] = (Declared(),)
    specialize: tuple[tuple[str, str], ...] = ()
    """Sorted pairs of a constant's id or name, and its value as typed."""
    passes: tuple[str, ...] = ()
    """spirv-opt's flags, which a backend that writes SPIR-V runs in place of its usual ones."""
    subgroup_size: int | None = None
    specialize_defaults: tuple[tuple[str, str], ...] = ()
    """Like `specialize`, but the constants stay open."""
    is_retained: bool = False
    """Whether the module comes from a package. Its build has validated and stripped it, so the
    machine that runs it needs no SPIRV-Tools."""
    siblings: tuple[Declared, ...] = ()
    """In a specialised copy of one export, the original's other exports. They are not built, but
    their workgroup sizes still set the module's constants."""


@dataclass(frozen=True)
class VariantSpec:
    executable: str
    target: Target
    source: Source
    configuration: Configuration
    optimize: Optimize
    exports: tuple[str, ...]
    """A name for each of `configuration.declared`; empty if the spec names none."""
    objects: tuple[str, ...]
    """Prebuilt files to link with the source's code."""
    prebuilt: bool
    """Whether the executable lists `objects:`, and so is never put in a bucket."""
    origins: Mapping[str, Location]
    """Spec key -> the place that set it. The key "" gives the executable's name."""
    portable: Source | None = None
    """The shader that a native source stands in for, and takes its layout from."""
    cell: Cell = Cell()
    metadata: Pairs = ()
    vars: Pairs = ()
    """They are kept only for a source that is a template."""
    original: "VariantSpec | None" = None
    """The variant that this one specialises, if it was made for a function's dispatch."""

    @property
    def condition(self) -> Condition:
        """The target's, with the executable's own subgroup size if it has one."""
        size = self.configuration.subgroup_size
        return (
            replace(self.target.condition, subgroup_size=(size,)) if size else self.target.condition
        )


@dataclass(frozen=True)
class Linking:
    max_exports: int | None = None


@dataclass(frozen=True)
class Probe:
    """An option is `yes` if this source compiles: for the target, if there is one."""

    option: str
    source: Source
    target: Target | None
    where: Location


@dataclass(frozen=True)
class RenderedFile:
    name: str
    template: str
    include_dirs: tuple[str, ...]
    where: Location


@dataclass(frozen=True)
class Library:
    module: str
    spec: str
    """The spec file's absolute path."""
    targets: tuple[Target, ...]
    """In order of preference."""
    variants: tuple[VariantSpec, ...]
    linking: Linking | None
    debug_level: DebugLevel
    dump_intermediates: bool
    files: tuple[str, ...]
    """The YAML files that were read."""
    reads: Mapping[str, str | None]
    """Every file that the library depends on, including the YAML files. See `views`."""
    program: Program = field(default_factory=Program)
    embed: Embedding | None = None
    options: Pairs = ()
    rendered: tuple[RenderedFile, ...] = ()
    compress: bool = False
    cases: tuple[CaseSpec, ...] = ()
    tunings: tuple[Tuning, ...] = ()

    @property
    def root(self) -> str:
        return os.path.dirname(self.spec)

    def base_name(self, executable: str, target: Target) -> str:
        """How the names of a variant's files begin."""
        return f"{self.module}_{executable}_{target.name}"
