"""Every key of a spec. docs/spec.md explains them; None means that a key is not set."""

from dataclasses import dataclass, field

from halbuild.model.layout import Binding, Dtype
from halbuild.model.library import DebugLevel, Embedding, Linking, Optimize
from halbuild.model.program import MAX_POOL_BYTES
from halbuild.model.source import CompilerFlag, Language
from halbuild.model.target import Condition
from halbuild.spec.decode import Keyed, Template
from halbuild.spec.nodes import Table, Text
from halbuild.spec.program_schema import ConstantKeys, FunctionKeys

Texts = tuple[Text, ...]
Values = dict[Text, Text | None]
"""Each layer adds to those below it, and `null` takes a name away."""
Match = dict[Text, Texts]
"""An axis, `executable`, `target` or `backend` -> patterns for its value."""


@dataclass(frozen=True)
class LayoutKeys(Keyed):
    constant_count: int | None = None
    push_constants: dict[Text, Dtype] = field(default_factory=dict)
    bindings: tuple[Binding, ...] = ()


@dataclass(frozen=True)
class ExportKeys(Keyed):
    entry_point: Text | None = None
    layout: LayoutKeys | None = None
    workgroup_size: tuple[int | Template, ...] | None = None


@dataclass(frozen=True)
class GenerateKeys(Keyed):
    command: Texts
    inputs: Texts = ()
    env: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Layer(ExportKeys):
    """Keys of an executable that a matrix label or a rule can override."""

    source: Text | dict[Text, Text] | None = None
    generate: Texts | GenerateKeys | None = None
    language: Language | None = None
    objects: Texts | dict[Text, Texts] | None = None
    defines: Values = field(default_factory=dict)
    include_dirs: Texts = ()
    flags: tuple[CompilerFlag, ...] | None = None
    specialize: Values = field(default_factory=dict)
    optimize: Optimize | Template | None = None
    exports: Texts | dict[Text, Text | ExportKeys] | None = None
    targets: Texts | None = None
    vars: Values = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Rule(Layer):
    match: Match


@dataclass(frozen=True)
class Defaults(Layer):
    exclude: tuple[Match, ...] = ()
    when: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Entry(Defaults):
    """An executable, or a label in its matrix."""

    matrix: "dict[Text, Axis]" = field(default_factory=dict)


Axis = Text | Texts | dict[Text, Entry | None]
"""An expression, such as a shared axis's name or a range; values; or labels."""


@dataclass(frozen=True)
class TargetKeys(Keyed):
    """The keys that every target has. Its backend's `Options` give the rest."""

    backend: Text
    device: Text | None = None
    defines: Values = field(default_factory=dict)
    include_dirs: Texts = ()
    condition: Condition = field(default_factory=Condition)
    formats: Texts | None = None


@dataclass(frozen=True)
class Part(Keyed):
    """What an included file may hold."""

    include: Texts = ()
    include_dirs: Texts = ()
    defines: Values = field(default_factory=dict)
    targets: dict[Text, Table] | Texts | None = None
    axes: dict[Text, Axis] = field(default_factory=dict)
    executables: dict[Text, Text | Entry] = field(default_factory=dict)
    constants: dict[Text, Text | ConstantKeys] = field(default_factory=dict)
    functions: dict[Text, FunctionKeys] = field(default_factory=dict)


@dataclass(frozen=True)
class Root(Part):
    module: Text | None = None
    defaults: Defaults = field(default_factory=Defaults)
    link: bool | Linking = True
    debug_level: DebugLevel = 1
    dump_intermediates: bool = False
    embed: Embedding | None = None
    strip_unused: bool = False
    max_pool_bytes: int = MAX_POOL_BYTES
