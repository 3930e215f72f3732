"""Every key of a spec. None means that a key is not set.

The manual's reference explains them. `halbuild schema` gives editors their docstrings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from halbuild.model.gguf import Encoding
from halbuild.model.images import AddressMode, Border, Filter
from halbuild.model.layout import Binding, Dtype
from halbuild.model.library import Condition, DebugLevel, Embedding, Linking, Optimize
from halbuild.model.program import MAX_POOL_BYTES
from halbuild.model.source import CompilerFlag, Language, RegisterShifts
from halbuild.spec.decode import Keyed, Template
from halbuild.spec.nodes import Table, Text, Texts

Values = dict[Text, Text | None]
"""Each layer adds to those below it, and `null` takes a name away."""
Match = dict[Text, Texts]
"""An axis, an option, `executable`, `target` or `backend` -> patterns for its value."""
CONTEXT = ("executable", "target", "backend")
"""What a `match` may ask about, besides axes and options."""


@dataclass(frozen=True, eq=False)
class LayoutKeys(Keyed):
    """An interface that is declared, not reflected."""

    constant_count: int | None = None
    """The size of the push constants, in 32-bit words."""
    push_constants: dict[Text, Dtype] = field(default_factory=dict)
    """Name -> type, in order."""
    bindings: tuple[Binding, ...] = ()


@dataclass(frozen=True, eq=False)
class DefaultSizeKeys(Keyed):
    """A workgroup size that `specialize` can still change at run time."""

    default: tuple[int | Template, ...]
    """One to three numbers."""


@dataclass(frozen=True, eq=False)
class ExportKeys(Keyed):
    """Keys of an executable that each export can override."""

    entry_point: Text | None = None
    """The function to export."""
    layout: LayoutKeys | None = None
    """Push constants and bindings. By default they are read from the code."""
    workgroup_size: tuple[int | Template, ...] | DefaultSizeKeys | None = None
    """One to three numbers. By default it is read from the code."""


@dataclass(frozen=True, eq=False)
class GenerateKeys(Keyed):
    """The long form of `generate`."""

    command: Texts = ()
    """A program and arguments, with {source}, {output}, {depfile}, {define} and {include_dir}."""
    inputs: Texts = ()
    """Files that it reads, but that no argument and no depfile names."""
    env: Values = field(default_factory=dict)
    """Variables to add to its environment."""
    python: Text | None = None
    """In place of a command, FILE.py:FUNCTION. It takes the source's text, and returns the code."""
    parameters: Table | None = None
    """The function's keyword arguments, with their types. By default, the axes."""
    includes: Texts = ()
    """Patterns for the included files that go through the function too."""


@dataclass(frozen=True, eq=False)
class Layer(ExportKeys):
    """Keys of an executable that a matrix label or a rule can override."""

    source: Text | dict[Text, Text] | None = None
    """A path, or target patterns and `default` -> paths."""
    generate: Texts | GenerateKeys | None = None
    """A command or a Python function that makes the code from the source."""
    language: Language | None = None
    """By default, that of the source's suffix."""
    objects: Texts | dict[Text, Texts] | None = None
    """Prebuilt files to link with the source, or to use instead of one."""
    defines: Values = field(default_factory=dict)
    """Macros, exactly as typed. `null` leaves one undefined."""
    include_dirs: Texts = ()
    """Searched before those of the target and the module."""
    preamble: Texts | None = None
    """Lines to put after a shader's `#version`, below those of lower layers. `null` drops those."""
    metadata: Values = field(default_factory=dict)
    """Name -> text, for the manifest and for rendered files."""
    flags: tuple[CompilerFlag, ...] | None = None
    """Compiler flags, as glslc has them."""
    register_shifts: RegisterShifts | None = None
    """What to add to HLSL's b, s, t and u registers to get their bindings."""
    specialize: Values = field(default_factory=dict)
    """A specialisation constant's id or name -> its value."""
    specialize_defaults: Values = field(default_factory=dict)
    """Like `specialize`, but each constant stays open, with this value as its default."""
    subgroup_size: int | Template | None = None
    """The subgroup size that the shader is written for, and that every device must give it."""
    optimize: Optimize | Template | Sequence[Text] | None = None
    """By default, performance. A list names spirv-opt's passes."""
    exports: Texts | dict[Text, Text | ExportKeys] | None = None
    """Public names for entry points."""
    targets: Texts | None = None
    """Patterns for the names of targets or backends. By default, all."""
    vars: Values = field(default_factory=dict)
    """More placeholders, each of which may use the axes and those before it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(Layer):
    """An item of `when`."""

    match: Match
    """Axes, `executable`, `target` or `backend` -> patterns, all of which must hold."""


@dataclass(frozen=True, eq=False)
class Defaults(Layer):
    """A layer with rules of its own."""

    exclude: tuple[Match, ...] = ()
    """Combinations to leave out, each as axes -> patterns."""
    when: tuple[Rule, ...] = ()
    """Rules: keys that apply only where their `match` holds."""


@dataclass(frozen=True, eq=False)
class Entry(Defaults):
    """An executable, or a label in its matrix."""

    matrix: "dict[Text, Axis]" = field(default_factory=dict)
    """Axis -> values, labels, a range such as 1..4, or a name from `axes`."""


Axis = Text | Texts | dict[Text, Entry | None]
"""An expression, such as a shared axis's name or a range; values; or labels."""


@dataclass(frozen=True, eq=False)
class TargetKeys(Keyed):
    """The keys that every target has. Its backend's `Options` give the rest."""

    backend: Text
    """The code generator."""
    device: Text | None = None
    """What runs the output. Each backend has a default."""
    defines: Values = field(default_factory=dict)
    """Macros for every executable on this target."""
    include_dirs: Texts = ()
    condition: Condition = field(default_factory=Condition)
    """What a device must also be for this target to be chosen."""
    formats: Texts | None = None
    """The kinds of binary to write."""
    unsupported: Literal["error", "skip"] = "error"
    """Whether a variant that the target cannot do fails the build, or is left out."""


@dataclass(frozen=True, eq=False)
class ConstantKeys(Keyed):
    """The long form of a constant."""

    file: Text
    key: Text | None = None
    dtype: Dtype | None = None


@dataclass(frozen=True, eq=False)
class ParameterKeys(Keyed):
    """Weights that come from a file when the package is loaded."""

    dtype: Dtype | Encoding
    shape: Texts = ()
    key: Text | None = None
    """Its name in the file, if that is another."""


@dataclass(frozen=True, eq=False)
class TensorKeys(Keyed):
    """A tensor."""

    dtype: Dtype | None = None
    shape: Texts = ()
    format: Text | None = None
    """Instead of `dtype`, it makes the tensor an image."""


@dataclass(frozen=True, eq=False)
class InputKeys(TensorKeys):
    """A tensor, or without a shape a scalar."""

    default: Text | None = None


@dataclass(frozen=True, eq=False)
class WrittenKeys(TensorKeys):
    """An output or a transient."""

    zeroed: bool | None = None


@dataclass(frozen=True, eq=False)
class SamplerKeys(Keyed):
    """An image with a sampler, or without `image` a sampler by itself."""

    image: Text | None = None
    filter: Filter = "nearest"
    address: tuple[AddressMode, ...] = ("clamp",)
    mip_filter: Filter = "nearest"
    border: Border = "transparent"
    normalized: bool = True


@dataclass(frozen=True, eq=False)
class DispatchKeys(Keyed):
    """One run of an export."""

    export: Text
    bindings: tuple[Text | SamplerKeys | tuple[Text | SamplerKeys, ...], ...] = ()
    push: dict[Text, Text | tuple[Text | Texts, ...]] = field(default_factory=dict)
    workload: Texts | None = None
    workgroups: Texts | None = None
    specialize: dict[Text, Text] = field(default_factory=dict)
    """A specialisation constant's id or name -> an expression."""


@dataclass(frozen=True, eq=False)
class CallKeys(Keyed):
    """A call to another function, which the build inlines."""

    call: Text
    arguments: dict[Text, Text] | Texts
    """Its inputs, inouts and outputs, by name or in that order."""


@dataclass(frozen=True, eq=False)
class LoopKeys(Keyed):
    """A loop, which the build unrolls."""

    for_: dict[Text, Text | Texts]
    """A variable -> a range such as 0..3, which includes its end, or a list."""
    dispatches: "tuple[Step, ...]"


Step = LoopKeys | CallKeys | DispatchKeys


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionKeys(Keyed):
    """Dispatches, and the tensors that they bind."""

    doc: str = ""
    private: bool = False
    """Whether it is only for other functions to call, and not in the package."""
    inputs: dict[Text, Dtype | InputKeys] = field(default_factory=dict)
    inouts: dict[Text, TensorKeys] = field(default_factory=dict)
    """Tensors that the caller passes, and that are updated in place."""
    sizes: dict[Text, Text] = field(default_factory=dict)
    """Name -> an expression, which may use the dimensions and the scalars."""
    outputs: dict[Text, WrittenKeys] = field(default_factory=dict)
    transients: dict[Text, WrittenKeys] = field(default_factory=dict)
    require: Texts = ()
    """Conditions that a call checks before anything runs."""
    dispatches: tuple[Step, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class TuneKeys(Keyed):
    """A name for the fastest of several exports, and of the values of their open constants."""

    among: Texts
    """Patterns for the exports to choose from."""
    case: Text
    """FILE.py:FUNCTION. A candidate must pass it, and its dispatches are timed."""
    constants: dict[Text, Axis] = field(default_factory=dict)
    """An open specialisation constant's name or id -> the values to try."""
    require: Texts = ()
    """Conditions on a candidate's axes and constants."""
    tile: Texts = ()
    """How much of a workload one workgroup covers. By default, the workgroup's size."""
    default: Text | dict[Text, Text] = field(default_factory=dict)
    """The export, or the values, for a device that was not tuned. By default, the first."""
    budget: int | None = None
    """The most candidates to try. By default, all."""
    strip_losers: bool = False
    """Build only the winners and the default."""
    matrix: dict[Text, Axis] = field(default_factory=dict)
    """Axis -> values. Each combination is tuned apart, and fills in the {placeholders}."""


@dataclass(frozen=True, eq=False)
class OptionKeys(Keyed):
    """The long form of an option."""

    default: Text | None = None
    """Its value unless `--set` gives one."""
    values: Texts = ()
    """The values that it may have. By default, any."""
    probe: Text | None = None
    """A source. The option is `yes` if that compiles, and otherwise `no`."""
    target: Text | None = None
    """The target that the probe must compile for."""
    defines: Values = field(default_factory=dict)
    """Macros for the probe."""


@dataclass(frozen=True, eq=False)
class CaseKeys(Keyed):
    """The long form of a test."""

    case: Texts
    """FILE.py:FUNCTION, or several."""
    targets: Texts = ()
    """Patterns for the names of targets or backends. By default, all."""
    uses: Texts = ()
    """Other exports that the case dispatches."""
    timeout: int | None = None
    """The seconds that one test may take. By default, those of `--timeout`."""


@dataclass(frozen=True, eq=False)
class FileKeys(Keyed):
    """What an included file may hold."""

    include: Texts = ()
    """Other files of this spec."""
    include_dirs: Texts = ()
    """Include folders for every executable."""
    defines: Values = field(default_factory=dict)
    """Macros for every executable."""
    targets: dict[Text, Table] | Texts | None = None
    """Name -> configuration, in order of preference; or backends, for their default targets."""
    options: dict[Text, Text | OptionKeys] = field(default_factory=dict)
    """Name -> a default, or keys. `--set` sets them, and placeholders and rules use them."""
    render: dict[Text, Text] = field(default_factory=dict)
    """The name of a file to write in c/ -> its Jinja template."""
    axes: dict[Text, Axis] = field(default_factory=dict)
    """Axes that matrices can share by name."""
    executables: dict[Text, Text | Entry] = field(default_factory=dict)
    """Name -> a source, or keys. With a `matrix`, the name has a {placeholder} for each axis."""
    constants: dict[Text, Text | ConstantKeys] = field(default_factory=dict)
    """Name -> an array to keep in the package."""
    parameters: dict[Text, ParameterKeys] = field(default_factory=dict)
    """Name -> the type and shape of weights that come at load time."""
    sizes: dict[Text, Text] = field(default_factory=dict)
    """Name -> a number that every function's expressions may use."""
    functions: dict[Text, FunctionKeys] = field(default_factory=dict)
    """Name -> a sequence of dispatches that the runtime can call."""
    tests: dict[Text, CaseKeys | Texts] = field(default_factory=dict)
    """A pattern for exports or functions -> the FILE.py:FUNCTION that checks each of them."""
    tune: dict[Text, TuneKeys] = field(default_factory=dict)
    """Name -> candidates. The name becomes an export: the fastest of them on each device."""


@dataclass(frozen=True, eq=False)
class Root(FileKeys):
    """What only the file that a command is given may hold."""

    module: Text | None = None
    """Names the package. By default, the file's stem."""
    defaults: Defaults = field(default_factory=Defaults)
    """Keys that every executable starts from."""
    link: bool | Linking = True
    """Whether to link executables together, and at most how many exports."""
    debug_level: DebugLevel = 1
    """0: nothing. 1: as glslc. 2: names and lines. 3: the source too."""
    dump_intermediates: bool = False
    """Write each stage's output as text."""
    embed: Embedding | None = None
    """Also write the package as source code."""
    compress: bool = False
    """Make the package small: equal binaries are stored once, and all are packed with xz."""
    strip_unused: bool = False
    """Leave out what no function uses."""
    max_pool_bytes: int = MAX_POOL_BYTES
    """The largest size of a pool of constants."""
