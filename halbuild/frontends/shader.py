"""GLSL and HLSL."""

import hashlib
import os
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.files import MAX_INCLUDE_DEPTH, find_include, read_text
from halbuild.frontends.glslang_log import half_literal_warnings, parse_log
from halbuild.frontends.spirv import reflected
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module, decode_interface, encode_interface
from halbuild.model.source import Dialect, Source
from halbuild.spirv.binary import Binary
from halbuild.spirv.debug_info import without_source_text
from halbuild.spirv.reflect import Reflection
from halbuild.toolchain import shaderc, spirv_tools

# shaderc preprocesses every text as a vertex shader. These are the macros that show it.
_STAGE_MACROS = (b"GL_COMPUTE_SHADER", b"GL_VERTEX_SHADER", b"GL_ARB_bindless_texture")
_LINE_DIRECTIVE = re.compile(rb"\n#line .*")


def read_glsl(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    """An edit that leaves the preprocessed text as it was costs only the preprocessing."""
    shader = _Shader(job, source, dialect, debug_level)
    expanded = shader.preprocess()
    for warning in half_literal_warnings(expanded or b"", source.path):
        shader.warn(warning)
    bare = expanded and shader.without_positions(expanded)
    return shader.finish((bare and shader.compile_bare(bare)) or shader.compile())


def read_hlsl(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    shader = _Shader(job, source, dialect, debug_level)
    # HLSL is always optimised a little, which would drop an unused buffer from the layout.
    flags = tuple(sorted({*source.flags, "preserve-bindings"}))
    shader.options = replace(shader.options, flags=flags)
    if job.dumping:
        shader.preprocess()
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


class _HasSomethingToSay(Exception):
    """The compiler's message would point into text that the user never wrote."""


class _Shader:
    def __init__(self, job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> None:
        self._job = job
        self._source = source
        self._debug_level = debug_level
        self._texts = {source.path: read_text(job, source.path)}
        self._too_deep = False
        self.options = shaderc.Options(
            dialect,
            hlsl=source.language == "hlsl",
            entry_point=source.entry_point or "main",
            defines=source.defines,
            flags=source.flags,
            debug_info=debug_level >= 2 or dialect.line_info,
        )

    def preprocess(self) -> bytes | None:
        """None if the preprocessor has anything to say. Compiling will say it again."""
        path = self._source.path
        result = shaderc.preprocess(self._texts[path], path, self.options, self._include)
        if expanded := result.output:
            self._job.dump(self._source.language, lambda: _readable(expanded))
        return None if result.log else expanded

    def without_positions(self, expanded: bytes) -> bytes | None:
        """The tokens that the compiler will see, or None if its output depends on more."""
        texts = [*self._texts.values(), repr(self._source.defines).encode()]
        if self.options.debug_info or any(m in text for text in texts for m in _STAGE_MACROS):
            return None
        lines = b"\n".join(filter(None, map(bytes.strip, expanded.split(b"\n"))))
        bare = _LINE_DIRECTIVE.sub(b"", lines) + b"\n"
        return None if b'"' in bare else bare  # the preprocessor undoes a string's escapes

    def compile_bare(self, bare: bytes) -> Module | None:
        options = replace(self.options, defines=())

        @cache
        def compiled() -> Module:
            result = shaderc.compile_shader(bare, "preprocessed", options, self._include)
            if result.log or not result.output:
                raise _HasSomethingToSay
            return reflected(result.output)

        key, memoize = (hashlib.sha256(bare).digest(), options), self._job.memoize
        try:
            code = memoize(("code", key), lambda: compiled().code)
            interface = memoize(("interface", key), lambda: encode_interface(compiled().interface))
        except _HasSomethingToSay:
            return None
        return Module(code, decode_interface(interface))

    def compile(self) -> Module:
        path = self._source.path
        result = shaderc.compile_shader(self._texts[path], path, self.options, self._include)
        diagnostics = parse_log(result.log, self._texts)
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
        self._job.dump("spvasm", lambda: spirv_tools.disassemble(module.code))
        if "preserve-bindings" not in self._source.flags:
            return module
        return Module(module.code, replace(module.interface, attributes={"preserve-bindings": "1"}))

    def _include(self, include: shaderc.Include) -> tuple[str, bytes]:
        # Once too deep, refuse all: a header that includes itself twice would never end.
        self._too_deep |= include.depth > MAX_INCLUDE_DEPTH
        if self._too_deep:
            return "", b"includes are nested more than %d deep" % MAX_INCLUDE_DEPTH
        includer = include.includer if include.quoted else None
        if not (path := find_include(self._job, self._source, include.name, includer)):
            folders = ", ".join(self._source.include_dirs) or "which is empty"
            beside = "beside this file or " if include.quoted else ""
            return "", os.fsencode(f"not found {beside}in `include_dirs` ({folders})")
        if path not in self._texts:
            self._texts[path] = read_text(self._job, path)
        return path, self._texts[path]


def _readable(expanded: bytes) -> str:
    """Comments and dead branches leave runs of blank lines."""
    return re.sub(r"\n\s*\n", "\n\n", expanded.decode(errors="replace"))
