"""From a source file to a `Module`. Each front end is imported only by the tasks that use it."""

import importlib
from collections.abc import Collection
from functools import cache
from typing import Any

from msgspec import Struct

from halbuild.errors import UsageError
from halbuild.host.start_up import starting_up
from halbuild.model.action import Workspace
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module
from halbuild.model.source import Dialect, Source
from halbuild.model.tool import Tool
from halbuild.registry import FRONTENDS
from halbuild.toolchain.tools import CLANG, LLVMLITE, SHADERC, SLANGPY


class Frontend(Struct, frozen=True):
    """A source language. Register one in the entry-point group `halbuild.frontends`, under the
    suffix of its files without the dot."""

    module: str
    reader: str
    """That module's function `(job, source, dialect, debug_level) -> Module`."""
    format: str
    """The format of the modules that it gives."""
    tools: tuple[Tool, ...] = ()
    preprocesses: bool = False
    """Whether it takes defines, include folders and flags."""
    dumper: str = ""
    """A function that takes the same and then the module, and calls `job.dump`. Without one, a
    dump task calls the reader again."""
    data: tuple[str, ...] = ()
    """The folders of halbuild that it reads, other than its own package, named as modules are."""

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
        module: Module = self._call(self.reader, job, source, dialect, debug_level)
        return module

    def dump(
        self, job: Workspace, source: Source, dialect: Dialect, level: DebugLevel, module: Module
    ) -> None:
        if self.dumper:
            self._call(self.dumper, job, source, dialect, level, module)
        else:
            self.read(job, source, dialect, level)

    def _call(self, name: str, job: Workspace, source: Source, *others: object) -> Any:
        with starting_up():
            function = getattr(importlib.import_module(self.module), name)
        if source.generator:
            from halbuild.frontends.generated import GeneratedJob

            return GeneratedJob(job, source).call(function, *others)
        if source.is_template:
            from halbuild.frontends.rendered import RenderedJob

            return RenderedJob(job, source).call(function, *others)
        return function(job, source, *others)


GLSL = Frontend(f"{__name__}.shader", "read_glsl", "spirv", (SHADERC,), True, "dump")
HLSL = Frontend(f"{__name__}.hlsl", "read_hlsl", "spirv", (SHADERC,), True, "dump")
SLANG = Frontend(f"{__name__}.slang", "read_slang", "spirv", (SLANGPY, SHADERC), True, "dump")
SPV = Frontend(f"{__name__}.spirv", "read_binary", "spirv", (SHADERC,))
SPVASM = Frontend(f"{__name__}.spirv", "read_assembly", "spirv", (SHADERC,))
C = Frontend(f"{__name__}.c", "read_c", "llvm", (CLANG, LLVMLITE), True, data=("halbuild.include",))
LL = Frontend(f"{__name__}.llvm", "read_assembly", "llvm", (LLVMLITE,))
BC = Frontend(f"{__name__}.llvm", "read_bitcode", "llvm", (LLVMLITE,))
OBJECT = Frontend(f"{__name__}.files", "read_object", "object")


@cache
def find_frontend(language: str) -> Frontend:
    if not isinstance(frontend := FRONTENDS.load(language), Frontend):
        reference = FRONTENDS.reference(language)
        raise UsageError(f"the front end '{language}' ({reference}) is not a Frontend")
    return frontend


def languages_for(formats: Collection[str]) -> list[str]:
    return [name for name in FRONTENDS.names() if find_frontend(name).format in formats]
