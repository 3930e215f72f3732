"""The part of `halbuild.vulkan.registry` that a module uses, as C tables for `describe_vulkan`."""

from collections.abc import Iterable, Iterator, Sequence

from halbuild.embed.text import braced, string
from halbuild.model.needs import MatrixShape
from halbuild.package.manifest import Variant
from halbuild.spirv.grammar import with_implied
from halbuild.vulkan.registry import vulkan_tables
from halbuild.vulkan.requirements import SIZE_CONTROL, required_names

_READ_BY_NAME = (
    "subgroupSize",
    "minSubgroupSize",
    "maxSubgroupSize",
    "maxComputeWorkgroupSubgroups",
    "requiredSubgroupSizeStages",
    SIZE_CONTROL,
    "VK_EXT_subgroup_size_control",
    "cooperativeMatrixFlexibleDimensions",
)
"""The first names of every table, in the order of the enum in vulkan.h."""

_NEVER = 99
"""The minor version from which an extension that is in no version comes without asking."""
_ANY_TYPE = -1


def need_rows(variant: Variant) -> list[str]:
    """The variant's `halbuild_need`s.

    A device that is written out by hand lists capabilities, and features that no capability
    names. Whatever must be on for those is implied.
    """
    tables = vulkan_tables()
    enablers = [n for c in with_implied(variant.requires) for n in tables.capabilities.get(c, ())]
    implied = {*enablers, *tables.extensions_for([*enablers, *variant.device_features])}
    rows = [braced(string(str(shape)), "NULL", 1) for shape in variant.matrix_shapes]
    for name in required_names(variant):
        core = tables.core_version(name)
        architecture = string("vulkan{}.{}".format(*core)) if core else "NULL"
        rows.append(braced(string(name), architecture, int(name in implied)))
    return rows


def describing_tables(variants: Sequence[Variant]) -> dict[str, object]:
    """What fills the placeholders of vulkan.h."""
    tables = vulkan_tables()
    capabilities = sorted({name for variant in variants for name in variant.requires})
    shapes = sorted({shape for variant in variants for shape in variant.matrix_shapes})
    names = [*dict.fromkeys([*_asked_of(variants), *capabilities, *map(str, shapes)])]
    always = {*map(str, shapes), *(c for c in capabilities if tables.capabilities.get(c) == ())}

    def since(name: str) -> int:
        return 0 if name in always else (tables.core_version(name) or (1, _NEVER))[1]

    enablers = [
        braced(names.index(enabler), names.index(capability))
        for capability in capabilities
        for enabler in tables.capabilities.get(capability, ())
    ]
    return {
        "count": len(names),
        "names": _lines(braced(string(name), since(name)) for name in names),
        "members": _lines(_member_rows(names)),
        "enablers": _lines(enablers),
        "shapes": _lines(map(_shape_row, shapes)),
    }


def opening_tables(variants: Sequence[Variant]) -> dict[str, str]:
    """The features, properties and extensions with which a C program's device is opened."""
    tables = vulkan_tables()
    features = {SIZE_CONTROL, *(name for variant in variants for name in variant.device_features)}
    if "vulkanMemoryModel" in features:  # With it on, every ordinary atomic needs this too.
        features.add("vulkanMemoryModelDeviceScope")
    properties = {name for name in _asked_of(variants) if not tables.is_feature(name)}
    members = []
    for index, name in enumerate(sorted((features | properties) & tables.members.keys())):
        for type, offset in tables.members[name].offsets.items():
            struct = tables.structs[type]
            since, extension = (struct.core or (1, _NEVER))[1], string(struct.extension)
            row = index, type, offset, struct.bytes, int(struct.has_features), since, extension
            members.append(f"/* {name} */ {braced(*row)}")
    needed = [*features, *(name for variant in variants for name in variant.device_extensions)]
    # A device that lists the portability subset must have it enabled.
    extensions = sorted({*tables.extensions_for(needed), "VK_KHR_portability_subset"})
    rows = (braced(string(n), (tables.core_version(n) or (1, _NEVER))[1]) for n in extensions)
    return {"members": _lines(members), "extensions": _lines(rows)}


def _asked_of(variants: Sequence[Variant]) -> list[str]:
    """The features, properties and extensions that decide whether a device runs these variants."""
    enablers = vulkan_tables().capabilities
    wanted = {name for variant in variants for name in required_names(variant)}
    wanted.update(n for v in variants for each in v.requires for n in enablers.get(each, ()))
    return [*_READ_BY_NAME, *sorted(wanted)]


def _member_rows(names: Sequence[str]) -> Iterator[str]:
    """Types and offsets are numbers, so that the user's Vulkan headers may be older."""
    tables = vulkan_tables()
    for index, name in enumerate(names):
        if member := tables.members.get(name):
            for type, offset in member.offsets.items():
                yield braced(type, offset, f"{member.mask:#x}", member.flip, index)
    for type, struct in tables.structs.items():
        if struct.has_features:
            shown = sorted(tables.extensions_for([struct.extension]).intersection(names))
            yield from (braced(type, 0, 0, 1, names.index(name)) for name in shown)


def _shape_row(shape: MatrixShape) -> str:
    numbers = vulkan_tables().component_types
    types = (shape.a, shape.b, shape.c, shape.result)
    # A type that the registry lacks gets a number that no device gives.
    codes = (numbers.get(name, _ANY_TYPE - 1) if name else _ANY_TYPE for name in types)
    extents = shape.m, shape.n, shape.k
    return braced(string(str(shape)), *extents, *codes, int(shape.saturating), shape.scope)


def _lines(rows: Iterable[str]) -> str:
    return "".join(f"    {row},\n" for row in rows)
