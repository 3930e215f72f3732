"""From SPIR-V's structured control flow to blocks and loops, with calls inlined, in SSA form.

The code is executed symbolically. A state holds the contents of each variable, a branch on a
constant goes one way only, and where paths merge, whatever differs becomes a block's result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from halbuild.errors import Location
from halbuild.lowering.ir import (
    WIDTHS,
    Block,
    If,
    InlinedFunction,
    Instruction,
    Jump,
    Loop,
    SourceLine,
    Value,
    falls_through,
    jumps_to,
    ops,
)
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.data import Data, Pointer, leafwise, leaves
from halbuild.lowering.read.functions import BasicBlock, Functions, SpirvFunction
from halbuild.spirv.binary import Words
from halbuild.spirv.enums import Op

State = dict[Hashable, Data]
"""The contents of each variable, by `PointerRoot`, and the value of each cross-block id."""

_RETURN = 0  # no id is 0: the label that returns jump to, and the key of what they return
_UNROLL, _DONT_UNROLL = 1, 2


@dataclass
class _MergePoint:
    """The end of a block that is still being read, and the jumps that have reached it."""

    block: Block = field(default_factory=Block)
    arrivals: list[tuple[Jump, State]] = field(default_factory=list)


class ControlFlowReader(ABC):
    def __init__(self, functions: Functions, builder: Builder) -> None:
        self.b = builder
        self.functions = functions
        self.state: State = {}
        self.ids: dict[int, Data] = {}
        """SPIR-V has no recursion, so an id has one meaning at a time."""
        self._function = SpirvFunction()
        self._open: dict[int, _MergePoint] = {}
        """The enclosing merge points, by the label that follows each."""
        self._wrappers: set[int] = set()
        """The label that follows each switch with no cases. See `_may_be_return`."""

    @abstractmethod
    def run(self, opcode: int, operands: Words) -> None:
        """Read an instruction that is not control flow."""

    @abstractmethod
    def global_value(self, id: int) -> Data: ...

    @abstractmethod
    def returning(self) -> None:
        """Called before each return is read, and each branch that may once have been one."""

    def __getitem__(self, id: int) -> Data:
        if (found := self.state.get(id)) is None and (found := self.ids.get(id)) is None:
            found = self.ids[id] = self.global_value(id)
        return found

    @abstractmethod
    def value(self, id: int) -> Data:
        """What an id stands for, with a number in place of a pointer that can vary."""

    def scalar(self, id: int) -> Value:
        return cast(Value, self[id])

    def define(self, id: int, data: Data) -> None:
        self.ids[id] = data
        if id in self.functions.cross_block_ids:
            self.state[id] = data

    def enter(self, function: SpirvFunction) -> None:
        """Go to a function's first line. One that has no lines counts as the line of its call."""
        if function.line:
            file, line, _column = function.line
            path = self.functions.strings[file]
            inlined = InlinedFunction(function.name, Location(path, line), self.b.where)
            self.b.where = SourceLine(path, line, inlined)

    def move_to(self, file: int, line: int, _column: int) -> None:
        """Go to another line of the current function."""
        assert self.b.where
        self.b.where = SourceLine(self.functions.strings[file], line, self.b.where.function)

    def call(self, function: SpirvFunction, arguments: list[Data], undefined: Data) -> Data:
        where = self.b.where
        self.enter(function)
        result = self.inline(function, arguments, undefined)
        self.b.where = where  # No OpLine follows a call, since its line has not changed.
        return result

    def inline(self, function: SpirvFunction, arguments: list[Data], undefined: Data = ()) -> Data:
        """Read a function's body. If it never returns, the body that is being built has ended.

        `undefined` is the result on a path that the function calls unreachable.
        """
        caller = self._function, self._open
        self._function, self._open = function, {}
        self.ids.update(zip(function.parameters, arguments, strict=True))
        callers_result, self.state[_RETURN] = self.state.get(_RETURN, ()), undefined
        with self._merge_point(_RETURN, visible=set(self.state)):
            self._read_from(function.entry)
        self._function, self._open = caller
        result, self.state[_RETURN] = self.state[_RETURN], callers_result
        return result

    def read_twice(self, condition: Value, read: Callable[[bool], object]) -> None:
        """Read the rest of the kernel once for each value of a condition, which `read` is given."""

        def arm(is_true: bool) -> None:
            read(is_true)
            if falls_through(self.b.body):
                self._jump(end)

        with self._merge_point(visible=set()) as end:
            self._if(condition, partial(arm, True), partial(arm, False))

    def _read_from(self, block: BasicBlock | None) -> None:
        while block:
            opcode, operands = block.merge
            if opcode == Op.Nop:
                block = self._read_block(block)
                continue
            with self._merge_point(operands[0]):
                if opcode == Op.LoopMerge:
                    self._loop(block, *operands[1:3])
                else:
                    self._read_from(self._read_block(block))
            block = self._function.blocks[operands[0]] if falls_through(self.b.body) else None

    def _read_block(self, block: BasicBlock) -> BasicBlock | None:
        """Returns the basic block to continue with, or None if every path has jumped."""
        for opcode, operands in block.instructions:
            self.run(opcode, operands)
            if opcode == Op.FunctionCall and not falls_through(self.b.body):
                return None
        opcode, operands = block.terminator
        if opcode == Op.Branch:
            return self._edge(block, operands[0])
        if opcode == Op.BranchConditional:
            return self._conditional(block, self.scalar(operands[0]), *operands[1:3])
        if opcode == Op.Switch:
            self._switch(block, self.scalar(operands[0]), operands[1], operands[2:])
            return None
        if opcode == Op.ReturnValue:
            self.state[_RETURN] = self.value(operands[0])
        self.returning()
        self._jump(self._open[_RETURN])
        return None

    def _edge(self, source: BasicBlock, label: int) -> BasicBlock | None:
        target = self._function.blocks[label]
        self.state |= {phi[1]: self._incoming(phi, source) for phi in target.phis}
        if label not in self._open:
            return target
        if self._may_be_return(target):
            self.returning()
        self._jump(self._open[label])
        return None

    def _may_be_return(self, target: BasicBlock) -> bool:
        """spirv-opt, which all HLSL goes through, wraps a function in a switch with no cases, and
        makes each return a break. From inside a loop, it sets a flag and breaks out in steps."""
        if self._wrappers.isdisjoint(self._open):
            return False
        flags = (self.state[phi[1]] for phi in target.phis)
        return target.label in self._wrappers or any(
            isinstance(flag, Value) and flag.type == "i1" and flag.bits for flag in flags
        )

    def _incoming(self, phi: Words, source: BasicBlock) -> Data:
        values, labels = phi[2::2], phi[3::2]
        return self.value(values[labels.index(source.label)])

    def _follow(self, source: BasicBlock, label: int) -> None:
        self._read_from(self._edge(source, label))

    def _jump(self, merge_point: _MergePoint) -> None:
        self.b.body.append(jump := Jump(merge_point.block, where=self.b.where))
        merge_point.arrivals.append((jump, self.state))

    def _conditional(
        self, block: BasicBlock, condition: Value, then: int, otherwise: int
    ) -> BasicBlock | None:
        if condition.bits is not None or then == otherwise:
            return self._edge(block, then if condition.bits else otherwise)
        if block.merge[0] == Op.SelectionMerge or (then in self._open) == (otherwise in self._open):
            self._if(condition, *(partial(self._follow, block, to) for to in (then, otherwise)))
            return None
        # This is a loop's test. The code after it is not nested in the `If`, so that the continue
        # block stays separate.
        leaving, staying = (then, otherwise) if then in self._open else (otherwise, then)
        with self._merge_point() as rest:
            arms = partial(self._follow, block, leaving), partial(self._jump, rest)
            self._if(condition, *(arms if leaving == then else arms[::-1]))
        return self._edge(block, staying)

    def _if(self, condition: Value, *arms: Callable[[], None]) -> None:
        if condition.bits is not None:
            then, otherwise = arms
            return then() if condition.bits else otherwise()
        self.b.body.append(branch := If(condition, first_value=self.b.count, where=self.b.where))
        state = self.state
        for body, arm in zip((branch.then, branch.otherwise), arms, strict=True):
            self.state, self.b.where = state.copy(), branch.where
            with self.b.inside(body):
                arm()
        return None

    def _switch(self, block: BasicBlock, selector: Value, default: int, words: Words) -> None:
        """Emit a chain of `if (next == case)`. A case falls through by setting `next`."""
        b, key = self.b, object()  # the key of `next` in the state
        if not (labels := dict(_cases(words, selector))):
            self._wrappers.update(block.merge[1][:1])
        # A case is known by its place here. Its label's id would differ between debug levels.
        targets = list(dict.fromkeys((default, *labels.values())))
        chosen = b.i32(0)
        for literal, label in labels.items():
            chosen = b.select(b(ops.ICMP_EQ, selector, literal), targets.index(label), chosen)
        self.state[key] = chosen
        phis = [phi for label in targets for phi in self._function.blocks[label].phis]
        self.state |= {phi[1]: self._incoming(phi, block) for phi in phis}
        cases, where = self._in_fallthrough_order(targets), b.where
        for index, label in enumerate(cases):
            b.where = where
            with self._merge_point() as rest:
                later = {c: targets.index(c) for c in cases[index + 1 :] if c not in self._open}
                matches = b(ops.ICMP_EQ, cast(Value, self.state[key]), targets.index(label))
                self._if(
                    matches if label != cases[-1] else b.bits("i1", 1),
                    partial(self._case, label, later, key, rest),
                    partial(self._jump, rest),
                )
            if not falls_through(b.body):
                break

    def _in_fallthrough_order(self, labels: list[int]) -> list[int]:
        """Sort by the number of cases reached: a case reaches more than the one it falls into."""
        stops = set(self._open)
        reach = {
            label: 0 if label in stops else len(self._function.reachable(label, stops) & {*labels})
            for label in labels
        }
        return sorted(labels, key=lambda label: -reach[label])

    def _case(self, label: int, later: dict[int, int], key: Hashable, rest: _MergePoint) -> None:
        if label in self._open:
            return self._jump(self._open[label])
        exits = {case: _MergePoint(rest.block) for case in later}
        self._open |= exits
        self._read_from(self._function.blocks[label])
        for case, merge_point in exits.items():
            del self._open[case]
            for jump, state in merge_point.arrivals:
                rest.arrivals.append((jump, state | {key: self.b.i32(later[case])}))
        return None

    def _loop(self, header: BasicBlock, continuing: int, control: int) -> None:
        b = self.b
        unroll = True if control & _UNROLL else False if control & _DONT_UNROLL else None
        if lines := header.lines:  # The loop is made before its header is read.
            self.move_to(*lines[-1])
        b.body.append(loop := Loop(first_value=b.count, unroll=unroll, where=b.where))
        inside = self._function.reachable(header.label, set(self._open))
        written = map(self.ids.get, sorted(self.functions.written_in(self._function, inside)))
        roots = dict.fromkeys(pointer.root for pointer in written if isinstance(pointer, Pointer))
        carried: list[Hashable] = [phi[1] for phi in header.phis]
        carried += (root for root in roots if root in self.state)
        for key in carried:
            loop.initial += leaves(self.state[key])
            self.state[key] = leafwise(lambda value: b.value(value.type), self.state[key])
            loop.parameters += leaves(self.state[key])
        parameters = [self.state[key] for key in carried]

        with self.b.inside(loop.body):
            with self._merge_point(header.label):
                if continuing == header.label:
                    self._read_from(self._read_block(header))
                else:
                    with self._merge_point(continuing):
                        self._read_from(self._read_block(header))
                    if falls_through(b.body):
                        self._read_from(self._function.blocks[continuing])
            if not falls_through(b.body):
                loop.following = loop.parameters
                return
        for key, shape in zip(carried, parameters, strict=True):
            loop.following += leaves(leafwise(lambda _, value: value, shape, self.state[key]))

    @contextmanager
    def _merge_point(
        self, label: int | None = None, visible: set[Hashable] | None = None
    ) -> Iterator[_MergePoint]:
        """Read a block, to whose end a branch to `label` jumps. Only `visible` keys outlive it."""
        merge_point, body, before = _MergePoint(), self.b.body, self.state.copy()
        start = len(body)
        if label is not None:
            self._open[label] = merge_point
        yield merge_point
        if label is not None:
            del self._open[label]
        if not merge_point.arrivals:
            return
        jumps, states = zip(*merge_point.arrivals, strict=True)
        if len(jumps) == 1 and body[-1] is jumps[0]:
            body.pop()
            self.state = states[0]
            if visible is not None:
                self.state = {key: data for key, data in self.state.items() if key in visible}
            return
        # The block begins as late as possible, since every value that it defines may need blending.
        block = merge_point.block
        while isinstance(first := body[start], Instruction) or not jumps_to([first], block):
            start += 1
        assert not isinstance(first, Jump)
        block.body, block.first_value, block.where = body[start:], first.first_value, first.where
        body[start:] = [block]
        self.state = self._merged(merge_point, before, visible)

    def _merged(
        self, merge_point: _MergePoint, before: State, visible: set[Hashable] | None
    ) -> State:
        block, results = merge_point.block, dict[tuple[Value, ...], Value]()
        jumps, states = zip(*merge_point.arrivals, strict=True)

        def join(*values: Value) -> Value:
            first = values[0]
            if first.number < block.first_value and all(value is first for value in values):
                return first
            if values not in results:
                results[values] = self.b.value(first.type)
                block.results.append(results[values])
                for jump, value in zip(jumps, values, strict=True):
                    jump.values.append(value)
            return results[values]

        merged: State = {}
        for key in states[0]:
            if visible is None or key in visible:
                arriving, old = [state.get(key) for state in states], before.get(key)
                if all(data is old for data in arriving):
                    merged[key] = arriving[0]
                elif None not in arriving:
                    merged[key] = leafwise(join, *arriving)
        return merged


def _cases(words: Words, selector: Value) -> Iterator[tuple[int, int]]:
    """Each literal of a switch, with its label."""
    step = 3 if WIDTHS[selector.type] > 32 else 2
    for start in range(0, len(words), step):
        *literal, label = words[start : start + step]
        yield sum(word << (32 * i) for i, word in enumerate(literal)), label
