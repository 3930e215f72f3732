"""Vulkan's features, properties and extensions, from the generated `registry.json`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from halbuild.model.source import Version


class Extension(Struct, frozen=True):
    core: Version | None
    """The version that made it part of Vulkan."""
    depends: tuple[str, ...]


class ChainedStruct(Struct, frozen=True):
    """A struct in the chain of VkPhysicalDeviceFeatures2 or VkPhysicalDeviceProperties2."""

    name: str
    has_features: bool
    bytes: int
    """Enough for all that follows `pNext`."""
    core: Version | None
    extension: str


class StructMember(Struct, frozen=True):
    """A feature or a property. Its value is `(word & mask) ^ flip`, and 0 means "not there"."""

    extension: str
    offsets: dict[int, int]
    """sType -> the word's offset after `pNext`. A version's struct comes before an extension's."""
    mask: int
    flip: int


class VulkanTables(Struct, frozen=True):
    capabilities: dict[str, tuple[str, ...]]
    """Each -> the members and extensions of which any one allows it. None is needed if empty."""
    spirv_extensions: dict[str, tuple[str, ...]]
    extensions: dict[str, Extension]
    members: dict[str, StructMember]
    structs: dict[int, ChainedStruct]
    component_types: dict[str, int]

    def is_feature(self, name: str) -> bool:
        types = self.members[name].offsets if name in self.members else ()
        return any(self.structs[type].has_features for type in types)

    def core_version(self, name: str) -> Version | None:
        return self.extensions[name].core if name in self.extensions else None

    def is_core(self, name: str, version: Version) -> bool:
        """Whether a name is that of an extension which this version has taken in."""
        return (core := self.core_version(name)) is not None and core <= version

    def extensions_for(self, names: Iterable[str]) -> set[str]:
        """The extensions that these members belong to, and all that any extension depends on."""
        found = set()
        for name in names:
            extension = self.members[name].extension if name in self.members else name
            if extension in self.extensions:
                found |= {extension, *self.extensions_for(self.extensions[extension].depends)}
        return found

    def offered(
        self, version: Version, extensions: Collection[str], structs: Mapping[int, Sequence[int]]
    ) -> dict[str, int]:
        """Each extension, member and capability that a device has -> its value.

        `structs` maps each sType to the words after `pNext`.
        """
        found = {n: 1 for n in self.extensions if n in extensions or self.is_core(n, version)}
        for name, member in self.members.items():
            for type, offset in member.offsets.items():
                if type in structs and (
                    value := structs[type][offset // 4] & member.mask ^ member.flip
                ):
                    found[name] = value
        for name, enablers in self.capabilities.items():
            if not enablers or found.keys() & enablers:
                found[name] = 1
        return found


@cache
def vulkan_tables() -> VulkanTables:
    text = Path(__file__).with_suffix(".json").read_bytes()
    return msgspec.json.decode(text, type=VulkanTables)
