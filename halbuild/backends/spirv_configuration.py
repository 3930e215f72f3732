"""The part of `configure` that is the same for every backend that takes SPIR-V."""

from dataclasses import replace

from halbuild.backends.declared import checked_layout, exported
from halbuild.errors import CompileError
from halbuild.model.library import Configuration, Declared
from halbuild.model.module import EntryPoint, Module
from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import Decoration
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import specialize


def configure_spirv(
    module: Module, configuration: Configuration
) -> tuple[Reflection, tuple[EntryPoint, ...]]:
    """The specialised module, and an entry point for each export with its final layout."""
    reflection = Reflection(Binary.parse(module.code))
    entry_points = module.interface.entry_points
    values = dict(configuration.specialize)
    spec_ids = reflection.module.decorated(Decoration.SpecId)
    for entry, declared in exported(entry_points, configuration):
        ids = reflection.workgroup_size_ids(entry.name)
        for id, extent in zip(ids, declared.workgroup_size or (), strict=False):
            if id in spec_ids:
                values.setdefault(str(spec_ids[id]), str(extent))
    if (binary := specialize(reflection, values)) is not reflection.binary:
        reflection = Reflection(binary)
        entry_points = reflection.entry_points()
    pairs = exported(entry_points, configuration)
    return reflection, tuple(_as_declared(reflection, *pair) for pair in pairs)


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
