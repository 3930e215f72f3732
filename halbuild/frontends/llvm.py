"""LLVM IR, as text or as bitcode, written for the CPU kernel ABI."""

import re

from halbuild.errors import CompileError, Location
from halbuild.frontends.files import read_bytes, read_text
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import EntryPoint, Interface, Module
from halbuild.model.source import Dialect, Source
from halbuild.toolchain import llvm

KERNEL_TYPE = "void (ptr, i32, i32, i32)"

_PARSE_ERROR = re.compile(r"<string>:(\d+):(\d+): error: (.*)")


def read_assembly(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    return module_of(job, source, read_text(job, source.path).decode(errors="replace"))


def read_bitcode(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    return module_of(job, source, read_bytes(job, source.path))


def parsed(code: str | bytes, path: str) -> llvm.IrModule:
    try:
        return llvm.parse(code)
    except RuntimeError as error:
        if found := _PARSE_ERROR.search(str(error)):
            where = Location(path, int(found[1]), int(found[2]))
            raise CompileError(found[3], where) from None
        raise CompileError(f"invalid LLVM IR: {error}".strip(), Location(path)) from None


def module_of(job: Job, source: Source, code: str | bytes) -> Module:
    """Every function that other modules could call, and has a kernel's type, is an entry point."""
    module = parsed(code, source.path)
    kernels = sorted(
        function.name
        for function in llvm.public_definitions(module)
        if str(function.global_value_type) == KERNEL_TYPE
    )
    if not kernels:
        raise CompileError(
            "the file defines no kernel",
            Location(source.path),
            hint="a kernel is a public function that takes a pointer to the dispatch and three "
            f"32-bit workgroup ids: {KERNEL_TYPE}",
        )
    job.dump("ll", lambda: str(module))
    return Module(module.as_bitcode(), Interface("llvm", tuple(map(EntryPoint, kernels))))
