"""The accesses whose memory the following workgroups go on to use, and so is worth prefetching.

A CPU's own prefetcher follows a few streams of ascending addresses. It loses a square workgroup,
which touches one cache line in each of many rows, a loop whose step is the whole grid, and an
unrolled sweep, whose loads LLVM reorders.
"""

from functools import cache

from halbuild.lowering.ir import Body, Instruction, Loop, Value, ops, walk


def streaming_accesses(body: Body) -> set[Instruction]:
    """Those of a buffer whose index grows with `gl_WorkGroupID.x`, and is not that of a column."""
    statements = list(walk(body))
    loops = (s for s in statements if isinstance(s, Loop))
    initial = {p: x for loop in loops for p, x in zip(loop.parameters, loop.initial, strict=True)}

    @cache
    def advances(value: Value) -> bool:
        match value.source:
            case Instruction(ops.WORKGROUP_ID) as id:
                return id.literal == 0
            case Instruction(ops.ADD | ops.MUL | ops.SHL | ops.SUB | ops.ZEXT | ops.SEXT, operands):
                return any(map(advances, operands))
        return value in initial and advances(initial[value])

    @cache
    def is_counted(value: Value) -> bool:
        return value in initial or bool(
            value.source and any(map(is_counted, value.source.operands))
        )

    @cache
    def walks_column(value: Value) -> bool:
        """As in `k * n + x`, where every gang reads the same elements in a loop over `k`."""
        match value.source:
            case Instruction(ops.MUL, (x, Value(bits=None) as y)):
                return is_counted(x) or is_counted(y)
            case Instruction(_, operands):
                return any(map(walks_column, operands))
        return False

    return {
        s
        for s in statements
        if isinstance(s, Instruction)
        and s.op in (ops.LOAD, ops.STORE)
        and s.access.memory.kind == "buffer"
        and any(map(advances, s.indices))
        and not any(map(walks_column, s.indices))
    }
