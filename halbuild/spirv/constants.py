"""The values of constants, with specialisation constants at their defaults."""

import operator
from collections.abc import Callable

from halbuild.errors import CompileError
from halbuild.spirv.binary import Words
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Op
from halbuild.spirv.floats import FORMATS, HALF, MICROSCALING, SATURATED, FloatFormat
from halbuild.spirv.grammar import name_of

Bits = int | tuple["Bits", ...]
"""A scalar's bit pattern as an unsigned integer (0 or 1 for a boolean), or a composite's parts."""
_OF_SCALARS = Op.TypeVector, Op.TypeCooperativeMatrixKHR


def _truncating_divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


# Division by zero and shifts past the width are undefined, and often stand in a branch not taken.
_UNSIGNED: dict[int, Callable[..., int]] = {
    Op.UConvert: int,
    Op.Not: operator.invert,
    Op.IAdd: operator.add,
    Op.ISub: operator.sub,
    Op.IMul: operator.mul,
    Op.UDiv: _truncating_divide,
    Op.UMod: lambda a, b: a % b if b else 0,
    Op.ShiftLeftLogical: lambda a, b: a << (b & 63),
    Op.ShiftRightLogical: lambda a, b: a >> (b & 63),
    Op.BitwiseOr: operator.or_,
    Op.BitwiseXor: operator.xor,
    Op.BitwiseAnd: operator.and_,
    Op.LogicalOr: operator.or_,
    Op.LogicalAnd: operator.and_,
    Op.LogicalNot: operator.not_,
    Op.LogicalEqual: operator.eq,
    Op.LogicalNotEqual: operator.ne,
    Op.Select: lambda condition, a, b: a if condition else b,
    Op.IEqual: operator.eq,
    Op.INotEqual: operator.ne,
    Op.ULessThan: operator.lt,
    Op.ULessThanEqual: operator.le,
    Op.UGreaterThan: operator.gt,
    Op.UGreaterThanEqual: operator.ge,
}
_SIGNED: dict[int, Callable[..., int]] = {
    Op.SConvert: int,
    Op.SNegate: operator.neg,
    Op.SDiv: _truncating_divide,
    Op.SRem: lambda a, b: a - b * _truncating_divide(a, b),
    Op.SMod: lambda a, b: a % b if b else 0,
    Op.ShiftRightArithmetic: lambda a, b: a >> (b & 63),
    Op.SLessThan: operator.lt,
    Op.SLessThanEqual: operator.le,
    Op.SGreaterThan: operator.gt,
    Op.SGreaterThanEqual: operator.ge,
}


class Constants:
    """Evaluates a module's constants on demand, `OpSpecConstantOp` included."""

    def __init__(
        self, declarations: Declarations, matrix_length: Callable[[int], int] | None = None
    ) -> None:
        """Only a device knows how many elements of a cooperative matrix an invocation holds."""
        self._module, self._matrix_length = declarations, matrix_length
        self._values: dict[int, Bits] = {}

    def __getitem__(self, id: int) -> Bits:
        if id not in self._values:
            self._values[id] = self._evaluate(id)
        return self._values[id]

    def scalar(self, id: int) -> int:
        bits = self[id]
        assert isinstance(bits, int)
        return bits

    def parts(self, id: int) -> tuple[Bits, ...]:
        bits = self[id]
        assert isinstance(bits, tuple)
        return bits

    def literal(self, id: int) -> int:
        """An integer's value, with its sign, or another scalar's bits."""
        match self._module.types.get(self._module.constants[id][1]):
            case Op.TypeInt, (width, 1):
                return _signed(self.scalar(id), width)
        return self.scalar(id)

    def number(self, id: int) -> bool | int | float:
        """What a scalar stands for. A float of a microscaling format stays a bit pattern."""
        type_id, literal = self._module.constants[id][1], self.literal(id)
        if self._module.dtype(type_id) == "bool":
            return bool(literal)
        return form.decode(literal) if (form := self.float_format(type_id)) else literal

    def float_format(self, type_id: int) -> FloatFormat | None:
        """The format of a float, or of a vector's components."""
        opcode, operands = self._component(type_id)
        return FORMATS.get(operands) if opcode == Op.TypeFloat else None

    def _evaluate(self, id: int) -> Bits:
        match self._module.constants.get(id):
            case Op.ConstantTrue | Op.SpecConstantTrue, _, _:
                return 1
            case Op.ConstantFalse | Op.SpecConstantFalse, _, _:
                return 0
            case Op.Constant | Op.SpecConstant, type_id, words:
                return self._wrap(sum(word << 32 * i for i, word in enumerate(words)), type_id)
            case Op.ConstantComposite | Op.SpecConstantComposite, type_id, parts:
                return tuple(self[part] for part in parts) * (self._fragment_length(type_id) or 1)
            case Op.ConstantCompositeReplicateEXT | Op.SpecConstantCompositeReplicateEXT, type_id, (
                part,
            ):
                zeros = self._zero(type_id)
                return (self[part],) * len(zeros) if isinstance(zeros, tuple) else self[part]
            case Op.ConstantNull | Op.Undef, type_id, _:
                return self._zero(type_id)
            case Op.SpecConstantOp, type_id, words:
                return self._operation(id, words[0], type_id, words[1:])
        raise CompileError(f"cannot evaluate the constant %{id}", about="source")

    def _fragment_length(self, type_id: int) -> int:
        """0 for any type but a cooperative matrix, and where the device is not known."""
        is_matrix = self._module.types.get(type_id, (0,))[0] == Op.TypeCooperativeMatrixKHR
        return self._matrix_length(type_id) if is_matrix and self._matrix_length else 0

    def _zero(self, type_id: int) -> Bits:
        match self._module.types.get(type_id):
            case Op.TypeVector | Op.TypeMatrix, (element, count):
                return (self._zero(element),) * count
            case Op.TypeArray, (element, length):
                return (self._zero(element),) * self.scalar(length)
            case Op.TypeStruct, members:
                return tuple(map(self._zero, members))
        return (0,) * self._fragment_length(type_id) or 0

    def _operation(self, id: int, opcode: int, type_id: int, operands: Words) -> Bits:
        match opcode:
            case Op.CompositeExtract:
                return _extract(self[operands[0]], operands[1:])
            case Op.CompositeInsert:
                return _insert(self[operands[1]], operands[2:], self[operands[0]])
            case Op.VectorShuffle:
                both = self.parts(operands[0]) + self.parts(operands[1])
                return tuple(both[i] if i < len(both) else 0 for i in operands[2:])
            case Op.CooperativeMatrixLengthKHR if self._matrix_length:
                return self._matrix_length(operands[0])
            case Op.Select if isinstance(self[operands[0]], int):
                return self[operands[1] if self[operands[0]] else operands[2]]
        apply = self._scalar_operation(id, opcode, type_id, operands)
        if self._module.types[type_id][0] not in _OF_SCALARS:
            return self._wrap(apply(*map(self.scalar, operands)), type_id)
        lanes = zip(*map(self.parts, operands), strict=True)
        return tuple(self._wrap(apply(*lane), type_id) for lane in lanes)

    def _scalar_operation(
        self, id: int, opcode: int, type_id: int, operands: Words
    ) -> Callable[..., int]:
        if opcode in _UNSIGNED:
            return _UNSIGNED[opcode]
        if opcode in _SIGNED:
            widths = [self._width(self._module.constants[x][1]) for x in operands]
            return lambda *lane: _SIGNED[opcode](*map(_signed, lane, widths))
        if opcode in (Op.FConvert, Op.QuantizeToF16):
            source = self._module.constants[operands[0]][1]
            old = self.float_format(source) or MICROSCALING.get(self._component(source)[1])
            if old and (new := self.float_format(type_id)):
                if opcode == Op.QuantizeToF16:
                    return lambda bits: new.encode(_quantized(old.decode(bits)))
                saturate = SATURATED in self._module.decorations(id)
                return lambda bits: new.encode(old.decode(bits), saturate=saturate)
        raise CompileError(f"cannot evaluate {name_of('Op', opcode)} on constants", about="source")

    def _component(self, type_id: int) -> tuple[int, Words]:
        """The declaration of a scalar type, or of a vector's components."""
        opcode, operands = self._module.types[type_id]
        return self._module.types[operands[0]] if opcode in _OF_SCALARS else (opcode, operands)

    def _width(self, type_id: int) -> int:
        opcode, operands = self._component(type_id)
        return 1 if opcode == Op.TypeBool else operands[0]

    def _wrap(self, value: int, type_id: int) -> int:
        return value % (1 << self._width(type_id))


def _signed(bits: int, width: int) -> int:
    sign = 1 << width - 1
    return (bits ^ sign) - sign


def _quantized(number: float) -> float:
    """The nearest half, with zero in place of a denormal."""
    half = HALF.decode(HALF.encode(number))
    return half * 0 if abs(half) < 2.0 ** (1 - HALF.bias) else half


def _extract(composite: Bits, path: Words) -> Bits:
    return (
        _extract(composite[path[0]], path[1:]) if path and type(composite) is tuple else composite
    )


def _insert(composite: Bits, path: Words, part: Bits) -> Bits:
    if not path or isinstance(composite, int):
        return part
    index = path[0]
    return (*composite[:index], _insert(composite[index], path[1:], part), *composite[index + 1 :])
