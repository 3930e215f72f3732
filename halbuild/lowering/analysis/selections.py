"""The loads that glslang takes out of a `?:`."""

from collections import defaultdict

from halbuild.lowering.ir import Body, If, Instruction, Jump, Loop, Value, ops, walk

Side = tuple[Value, bool]
"""A select's condition, and the value of it for which an operand is chosen."""


def selected_loads(body: Body) -> dict[Instruction, Side]:
    """The loads of a plain shared variable whose value goes only to one side of a select.

    For `first ? 0 : carry`, the SPIR-V always loads `carry`, though the source does not.
    """
    uses: defaultdict[Value, set[Side | None]] = defaultdict(set)
    loads, booleans = [], []
    for statement in walk(body):
        plain: list[Value] = []
        match statement:
            case Instruction(ops.SELECT, (condition, then, otherwise)):
                uses[then].add((condition, True))
                uses[otherwise].add((condition, False))
                plain = [condition]
            case Instruction(ops.LOAD, ()) if statement.access.memory.kind == "shared":
                loads.append(statement)
            case Instruction(ops.ICMP_NE, (stored, Value(bits=0)), (boolean,)):
                booleans.append((stored, boolean))
            case Instruction():
                plain = [*statement.operands]
            case If():
                plain = [statement.condition]
            case Jump():
                plain = statement.values
            case Loop():
                plain = statement.initial + statement.following
        for value in plain:
            uses[value].add(None)
    for stored, boolean in reversed(booleans):  # In memory, a bool is an integer.
        uses[stored] |= uses[boolean]
    found = {}
    for load in loads:
        match [*{side for result in load.results for side in uses[result]}]:
            case [side] if side and side[0].number < load.results[0].number:
                found[load] = side
    return found
