"""What a front end is given."""

from dataclasses import dataclass
from typing import Literal

from halbuild.model.generator import Generator

Language = Literal["glsl", "hlsl", "spv", "spvasm", "c", "ll", "bc", "object"]

LANGUAGE_BY_SUFFIX: dict[str, Language] = {
    ".comp": "glsl",
    ".glsl": "glsl",
    ".hlsl": "hlsl",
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
    "hlsl-16bit-types",
    "hlsl-iomap",
    "hlsl-offsets",
    "nan-clamp",
    "no-warnings",
    "preserve-bindings",
    "warnings-as-errors",
]

Version = tuple[int, int]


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
    """In HLSL, `register(u1)` is binding 1 + `u`, as with DXC's `-fvk-u-shift`."""

    b: int = 0
    s: int = 0
    t: int = 0
    u: int = 0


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
