"""Setting the constants that the build left open."""

import re
from dataclasses import replace

import numpy as np

from halbuild.errors import CompileError, UsageError, suggest
from halbuild.model.layout import Binding, Layout, PushConstant
from halbuild.model.module import EntryPoint
from halbuild.package.manifest import Export
from halbuild.runtime.device import Specialization
from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import Decoration
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import constants_behind, frozen, parsed_values, specialize

_INDEX = re.compile(r"\[\d+\]")


def specialized(binary: bytes, export: Export, values: Specialization) -> tuple[bytes, Export]:
    """Rewrite the module, which unlike VkSpecializationInfo shows the new workgroup size, shared
    memory and layout. A dispatch is checked against those."""
    original = Reflection(Binary.parse(binary))
    changed = _with_values(original, export, values)
    try:
        before, after = _entry_point(original, export), _entry_point(changed, export)
    except CompileError as error:
        raise UsageError(f"in '{export.name}', specialised so, {error.message}") from None
    size = after.workgroup_size
    if fault := changed.extents.fault() if all(size) else f"a workgroup size of {size}":
        hint = _causes_of_bad_length(original, changed, export) if all(size) else ""
        raise UsageError(f"specialised so, '{export.name}' would have {fault}", hint=hint)
    assert before.layout and after.layout
    layout = _resized(export.layout, before.layout, after.layout)
    return changed.binary.encode(), replace(
        export, workgroup_size=size, shared_bytes=after.shared_bytes, layout=layout
    )


def settled(binary: bytes) -> bytes:
    """A module with no open constant. Values that mean the same give the same bytes."""
    return frozen(Reflection(Binary.parse(binary))).encode()


def _with_values(reflection: Reflection, export: Export, values: Specialization) -> Reflection:
    # The binary may have lost its names, but the manifest has them.
    known = {constant.name: constant for constant in export.spec_constants if constant.name}
    known |= {str(constant.id): constant for constant in export.spec_constants}
    texts: dict[str, str] = {}
    for key, value in values.items():
        if not (constant := known.get(str(key))):
            message = f"'{export.name}' has no open specialisation constant '{key}'"
            raise UsageError(message, hint=suggest(str(key), known))
        subject = f"the specialisation constant '{constant.name or key}' of '{export.name}'"
        if (id := str(constant.id)) in texts:
            raise UsageError(f"{subject} is set twice")
        try:
            texts[id] = _text(value)
            parsed_values(reflection.module, {id: texts[id]})
        except (CompileError, TypeError):
            message = f"{subject} is of type {constant.dtype} and cannot be {value!r}"
            raise UsageError(message) from None
    return Reflection(specialize(reflection, texts))


def _causes_of_bad_length(original: Reflection, changed: Reflection, export: Export) -> str:
    """The fault may lie with the defaults of constants that the caller has never heard of."""
    if not (length := changed.extents.bad_length()):
        return ""
    names = {constant.id: constant.name for constant in export.spec_constants}
    behind = constants_behind(original.module, length)
    still_open = changed.module.decorated(Decoration.SpecId)
    causes = {
        spec_id: f"{names.get(spec_id) or spec_id} = {changed.constants.number(id)}"
        + " (its default)" * (id in still_open)
        for id, spec_id in original.module.decorated(Decoration.SpecId).items()
        if id in behind
    }
    listed = ", ".join(causes[spec_id] for spec_id in sorted(causes))
    return listed and f"that length follows from {listed}"


def _text(value: object) -> str:
    """A number as a spec would spell it. Raises TypeError for anything else."""
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    for kind in (bool, int, float):
        if isinstance(value, kind):
            return str(kind(value))
    raise TypeError


def _entry_point(reflection: Reflection, export: Export) -> EntryPoint:
    name = export.jit.entry_point if export.jit else export.entry_point
    return next(each for each in reflection.entry_points() if each.name == name)


def _resized(layout: Layout, before: Layout, after: Layout) -> Layout:
    """The manifest's layout, with what changed in the binary's. The binary's alone would not do: it
    lacks names, unused bindings, and whatever the spec declared."""
    pairs = zip(before.bindings, after.bindings, strict=True)
    changed = {new.slot: (old, new) for old, new in pairs if old != new}

    def resized(binding: Binding) -> Binding:
        if binding.slot not in changed:
            return binding
        old, new = changed[binding.slot]
        count = binding.count if old.count == new.count else new.count
        return replace(binding, count=count, min_bytes=new.min_bytes)

    layout = replace(layout, bindings=tuple(map(resized, layout.bindings)))
    if before.push_constants == after.push_constants:
        return layout
    # The elements of an array of structs are named alike but for their indices.
    by_offset = {constant.offset: constant.name for constant in layout.push_constants}
    patterns = {
        _INDEX.sub("[]", old.name): _INDEX.sub("[]", by_offset.get(old.offset, old.name))
        for old in before.push_constants
    }

    def named(constant: PushConstant) -> PushConstant:
        name = patterns[_INDEX.sub("[]", constant.name)]
        for index in _INDEX.findall(constant.name):
            name = name.replace("[]", index, 1)
        return replace(constant, name=name)

    push_constants = tuple(map(named, after.push_constants))
    return replace(layout, constant_count=after.constant_count, push_constants=push_constants)
