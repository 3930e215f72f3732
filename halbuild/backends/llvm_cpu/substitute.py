"""Edited IR or assembly, in place of what the optimiser made."""

from halbuild.backends.edited import Edited
from halbuild.backends.llvm_cpu.options import machine_of
from halbuild.frontends.llvm import parsed
from halbuild.model.job import Job
from halbuild.model.library import Optimize
from halbuild.model.module import Module
from halbuild.toolchain import clang, llvm


def substituted(job: Job, translated: Module, edited: Edited, optimize: Optimize) -> Module:
    """IR goes straight to code generation: the optimiser might undo the edit."""
    edited, interface = edited.with_own_symbols(translated.interface)
    machine = machine_of(interface)
    if edited.extension == "s":
        return Module(clang.assemble(edited.text, edited.path, clang.flags_for(machine)), interface)
    ir = parsed(edited.text, edited.path)
    defined = {value.name for value in llvm.public_definitions(ir)}
    for entry in interface.entry_points:
        if entry.name not in defined:
            raise edited.lacks(entry.name)
    llvm.retarget(ir, machine)
    job.dump("s", lambda: llvm.assembly(ir, machine, optimize))
    return Module(llvm.object_code(ir, machine, optimize), interface)
