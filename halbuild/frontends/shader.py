"""GLSL and HLSL."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import msgspec

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.files import MAX_INCLUDE_DEPTH, include_places, read_text
from halbuild.frontends.glslang_log import parse_log
from halbuild.frontends.spirv import reflected
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module
from halbuild.model.source import Dialect, Source
from halbuild.model.views import without_comments
from halbuild.spirv.binary import Binary, without_source_text
from halbuild.spirv.reflect import Reflection
from halbuild.toolchain import shaderc, spirv_tools
from halbuild.toolchain.tools import SHADERC

_View = Literal["", "code"]


def read_glsl(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    shader = _Shader(job, source, dialect, debug_level)
    return shader.finish(shader.compile_without_comments() or shader.compile())


def read_hlsl(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    shader = _Shader(job, source, dialect, debug_level)
    # HLSL is always optimised a little, which would drop an unused buffer from the layout.
    flags = tuple(sorted({*source.flags, "preserve-bindings"}))
    shader.options = msgspec.structs.replace(shader.options, flags=flags)
    module = shader.compile()
    reflection = Reflection(Binary.parse(module.code))
    names = defaultdict(list)
    for id in reflection.module.variables:
        if slot := reflection.slot(id):
            names[slot].append(f"'{reflection.module.name(id)}'")
    for (_, ordinal), sharing in names.items():
        if len(sharing) > 1:
            message = f"{' and '.join(sharing)} are all at binding {ordinal}"
            hint = "t0, u0 and b0 are one binding in Vulkan; give each its own [[vk::binding(N)]]"
            shader.warn(Diagnostic(message, hint=hint, about="source", severity="warning"))
    return shader.finish(module)


def dump(job: Job, source: Source, dialect: Dialect, level: DebugLevel, module: Module) -> None:
    expanded = _Shader(job, source, dialect, level).preprocessed().decode(errors="replace")
    # Comments and dead branches leave runs of blank lines.
    job.dump(source.language, lambda: re.sub(r"\n\s*\n", "\n\n", expanded))
    job.dump("spvasm", lambda: spirv_tools.disassemble(module.code))


def warm_up() -> None:
    """glslang parses its built-ins on first use, which takes longer than most kernels do."""
    if SHADERC.installed():
        text, options = b"#version 450\nvoid main() {}", shaderc.Options(Dialect())
        shaderc.compile_shader(text, "warm-up", options, lambda _: ("", b""))


class _NeedsLines(Exception):
    """The result, or the compiler's message, depends on the text as the user wrote it."""


class _Includes:
    """Gives one run of the compiler its files."""

    def __init__(self, job: Job, source: Source, view: _View) -> None:
        self._job = job
        self._source = source
        self._view = view
        self._too_deep = False
        self.texts = {source.path: self._read(source.path)}

    def __call__(self, include: shaderc.Include) -> tuple[str, bytes]:
        # Once too deep, refuse all: a header that includes itself twice would never end.
        self._too_deep |= include.depth > MAX_INCLUDE_DEPTH
        if self._too_deep:
            return "", b"includes are nested more than %d deep" % MAX_INCLUDE_DEPTH
        includer = include.includer if include.quoted else None
        for path in include_places(self._source.include_dirs, include.name, includer):
            # A place with no file is an input too, so a new file there is noticed.
            if self._job.read(path, self._view) is not None:
                self.texts[path] = self._read(path)
                return path, self.texts[path]
        folders = ", ".join(self._source.include_dirs) or "which is empty"
        beside = "beside this file or " if include.quoted else ""
        return "", os.fsencode(f"not found {beside}in `include_dirs` ({folders})")

    def _read(self, path: str) -> bytes:
        if not self._view:
            return read_text(self._job, path)
        data = self._job.read(path, "code")
        if data is None or (code := without_comments(data)) is None:
            raise _NeedsLines
        return code


class _Shader:
    def __init__(self, job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> None:
        self._job = job
        self._source = source
        self._debug_level = debug_level
        self.options = shaderc.Options(
            dialect,
            hlsl=source.language == "hlsl",
            entry_point=source.entry_point or "main",
            defines=source.defines,
            flags=source.flags,
            debug_info=debug_level >= 2 or dialect.line_info,
        )

    def compile_without_comments(self) -> Module | None:
        """Then the task does not depend on comments or indentation. None if the compiler has
        anything to say, since its message must have the right line."""
        if self.options.debug_info or "__LINE__" in repr(self._source.defines):
            return None
        try:
            result, _ = self._run(shaderc.compile_shader, "code")
            if result.log or not result.output:
                return None
        except _NeedsLines:
            return None
        return reflected(result.output)

    def compile(self) -> Module:
        result, includes = self._run(shaderc.compile_shader, "")
        diagnostics = parse_log(result.log, includes.texts)
        if not (code := result.output):
            raise CompileError.of(diagnostics or [Diagnostic(result.log.strip(), about="source")])
        if "Entry point not found" in result.log:  # for HLSL, only a warning and an empty kernel
            raise CompileError(
                f"the source has no function '{self.options.entry_point}'",
                hint="name the kernel with `entry_point`",
                about="entry_point source",
            )
        for warning in diagnostics:
            self._job.warn(warning)
        if self.options.debug_info and self._debug_level < 3:
            code = without_source_text(Binary.parse(code)).encode()
        return reflected(code)

    def warn(self, warning: Diagnostic) -> None:
        if "no-warnings" in self._source.flags:
            return
        if "warnings-as-errors" in self._source.flags:
            raise CompileError.of([replace(warning, severity="error")])
        self._job.warn(warning)

    def finish(self, module: Module) -> Module:
        if "preserve-bindings" not in self._source.flags:
            return module
        return Module(module.code, replace(module.interface, attributes={"preserve-bindings": "1"}))

    def preprocessed(self) -> bytes:
        """It cannot be compiled, since shaderc preprocesses every text as a vertex shader."""
        return self._run(shaderc.preprocess, "")[0].output or b""

    def _run(
        self, function: Callable[..., shaderc.Result], view: _View
    ) -> tuple[shaderc.Result, _Includes]:
        includes, path = _Includes(self._job, self._source, view), self._source.path
        return function(includes.texts[path], path, self.options, includes), includes
