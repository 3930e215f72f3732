"""What a front end is given."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

Language = Literal["glsl", "hlsl", "slang", "spv", "spvasm", "c", "ll", "bc", "object"]

LANGUAGE_BY_SUFFIX: dict[str, Language] = {
    ".comp": "glsl",
    ".glsl": "glsl",
    ".hlsl": "hlsl",
    ".slang": "slang",
    ".spv": "spv",
    ".spvasm": "spvasm",
    ".c": "c",
    ".ll": "ll",
    ".bc": "bc",
    ".o": "object",
    ".a": "object",
}

CompilerFlag = Literal[
    "auto-bind-uniforms",
    "c-layout",
    "dx-layout",
    "experimental",
    "hlsl-16bit-types",
    "hlsl-iomap",
    "hlsl-offsets",
    "nan-clamp",
    "no-warnings",
    "preserve-bindings",
    "precise",
    "row-major",
    "scalar-layout",
    "warnings-as-errors",
    "zero-initialize",
]

SLANG_OPTIONS: dict[CompilerFlag, tuple[str, ...]] = {
    "c-layout": ("-fvk-use-c-layout",),
    "dx-layout": ("-fvk-use-dx-layout",),
    "experimental": ("-experimental-feature",),
    "precise": ("-fp-mode", "precise"),
    "row-major": ("-matrix-layout-row-major",),
    "scalar-layout": ("-fvk-use-scalar-layout",),
    "zero-initialize": ("-zero-initialize",),
}
"""The flags that only Slang has, with the options of slangc that they stand for."""

Version = tuple[int, int]

TEMPLATE_SUFFIX = ".j2"

OUTPUT = "\0output\0"
DEPFILE = "\0depfile\0"
"""These stand in an argument for the paths of scratch files. No real argument can hold a NUL."""

_STORED = re.compile(r"(.*)@([0-9a-f]{64})(\.\w+)", re.DOTALL)
_STORED_MARK = re.compile(r"@[0-9a-f]{64}\.\w+")


@dataclass(frozen=True)
class Dialect:
    """The kind of code that a backend wants from the front ends, for one target."""

    vulkan: Version = (1, 3)
    spirv: Version = (1, 6)
    line_info: bool = False
    """Keep source lines at every debug level, so that `configure` can point at them."""
    triple: str = ""
    """With `cpu` and `features`, the machine, for languages that are compiled for one."""
    cpu: str = ""
    features: tuple[str, ...] = ()


@dataclass(frozen=True)
class RegisterShifts:
    """In HLSL and Slang, `register(u1)` is binding 1 + `u`, as with DXC's `-fvk-u-shift`."""

    b: int = 0
    s: int = 0
    t: int = 0
    u: int = 0


@dataclass(frozen=True)
class FunctionName:
    """A function in one of the user's Python files."""

    file: str
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.function}"


@dataclass(frozen=True)
class Call:
    """A function that is given a source's text, and returns the code."""

    name: FunctionName
    parameters: tuple[tuple[str, str], ...]
    """Sorted pairs of a keyword and a Python literal."""
    includes: tuple[str, ...]
    """Patterns for the included files that go through the function too."""


@dataclass(frozen=True)
class Generator:
    """What makes a source. It runs in the spec's folder, and its paths start there."""

    arguments: tuple[str, ...]
    """Those of a command, of which the first is the program. A `call` has none."""
    inputs: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    """Where it may look for the files that its depfile names."""
    environment: tuple[tuple[str, str], ...] = ()
    call: Call | None = None


@dataclass(frozen=True)
class Source:
    """A source file and how to read it. Paths are relative to the spec's folder."""

    path: str
    language: str
    """A `Language`, or the name of a plug-in's front end."""
    defines: tuple[tuple[str, str], ...] = ()
    """Sorted by name."""
    include_dirs: tuple[str, ...] = ()
    entry_point: str | None = None
    flags: tuple[CompilerFlag, ...] = ()
    generator: Generator | None = None
    """If there is one, `path` is its input, and `language` is that of its output."""
    register_shifts: RegisterShifts | None = None
    more_entry_points: tuple[str, ...] = ()
    """Those of the exports after the first, for a compiler that takes several."""
    preamble: str = ""
    """Lines that go after `#version`."""

    @property
    def is_template(self) -> bool:
        """Whether halbuild renders it. A generator's input is the generator's own business."""
        return self.path.endswith(TEMPLATE_SUFFIX) and not self.generator


@dataclass(frozen=True)
class Rendered:
    """What a template gave."""

    text: bytes
    files: tuple[str, ...]
    origins: tuple[tuple[int, int, int, int], ...]
    """In order: a line and a column of the text, then the index of the file that wrote it from
    there on, and the line in that file. Each line starts with an entry at column 0."""


def stored_path(template: str, digest: str, suffix: str) -> str:
    """The path under which compilers know a generated source, which exists only in the store.

    The path is beside the template, as includes expect. It has the source's digest in it, so the
    engine can show the source when any stage's diagnostic points there.
    """
    return f"{template}@{digest}{suffix}"


class StoredSource(NamedTuple):
    template: str
    digest: str
    suffix: str


def stored_source(path: str) -> StoredSource | None:
    """What a `stored_path` was made of, or None for any other path."""
    found = _STORED.fullmatch(path)
    return StoredSource(*found.groups()) if found else None


def with_template_names(text: str, remark: str = "") -> str:
    """The text, with the template's path and the remark in place of each `stored_path`."""
    return _STORED_MARK.sub(remark, text)
