"""The vectorisation report: which parts of a CPU kernel are not vector operations, and why."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from halbuild.errors import counted
from halbuild.lowering.analysis.shapes import Shapes
from halbuild.lowering.ir import Instruction, Loop, ScalarKernel, SourceLine, Value, ops, walk

AccessKind = Literal[
    "contiguous", "shuffled", "guessed", "single", "scattered", "volatile", "atomic"
]

AccessKinds = Mapping[Instruction, AccessKind]

_MEANINGS: dict[AccessKind, str] = {
    "contiguous": "one vector",
    "shuffled": "a few vectors, shuffled",
    "guessed": "a few vectors if the lanes prove to be close, or else an element for each",
    "single": "one scalar for the whole gang",
    "scattered": "an element for each lane",
    "volatile": "scalar, lane by lane",
    "atomic": "scalar, lane by lane",
}
_CAUSES = {
    ops.LOAD: "is read from memory",
    ops.ATOMIC: "comes from an atomic",
    ops.MUL: "multiplies the invocation's id by a number that is not a constant",
    **dict.fromkeys(ops.DIVISIONS, "comes from a division"),
    **dict.fromkeys(
        (ops.SELECT, ops.UMIN, ops.UMAX, ops.SMIN, ops.SMAX),
        "is chosen by a test that lanes differ on",
    ),
}


def vectorisation_report(kernel: ScalarKernel, shapes: Shapes, access_kinds: AccessKinds) -> str:
    gangs = math.ceil(kernel.invocations / shapes.lanes)
    barriers = len(kernel.barriers())
    counts = Counter(access_kinds.values())
    lines = [
        f"{kernel.invocations} invocations run as {gangs} x {shapes.lanes} lanes, "
        f"with {counted(barriers, 'barrier')}.",
        "All arithmetic that differs between lanes is done in vectors. Memory is accessed as:",
        *(f"  {count:5} {kind}: {_MEANINGS[kind]}" for kind, count in counts.items()),
    ]
    remarks = dict.fromkeys(_remarks(kernel, shapes, access_kinds))
    return "\n".join([*lines, "", *(remarks or ["Nothing stays scalar."])]) + "\n"


def _remarks(kernel: ScalarKernel, shapes: Shapes, access_kinds: AccessKinds) -> Iterator[str]:
    for statement in walk(kernel.body):
        if isinstance(statement, Loop) and statement in shapes.divergent:
            yield f"{_place(statement.where)}the loop runs under a mask, until its last lane leaves"
        if not isinstance(statement, Instruction) or statement not in access_kinds:
            continue
        name = statement.access.memory.name
        subject = f"{_place(statement.where)}the {statement.op}" + (f" of {name}" if name else "")
        match access_kinds[statement]:
            case "scattered":
                yield f"{subject} is scattered: {_why_scattered(statement, shapes)}"
            case "guessed":
                yield f"{subject} may be scattered: {_why_scattered(statement, shapes)}"
            case "volatile":
                yield f"{subject} is scalar: the memory is coherent or volatile"
            case "atomic":
                yield f"{subject} is scalar: lanes may meet at one address"


def _why_scattered(access: Instruction, shapes: Shapes) -> str:
    def first_varying(values: tuple[Value, ...]) -> Value | None:
        return next((value for value in values if shapes[value] is None), None)

    if (value := first_varying(access.indices)) is None:
        return "neighbouring invocations do not touch neighbouring elements"
    while value.source and value.source.op is not ops.LOAD:
        if (earlier := first_varying(value.source.operands)) is None:
            break
        value = earlier
    if value.source is None:
        return "its index is set in control flow that lanes differ on"
    op = value.source.op
    return f"its index {_CAUSES.get(op, f'loses its pattern in `{op}`')}"


def _place(where: SourceLine | None) -> str:
    return f"{where.path}:{where.line}: " if where else ""
