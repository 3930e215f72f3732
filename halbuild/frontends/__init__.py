"""From a source file to a `Module`. Each front end is imported only by the tasks that use it."""

import pkgutil
from typing import cast

from msgspec import Struct

from halbuild.model.action import Workspace
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module
from halbuild.model.source import Dialect, Language, Source
from halbuild.model.tool import Tool
from halbuild.toolchain.tools import CLANG, LLVMLITE, SHADERC


class Frontend(Struct, frozen=True):
    function: str
    format: str
    """The format of the modules that it gives."""
    tools: tuple[Tool, ...]
    preprocesses: bool = False

    def relevant(self, source: Source, dialect: Dialect) -> tuple[Source, Dialect]:
        """Without what cannot change the result, so that more tasks have equal keys."""
        if not self.preprocesses:
            source = Source(source.path, source.language, generator=source.generator)
        if self.format == "spirv":
            return source, Dialect(dialect.vulkan, dialect.spirv, dialect.line_info)
        machine = Dialect(triple=dialect.triple, cpu=dialect.cpu, features=dialect.features)
        return source, machine if self.preprocesses else Dialect()

    def read(
        self, job: Workspace, source: Source, dialect: Dialect, debug_level: DebugLevel
    ) -> Module:
        function = pkgutil.resolve_name(f"{__name__}.{self.function}")
        if source.generator:
            from halbuild.frontends.generated import generate

            return cast(Module, function(*generate(job, source), dialect, debug_level))
        return cast(Module, function(job, source, dialect, debug_level))


FRONTENDS: dict[Language, Frontend] = {
    "glsl": Frontend("shader:read_glsl", "spirv", (SHADERC,), preprocesses=True),
    "hlsl": Frontend("shader:read_hlsl", "spirv", (SHADERC,), preprocesses=True),
    "spv": Frontend("spirv:read_binary", "spirv", (SHADERC,)),
    "spvasm": Frontend("spirv:read_assembly", "spirv", (SHADERC,)),
    "c": Frontend("c:read_c", "llvm", (CLANG, LLVMLITE), preprocesses=True),
    "ll": Frontend("llvm:read_assembly", "llvm", (LLVMLITE,)),
    "bc": Frontend("llvm:read_bitcode", "llvm", (LLVMLITE,)),
    "object": Frontend("files:read_object", "object", ()),
}
