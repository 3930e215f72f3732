"""Edited SPIR-V assembly, in place of what the optimiser made."""

from dataclasses import replace

from halbuild.backends.declared import checked_layout
from halbuild.backends.edited import Edited
from halbuild.backends.vulkan_spirv.needs import layout_needs, with_needs
from halbuild.backends.vulkan_spirv.options import version_in
from halbuild.errors import CompileError
from halbuild.frontends.spirv import reflected
from halbuild.model.module import EntryPoint, Module
from halbuild.model.source import Dialect
from halbuild.spirv.binary import Binary, version_of
from halbuild.spirv.reflect import Reflection
from halbuild.toolchain import spirv_tools


def substituted(translated: Module, edited: Edited) -> Module:
    """The layout stays, since the optimiser drops unused bindings that a host still binds."""
    interface = translated.interface
    dialect = Dialect(version_in(interface.architecture), version_of(translated.code))
    code = spirv_tools.assemble(edited.text.encode(), edited.path, dialect)
    if (layouts := layout_needs(code, dialect)) is None:
        raise edited.error(f"invalid SPIR-V: {spirv_tools.violation(code, dialect)}")
    own, reflection = reflected(code).interface, Reflection(Binary.parse(code))
    found = {entry.name: entry for entry in own.entry_points}

    def refitted(entry: EntryPoint) -> EntryPoint:
        if not (new := found.get(entry.name)):
            raise edited.lacks(entry.name)
        assert entry.layout and new.layout
        slots = reflection.used_slots(entry.name), reflection.written_slots(entry.name)
        try:
            checked_layout(entry.layout, new.layout, *slots)
        except CompileError as error:
            hint = "to change the layout, substitute the dump of an earlier stage"
            raise edited.error(error.message, hint=hint) from None
        return replace(entry, workgroup_size=new.workgroup_size, shared_bytes=new.shared_bytes)

    interface = replace(interface, entry_points=tuple(map(refitted, interface.entry_points)))
    return Module(code, with_needs(interface, code, dialect.vulkan, layouts))
