"""Takes the masks out of a kernel, wherever all the invocations of a workgroup agree.

- A bounds check such as `i < n` becomes a constant. One guard at the start tells whether that is
  right for this workgroup. If it is not, as at the end of a buffer, the original must run instead.
- `for (i = id; i < n; i += size)` becomes a loop that the workgroup runs while all of it passes the
  test, and then the original for what is left.
- A short loop around a barrier is unrolled, so that tests such as `id < step` are of constants.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from halbuild.lowering.analysis.loops import trip_count
from halbuild.lowering.analysis.spreads import NO_SPREAD, Spread, Spreads
from halbuild.lowering.ir import (
    Block,
    Body,
    If,
    Instruction,
    Jump,
    Loop,
    ScalarKernel,
    Value,
    falls_through,
    ops,
    signed,
    size_of,
    walk,
)
from halbuild.lowering.ir.prune import prune
from halbuild.lowering.rewrite.copier import Copier

_MAX_UNROLLED, _MAX_SPLIT = 200, 60
"""In statements: of a loop once it is unrolled, and of one that is to be split."""

_LESS = {ops.ICMP_ULT, ops.ICMP_ULE, ops.ICMP_SLT, ops.ICMP_SLE}
_GREATER = {ops.ICMP_UGT, ops.ICMP_UGE, ops.ICMP_SGT, ops.ICMP_SGE}


@dataclass(frozen=True)
class Rewritten:
    kernel: ScalarKernel
    guard: Value | None
    """Whether the kernel is right for a workgroup. Its first statements compute this."""


def for_full_workgroups(
    kernel: ScalarKernel, strided: Collection[Block], *, may_guard: bool
) -> Rewritten:
    """`strided` has the loops that are worth splitting."""
    rewriter = _Rewriter(kernel, strided)
    rewriter.b.where = kernel.where
    guard = rewriter.assume_in_bounds(kernel) if may_guard else None
    rewriter.copy(kernel.body)
    prune(rewriter.b.body, roots=[guard] if guard else [])
    return Rewritten(replace(kernel, body=rewriter.b.body), guard)


class _Bound(NamedTuple):
    """A comparison of a value that has a spread with one that has none."""

    comparison: Instruction
    side: int
    """The operand that has the spread."""
    spread: Spread

    @property
    def when_below(self) -> bool:
        return (self.comparison.op in _LESS) == (self.side == 0)


class _WhileLoop(NamedTuple):
    """A loop that is left only by one test, for the end of the block around it."""

    loop: Loop
    header: Body
    condition: Value
    stays_if: bool
    results: list[Value]
    rest: Body


def _as_while_loop(block: Block) -> _WhileLoop | None:
    match block.body:
        case [Loop() as loop] if falls_through(loop.body):
            at = next((n for n, s in enumerate(loop.body) if not isinstance(s, Instruction)), 0)
        case _:
            return None
    match loop.body[at : at + 1]:
        case [Block([If(condition, [Jump() as then], [Jump() as otherwise])], []) as test]:
            stay, leave = (then, otherwise) if then.target is test else (otherwise, then)
        case _:
            return None
    inside = set(walk(loop.body))
    exits = [s for s in inside if isinstance(s, Jump) and s.target not in inside]
    if exits != [leave] or leave.target is not block:
        return None
    header, rest = loop.body[:at], loop.body[at + 1 :]
    return _WhileLoop(loop, header, condition, stay is then, leave.values, rest)


class _Rewriter(Copier):
    def __init__(self, kernel: ScalarKernel, strided: Collection[Block]) -> None:
        super().__init__()
        self._invocations, self._strided = kernel.invocations, strided
        self._spreads = Spreads(kernel.invocations)
        self._assumed: dict[Instruction, bool] = {}

    def assume_in_bounds(self, kernel: ScalarKernel) -> Value | None:
        guard, firsts = self.b.bits("i1", 1), dict[Value, Value]()
        for instruction in kernel.instructions():
            bound = _as_bound(instruction, self._spreads)
            if bound and not self._spreads.each(instruction.results[0]):
                # A constant that the workgroup cannot all be below is a lower bound: `x > 0`.
                limit = instruction.operands[1 - bound.side]
                is_lower = (
                    limit.bits is not None and signed(limit.bits, limit.type) <= bound.spread.high
                )
                self._assumed[instruction] = outcome = bound.when_below != is_lower
                guard = self.b(ops.AND, guard, self._all_give(bound, outcome, firsts))
        if guard.bits is None:
            return guard
        self._assumed.clear()
        return None

    def _first(self, value: Value, firsts: dict[Value, Value]) -> Value:
        """The first invocation's value, computed here. `firsts` has those that are known."""
        if value.bits is not None:
            return self[value]
        if value not in firsts:
            source = value.source
            assert source
            operands = [self._first(operand, firsts) for operand in source.operands]
            is_index = source.op is ops.LOCAL_INDEX
            results = [self.b.i32(0)] if is_index else self.again(source, operands)
            firsts.update(zip(source.results, results, strict=True))
        return firsts[value]

    def _all_give(self, bound: _Bound, outcome: bool, firsts: dict[Value, Value]) -> Value:
        """Whether a comparison has one outcome for all: it has at both ends, and nothing wraps."""
        b, op = self.b, bound.comparison.op
        operands = [self._first(operand, firsts) for operand in bound.comparison.operands]
        low, high = (b(ops.ADD, operands[bound.side], end) for end in bound.spread)
        operands[bound.side] = high if outcome == bound.when_below else low
        in_order = b(ops.ICMP_SLE if op.is_signed else ops.ICMP_ULE, low, high)
        return b(ops.AND, in_order, b(ops.XOR, b(op, *operands), not outcome))

    def instruction(self, instruction: Instruction) -> None:
        if instruction in self._assumed:
            self.bind(instruction.results, [self.b.bits("i1", self._assumed[instruction])])
        else:
            super().instruction(instruction)

    def block(self, block: Block) -> None:
        found = _as_while_loop(block)
        if not (found and (self._unrolled(block, found) or self._split(block, found))):
            super().block(block)

    def _unrolled(self, block: Block, found: _WhileLoop) -> bool:
        loop = found.loop
        waits = any(isinstance(s, Instruction) and s.op is ops.BARRIER for s in loop.body)
        trips = trip_count(loop) if waits and loop.unroll is not False else None
        if trips is None or trips * size_of(loop.body) > _MAX_UNROLLED:
            return False
        self.bind(loop.parameters, self.all(loop.initial))
        for _ in range(trips):
            self.copy([*found.header, *found.rest])
            self.bind(loop.parameters, self.all(loop.following))
        self.copy(found.header)
        self.bind(block.results, self.all(found.results))
        return True

    def _split(self, block: Block, found: _WhileLoop) -> bool:
        loop, b, comparison = found.loop, self.b, found.condition.source
        is_pure = all(isinstance(s, Instruction) and s.is_pure for s in found.header)
        if block not in self._strided or not is_pure or size_of(loop.body) > _MAX_SPLIT:
            return False
        spreads, counters = Spreads(self._invocations), {}
        for n, parameter in enumerate(loop.parameters):
            match loop.following[n].source, self._spreads[loop.initial[n]]:
                case Instruction(ops.ADD, (same, step)), Spread() as spread if same is parameter:
                    if self._spreads[step] == NO_SPREAD:
                        spreads.assume(parameter, spread)
                        counters[n] = step
        if not comparison or not (bound := _as_bound(comparison, spreads)):
            return False

        # The loop carries the first invocation's counters, to which each adds its own difference.
        initial, before = self.all(loop.initial), dict[Value, Value]()
        starts = {n: self._first(loop.initial[n], before) for n in counters}
        differences = {n: b(ops.SUB, initial[n], start) for n, start in starts.items()}

        def enter(carried: list[Value]) -> dict[Value, Value]:
            own = (
                b(ops.ADD, x, differences[n]) if n in counters else x for n, x in enumerate(carried)
            )
            self.bind(loop.parameters, list(own))
            return {loop.parameters[n]: carried[n] for n in counters}

        with self.new_block(block.results) as whole:
            with (
                self.new_block(loop.parameters) as together,
                self.new_loop([starts.get(n, x) for n, x in enumerate(initial)]) as main,
            ):
                all_stay = self._all_give(bound, found.stays_if, firsts := enter(main.parameters))
                with self.new_block() as test:
                    branch = self.new_if(all_stay)
                    branch.then.append(self.new_jump(test))
                    branch.otherwise.append(self.new_jump(together, main.parameters))
                self.copy([*found.header, *found.rest])
                main.following = self.all(loop.following)
                for n, step in counters.items():
                    main.following[n] = b(ops.ADD, main.parameters[n], self._first(step, firsts))
            all_leave = self._all_give(bound, not found.stays_if, enter(together.results))
            self.copy(found.header)
            branch = self.new_if(all_leave)
            branch.then.append(self.new_jump(whole, self.all(found.results)))
            with self.b.inside(branch.otherwise):
                self.block_around(block, lambda: self.loop(loop, self.all(loop.parameters)))
                b.body.append(self.new_jump(whole, self.all(block.results)))
        self.bind(block.results, whole.results)
        return True


def _as_bound(instruction: Instruction, spreads: Spreads) -> _Bound | None:
    if instruction.op in _LESS or instruction.op in _GREATER:
        for side, operand in enumerate(instruction.operands):
            other = instruction.operands[1 - side]
            if spreads[other] == NO_SPREAD and (spread := spreads[operand]) and spread != NO_SPREAD:
                # In a narrow type, a spread could wrap all the way round.
                return _Bound(instruction, side, spread) if operand.type in ("i32", "i64") else None
    return None
