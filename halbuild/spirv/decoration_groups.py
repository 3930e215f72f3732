"""Decoration groups, which only old tools write, as the plain decorations that they stand for."""

from collections.abc import Iterator, Sequence

from halbuild.spirv.enums import Op

_Instruction = tuple[int, tuple[int, ...]]

_ON_MEMBER: dict[int, int] = {
    Op.Decorate: Op.MemberDecorate,
    Op.DecorateId: Op.MemberDecorateIdEXT,
    Op.DecorateString: Op.MemberDecorateString,
}


def without_groups(declarations: Sequence[_Instruction]) -> list[_Instruction]:
    """The module may be invalid, since it is parsed before it is validated."""
    groups: dict[tuple[int, ...], list[_Instruction]] = {
        operands: [] for opcode, operands in declarations if opcode == Op.DecorationGroup
    }
    plain: list[_Instruction] = []
    for opcode, operands in declarations:
        if opcode in _ON_MEMBER and operands[:1] in groups:
            groups[operands[:1]].append((opcode, operands[1:]))
        elif opcode not in (Op.DecorationGroup, Op.Name) or operands[:1] not in groups:
            plain.append((opcode, operands))
    seen, result = set(plain), []
    for opcode, operands in plain:
        if opcode not in (Op.GroupDecorate, Op.GroupMemberDecorate) or operands[:1] not in groups:
            result.append((opcode, operands))
            continue
        # Two groups may give one id the same decoration, and two plain ones may not.
        for decoration in _applied(opcode, groups[operands[:1]], operands[1:]):
            if decoration not in seen:
                seen.add(decoration)
                result.append(decoration)
    return result


def _applied(
    opcode: int, group: list[_Instruction], targets: tuple[int, ...]
) -> Iterator[_Instruction]:
    if opcode == Op.GroupDecorate:
        return ((op, (id, *rest)) for id in targets for op, rest in group)
    members = zip(targets[::2], targets[1::2], strict=False)
    return ((_ON_MEMBER[op], member + rest) for member in members for op, rest in group)
