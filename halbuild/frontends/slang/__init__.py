"""Slang, compiled as slangc would, but for the optimiser, which `translate` runs."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from halbuild.errors import CompileError, Diagnostic, suggest
from halbuild.frontends import preamble
from halbuild.frontends.files import read_bytes, read_text
from halbuild.frontends.shader import as_module
from halbuild.frontends.slang.listing import as_lines
from halbuild.frontends.slang.log import parse_slang_log
from halbuild.frontends.slang.rewrite import (
    with_one_push_block,
    with_size_as_built_in,
    with_texts,
    with_users_names,
)
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import WRITTEN_FOR, Module
from halbuild.model.source import SLANG_OPTIONS, Dialect, Source
from halbuild.spirv.binary import Binary
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import ExecutionModel
from halbuild.toolchain import spirv_tools
from halbuild.toolchain.slang import SlangRequest, compile_slang, preprocess_slang

_ALWAYS = (
    *("-target", "spirv", "-O0", "-enable-machine-readable-diagnostics"),
    "-fvk-use-entrypoint-name",
    # An unused buffer keeps its place in the layout, as in GLSL.
    "-preserve-params",
    # These warn of SPIR-V before 1.3, and of capabilities beyond the profile. Targets check both.
    *("-warnings-disable", "50011,41012"),
)


def read_slang(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    compiler = _SlangCompiler(job, source, dialect, debug_level)
    binary = with_users_names(with_one_push_block(compiler.kernels()))
    for warning in compiler.warnings:
        job.warn(warning)
    if dialect.vulkan < (1, 3):
        binary = with_size_as_built_in(binary)
    if debug_level == 3:
        binary = with_texts(binary, compiler.texts)
    module = as_module(binary.encode(), source)
    sizes = {f"{WRITTEN_FOR}{name}": str(size) for name, size in compiler.wave_sizes.items()}
    attributes = module.interface.attributes | sizes
    return Module(module.code, replace(module.interface, attributes=attributes))


def dump(job: Job, source: Source, dialect: Dialect, level: DebugLevel, module: Module) -> None:
    job.dump("slang", _SlangCompiler(job, source, dialect, level).preprocessed)
    job.dump("spvasm", lambda: spirv_tools.disassemble(module.code))


class _SlangCompiler:
    def __init__(self, job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> None:
        self._job, self._source = job, source
        self.texts: dict[str, str] = {}
        self.warnings: list[Diagnostic] = []
        self.wave_sizes: dict[str, int] = {}
        arguments = [*_ALWAYS, "-profile", "spirv_{}_{}".format(*dialect.spirv)]
        if debug_level >= 2 or dialect.line_info:
            arguments.append("-g1")
        if "row-major" not in source.flags:  # The library's default is not slangc's.
            arguments.append("-matrix-layout-column-major")
        for flag in source.flags:
            arguments += SLANG_OPTIONS.get(flag, ())
        for letter, shift in vars(source.register_shifts).items() if source.register_shifts else ():
            arguments += [f"-fvk-{letter}-shift", str(shift), "all"] if shift else []
        self._arguments = tuple(arguments)

    def kernels(self) -> Binary:
        """The module, with the entry points that the spec names, or else with all compute ones."""
        if first := self._source.entry_point:
            return self._named(tuple(dict.fromkeys([first, *self._source.more_entry_points])))
        binary, kernels = self._found()
        if not binary or not kernels:
            raise CompileError(
                "the source has no compute entry point",
                hint='put `[shader("compute")]` and `[numthreads(X, Y, Z)]` before a function',
                about="source",
            )
        has_other_stages = len(kernels) < len(Declarations(binary).entries)
        return self._compile(kernels) if has_other_stages else binary

    def preprocessed(self) -> str:
        return as_lines(preprocess_slang(self._request(()), self._read))

    def _found(self) -> tuple[Binary | None, tuple[str, ...]]:
        """The module with the entry points of all stages, and the names of the compute ones."""
        try:
            binary = self._compile(())
        except CompileError as error:
            if "contains no exported symbols" in error.message:
                return None, ()
            raise
        entries = Declarations(binary).entries
        return binary, tuple(e.name for e in entries if e.model == ExecutionModel.GLCompute)

    def _named(self, names: tuple[str, ...]) -> Binary:
        try:
            return self._compile(names)
        except CompileError as error:
            # Slang takes a misspelt entry point for an undefined identifier that is in no file.
            errors = [each for each in error.diagnostics if each.severity == "error"]
            found = re.fullmatch("undefined identifier '(.*)'", errors[0].message)
            if not found or errors[0].where or found[1] not in names:
                raise
        known: tuple[str, ...] = ()
        with suppress(CompileError):
            known = self._found()[1]
        message = f"the source has no entry point '{found[1]}'"
        raise CompileError(message, hint=suggest(found[1], known), about="entry_point exports")

    def _request(self, entry_points: tuple[str, ...]) -> SlangRequest:
        path, folders = self._source.path, self._source.include_dirs
        defines = tuple((name, value) for name, value in self._source.defines if "(" not in name)
        return SlangRequest(path, self._arguments, defines, folders, entry_points)

    def _compile(self, entry_points: tuple[str, ...]) -> Binary:
        source = self._source
        read_bytes(self._job, source.path)
        result = compile_slang(self._request(entry_points), self._read)
        diagnostics = [preamble.located(d, source) for d in parse_slang_log(result.log, self.texts)]
        if "no-warnings" in source.flags:
            diagnostics = [each for each in diagnostics if each.severity == "error"]
        if "warnings-as-errors" in source.flags:
            diagnostics = [replace(each, severity="error") for each in diagnostics]
        if any(each.severity == "error" for each in diagnostics):
            raise CompileError.of(diagnostics)
        if not result.code:
            raise CompileError(f"Slang made no code\n{result.log}".strip(), about="source")
        self.warnings, self.wave_sizes = diagnostics, result.wave_sizes
        return Binary.parse(result.code)

    def _read(self, path: str) -> bytes | None:
        """A place with no file is an input too, so a new file there is noticed."""
        source, wanted = self._source, PurePosixPath(path)
        if source.preamble and wanted == PurePosixPath(preamble.path_for(source)):
            self.texts[preamble.path_for(source)] = source.preamble
            return preamble.text_of(source)
        if path.endswith(".slang-module"):
            # Slang would prefer a precompiled module to its source, however old it is.
            has_source = self._job.read(path.removesuffix("-module")) is not None
            return None if has_source else self._job.read(path)
        if self._job.read(path) is None:
            return None
        self.texts[path] = read_text(self._job, path).decode(errors="replace")
        added = self._macros()
        if source.preamble and wanted == PurePosixPath(source.path):
            added += f'#include "{preamble.NAME}"\n'
        return ((added and f"{added}#line 1\n") + self.texts[path]).encode()

    def _macros(self) -> str:
        """Slang's defines take no parameters, and a module sees no macro of its importer."""
        return "".join(
            f"#ifndef {name.partition('(')[0]}\n#define {name} {value}\n#endif\n"
            for name, value in self._source.defines
            if "(" in name
        )
