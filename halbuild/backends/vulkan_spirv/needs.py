"""All that a finished module needs of a Vulkan device."""

from collections.abc import Iterator
from dataclasses import replace

from halbuild.backends.vulkan_spirv.rules import RuntimeRules
from halbuild.model.module import EntryPoint, Interface
from halbuild.model.needs import Needs
from halbuild.model.source import Dialect, Version
from halbuild.spirv.binary import Binary
from halbuild.spirv.grammar import capability_name, with_implied
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import open_constants
from halbuild.toolchain import spirv_tools
from halbuild.vulkan.matrices import matrix_shapes, matrix_types
from halbuild.vulkan.registry import vulkan_tables

_LAYOUTS = {
    "VK_KHR_relaxed_block_layout": "RelaxBlockLayout",
    "uniformBufferStandardLayout": "UniformBufferStandardLayout",
    "scalarBlockLayout": "ScalarBlockLayout",
    "workgroupMemoryExplicitLayoutScalarBlockLayout": "WorkgroupScalarBlockLayout",
}
"""What loosens the rules for offsets and strides -> the validator's option for it."""


def layout_needs(code: bytes, dialect: Dialect) -> tuple[str, ...] | None:
    """The least under which a module is valid, or None if it is invalid under any layout.

    Nothing in a module says which rules its offsets keep, so the validator is asked. Most modules
    keep the strictest, and are validated only once.
    """
    relaxed, uniform, scalar, workgroup = _LAYOUTS
    buffers: list[tuple[str, ...]] = [(), (uniform,), (scalar,)]
    if dialect.vulkan == (1, 0):
        buffers[1:2] = (relaxed,), (uniform,), (relaxed, uniform)
    for names in (*buffers, *((*each, workgroup) for each in buffers)):
        if spirv_tools.is_valid(code, dialect, [_LAYOUTS[name] for name in names]):
            return names
    return None


def with_needs(
    interface: Interface, code: bytes, vulkan: Version, layouts: tuple[str, ...]
) -> Interface:
    """The code must be valid under `layouts`."""
    tables, reflection = vulkan_tables(), Reflection(Binary.parse(code))
    rules = RuntimeRules(reflection)
    names = {*layouts, *rules.names()}
    if vulkan == (1, 1) and reflection.binary.version == (1, 4):
        names.add("VK_KHR_spirv_1_4")
    declared = map(capability_name, reflection.module.capabilities)
    requires = tuple(sorted({*interface.requires, *declared}))
    capabilities = sorted(with_implied([*requires, *rules.formatless_accesses()]))
    asked = tables.extensions_for(each[0] for each in _enablers([], reflection.module.extensions))
    for enablers in _enablers(capabilities, reflection.module.extensions):
        had = names | tables.extensions_for(names)
        if not any(name in had or tables.is_core(name, vulkan) for name in enablers):
            # A capability that two extensions share is enabled through the one that the code names.
            fitting = (name for name in enablers if tables.extensions_for([name]) <= asked)
            names.add(next(fitting, enablers[0]))
    features = set(filter(tables.is_feature, names))
    extensions = tables.extensions_for(names)
    needs = Needs(
        tuple(sorted(features)),
        tuple(sorted(name for name in extensions if not tables.is_core(name, vulkan))),
        tuple(sorted(names - features - extensions)),
        matrix_shapes(reflection, only_fixed=True),
    )
    entry_points = tuple(_with_whole_subgroups(reflection, each) for each in interface.entry_points)
    return replace(interface, entry_points=entry_points, requires=requires, needs=needs)


def _enablers(capabilities: list[str], extensions: list[str]) -> Iterator[tuple[str, ...]]:
    """A capability that Vulkan's registry lacks is in `requires`, and no device offers it. Such an
    extension is recorded under its own name, to the same end."""
    tables = vulkan_tables()
    yield from filter(None, map(tables.capabilities.get, capabilities))
    yield from (tables.spirv_extensions.get(name, (name,)) for name in extensions)


def _with_whole_subgroups(reflection: Reflection, entry: EntryPoint) -> EntryPoint:
    """A size that the host may still change is checked when the pipeline is made."""
    is_fixed = matrix_types(reflection) and open_constants(reflection.module).isdisjoint(
        reflection.workgroup_size_ids(entry.name)[:1]
    )
    return replace(entry, subgroup_multiple=entry.workgroup_size[0] if is_fixed else 0)
