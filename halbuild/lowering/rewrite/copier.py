"""Copying the IR, with constant folding. A rewrite overrides what it changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from halbuild.lowering.ir import Block, If, Instruction, Jump, Loop, Statement, Value
from halbuild.lowering.ir.builder import Builder


class Copier:
    def __init__(self) -> None:
        self.b = Builder()
        self.values: dict[Value, Value] = {}
        """The latest copy of each value."""
        self._blocks: dict[Block, Block] = {}

    def __getitem__(self, value: Value) -> Value:
        return self.values[value] if value.bits is None else self.b.bits(value.type, value.bits)

    def all(self, values: Iterable[Value]) -> list[Value]:
        return [self[value] for value in values]

    def bind(self, originals: Sequence[Value], copies: Sequence[Value]) -> None:
        self.values.update(zip(originals, copies, strict=True))

    def like(self, values: Iterable[Value]) -> list[Value]:
        """New values of the same types."""
        return [self.b.value(value.type) for value in values]

    @contextmanager
    def new_block(self, results: Iterable[Value] = ()) -> Iterator[Block]:
        """Its results have the types of `results`, and exist once it ends."""
        self.b.body.append(block := Block(first_value=self.b.count, where=self.b.where))
        with self.b.inside(block.body):
            yield block
        block.results = self.like(results)

    @contextmanager
    def new_loop(self, initial: list[Value]) -> Iterator[Loop]:
        self.b.body.append(
            loop := Loop(initial=initial, first_value=self.b.count, where=self.b.where)
        )
        loop.parameters = self.like(initial)
        with self.b.inside(loop.body):
            yield loop

    def new_if(self, condition: Value) -> If:
        self.b.body.append(branch := If(condition, first_value=self.b.count, where=self.b.where))
        return branch

    def new_jump(self, target: Block, values: Sequence[Value] = ()) -> Jump:
        return Jump(target, list(values), self.b.where)

    def copy(self, body: Iterable[Statement]) -> None:
        for statement in body:
            self.b.where = statement.where
            match statement:
                case Instruction():
                    self.instruction(statement)
                case Block():
                    self.block(statement)
                case Loop():
                    self.loop(statement, self.all(statement.initial))
                case Jump(target, values):
                    self.b.body.append(self.new_jump(self._blocks[target], self.all(values)))
                case If(condition, then, otherwise):
                    branch = self.new_if(self[condition])
                    for arm, own in ((then, branch.then), (otherwise, branch.otherwise)):
                        with self.b.inside(own):
                            self.copy(arm)

    def instruction(self, instruction: Instruction) -> None:
        self.bind(instruction.results, self.again(instruction, self.all(instruction.operands)))

    def again(self, instruction: Instruction, operands: Sequence[Value]) -> Sequence[Value]:
        """Append the same instruction with other operands."""
        if instruction.op.evaluator:
            return [self.b(instruction.op, *operands, to=instruction.results[0].type)]
        results = tuple(self.like(instruction.results))
        self.b.body.append(copy := replace(instruction, operands=tuple(operands), results=results))
        for result in results:
            result.source = copy
        return results

    def block(self, block: Block) -> None:
        self.block_around(block, lambda: self.copy(block.body))

    def block_around(self, block: Block, write_body: Callable[[], None]) -> None:
        with self.new_block(block.results) as self._blocks[block]:
            write_body()
        self.bind(block.results, self._blocks[block].results)

    def loop(self, loop: Loop, initial: list[Value]) -> None:
        with self.new_loop(initial) as copy:
            self.bind(loop.parameters, copy.parameters)
            self.copy(loop.body)
            copy.following, copy.unroll = self.all(loop.following), loop.unroll
