"""Formulas in Python's operators, written out as straight-line LLVM IR.

Nothing here sets a fast-math flag: the formulas depend on the order of their roundings.
"""

import struct
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Format:
    """A binary floating-point format."""

    name: str
    width: int
    fraction_bits: int

    @property
    def bias(self) -> int:
        return (1 << (self.width - self.fraction_bits - 2)) - 1


HALF = Format("half", 16, 10)
FLOAT = Format("float", 32, 23)
DOUBLE = Format("double", 64, 52)
FORMATS = {format.name: format for format in (HALF, FLOAT, DOUBLE)}


@dataclass
class FormulaBody:
    """The instructions of one function, all of whose values have the same number of lanes."""

    lanes: int
    lines: list[str] = field(default_factory=list)

    def type(self, scalar: str) -> str:
        return scalar if self.lanes == 1 else f"<{self.lanes} x {scalar}>"

    def emit(self, instruction: str) -> str:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name


@dataclass(frozen=True)
class FormulaValue:
    body: FormulaBody
    scalar: str
    name: str

    @property
    def type(self) -> str:
        return self.body.type(self.scalar)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch: use where()")

    def operand(self, other: "FormulaValue | float") -> str:
        """The name of another value, or a number as a constant of this value's type."""
        if isinstance(other, FormulaValue):
            return other.name
        literal = self._literal(other)
        return literal if self.body.lanes == 1 else f"splat ({self.scalar} {literal})"

    def _literal(self, number: float) -> str:
        return str(number)

    def _infix(
        self, opcode: str, left: "FormulaValue | float", right: "FormulaValue | float"
    ) -> str:
        return self.body.emit(f"{opcode} {self.type} {self.operand(left)}, {self.operand(right)}")

    def _compare(self, predicate: str, other: "FormulaValue | float") -> "Boolean":
        return Boolean(self.body, "i1", self._infix(predicate, self, other))

    def _cast(self, opcode: str, scalar: str) -> tuple[FormulaBody, str, str]:
        return self.body, scalar, self.body.emit(f"{opcode} {self} to {self.body.type(scalar)}")


class Boolean(FormulaValue):
    def __and__(self, other: "Boolean") -> "Boolean":
        return Boolean(self.body, "i1", self._infix("and", self, other))

    def __or__(self, other: "Boolean") -> "Boolean":
        return Boolean(self.body, "i1", self._infix("or", self, other))


class Integer(FormulaValue):
    """A signed integer that wraps on overflow."""

    def _apply(self, opcode: str, other: "Integer | int") -> "Integer":
        return Integer(self.body, self.scalar, self._infix(opcode, self, other))

    def __add__(self, other: "Integer | int") -> "Integer":
        return self._apply("add", other)

    def __sub__(self, other: "Integer | int") -> "Integer":
        return self._apply("sub", other)

    def __and__(self, other: "Integer | int") -> "Integer":
        return self._apply("and", other)

    def __xor__(self, other: "Integer | int") -> "Integer":
        return self._apply("xor", other)

    def __lshift__(self, count: int) -> "Integer":
        return self._apply("shl", count)

    def __rshift__(self, count: int) -> "Integer":
        return self._apply("ashr", count)

    def __lt__(self, other: "Integer | int") -> Boolean:
        return self._compare("icmp slt", other)

    def __gt__(self, other: "Integer | int") -> Boolean:
        return self._compare("icmp sgt", other)

    def odd(self) -> Boolean:
        return (self & 1)._compare("icmp ne", 0)

    def resized(self, width: int) -> "Integer":
        own = int(self.scalar[1:])
        if own == width:
            return self
        return Integer(*self._cast("sext" if own < width else "trunc", f"i{width}"))

    def converted(self, format: Format) -> "Real":
        return Real(*self._cast("sitofp", format.name))

    def reinterpreted(self, format: Format) -> "Real":
        return Real(*self._cast("bitcast", format.name))


class Real(FormulaValue):
    """As in IEEE 754, every comparison with NaN is false."""

    @property
    def format(self) -> Format:
        return FORMATS[self.scalar]

    def _literal(self, number: float) -> str:
        # LLVM spells a float as the double that equals it.
        if self.format is FLOAT:
            (number,) = struct.unpack("f", struct.pack("f", number))
        return "0x" + struct.pack(">d", number).hex().upper()

    def _apply(self, opcode: str, left: "Real | float", right: "Real | float") -> "Real":
        return Real(self.body, self.scalar, self._infix(opcode, left, right))

    def intrinsic(self, name: str, *others: "Real | float") -> "Real":
        lanes = f"v{self.body.lanes}" if self.body.lanes > 1 else ""
        arguments = ", ".join(f"{self.type} {self.operand(value)}" for value in (self, *others))
        call = f"call {self.type} @llvm.{name}.{lanes}f{self.format.width}({arguments})"
        return Real(self.body, self.scalar, self.body.emit(call))

    def __add__(self, other: "Real | float") -> "Real":
        return self._apply("fadd", self, other)

    def __sub__(self, other: "Real | float") -> "Real":
        return self._apply("fsub", self, other)

    def __mul__(self, other: "Real | float") -> "Real":
        return self._apply("fmul", self, other)

    def __truediv__(self, other: "Real | float") -> "Real":
        return self._apply("fdiv", self, other)

    def __radd__(self, other: float) -> "Real":
        return self + other

    def __rsub__(self, other: float) -> "Real":
        return self._apply("fsub", other, self)

    def __rmul__(self, other: float) -> "Real":
        return self * other

    def __rtruediv__(self, other: float) -> "Real":
        return self._apply("fdiv", other, self)

    def __abs__(self) -> "Real":
        return self.intrinsic("fabs")

    def __lt__(self, other: "Real | float") -> Boolean:
        return self._compare("fcmp olt", other)

    def __gt__(self, other: "Real | float") -> Boolean:
        return self._compare("fcmp ogt", other)

    def equals(self, other: "Real | float") -> Boolean:
        return self._compare("fcmp oeq", other)

    def unordered(self, other: "Real") -> Boolean:
        """Whether either is NaN."""
        return self._compare("fcmp uno", other)

    def constant(self, number: float) -> "Real":
        return Real(self.body, self.scalar, self.operand(number))

    def bits(self) -> Integer:
        return Integer(*self._cast("bitcast", f"i{self.format.width}"))

    def converted(self, format: Format) -> "Real":
        opcode = "fpext" if format.width > self.format.width else "fptrunc"
        return Real(*self._cast(opcode, format.name))
