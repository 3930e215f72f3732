"""Which accesses can happen between the same two barriers."""

from collections import defaultdict

from halbuild.lowering.ir import (
    Block,
    Body,
    If,
    Instruction,
    Jump,
    MemoryObject,
    Statement,
    ops,
)

Openers = frozenset[Instruction | None]
"""The barriers that may be the last before some point. None is the kernel's start."""


def undisturbed_loads(body: Body) -> set[Instruction]:
    """The loads of shared memory that barriers keep apart from every write to the same variable."""
    reached: defaultdict[Statement, Openers] = defaultdict(frozenset)
    """What holds at an access, at the start of a loop, and at the end of a block."""

    def visit(body: Body, openers: Openers) -> Openers:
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

    accesses = {s: openers for s, openers in reached.items() if isinstance(s, Instruction)}
    written: defaultdict[MemoryObject, Openers] = defaultdict(frozenset)
    for each, openers in accesses.items():
        if each.op is not ops.LOAD:
            written[each.access.memory] |= openers
    return {
        each
        for each, openers in accesses.items()
        if each.op is ops.LOAD and openers.isdisjoint(written[each.access.memory])
    }
