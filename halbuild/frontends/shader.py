"""GLSL and HLSL."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import msgspec

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.comments import bare
from halbuild.frontends.files import MAX_INCLUDE_DEPTH, include_places, read_bytes, read_text
from halbuild.frontends.glslang_log import half_literal_warnings, may_have_lost_a_half, parse_log
from halbuild.frontends.spirv import reflected
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module, decode_interface, encode_interface
from halbuild.model.source import Dialect, Source
from halbuild.spirv.binary import Binary, without_source_text
from halbuild.spirv.reflect import Reflection
from halbuild.toolchain import shaderc, spirv_tools
from halbuild.toolchain.tools import SHADERC


def read_glsl(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    """An edit to comments or indentation alone compiles nothing."""
    shader = _Shader(job, source, dialect, debug_level)
    return shader.finish(shader.compile_bare() or shader.compile())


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


def warm_up() -> None:
    """glslang parses its built-ins on first use, which takes longer than most kernels do."""
    if SHADERC.installed():
        text, options = b"#version 450\nvoid main() {}", shaderc.Options(Dialect())
        shaderc.compile_shader(text, "warm-up", options, lambda _: ("", b""))


class _NeedsLines(Exception):
    """The result, or the compiler's message, depends on the text as the user wrote it."""


class _Includes:
    """Gives one run of the compiler its files, and notes every place where it looked."""

    def __init__(self, job: Job, source: Source, read: Callable[[str], bytes]) -> None:
        self._job = job
        self._source = source
        self._read = read
        self._too_deep = False
        self.places = {source.path}
        self.texts = {source.path: read(source.path)}

    def __call__(self, include: shaderc.Include) -> tuple[str, bytes]:
        # Once too deep, refuse all: a header that includes itself twice would never end.
        self._too_deep |= include.depth > MAX_INCLUDE_DEPTH
        if self._too_deep:
            return "", b"includes are nested more than %d deep" % MAX_INCLUDE_DEPTH
        includer = include.includer if include.quoted else None
        for path in include_places(self._source.include_dirs, include.name, includer):
            self.places.add(path)
            if self._job.read(path) is not None:  # so a new file in an earlier place is noticed
                self.texts[path] = self._read(path)
                return path, self.texts[path]
        folders = ", ".join(self._source.include_dirs) or "which is empty"
        beside = "beside this file or " if include.quoted else ""
        return "", os.fsencode(f"not found {beside}in `include_dirs` ({folders})")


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

    def compile_bare(self) -> Module | None:
        """Compile the files without their comments, unless that has been done before.

        Which files those are shows only in compiling. So the memo is asked in rounds: given the
        files known so far, it names those that such a compile read, until it names no more.
        """
        if self.options.debug_info or "__LINE__" in repr(self._source.defines):
            return None
        memoize, compiled = self._job.memoize, cache(self._compile_bare)
        known: set[str] = set()
        read = {self._source.path}
        try:
            while not read <= known:
                known |= read
                key = self._source, self.options, [(p, self._bare_digest(p)) for p in sorted(known)]
                read = set(msgspec.json.decode(memoize(("places", key), lambda: compiled()[0])))
            interface = memoize(("interface", key), lambda: compiled()[1])
            return Module(
                memoize(("code", key), lambda: compiled()[2]), decode_interface(interface)
            )
        except _NeedsLines:
            return None

    def compile(self) -> Module:
        result, includes = self._run(shaderc.compile_shader, self._as_written)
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
        for warning in self._own_warnings(code):
            self.warn(warning)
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
        self._job.dump(self._source.language, lambda: _readable(self._preprocessed()))
        self._job.dump("spvasm", lambda: spirv_tools.disassemble(module.code))
        if "preserve-bindings" not in self._source.flags:
            return module
        return Module(module.code, replace(module.interface, attributes={"preserve-bindings": "1"}))

    def _compile_bare(self) -> tuple[bytes, bytes, bytes]:
        """The places that were looked in, the interface, and the code."""
        result, includes = self._run(shaderc.compile_shader, self._without_comments)
        if result.log or not result.output or self._own_warnings(result.output):
            raise _NeedsLines
        module = reflected(result.output)
        places = msgspec.json.encode(sorted(includes.places))
        return places, encode_interface(module.interface), module.code

    def _own_warnings(self, code: bytes) -> list[Diagnostic]:
        suspect = self._source.language == "glsl" and may_have_lost_a_half(code)
        return (
            list(half_literal_warnings(self._preprocessed(), self._source.path)) if suspect else []
        )

    def _preprocessed(self) -> bytes:
        """Not fit to compile: shaderc preprocesses every text as if it were a vertex shader."""
        return self._run(shaderc.preprocess, self._as_written)[0].output or b""

    def _run(
        self, function: Callable[..., shaderc.Result], read: Callable[[str], bytes]
    ) -> tuple[shaderc.Result, _Includes]:
        includes, path = _Includes(self._job, self._source, read), self._source.path
        return function(includes.texts[path], path, self.options, includes), includes

    def _as_written(self, path: str) -> bytes:
        return read_text(self._job, path)

    def _without_comments(self, path: str) -> bytes:
        if not (stripped := bare(read_bytes(self._job, path))):
            raise _NeedsLines
        return stripped.text

    def _bare_digest(self, path: str) -> str | None:
        if (data := self._job.read(path)) is None:
            return None
        return stripped.digest if (stripped := bare(data)) else ""


def _readable(expanded: bytes) -> str:
    """Comments and dead branches leave runs of blank lines."""
    return re.sub(r"\n\s*\n", "\n\n", expanded.decode(errors="replace"))
