"""glslc's and glslangValidator's binding bases, as `register_shifts`.

Those compilers add a base by the type of a resource, and a spec adds a shift by the letter of its
register. A command is imported only where the two give the same bindings.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from halbuild.errors import UsageError
from halbuild.model.source import RegisterShifts

_WITH_IOMAP = {"ubo": "b", "sampler": "s", "texture": "t", "uav": "u"}
# Without `hlsl-iomap`: a kind of base, a letter, and the types that have both.
_WITHOUT_IOMAP = [
    ("ubo", "b", ""),
    ("sampler", "s", ""),
    ("texture", "t", r"\b(Texture\w+|Buffer)\b"),
    ("ssbo", "t", r"\b(StructuredBuffer|ByteAddressBuffer|tbuffer)\b"),
    ("image", "u", r"\bRW(Texture\w+|Buffer)\b"),
    ("ssbo", "u", r"\b(RW|Append|Consume)(Structured|ByteAddress)Buffer\b"),
]


@dataclass
class BindingBase:
    flag: str
    kind: str
    values: list[str] = field(default_factory=list)
    """An optional stage, and then a number."""


def register_shifts(bases: Sequence[BindingBase], iomap: bool, code: str) -> RegisterShifts | None:
    """`code` is the source with its headers."""
    numbers: dict[str, int] = {}
    for base in bases:
        has_stage = bool(base.values) and not base.values[0].isdecimal()
        stage, *values = base.values if has_stage else ["comp", *base.values]
        if stage not in ("comp", "compute"):
            continue
        if len(values) != 1 or not re.fullmatch("[0-9]{1,9}", values[0]):
            hint = "`register_shifts` has one number for each letter, which holds in every space"
            raise UsageError(
                f"a spec has no equivalent of '{base.flag}' with these values", hint=hint
            )
        numbers[base.kind] = int(values[0])

    rules = (
        [(kind, letter, "") for kind, letter in _WITH_IOMAP.items()] if iomap else _WITHOUT_IOMAP
    )
    shifts: dict[str, int] = {}
    for kind, letter, types in rules:
        number = numbers.get(kind, 0)
        if re.search(types, code) and shifts.setdefault(letter, number) != number:
            message = f"the command shifts the {letter} registers of buffers and images differently"
            raise UsageError(message, hint="give each resource its own [[vk::binding(N)]]")
    if not any(shifts.values()):
        return None
    if re.search(r"vk\s*::\s*binding|layout\s*\([^)]*binding", code):
        message = "the command also shifts each [[vk::binding]], and `register_shifts` does not"
        ignore = " ".join(dict.fromkeys(f"--ignore={base.flag}" for base in bases))
        hint = f"write every resource's final number as a [[vk::binding]], and pass {ignore}"
        raise UsageError(message, hint=hint)
    return RegisterShifts(**shifts)
