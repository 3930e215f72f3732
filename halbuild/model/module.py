"""Code on its way through the stages."""

from dataclasses import dataclass, field

import msgspec

from halbuild.errors import Diagnostic
from halbuild.model.layout import Layout, SpecConstant
from halbuild.model.needs import Needs

WorkgroupSize = tuple[int, int, int]

WRITTEN_FOR = "subgroup size of "
"""With an entry point's name, the attribute for the subgroup size that its source asks for."""


@dataclass(frozen=True)
class EntryPoint:
    """A kernel inside a module. It gets its public name, as an export, only at link time."""

    name: str
    workgroup_size: WorkgroupSize = (1, 1, 1)
    layout: Layout | None = None
    """None until `configure` if the language cannot be reflected."""
    shared_bytes: int = 0
    spec_constants: tuple[SpecConstant, ...] = ()
    stack_bytes: int = 0
    """An estimate, once it is translated for a CPU. 0 if it is unknown."""
    subgroup_multiple: int = 0
    """A number that the subgroup size must divide, or 0. Matrices need whole subgroups along x."""
    subgroup_size: int = 0
    """The size that is built into the code, as on a CPU, or 0 if it is the device's."""


@dataclass(frozen=True)
class Interface:
    """All that later stages may know about a module without reading its code."""

    format: str
    """`spirv`, `llvm` (bitcode), `object`, or a backend's own."""
    entry_points: tuple[EntryPoint, ...] = ()
    architecture: str = ""
    """What a device must be, at least: `vulkan1.1`, `x86_64-unknown-linux-gnu`, `sm_80`."""
    requires: tuple[str, ...] = ()
    """What a device must have, sorted: SPIR-V capabilities, or LLVM's names for CPU features."""
    attributes: dict[str, str] = field(default_factory=dict)
    """Whatever else a backend's `configure` has to tell its `translate`."""
    stands_in_for: tuple[EntryPoint, ...] = ()
    """For native code that replaces a shader, the shader's entry points."""
    needs: Needs = field(default_factory=Needs)
    """The rest of what a device must have. It is complete once the module is translated."""
    skipped: Diagnostic | None = None
    """Why the target cannot do the module. It then has no code, and no backend is shown it."""


@dataclass(frozen=True)
class Module:
    code: bytes
    interface: Interface


decode_interface = msgspec.json.Decoder(Interface).decode
encode_interface = msgspec.json.Encoder(order="deterministic").encode
