"""What the backends that lower SPIR-V through LLVM have in common."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from halbuild.backends.spirv_configuration import configure_spirv, warn_of_frozen_sizes
from halbuild.backends.symbols import symbol_hash
from halbuild.errors import CompileError, Diagnostic, UnsupportedError
from halbuild.lowering.ir import ScalarKernel
from halbuild.lowering.ir.printer import printed
from halbuild.lowering.ir.verifier import verify
from halbuild.lowering.read import Hardware, awaits_whole_subgroups, read_kernel
from halbuild.model.job import Job
from halbuild.model.library import Configuration, DebugLevel, Optimize
from halbuild.model.module import EntryPoint, Interface, Module
from halbuild.model.source import Dialect
from halbuild.spirv.binary import Binary
from halbuild.spirv.reflect import Reflection
from halbuild.toolchain import spirv_tools

_STRIP = ("--strip-nonsemantic", "--strip-debug", "--compact-ids")

_read_ahead: dict[Hashable, ScalarKernel] = {}
"""What the last `configured` read. The same worker usually translates that module next."""


def configured(
    job: Job,
    module: Module,
    configuration: Configuration,
    debug_level: DebugLevel,
    hardware: Hardware,
    check: Callable[[ScalarKernel], None],
    *,
    jit: bool,
) -> tuple[bytes, tuple[EntryPoint, ...]]:
    """Refuse what cannot be lowered while its line is known, then forget the lines.

    Without them, an edit to a comment translates nothing. A dump keeps them, for its reader,
    and so does a checked kernel, for its errors.
    """
    reflection, entry_points = configure_spirv(module, configuration, freeze=True, jit=jit)
    if configuration.subgroup_size not in (None, hardware.subgroup_size):
        raise UnsupportedError(
            f"the kernel needs subgroups of {configuration.subgroup_size}, and the nearest size "
            f"that the target '{job.target}' has is {hardware.subgroup_size}",
            hint=f'leave the target out for this executable with `targets: ["!{job.target}"]`',
            about="subgroup_size",
        )
    if not jit:
        warn_of_frozen_sizes(job, reflection, entry_points, configuration)
    entry_points = tuple(
        replace(entry, subgroup_multiple=entry.workgroup_size[0])
        if awaits_whole_subgroups(reflection, entry, hardware.subgroup_size)
        else entry
        for entry in entry_points
    )
    code = with_lines = reflection.binary.encode()
    keeps_lines = debug_level >= 2 or job.dumping or hardware.is_checked
    if not keeps_lines and not configuration.is_retained:
        code = _stripped(code)
    # Stripping removes the calls of printf too, and those get a warning.
    source = with_lines if b"NonSemantic.DebugPrintf" in with_lines else code
    _read_ahead.clear()
    for entry in entry_points:
        with _naming_defaults(entry, configuration):
            try:
                kernel = _read(source, entry, hardware, job.target)
            except CompileError:
                read_kernel(reflection, entry, hardware, job.target)  # This error has a line.
                raise
            check(kernel)
        _read_ahead[_reading(source, entry, hardware)] = kernel
        for where in kernel.unprinted[:1]:
            message = "debugPrintfEXT prints nothing on this target"
            hint = "it prints on an `llvm-cpu` target with `checked: true`"
            location = where.location if where else None
            job.warn(Diagnostic(message, location, hint, severity="warning"))
    job.dump("spvasm", lambda: spirv_tools.disassemble(code))
    return code, entry_points


def _stripped(code: bytes) -> bytes:
    """The optimiser cannot parse every valid module. The reader must still get to judge one."""
    try:
        return spirv_tools.optimize(code, Dialect(), _STRIP)
    except CompileError:
        return code


def _reading(code: bytes, entry: EntryPoint, hardware: Hardware) -> Hashable:
    """All that a kernel depends on. The hardware has the subgroup size."""
    return code, replace(entry, subgroup_size=0), hardware


def _read(code: bytes, entry: EntryPoint, hardware: Hardware, target: str) -> ScalarKernel:
    """A kernel that was read ahead is handed out once, so that an emitter may change it."""
    known = _read_ahead.pop(_reading(code, entry, hardware), None)
    return known or read_kernel(Reflection(Binary.parse(code)), entry, hardware, target)


@contextmanager
def _naming_defaults(entry: EntryPoint, configuration: Configuration) -> Iterator[None]:
    """With `jit`, a kernel may be refused for default values that no program will use."""
    try:
        yield
    except UnsupportedError as error:
        if entry.spec_constants and not configuration.is_retained:
            hint = "if the defaults of its constants are at fault, set `specialize_defaults`"
            error.diagnostics = tuple(
                replace(each, hint="; or, ".join(filter(None, [each.hint, hint])))
                for each in error.diagnostics
            )
        raise


def retained(module: Module, configuration: Configuration, *, strip: bool) -> Module:
    """Without `strip` it keeps its lines, so that an error at run time can name one."""
    reflection, entry_points = configure_spirv(module, configuration)
    code = reflection.binary.encode()
    code = _stripped(code) if strip else code
    return Module(code, Interface("spirv", entry_points))


def kernels(
    job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel, hardware: Hardware
) -> dict[str, ScalarKernel]:
    """Each entry point of a configured module, by a symbol that no different code has."""
    built = module
    # The dump must have the symbols that the binary has.
    if debug_level < 2 and job.dumping and not hardware.is_checked:
        built = Module(_stripped(module.code), module.interface)
    unique = symbol_hash(built, optimize)
    entries = module.interface.entry_points
    read = [_read(module.code, entry, hardware, job.target) for entry in entries]
    job.dump("ir", lambda: "\n".join(map(printed, read, (entry.name for entry in entries))))
    for kernel in read:
        verify(kernel)
    return {f"kernel{index}_{unique}": kernel for index, kernel in enumerate(read)}
