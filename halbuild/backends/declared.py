"""Checks what a spec declares about an entry point against the code."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from halbuild.errors import CompileError, suggest
from halbuild.model.layout import Binding, Layout
from halbuild.model.library import Configuration, Declared
from halbuild.model.module import EntryPoint

Slots = Collection[tuple[int, int]]


def exported(
    entry_points: Sequence[EntryPoint], configuration: Configuration
) -> list[tuple[EntryPoint, Declared]]:
    """The entry point behind each export, in order."""
    by_name = {entry.name: entry for entry in entry_points}
    chosen: list[tuple[EntryPoint, Declared]] = []
    for declared in configuration.declared:
        if declared.entry_point is None or (declared.or_only and len(entry_points) == 1):
            chosen += [(entry, declared) for entry in entry_points]
        elif declared.entry_point in by_name:
            chosen.append((by_name[declared.entry_point], declared))
        else:
            raise CompileError(
                f"the source has no entry point '{declared.entry_point}'",
                hint=suggest(declared.entry_point, by_name),
                about="entry_point exports",
            )
    return chosen


def checked_layout(declared: Layout, reflected: Layout, used: Slots, written: Slots) -> Layout:
    """The declared layout, with names from the code where it gives none."""
    if declared.constant_count < reflected.constant_count:
        raise _mismatch(
            f"the kernel takes {reflected.constant_count} words of push constants, and the layout "
            f"has {declared.constant_count}"
        )
    by_name = {constant.name: constant for constant in reflected.push_constants}
    for given in declared.push_constants:
        if (own := by_name.get(given.name, given)) != given:
            raise _mismatch(
                f"the push constant '{own.name}' is {own.dtype} at byte {own.offset} in the "
                f"kernel, and {given.dtype} at byte {given.offset} in the layout"
            )
    bindings = {binding.slot: binding for binding in declared.bindings}
    for binding in reflected.bindings:
        if binding.slot in bindings:
            bindings[binding.slot] = _checked_binding(bindings[binding.slot], binding, written)
        elif binding.slot in used:
            raise _mismatch(f"the kernel uses {binding.label}, which the layout lacks")
    push_constants = declared.push_constants or reflected.push_constants
    return Layout(declared.constant_count, tuple(bindings.values()), push_constants)


def _checked_binding(given: Binding, own: Binding, written: Slots) -> Binding:
    if given.type != own.type:
        raise _mismatch(f"{own.label} is {own.type} in the kernel, and {given.type} in the layout")
    if given.image not in (None, own.image):
        raise _mismatch(f"{own.label} is a {own.image} in the kernel, not a {given.image}")
    if given.read_only and own.slot in written:
        raise _mismatch(f"the kernel writes {own.label}, which is read-only in the layout")
    if 0 < given.count < own.count:
        raise _mismatch(f"{own.label} has {own.count} descriptors, and the layout {given.count}")
    name, dtype = given.name or own.name, given.dtype or own.dtype
    min_bytes = max(given.min_bytes, own.min_bytes)
    return replace(given, name=name, dtype=dtype, min_bytes=min_bytes, image=own.image)


def _mismatch(message: str) -> CompileError:
    hint = "without `layout`, it is read from the code"
    return CompileError(message, hint=hint, about="layout exports")
