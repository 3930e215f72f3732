"""What the backends that lower SPIR-V through LLVM have in common."""

from collections.abc import Callable

from halbuild.backends.spirv_configuration import configure_spirv, warn_of_frozen_sizes
from halbuild.backends.symbols import symbol_hash
from halbuild.errors import CompileError, Diagnostic
from halbuild.lowering.ir import ScalarKernel
from halbuild.lowering.ir.printer import printed
from halbuild.lowering.ir.verifier import verify
from halbuild.lowering.read import Hardware, read_kernel
from halbuild.model.job import Job
from halbuild.model.library import Configuration, DebugLevel, Optimize
from halbuild.model.module import EntryPoint, Module
from halbuild.model.source import Dialect
from halbuild.spirv.binary import Binary
from halbuild.spirv.reflect import Reflection
from halbuild.toolchain import spirv_tools

_STRIP = ("--strip-nonsemantic", "--strip-debug", "--compact-ids")


def configured(
    job: Job,
    module: Module,
    configuration: Configuration,
    debug_level: DebugLevel,
    hardware: Hardware,
    check: Callable[[ScalarKernel], None],
) -> tuple[bytes, tuple[EntryPoint, ...]]:
    """Refuse what cannot be lowered while its line is known, then forget the lines.

    Without them, an edit to a comment translates nothing. A dump keeps them, for its reader,
    and so does a checked kernel, for its errors.
    """
    if (size := configuration.subgroup_size) and size != hardware.subgroup_size:
        raise unmet_subgroup_size(job, size, str(hardware.subgroup_size))
    reflection, entry_points = configure_spirv(module, configuration, freeze=True)
    warn_of_frozen_sizes(job, reflection, entry_points)
    for entry in entry_points:
        check(kernel := read_kernel(reflection, entry, hardware, job.target))
        for where in kernel.unprinted[:1]:
            message = "debugPrintfEXT prints nothing on this target"
            hint = "it prints on an `llvm-cpu` target with `checked: true`"
            location = where.location if where else None
            job.warn(Diagnostic(message, location, hint, severity="warning"))
    code = reflection.binary.encode()
    if debug_level < 2 and not job.dumping and not hardware.is_checked:
        code = spirv_tools.optimize(code, Dialect(), _STRIP)
    job.dump("spvasm", lambda: spirv_tools.disassemble(code))
    return code, entry_points


def unmet_subgroup_size(job: Job, size: int, offered: str) -> CompileError:
    return CompileError(
        f"the kernel needs subgroups of {size}, and those of the target '{job.target}' have "
        f"{offered}",
        hint=f'leave the target out for this executable with `targets: ["!{job.target}"]`',
        about="subgroup_size",
    )


def kernels(
    job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel, hardware: Hardware
) -> dict[str, ScalarKernel]:
    """Each entry point of a configured module, by a symbol that no different code has."""
    reflection = Reflection(Binary.parse(module.code))
    built = module
    # The dump must have the symbols that the binary has.
    if debug_level < 2 and job.dumping and not hardware.is_checked:
        built = Module(spirv_tools.optimize(module.code, Dialect(), _STRIP), module.interface)
    unique = symbol_hash(built, optimize)
    entries = module.interface.entry_points
    read = [read_kernel(reflection, entry, hardware, job.target) for entry in entries]
    job.dump("ir", lambda: "\n".join(map(printed, read, (entry.name for entry in entries))))
    for kernel in read:
        verify(kernel)
    return {f"kernel{index}_{unique}": kernel for index, kernel in enumerate(read)}
