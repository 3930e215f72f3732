"""The part of `configure` that is the same for every backend that takes SPIR-V."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from halbuild.backends.declared import checked_layout, exported
from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.spirv import taken_as_valid
from halbuild.model.job import Job
from halbuild.model.library import Configuration, Declared
from halbuild.model.module import EntryPoint, Module
from halbuild.model.source import Dialect
from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import Decoration
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import by_spec_id, folded, open_constants, specialize
from halbuild.toolchain import spirv_tools


def configure_spirv(
    module: Module, configuration: Configuration, *, freeze: bool = False
) -> tuple[Reflection, tuple[EntryPoint, ...]]:
    """The specialised module, and an entry point for each export with its final layout.

    A target that cannot specialise at run time asks to `freeze` the other constants at their
    defaults. Its module is then sure to be valid. Any other target's is no less valid than it was.
    """
    with taken_as_valid(module.code):
        source = reflection = Reflection(Binary.parse(module.code))
        entry_points = module.interface.entry_points
        if values := _values(source, entry_points, configuration):
            reflection = Reflection(specialize(source, values))
            entry_points = reflection.entry_points()
        pairs = exported(entry_points, configuration)
        chosen = [_as_declared(reflection, *pair) for pair in pairs]
        if freeze or values:
            _validate(source.binary, folded(reflection, with_defaults=freeze), freeze)
    return reflection, tuple(replace(e, spec_constants=()) if freeze else e for e in chosen)


def warn_of_frozen_sizes(job: Job, reflection: Reflection, entries: Iterable[EntryPoint]) -> None:
    """1 is what `local_size_x_id` gives when the source names no size, and is seldom meant."""
    unsettled = open_constants(reflection.module)
    for entry in entries:
        ids = reflection.workgroup_size_ids(entry.name)
        extents = zip("xyz", ids, entry.workgroup_size, strict=False)
        if frozen := [axis for axis, id, extent in extents if id in unsettled and extent == 1]:
            message = (
                f"the workgroup size along {', '.join(frozen)} is left to the host, but only "
                "Vulkan can set it at run time, so here it is frozen at 1"
            )
            hint = "set it with `workgroup_size` or `specialize`"
            job.warn(Diagnostic(message, hint=hint, about="specialize source", severity="warning"))


def _values(
    reflection: Reflection, entry_points: Sequence[EntryPoint], configuration: Configuration
) -> dict[str, str]:
    """Those of `specialize`, and those that a declared `workgroup_size` implies."""
    values = dict(configuration.specialize)
    spec_ids = reflection.module.decorated(Decoration.SpecId)
    for entry, declared in exported(entry_points, configuration):
        ids = reflection.workgroup_size_ids(entry.name)
        for id, extent in zip(ids, declared.workgroup_size or (), strict=False):
            if id in spec_ids:
                values.setdefault(str(spec_ids[id]), str(extent))
    return by_spec_id(reflection.module, values)


def _validate(source: Binary, settled: Binary, freeze: bool) -> None:
    def violation(binary: Binary) -> str | None:
        return spirv_tools.violation(binary.encode(), Dialect(), any_bit_width=True)

    if not (broken := violation(settled)):
        return
    if not (own := violation(source)):
        hint = "a block is laid out for its arrays' default lengths, so only its last may grow"
        raise CompileError(
            f"with these specialisation constants, the kernel breaks a rule of Vulkan: {broken}",
            hint=hint if re.search("overlaps|stride", broken) else "",
            about="specialize workgroup_size source",
        )
    if freeze:  # For Vulkan, the optimiser may yet remove the code at fault.
        raise CompileError(f"the kernel breaks a rule of Vulkan: {own}", about="source")


def _as_declared(reflection: Reflection, entry: EntryPoint, declared: Declared) -> EntryPoint:
    if 0 in entry.workgroup_size:
        raise CompileError("the workgroup size cannot be 0", about="specialize source")
    if declared.workgroup_size not in (None, entry.workgroup_size):
        raise CompileError(
            f"the kernel's workgroup size is {list(entry.workgroup_size)}, "
            f"not {list(declared.workgroup_size or ())}",
            hint="a spec can set only a size that the kernel leaves open, with local_size_x_id",
            about="workgroup_size exports",
        )
    if declared.layout is None:
        return entry
    assert entry.layout
    slots = reflection.used_slots(entry.name), reflection.written_slots(entry.name)
    return replace(entry, layout=checked_layout(declared.layout, entry.layout, *slots))
