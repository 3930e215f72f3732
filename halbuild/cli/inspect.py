"""Show a package's executables, layouts, functions and constants."""

import argparse
from collections.abc import Iterator, Mapping

import msgspec

from halbuild.errors import counted
from halbuild.model.layout import Binding
from halbuild.package import listing
from halbuild.package.archive import Package
from halbuild.package.manifest import MANIFEST, Export, Manifest, Variant

EXAMPLE = "halbuild inspect build/imaging.halpkg"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("package", metavar="PKG")
    parser.add_argument("--json", action="store_true", help="print the manifest")


def run(arguments: argparse.Namespace) -> int:
    with Package(arguments.package) as package:
        if arguments.json:
            print(msgspec.json.format(package.read(MANIFEST)).decode())
        else:
            print(*_lines(package.manifest), sep="\n")
    return 0


def _lines(manifest: Manifest) -> Iterator[str]:
    yield f"module {manifest.module}, format version {manifest.format_version}"
    if manifest.options:
        yield f"options {', '.join(_pairs(manifest.options))}"
    for executable in manifest.executables:
        yield f"\nexecutable {executable.name}"
        for variant in executable.variants:
            yield f"  variant {', '.join(variant.targets)}: {_needs(variant)}"
            for export in variant.exports:
                yield from (f"    {line}" for line in _export_lines(export))
    sections = [
        *map(listing.function, manifest.functions),
        listing.tuned(manifest.tuned),
        listing.usage(manifest.usage),
        (f"skipped {e.name} for {e.target}: {e.reason}" for e in manifest.skipped),
        listing.pools(manifest.constant_pools, manifest.constants),
    ]
    yield from (f"\n{text}" for lines in sections if (text := "\n".join(lines)))


def _needs(variant: Variant) -> str:
    facts = [f"{variant.backend} for {variant.architecture}"]
    if variant.requires:
        facts.append(f"requires {' '.join(variant.requires)}")
    enabled = [*variant.device_features, *variant.device_extensions]
    if enabled:
        facts.append(f"enable {' '.join(enabled)}")
    if others := [*variant.device_properties, *map(str, variant.matrix_shapes)]:
        facts.append(f"needs {', '.join(others)}")
    if variant.driver_version:
        facts.append(f"driver_version {variant.driver_version}")
    for key, values in vars(variant.condition).items():
        if values:
            facts.append(f"{key} {' or '.join(map(str, values))}")
    return "; ".join(facts)


def _export_lines(export: Export) -> Iterator[str]:
    size = "x".join(map(str, export.workgroup_size))
    shared = f", {export.shared_bytes:,} shared bytes" if export.shared_bytes else ""
    yield f"{export.ordinal} {export.name}: {export.entry_point} in {export.binary}, {size}{shared}"
    layout = export.layout
    push = [f"{c.name}: {c.dtype}{list(c.shape) or ''}" for c in layout.push_constants]
    if layout.constant_count and not push:
        push = [counted(layout.constant_count, "word")]
    rows = {
        "axes": _pairs(export.axes),
        "metadata": _pairs(export.metadata),
        "bindings": [_binding(binding) for binding in layout.bindings],
        "push": push,
        "open": [f"{c.name or c.id} = {c.default}" for c in export.spec_constants],
        "jit": [f"{export.jit.entry_point} in {export.jit.spirv}"] if export.jit else [],
    }
    yield from (f"    {label:<8} {', '.join(items)}" for label, items in rows.items() if items)


def _pairs(values: Mapping[str, str]) -> list[str]:
    return [f"{name} = {value}" for name, value in values.items()]


def _binding(binding: Binding) -> str:
    slot = f"{binding.set}.{binding.ordinal}" if binding.set else str(binding.ordinal)
    count = "" if binding.count == 1 else f"[{binding.count or ''}]"
    image = f"({binding.image})" if binding.image else ""
    return " ".join(filter(None, [slot, binding.name, *binding.flags, binding.type + count, image]))
