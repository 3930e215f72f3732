"""The fields of `manifest.json`. Readers ignore fields that they do not know."""

from dataclasses import dataclass

from halbuild.model.layout import Layout, SpecConstant
from halbuild.model.module import WorkgroupSize
from halbuild.model.target import Condition

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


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


@dataclass(frozen=True)
class Variant:
    backend: str
    device: str
    targets: tuple[str, ...]
    architecture: str
    requires: tuple[str, ...]
    condition: Condition
    exports: tuple[Export, ...]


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
class Function:
    name: str
    arena_bytes: int | None


@dataclass(frozen=True)
class Manifest:
    format_version: int
    module: str
    executables: tuple[Executable, ...]
    constant_pools: tuple[ConstantPool, ...] = ()
    functions: tuple[Function, ...] = ()
    targets: tuple[str, ...] = ()
    """In order of preference."""

    def binaries(self) -> list[str]:
        """Every file that the manifest refers to, sorted."""
        variants = (variant for executable in self.executables for variant in executable.variants)
        code = {export.binary for variant in variants for export in variant.exports}
        return sorted(code.union(pool.binary for pool in self.constant_pools))
