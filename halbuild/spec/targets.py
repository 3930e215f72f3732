"""Assigning targets: from the spec, else from the command line, else the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from halbuild.backends.base import Backend, find_backend
from halbuild.errors import HalbuildError, Location, SpecError, nearest, suggest
from halbuild.model.library import Target
from halbuild.registry import DEVICES, HOST_BACKEND
from halbuild.spec.decode import check_keys, decode, keys_of
from halbuild.spec.names import check_name
from halbuild.spec.nodes import Items, Table, Text
from halbuild.spec.placeholders import fill
from halbuild.spec.schema import Layer, Root, TargetKeys


@dataclass(frozen=True, eq=False)
class Assigned:
    """A target of this build."""

    target: Target
    layer: Layer
    """What the target adds to each of its executables."""


def assign_targets(
    root: Root, backends: Sequence[str], options: Mapping[str, str]
) -> list[Assigned]:
    if isinstance(root.targets, dict):
        return [_configured(name, _filled(table, options)) for name, table in root.targets.items()]
    assigned: dict[str, Assigned] = {}
    names = root.targets or backends
    for name in dict.fromkeys(names or [HOST_BACKEND]):
        where = name.where if isinstance(name, Text) else None
        backend = find_backend(name, where)
        DEVICES.reference(backend.device, where)
        targets = backend.default_targets() if names else backend.host_targets()
        for target_name, options in targets.items():
            resolved = backend.resolve(options)
            target = Target(target_name, str(name), backend.device, resolved, where=where)
            if target_name in assigned:
                raise SpecError(f"two backends have a default target named '{target_name}'", where)
            assigned[target_name] = Assigned(target, Layer())
    return list(assigned.values())


def _filled(node: Any, options: Mapping[str, str]) -> Any:
    """Defines and include folders are left for later, since they may use axes too."""
    if isinstance(node, Table):
        later = "defines", "include_dirs"
        return Table({k: v if k in later else _filled(v, options) for k, v in node.items()}).at(
            node
        )
    if isinstance(node, Items):
        return Items(_filled(item, options) for item in node).at(node)
    return node.changed(fill(node, options, strict=False)) if "{" in node else node


def _configured(name: Text, table: Table) -> Assigned:
    check_name(name, "a target", name)
    common = keys_of(TargetKeys)
    if "backend" not in table:
        if misspelt := nearest("backend", table):
            check_keys([table.key(misspelt)], common)
        raise SpecError(f"the target '{name}' has no `backend`", name.where)
    keys = decode(table.filtered(lambda key: key in common), TargetKeys)
    backend = find_backend(keys.backend, keys.backend.where)
    check_keys(table, common + keys_of(backend.Options))
    options: object = decode(table.filtered(lambda key: key not in common), backend.Options)
    try:
        options = backend.resolve(options)
    except HalbuildError as error:
        about = error.diagnostics[0].about
        where = table[table.key(about)].where if about in table else name.where
        raise SpecError.of(replace(d, where=d.where or where) for d in error.diagnostics) from None
    device = keys.device or name.changed(backend.device)
    DEVICES.reference(device, device.where)
    target = Target(str(name), str(keys.backend), str(device), options, keys.condition, name.where)
    target = replace(target, skips_unsupported=keys.unsupported == "skip")
    if keys.formats is not None:
        target = replace(target, formats=_formats(keys, backend, table.key("formats").where))
        if (key := backend.needs_runtime(options)) and target.formats != backend.binary_formats[:1]:
            raise SpecError(
                f"only halbuild's runtime can run a target with `{key}`, so its one format is "
                f"{backend.binary_formats[0]}",
                table.key("formats").where,
                hint="give the other formats a target of their own",
            )
    return Assigned(target, Layer(defines=keys.defines, include_dirs=keys.include_dirs))


def _formats(keys: TargetKeys, backend: Backend[Any], where: Location) -> tuple[str, ...]:
    if not (known := backend.binary_formats):
        raise SpecError(f"{keys.backend} has one format, so its targets take no `formats`", where)
    if not keys.formats:
        raise SpecError(f"`formats` needs one or more of {', '.join(known)}", where)
    for name in keys.formats:
        if name not in known:
            message = f"{keys.backend} has no format '{name}'"
            raise SpecError(message, name.where, hint=suggest(name, known))
    return tuple(name for name in known if name in keys.formats)
