"""Executables on their way through `link` and `serialize`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from halbuild.model.action import Digest
from halbuild.model.library import Condition, DebugLevel
from halbuild.model.module import EntryPoint, Interface
from halbuild.model.needs import Needs


@dataclass(frozen=True)
class Flavour:
    """What a device knows of a variant when it chooses one: its targets, and what it requires."""

    targets: tuple[str, ...]
    architecture: str
    requires: tuple[str, ...]
    needs: Needs = field(default_factory=Needs)
    condition: Condition = field(default_factory=Condition)
    """Its targets', with the executable's own subgroup size if that has one."""


@dataclass(frozen=True)
class Candidate:
    """A translated executable, as much as is needed to choose its bucket."""

    name: str
    export_count: int
    flavours: tuple[Flavour, ...]
    """In order of preference."""


@dataclass(frozen=True)
class Part:
    """Code in a bucket. Before linking, one executable's; linking may merge parts or add some."""

    name: str
    code: Digest
    interface: Interface
    exports: tuple[str, ...]
    """The public name of each of the interface's entry points."""
    objects: tuple[str, ...] = ()
    """Prebuilt files to link with the code, by their paths from the spec's folder."""


@dataclass(frozen=True)
class Bucket:
    """A bucket's code for one target."""

    module: str
    name: str
    parts: tuple[Part, ...]

    def exports(self) -> Iterator[tuple[str, EntryPoint]]:
        for part in self.parts:
            yield from zip(part.exports, part.interface.entry_points, strict=True)


@dataclass(frozen=True)
class Destination:
    """Where `serialize` writes. Paths are under the build folder."""

    debug_level: DebugLevel
    prefix: str
    suffix: str
    binaries: str
    intermediates: str | None
    """None unless the user asked for intermediates."""
    formats: tuple[str, ...] = ()
    """The formats that the target lists."""

    def base_name(self, name: str) -> str:
        """`<module>_<name>_<target>`, for a part or for the bucket."""
        return f"{self.prefix}{name}{self.suffix}"

    def binary(self, name: str, extension: str) -> str:
        return f"{self.binaries}/{self.base_name(name)}.{extension}"

    def covers(self, path: str) -> bool:
        """Whether a path is in one of the folders, and named for this module and target."""
        folder, _, name = path.rpartition("/")
        named = name.startswith(self.prefix) and f"{self.suffix}." in name
        return named and folder in (self.binaries, self.intermediates)


@dataclass(frozen=True)
class Serialized:
    """What `serialize` made of a bucket for one target."""

    target: str
    condition: Condition
    exports: Mapping[str, tuple[Interface, int]]
    """Each export's interface after linking, and its index among the entry points."""
    files: Mapping[str, Digest]
    """The binaries, by path under the build folder."""
