"""Push constants as C structs, whose offsets the user's compiler checks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from halbuild.embed.catalogue import Catalogue
from halbuild.embed.text import claim, identifier, mangled
from halbuild.model.layout import Dtype, Layout, PushConstant, dtype_bytes

_TYPES: dict[Dtype, str] = {"f32": "float", "f64": "double"}
"""Other floats, and booleans, are declared as unsigned integers that hold their bits."""

_NEVER_UNDEFINED = {"defined", "offsetof"}
"""The first cannot be a macro. The checks need the second, which only a `(` after it expands."""


@dataclass(frozen=True)
class _StructField:
    declaration: str
    name: str
    offset: int


@dataclass(frozen=True)
class _Struct:
    members: tuple[_StructField, ...]
    bytes: int


class PushStructs:
    """A type for each export that has push constants, and more where its targets disagree."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._prefix = catalogue.prefix
        self._names: dict[tuple[str, str], str] = {}
        self._structs: dict[str, _Struct] = {}
        taken = set(catalogue.identifiers.values())
        for export, offers in catalogue.offers.items():
            own: dict[_Struct, str] = {}
            for offer in (each for each in offers if each.export.layout.constant_count):
                struct, targets = _struct(offer.export.layout), offer.variant.targets
                if struct not in own:
                    word = catalogue.identifiers[export]
                    word = claim(f"{word}_{mangled(targets[0])}", taken) if own else word
                    own[struct] = f"{self._prefix}_push_{word}"
                    self._structs[own[struct]] = struct
                self._names |= {(export, target): own[struct] for target in targets}

    def name(self, export: str, target: str) -> str | None:
        return self._names.get((export, target))

    def text(self) -> str:
        """The structs have their own include guard, since each of a module's headers has them.

        Any header may have made a member's name a macro, as <complex.h> does with `I`. No list of
        such names could be complete, so each name's macro is set aside while the structs stand.
        """
        members = {member.name for struct in self._structs.values() for member in struct.members}
        names = sorted(members - _NEVER_UNDEFINED)
        guard, first = f"HALBUILD_PUSH_{self._prefix}", dict[_Struct, str]()
        lines = [f"#ifndef {guard}", f"#define {guard}"]
        lines += (f'#pragma push_macro("{name}")\n#undef {name}' for name in names)
        for name, struct in self._structs.items():
            # One type for equal structs lets one value serve a whole matrix.
            same = first.setdefault(struct, name)
            if same == name:
                lines += self._definition(name, struct)
            else:
                lines.append(f"typedef {same} {name};")
        lines += (f'#pragma pop_macro("{name}")' for name in names)
        return "\n".join([*lines, "#endif"])

    def _definition(self, name: str, struct: _Struct) -> Iterator[str]:
        yield f"\ntypedef struct {name} {{"
        yield from (f"  {member.declaration}" for member in struct.members)
        yield f"}} {name};"
        check = f"{self._prefix}_check{name.removeprefix(self._prefix)}"
        yield f"typedef char {check}[ /* C99's static assertion */"
        yield from (f"    offsetof({name}, {m.name}) == {m.offset} &&" for m in struct.members)
        yield f"    sizeof({name}) >= {struct.bytes} ? 1 : -1];"


def _struct(layout: Layout) -> _Struct:
    size = 4 * layout.constant_count
    constants = sorted(layout.push_constants, key=lambda constant: constant.offset)
    if not constants:
        return _Struct(
            (_StructField(f"uint32_t words[{layout.constant_count}];", "words", 0),), size
        )
    # Names that are already valid identifiers are reserved first, so that they never change.
    plain = {c.name for c in constants if identifier(c.name) == c.name}
    taken = set(plain)
    members, end = [], 0

    def pad(to: int) -> None:  # explicit, since ABIs differ in how they align 8 bytes
        if to > end:
            name = claim(f"padding_{end}", taken)
            members.append(_StructField(f"uint8_t {name}[{to - end}];", name, end))

    for constant, room in zip(constants, [*(c.offset for c in constants[1:]), size], strict=True):
        pad(constant.offset)
        name = constant.name
        if name not in plain:
            name = claim(identifier(name.replace("]", "") or f"at_{constant.offset}"), taken)
        plain.discard(name)
        declaration, nbytes = _declaration(constant, name, room - constant.offset)
        members.append(_StructField(declaration, name, constant.offset))
        end = constant.offset + nbytes
    pad(size)
    return _Struct(tuple(members), size)


def _declaration(constant: PushConstant, name: str, room: int) -> tuple[str, int]:
    """A member's C declaration, and its size in bytes."""
    dtype, width = constant.dtype, dtype_bytes(constant.dtype)
    kind = _TYPES.get(dtype) or f"{'' if dtype[0] == 'i' else 'u'}int{8 * width}_t"
    notes: list[str] = [] if dtype in _TYPES or dtype[0] in "iu" else [dtype]
    extents = _extents(constant)
    if extents is None or width * math.prod(extents) > room:  # the next one starts in its padding
        extents = [min(constant.end - constant.offset, room) // width]
    if tuple(extents) != constant.shape or list(constant.strides) != sorted(constant.strides)[::-1]:
        notes.append(f"shape {list(constant.shape)}, strides {list(constant.strides)} in bytes")
    brackets = "".join(f"[{extent}]" for extent in extents)
    comment = f" /* {', '.join(notes)} */" if notes else ""
    return f"{kind} {name}{brackets};{comment}", width * math.prod(extents)


def _extents(constant: PushConstant) -> list[int] | None:
    """The extents of a C array with the constant's strides, if any: a `mat3` is `[3][4]`."""
    if not constant.shape:
        return []
    axes = sorted(zip(constant.strides, constant.shape, strict=True), reverse=True)
    strides, width = [stride for stride, _ in axes], dtype_bytes(constant.dtype)
    if strides[-1] != width:
        strides.append(width)
    extents = [axes[0][1]]
    for outer, inner in pairwise(strides):
        if not inner or outer % inner:
            return None
        extents.append(outer // inner)
    return extents
