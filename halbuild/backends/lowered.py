"""What the backends that lower SPIR-V through LLVM have in common."""

from collections.abc import Callable, Iterator

from halbuild.backends.spirv_configuration import configure_spirv
from halbuild.lowering.ir import Kernel
from halbuild.lowering.read import Device, read_kernel
from halbuild.model.action import digest_of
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
    device: Device,
    check: Callable[[Kernel], None],
) -> tuple[bytes, tuple[EntryPoint, ...]]:
    """Refuse what cannot be lowered while its line is known, then forget the lines.

    Without them, an edit to a comment translates nothing.
    """
    reflection, entry_points = configure_spirv(module, configuration)
    for entry in entry_points:
        check(read_kernel(reflection, entry, device, job.target))
    code = reflection.binary.encode()
    if debug_level < 2 and not job.dumping:
        code = spirv_tools.optimize(code, Dialect(), _STRIP)
    job.dump("spvasm", lambda: spirv_tools.disassemble(code))
    return code, entry_points


def kernels(
    job: Job, module: Module, optimize: Optimize, device: Device
) -> Iterator[tuple[str, Kernel]]:
    """Each entry point of a configured module, and a symbol that no different code has."""
    reflection = Reflection(Binary.parse(module.code))
    unique = digest_of(module.code + repr((module.interface, optimize)).encode())[:16]
    for index, entry in enumerate(module.interface.entry_points):
        yield f"kernel{index}_{unique}", read_kernel(reflection, entry, device, job.target)
