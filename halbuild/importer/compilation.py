"""What a compiler's command means, whichever compiler it is for."""

from dataclasses import dataclass, field

from halbuild.errors import Location
from halbuild.model.library import DebugLevel, Optimize
from halbuild.model.source import CompilerFlag, Language

SPIRV_OF_VULKAN = {"1.0": "1.0", "1.1": "1.3", "1.2": "1.5", "1.3": "1.6", "1.4": "1.6"}
"""What a compiler writes for each version of Vulkan, unless it is told otherwise."""


@dataclass(frozen=True, order=True)
class Environment:
    vulkan: str = "1.0"
    spirv: str = "1.0"

    @property
    def has_usual_spirv(self) -> bool:
        return SPIRV_OF_VULKAN[self.vulkan] == self.spirv


@dataclass(frozen=True)
class Compilation:
    """One source compiled to one file. Paths are absolute."""

    source: str
    language: Language = "glsl"
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[str, ...] = ()
    entry_point: str = "main"
    flags: tuple[CompilerFlag, ...] = ()
    optimize: Optimize = "none"
    environment: Environment = Environment()
    debug_level: DebugLevel = 1
    output: str = field(default="", compare=False)
    where: Location | None = field(default=None, compare=False)
