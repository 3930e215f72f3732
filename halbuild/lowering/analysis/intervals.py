"""Which accesses to shared memory can happen between the same two barriers."""

from collections import defaultdict

from halbuild.lowering.ir import (
    Block,
    Body,
    If,
    Instruction,
    Jump,
    MemoryObject,
    Statement,
    Value,
    bytes_of,
    ops,
)

_Openers = frozenset[Instruction | None]
"""The barriers that may be the last before some point. None is the kernel's start."""
_Interval = tuple[MemoryObject, Instruction | None]


def lone_accesses(body: Body) -> set[Instruction]:
    """The loads and stores of shared memory that can never be one side of a race.

    Either barriers keep such an access from all that could conflict with it, or all of those touch
    only the invocation's own element, as in `sums[gl_LocalInvocationIndex]`.
    """
    accesses = _openers_of_accesses(body)
    every: defaultdict[_Interval, set[int]] = defaultdict(set)
    written: defaultdict[_Interval, set[int]] = defaultdict(set)
    for each, openers in accesses.items():
        for opener in openers:
            every[each.access.memory, opener].add(_own_stride(each))
            if each.op is not ops.LOAD:
                written[each.access.memory, opener].add(_own_stride(each))

    def is_lone(each: Instruction) -> bool:
        rivals, harmless = written if each.op is ops.LOAD else every, {_own_stride(each)} - {0}
        return all(rivals[each.access.memory, opener] <= harmless for opener in accesses[each])

    return {each for each in accesses if not each.access.is_atomic and is_lone(each)}


def _own_stride(instruction: Instruction) -> int:
    """The size of the elements, if the invocation's index picks the one accessed, or else 0."""
    access, count = instruction.access, len(instruction.results or instruction.data)
    match instruction.indices, access.strides:
        case (Value(source=Instruction(ops.LOCAL_INDEX)),), (stride,):
            return stride if access.offset + count * bytes_of(access.type) <= stride else 0
    return 0


def _openers_of_accesses(body: Body) -> dict[Instruction, _Openers]:
    reached: defaultdict[Statement, _Openers] = defaultdict(frozenset)
    """What holds at an access, at the start of a loop, and at the end of a block."""

    def visit(body: Body, openers: _Openers) -> _Openers:
        for statement in body:
            if isinstance(statement, Instruction):
                if statement.op is ops.BARRIER:
                    openers = frozenset([statement])
                elif statement.op.is_access and statement.access.memory.kind == "shared":
                    reached[statement] |= openers
            elif isinstance(statement, Block):
                visit(statement.body, openers)
                openers = reached[statement]
            else:
                if isinstance(statement, Jump):
                    reached[statement.target] |= openers
                elif isinstance(statement, If):
                    visit(statement.then, openers)
                    visit(statement.otherwise, openers)
                else:
                    reached[statement] |= visit(statement.body, openers | reached[statement])
                return frozenset()
        return openers

    known = -1
    while known < (known := sum(map(len, reached.values()))):
        visit(body, frozenset([None]))

    return {s: openers for s, openers in reached.items() if isinstance(s, Instruction)}
