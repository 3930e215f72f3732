"""Edited IR or PTX, in place of what the optimiser made."""

import re

from halbuild.backends.cuda import ptx
from halbuild.backends.cuda.options import machine_for
from halbuild.backends.edited import Edited
from halbuild.frontends.llvm import parsed
from halbuild.model.job import Job
from halbuild.model.library import Optimize
from halbuild.model.module import Module
from halbuild.toolchain import llvm

_NEXT_MODULE = re.compile(r"^(?=; ModuleID = )", re.MULTILINE)
_ENTRY = re.compile(r"^[^/\n]*\.entry\s+(\w+)", re.MULTILINE)


def substituted(job: Job, translated: Module, edited: Edited, optimize: Optimize) -> Module:
    """Only a driver can check PTX's instructions. This checks what linking relies on."""
    edited, interface = edited.with_own_symbols(translated.interface)
    code = edited.text
    if edited.extension == "ll":
        code = _generated(edited, machine_for(interface.architecture), optimize)
        job.dump("ptx", lambda: code)
    if ptx.directives(code) != (wanted := ptx.directives(translated.code.decode())):
        hint = "the kernels of one module share these lines"
        raise edited.error(f"the PTX must begin with: {', '.join(wanted)}", hint=hint)
    for entry in interface.entry_points:
        if entry.name not in _ENTRY.findall(code):
            raise edited.lacks(entry.name)
    return Module(code.encode(), interface)


def _generated(edited: Edited, machine: llvm.Machine, optimize: Optimize) -> str:
    """The dump has a module for each kernel, one after another."""
    texts, lines_before = [], 0
    for piece in _NEXT_MODULE.split(edited.text):
        if "define " in piece:
            ir = parsed("\n" * lines_before + piece, edited.path)
            llvm.retarget(ir, machine)
            texts.append(llvm.assembly(ir, machine, optimize))
        lines_before += piece.count("\n")
    if not texts:
        raise edited.error("the file defines no function")
    return ptx.with_explicit_truncations(ptx.joined(texts))
