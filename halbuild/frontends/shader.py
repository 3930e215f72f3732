"""GLSL, and the runs of glslang that HLSL needs too."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal

from msgspec import structs

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends import preamble
from halbuild.frontends.files import MAX_INCLUDE_DEPTH, include_places, read_text
from halbuild.frontends.glslang_log import parse_log
from halbuild.frontends.spirv import reflected
from halbuild.host.start_up import starting_up
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module
from halbuild.model.source import Dialect, Source
from halbuild.model.views import without_comments
from halbuild.spirv.binary import Binary, without_source_text
from halbuild.toolchain import shaderc, spirv_tools
from halbuild.toolchain.tools import SHADERC

_View = Literal["", "code"]

_GAP = rb"(?:[ \t]|/\*[^\n]*?\*/)*+"
_VERSION = re.compile(
    rb"((?:\s|//[^\n]*|/\*(?s:.*?)\*/)*+)(#%bversion%b(\d+)%b([a-z]*))" % (_GAP, _GAP, _GAP)
)
_PRAGMA_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def read_glsl(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    shader = Shader(job, source, dialect, debug_level)
    return as_module(shader.compile_without_comments() or shader.compile(), source)


def as_module(code: bytes, source: Source) -> Module:
    module = reflected(code)
    if "preserve-bindings" not in source.flags:
        return module
    return Module(module.code, replace(module.interface, attributes={"preserve-bindings": "1"}))


def dump(job: Job, source: Source, dialect: Dialect, level: DebugLevel, module: Module) -> None:
    expanded = (Shader(job, source, dialect, level).preprocessed() or b"").decode(errors="replace")
    job.dump(source.language, lambda: _without_gaps(expanded))
    job.dump("spvasm", lambda: spirv_tools.disassemble(module.code))


def _without_gaps(text: str) -> str:
    """Comments and dead branches leave runs of blank lines. After a long one comes the line's
    number. That is a comment, since `#line` would misplace the errors of an edited dump."""
    kept: list[str] = []
    number, blanks = 1, 0
    # shaderc starts HLSL that has includes with a line number that is one too low.
    for line in re.sub(r"\A(#extension .*\n#line) 0 ", r"\1 1 ", text).split("\n"):
        if not line.strip():
            blanks += 1
            continue
        number += blanks
        moved = re.match(r"#line (\d+)", line)
        if blanks > 2:
            kept += [""] if moved else ["", f"// line {number}"]
        else:
            kept += [""] * blanks
        kept.append(line)
        number, blanks = int(moved[1]) if moved else number + 1, 0
    return "\n".join([*kept, ""])


def warm_up() -> None:
    if SHADERC.installed():
        _parse_built_ins(b"#version 450 ", False)


@cache
@starting_up()
def _parse_built_ins(version: bytes, hlsl: bool) -> None:
    """glslang does so on the first use of each version, which takes longer than most kernels do."""
    text, options = version + b"\nvoid main() {}", shaderc.Options(Dialect(), hlsl=hlsl)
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
        self._preamble = preamble.path_for(source)

    def __call__(self, include: shaderc.Include) -> tuple[str, bytes]:
        # Once too deep, refuse all: a header that includes itself twice would never end.
        self._too_deep |= include.depth > MAX_INCLUDE_DEPTH
        if self._too_deep:
            return "", b"includes are nested more than %d deep" % MAX_INCLUDE_DEPTH
        if self._source.preamble and include.name == preamble.NAME:
            self.texts[self._preamble] = preamble.text_of(self._source)
            return self._preamble, self.texts[self._preamble]
        includer = include.includer if include.quoted else None
        for path in include_places(self._source.include_dirs, include.name, includer):
            # A place with no file is an input too, so a new file there is noticed.
            if self._job.read(path, self._view) is not None:
                return path, self._included(path)
        folders = ", ".join(self._source.include_dirs) or "which is empty"
        beside = "beside this file or " if include.quoted else ""
        return "", os.fsencode(f"not found {beside}in `include_dirs` ({folders})")

    def _included(self, path: str) -> bytes:
        """HLSL has `#pragma once`, which glslang does not implement."""
        text = self._read(path)
        once = self._source.language == "hlsl" and _PRAGMA_ONCE.search(
            without_comments(text) or text
        )
        if once and posixpath.normpath(path) in map(posixpath.normpath, self.texts):
            return b""
        self.texts[path] = text
        return text

    def _read(self, path: str) -> bytes:
        if not self._view:
            # glslang does not take these for white space, and they go when the comments do.
            return read_text(self._job, path).replace(b"\f", b" ").replace(b"\v", b" ")
        data = self._job.read(path, "code")
        if data is None or (code := without_comments(data)) is None:
            raise _NeedsLines
        return code


class Shader:
    def __init__(self, job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> None:
        self._job = job
        self._source = source
        self._debug_level = debug_level
        self._options = shaderc.Options(
            dialect,
            hlsl=source.language == "hlsl",
            entry_point=source.entry_point or "main",
            defines=source.defines,
            flags=source.flags,
            debug_info=debug_level >= 2 or dialect.line_info,
        )
        self.texts: dict[str, bytes] = {}
        """The files that the compiler has read, by the paths that its messages use."""

    def compile_without_comments(self) -> bytes | None:
        """Then the task does not depend on comments or indentation. None if the compiler has
        anything to say, since its message must have the right line."""
        if (
            self._options.debug_info
            or "__LINE__" in repr(self._source.defines) + self._source.preamble
        ):
            return None
        try:
            result = self._run(shaderc.compile_shader, "code")
        except _NeedsLines:
            return None
        return None if result.log else result.output

    def compile(self, text: bytes | None = None) -> bytes:
        """A `text` that has been preprocessed is compiled in place of the source's."""
        result = self._run(shaderc.compile_shader, "", text)
        diagnostics = [preamble.located(d, self._source) for d in parse_log(result.log, self.texts)]
        if not (code := result.output):
            raise CompileError.of(diagnostics or [Diagnostic(result.log.strip(), about="source")])
        for warning in diagnostics:
            self._job.warn(warning)
        if self._options.debug_info and self._debug_level < 3:
            code = without_source_text(Binary.parse(code)).encode()
        return code

    def warn(self, warning: Diagnostic) -> None:
        if "no-warnings" in self._source.flags:
            return
        if "warnings-as-errors" in self._source.flags:
            raise CompileError.of([replace(warning, severity="error")])
        self._job.warn(replace(warning, severity="warning"))

    def preprocessed(self) -> bytes | None:
        """GLSL's cannot be compiled, since shaderc preprocesses every text as a vertex shader."""
        return self._run(shaderc.preprocess, "").output

    def _run(
        self, function: Callable[..., shaderc.CompileResult], view: _View, text: bytes | None = None
    ) -> shaderc.CompileResult:
        includes, path = _Includes(self._job, self._source, view), self._source.path
        options = structs.replace(self._options, defines=()) if text else self._options
        text = text or _with_preamble(_with_version_first(includes.texts[path]), self._source)
        found = _VERSION.match(text)
        version = b"#version %b %b" % found.group(3, 4) if found else b""
        _parse_built_ins(version, options.hlsl)
        result = function(text, path, options, includes)
        self.texts |= includes.texts
        return result


def _with_preamble(text: bytes, source: Source) -> bytes:
    """The preamble is included, so that its lines are counted apart from the source's."""
    if not source.preamble:
        return text
    found = _VERSION.match(text)
    end = found.end() if found else 0
    head = text[:end] if found else preamble.version_of(source)
    line = 1 + text.count(b"\n", 0, end)
    return b'%b\n#include "%b"\n#line %d\n%b' % (head, preamble.NAME.encode(), line, text[end:])


def _with_version_first(text: bytes) -> bytes:
    """glslang takes no comment inside `#version`, and for ES nothing before it. Such a shader
    compiles without its comments, so it must also compile with them."""
    found = _VERSION.match(text)
    if not found or not (b"/*" in found[2] or (found[4] == b"es" and found[1].strip(b" \t"))):
        return text
    return b"#version %b %b\n#line 1\n%b%b" % (found[3], found[4], found[1], text[found.end() :])
