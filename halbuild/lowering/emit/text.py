"""An LLVM function as lines of text, which is far quicker to build than llvmlite's objects."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import NamedTuple

from halbuild.lowering import maths
from halbuild.lowering.emit.debug_info import DebugInfo, Emission
from halbuild.lowering.ir import WIDTHS, SourceLine, Type, float_value, is_float, signed

Lines = list["str | Lines"]

INVARIANT = ", !invariant.load !{}"
"""The metadata for a load from memory that nothing writes."""
MANY_INSTRUCTIONS = 40


class Unrolling(Enum):
    DEFAULT = ""
    NEVER = '!"llvm.loop.unroll.disable"'
    COMPLETELY = '!"llvm.loop.unroll.full"'


class Operand(NamedTuple):
    element: Type
    lanes: int
    text: str

    @property
    def type(self) -> str:
        return type_name(self.element, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def type_name(element: Type, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def constant(type: Type, bits: int, lanes: int = 1) -> Operand:
    if type == "i1":
        text = "true" if bits & 1 else "false"
    elif not is_float(type):
        text = str(signed(bits, type))
    else:
        number = float_value(bits, type)
        exact = f"bitcast (i{WIDTHS[type]} {bits} to {type})"
        text = f"{number:.17e}" if math.isfinite(number) else exact
    return Operand(type, lanes, text if lanes == 1 else f"splat ({type} {text})")


def numbers(type: Type, values: Iterable[int]) -> Operand:
    """A constant vector of integers."""
    elements = [str(constant(type, value)) for value in values]
    return Operand(type, len(elements), f"<{', '.join(elements)}>")


def odds(then: int, otherwise: int) -> str:
    """The metadata that says how often a branch goes each way."""
    return f', !prof !{{!"branch_weights", i32 {then}, i32 {otherwise}}}'


class FunctionBuilder:
    def __init__(self, symbol: str, where: SourceLine | None, lines: Emission | None) -> None:
        self.symbol = symbol
        self.entry: Lines = []
        self.lines: Lines = []
        self.globals: list[str] = []
        self.maths: set[maths.MathsFunction] = set()
        self.where = where
        """The source of the instructions that are being written, which all go through `do`."""
        self._debug = DebugInfo(self.globals, where, lines) if where and lines else None
        self._count = 0
        self.size = 0
        """About how many instructions have been written. A loop or a maths function is many."""

    def name(self, stem: str = "v") -> str:
        self._count += 1
        return f"%{stem}{self._count}"

    def do(self, instruction: str) -> None:
        if self._debug:
            instruction += f", !dbg {self._debug.location(self.where)}"
        self.lines.append(f"  {instruction}")
        self.size += 1

    @contextmanager
    def at(self, where: SourceLine | None) -> Iterator[None]:
        outer, self.where = self.where, where
        yield
        self.where = outer

    def let(self, element: Type, lanes: int, instruction: str) -> Operand:
        name = self.name()
        self.do(f"{name} = {instruction}")
        return Operand(element, lanes, name)

    def like(self, model: Operand, instruction: str) -> Operand:
        return self.let(model.element, model.lanes, instruction)

    def call(self, element: Type, lanes: int, callee: str, *arguments: object) -> Operand:
        listed = ", ".join(map(str, arguments))
        return self.let(element, lanes, f"call {type_name(element, lanes)} @{callee}({listed})")

    def call_void(self, callee: str, *arguments: object) -> None:
        self.do(f"call void @{callee}({', '.join(map(str, arguments))})")

    def alloca(self, type: str, align: int = 0) -> Operand:
        name = self.name("slot")
        self.entry.append(f"  {name} = alloca {type}" + (f", align {align}" if align else ""))
        return Operand("ptr", 1, name)

    def load(self, element: Type, lanes: int, pointer: Operand, suffix: str = "") -> Operand:
        return self.let(element, lanes, f"load {type_name(element, lanes)}, {pointer}{suffix}")

    def store(self, x: Operand, pointer: Operand, suffix: str = "") -> None:
        self.do(f"store {x}, {pointer}{suffix}")

    def start(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")

    def jump(self, label: str, metadata: str = "") -> None:
        self.do(f"br label {label}{metadata}")

    def branch(self, condition: Operand, then: str, otherwise: str, metadata: str = "") -> None:
        self.do(f"br {condition}, label {then}, label {otherwise}{metadata}")

    def continue_if(self, condition: Operand, otherwise: str, metadata: str = "") -> None:
        self.branch(condition, then := self.name("then"), otherwise, metadata)
        self.start(then)

    def fall_through_to(self, label: str) -> None:
        self.jump(label)
        self.start(label)

    def insertion_point(self) -> Lines:
        """A point in the text at which `writing` can later insert instructions."""
        insertion_point: Lines = []
        self.lines.append(insertion_point)
        return insertion_point

    @contextmanager
    def writing(self, insertion_point: Lines) -> Iterator[None]:
        lines, self.lines = self.lines, insertion_point
        yield
        self.lines = lines

    def unrolling(self, how: Unrolling | int) -> str:
        """The metadata for a loop's back edge. A number is that of the copies of its body."""
        self.size += MANY_INSTRUCTIONS
        if how is Unrolling.DEFAULT:
            return ""
        node = f"!{len(self.globals)}"
        hint = how.value if isinstance(how, Unrolling) else f'!"llvm.loop.unroll.count", i32 {how}'
        self.globals.append(f"{node} = distinct !{{{node}, !{{{hint}}}}}")
        return f", !llvm.loop {node}"

    def table(self, contents: bytes, space: str = "") -> str:
        name = f"@{self.symbol}_table{len(self.globals)}"
        data = "".join(f"\\{byte:02X}" for byte in contents)
        array = f'[{len(contents)} x i8] c"{data}"'
        self.globals.append(f"{name} = private unnamed_addr {space} constant {array}, align 16")
        return name

    def splat(self, x: Operand, lanes: int) -> Operand:
        if x.lanes == lanes:
            return x
        if not x.text.startswith(("%", "@")):
            return Operand(x.element, lanes, f"splat ({x})")
        empty = Operand(x.element, lanes, "poison")
        one = self.like(empty, f"insertelement {empty}, {x}, i32 0")
        return self.like(one, f"shufflevector {one}, {empty}, <{lanes} x i32> zeroinitializer")

    def shuffle(self, x: Operand, picks: Sequence[int], other: Operand | None = None) -> Operand:
        if len(picks) == 1:
            return self.element(x, constant("i32", picks[0]))
        second, indices = other or f"{x.type} poison", numbers("i32", picks)
        return self.let(x.element, len(picks), f"shufflevector {x}, {second}, {indices}")

    def element(self, x: Operand, index: Operand) -> Operand:
        return x if x.lanes == 1 else self.let(x.element, 1, f"extractelement {x}, {index}")

    def elements(self, x: Operand) -> list[Operand]:
        return [self.element(x, constant("i32", lane)) for lane in range(x.lanes)]

    def select(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        return self.like(a, f"select {condition}, {a}, {b}")

    def cast(self, op: str, x: Operand, to: Type) -> Operand:
        return self.let(to, x.lanes, f"{op} {x} to {type_name(to, x.lanes)}")

    def resized(self, x: Operand, to: Type) -> Operand:
        """An unsigned integer, in a type that is at least as wide."""
        return x if x.element == to else self.cast("zext", x, to)

    def concatenated(self, parts: Sequence[Operand]) -> Operand:
        """Join scalars or vectors. The number of vectors is padded to a power of two."""
        if len(parts) > 1 and parts[0].lanes == 1:
            whole = Operand(parts[0].element, len(parts), "poison")
            for lane, part in enumerate(parts):
                whole = self.like(whole, f"insertelement {whole}, {part}, i32 {lane}")
            return whole
        while len(parts) > 1:
            pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
            parts = [self.shuffle(a, range(2 * a.lanes), b) for a, b in pairs]
        return parts[0]

    def stored(self, x: Operand) -> Operand:
        """A new variable that holds a value."""
        slot = self.alloca(x.type)
        self.store(x, slot)
        return slot

    def step(self, pointer: Operand, index: Operand, stride: int) -> Operand:
        text = f"getelementptr [{stride} x i8], {pointer}, {index}"
        return self.let(pointer.element, max(pointer.lanes, index.lanes), text)

    def offset_by(self, pointer: Operand, offset: int) -> Operand:
        if not offset:
            return pointer
        return self.like(pointer, f"getelementptr i8, {pointer}, i64 {offset}")

    def if_likely(self, likely: Operand, *arms: Callable[[], list[Operand]]) -> list[Operand]:
        """The results of the first arm if a condition holds, or else those of the second."""
        labels = self.name("usual"), self.name("rare")
        merge, outcomes = self.name("merge"), []
        self.branch(likely, *labels, odds(15, 1))
        for label, arm in zip(labels, arms, strict=True):
            self.start(label)
            results = arm()
            self.fall_through_to(end := self.name("end"))
            outcomes.append([(x, f"[{x.text}, {end}]") for x in results])
            self.jump(merge)
        self.start(merge)
        return [
            self.like(x, f"phi {x.type} {a}, {b}") for (x, a), (_, b) in zip(*outcomes, strict=True)
        ]

    def definition(self, header: str) -> str:
        body = "\n".join(_flattened([self.entry, self.lines]))
        if self._debug:
            header += f" !dbg {self._debug.kernel}"
        own = f"define {header} {{\n{body}\n}}"
        return "\n".join([own, *self.globals, maths.definitions(self.maths)])


def _flattened(lines: Lines) -> Iterator[str]:
    for line in lines:
        if isinstance(line, str):
            yield line
        elif line:
            yield from _flattened(line)
