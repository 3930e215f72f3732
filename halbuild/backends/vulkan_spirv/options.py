"""The keys of a `vulkan-spirv` target."""

from dataclasses import dataclass, replace
from typing import Literal

from halbuild.errors import SpecError, suggest
from halbuild.model.source import Version
from halbuild.spirv.grammar import capability_name, names_of

Environment = Literal["vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3", "vulkan1.4"]
SpirvVersion = Literal["1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6"]

_NEWEST_SPIRV: dict[Environment, SpirvVersion] = {
    "vulkan1.0": "1.0",
    "vulkan1.1": "1.3",
    "vulkan1.2": "1.5",
    "vulkan1.3": "1.6",
    "vulkan1.4": "1.6",
}


@dataclass(frozen=True)
class VulkanOptions:
    env: Environment = "vulkan1.1"
    spirv: SpirvVersion | None = None
    """None for the newest that `env` guarantees."""
    features: tuple[str, ...] | None = None
    """The capabilities allowed beyond Shader; None for any."""


def resolved(options: VulkanOptions) -> VulkanOptions:
    newest = _NEWEST_SPIRV[options.env]
    spirv = options.spirv or newest
    if spirv > newest and (options.env, spirv) != ("vulkan1.1", "1.4"):  # VK_KHR_spirv_1_4
        raise SpecError(f"{options.env} takes SPIR-V {newest} at most", about="spirv")
    features = options.features and tuple(sorted(set(map(_capability, options.features))))
    return replace(options, spirv=spirv, features=features)


def _capability(feature: str) -> str:
    if feature.isdecimal():
        return capability_name(int(feature))
    if feature not in (known := names_of("Capability").values()):
        hint = suggest(feature, known)
        raise SpecError(f"unknown SPIR-V capability '{feature}'", hint=hint, about="features")
    return feature


def version_in(name: str) -> Version:
    major, minor = name.removeprefix("vulkan").split(".")
    return int(major), int(minor)
