"""A kernel as text, with one statement to a line, and its source line after a semicolon.

    @X = buffer 0

    %0: i32 = local_index                       ; k.comp:4
    block b0 {                                  ; k.comp:5
      if %1 {                                   ; k.comp:5
        %2: float = load @X[4 * %0] "x[]"       ; get.glsl:2 in get, from k.comp:6

Values and blocks are numbered afresh, so that code which was pruned leaves no gaps.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from halbuild.lowering.ir.fragments import Product
from halbuild.lowering.ir.scalars import float_bits, float_value, is_float, signed
from halbuild.lowering.ir.tree import (
    Access,
    Block,
    Body,
    Fold,
    If,
    Instruction,
    Jump,
    Loop,
    MatrixAccess,
    MemoryObject,
    Note,
    ScalarKernel,
    SourceLine,
    Statement,
    Value,
    deep_stack,
    falls_through,
    walk,
)

_COMMENT_COLUMN = 64
_DEEPEST_INDENT = 40
"""A chain of `else if` nests as deeply as it is long."""


@deep_stack()
def printed(kernel: ScalarKernel, name: str) -> str:
    return "".join(f"{line}\n" for line in Printer(kernel).lines(name))


class Printer:
    """Prints invalid kernels too, for the verifier's messages."""

    def __init__(self, kernel: ScalarKernel) -> None:
        self._kernel = kernel
        self._values: dict[Value, int] = {}
        self._blocks: dict[Block, int] = {}
        self._memories: dict[MemoryObject, str] = {}
        for memory in kernel.memories():
            name = "push" if memory.kind == "push" else re.sub(r"\W+", "_", memory.name)
            name = name or memory.kind
            is_taken = name in self._memories.values()
            self._memories[memory] = f"{name}.{len(self._memories)}" if is_taken else name
        # Numbering everything first gives a statement alone the numbers that it has in the whole.
        for statement in walk(kernel.body):
            self.heading(statement)

    def lines(self, name: str) -> Iterator[str]:
        size = " x ".join(map(str, self._kernel.workgroup_size))
        yield _line(0, f"kernel {_quoted(name)}, workgroup {size}", self._kernel.where)
        yield from (f"@{name} = {_declared(memory)}" for memory, name in self._memories.items())
        yield ""
        yield from self._body(self._kernel.body, 0)

    def _body(self, body: Body, depth: int) -> Iterator[str]:
        for statement in body:
            if isinstance(statement, Instruction | Jump):
                yield _line(depth, self.heading(statement), statement.where)
                continue
            yield _line(depth, self.heading(statement) + " {", statement.where)
            if isinstance(statement, If):
                yield from self._body(statement.then, depth + 1)
                yield _line(depth, "} else {")
                yield from self._body(statement.otherwise, depth + 1)
            else:
                yield from self._body(statement.body, depth + 1)
            if isinstance(statement, Loop) and falls_through(statement.body):
                repeat = f"repeat {self._listed(statement.following)}".rstrip()
                yield _line(depth + 1, repeat, statement.where)
            yield _line(depth, "}")

    def heading(self, statement: Statement) -> str:
        """A statement without its bodies."""
        match statement:
            case Instruction():
                return self._assigned(statement.results) + self._instruction(statement)
            case Block():
                return f"{self._assigned(statement.results)}block {self._label(statement)}"
            case If():
                return f"if {self._value(statement.condition)}{' likely' * statement.is_likely}"
            case Jump():
                label, values = self._label(statement.target), self._listed(statement.values)
                return f"jump {label} with {values}" if values else f"jump {label}"
        pairs = zip(statement.parameters, statement.initial, strict=False)
        carried = ", ".join(self._assigned([to]) + self._value(first) for to, first in pairs)
        hint = {None: "", True: " unroll", False: " dont_unroll"}[statement.unroll]
        return f"loop{hint} ({carried})"

    def _instruction(self, instruction: Instruction) -> str:
        words, detail = [instruction.op.name], instruction.detail
        if isinstance(detail, Access):
            words += [detail.update.name] if detail.update else []
            words += ["volatile"] if detail.volatile else []
            words += [f"align {detail.alignment}"] if detail.alignment > 1 else []
            words += [_matrix(detail)] if isinstance(detail, MatrixAccess) else []
            place = self._place(detail, instruction.indices)
            return ", ".join([" ".join([*words, place]), *map(self._value, instruction.data)])
        if isinstance(detail, Fold):
            words.append(f"{detail.op} of {detail.cluster}")
        if isinstance(detail, Product):
            words.append(str(detail))
        if isinstance(detail, Note):
            words.append(_quoted(detail.text))
        if instruction.exact and any(is_float(x.type) for x in instruction.results):
            words.append("exact")
        return " ".join([*words, self._listed(instruction.operands)]).rstrip()

    def _place(self, access: Access, indices: Iterable[Value]) -> str:
        pairs = zip(access.strides, indices, strict=False)
        terms = [f"{stride} * {self._value(index)}" for stride, index in pairs]
        terms += [str(access.offset)] if access.offset or not terms else []
        place = f"@{self._memories[access.memory]}[{' + '.join(terms)}]"
        return f"{place} {_quoted(access.name)}" if access.name else place

    def _label(self, block: Block) -> str:
        return f"b{self._blocks.setdefault(block, len(self._blocks))}"

    def _assigned(self, values: Iterable[Value]) -> str:
        typed = ", ".join(f"{self._value(value)}: {value.type}" for value in values)
        return typed and f"{typed} = "

    def _listed(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self._value, values))

    def _value(self, value: Value) -> str:
        if value.bits is None:
            return f"%{self._values.setdefault(value, len(self._values))}"
        if value.type == "i1":
            return "true" if value.bits else "false"
        if not is_float(value.type):
            return str(signed(value.bits, value.type))
        number = float_value(value.bits, value.type)
        if math.isnan(number):
            return f"nan({value.bits:#x})"
        # The shortest decimal that stands for the same bits.
        for rounded in (float(f"{number:.{digits}g}") for digits in range(1, 18)):
            with suppress(OverflowError):
                if float_bits(rounded, value.type) == value.bits:
                    break
        return repr(rounded)


def _matrix(access: MatrixAccess) -> str:
    lines = "columns" if access.by_columns else "rows"
    return f"({access.layout.rows} x {access.layout.columns}, {lines} {access.unit} * stride apart)"


def _declared(memory: MemoryObject) -> str:
    words = [f"buffer {memory.slot}" if memory.kind == "buffer" else memory.kind]
    words += [f"{size} bytes"] if (size := memory.size or len(memory.contents)) else []
    words += ["constant"] if memory.constant else []
    words += ["restrict"] if memory.restrict else []
    words += [memory.contents.hex(" ", -4)] if memory.contents else []
    return ", ".join(words)


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _line(depth: int, text: str, where: SourceLine | None = None) -> str:
    text = "  " * min(depth, _DEEPEST_INDENT) + text
    if where is None:
        return text
    return f"{text:{_COMMENT_COLUMN - 1}} ; {' '.join(str(where).splitlines())}"
