"""The values of constants, with specialisation constants at their defaults."""

import operator
import struct
from collections.abc import Callable

from halbuild.errors import CompileError
from halbuild.model.layout import Dtype, dtype_bytes
from halbuild.spirv.binary import Words
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Op

Bits = int | tuple["Bits", ...]
"""A scalar's bit pattern as an unsigned integer (0 or 1 for a boolean), or a composite's parts."""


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
_FLOAT_FORMATS: dict[Dtype, str] = {"f16": "<e", "f32": "<f", "f64": "<d"}


def decode_scalar(bits: int, dtype: Dtype) -> bool | int | float:
    """The number that a bit pattern stands for. Floats that Python lacks stay bit patterns."""
    if dtype == "bool":
        return bool(bits)
    raw = bits.to_bytes(dtype_bytes(dtype), "little")
    if dtype in _FLOAT_FORMATS:
        return float(struct.unpack(_FLOAT_FORMATS[dtype], raw)[0])
    return int.from_bytes(raw, "little", signed=dtype.startswith("i"))


def encode_scalar(value: bool | int | float, dtype: Dtype) -> int:
    """The inverse of `decode_scalar`. Raises OverflowError if the type cannot hold the value."""
    if dtype in _FLOAT_FORMATS:
        raw = struct.pack(_FLOAT_FORMATS[dtype], value)
    else:
        raw = int(value).to_bytes(dtype_bytes(dtype), "little", signed=dtype.startswith("i"))
    return int.from_bytes(raw, "little")


class Constants:
    """Evaluates a module's constants on demand, `OpSpecConstantOp` included."""

    def __init__(self, declarations: Declarations) -> None:
        self._module = declarations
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

    def _evaluate(self, id: int) -> Bits:
        match self._module.constants.get(id):
            case Op.ConstantTrue | Op.SpecConstantTrue, _, _:
                return 1
            case Op.ConstantFalse | Op.SpecConstantFalse, _, _:
                return 0
            case Op.Constant | Op.SpecConstant, type_id, words:
                return self._wrap(sum(word << 32 * i for i, word in enumerate(words)), type_id)
            case Op.ConstantComposite | Op.SpecConstantComposite, _, parts:
                return tuple(self[part] for part in parts)
            case Op.ConstantCompositeReplicateEXT | Op.SpecConstantCompositeReplicateEXT, type_id, (
                part,
            ):
                zeros = self._zero(type_id)
                return (self[part],) * len(zeros) if isinstance(zeros, tuple) else self[part]
            case Op.ConstantNull | Op.Undef, type_id, _:
                return self._zero(type_id)
            case Op.SpecConstantOp, type_id, words:
                return self._operation(words[0], type_id, words[1:])
        raise CompileError(f"cannot evaluate the constant %{id}", about="source")

    def _zero(self, type_id: int) -> Bits:
        match self._module.types.get(type_id):
            case Op.TypeVector | Op.TypeMatrix, (element, count):
                return (self._zero(element),) * count
            case Op.TypeArray, (element, length):
                return (self._zero(element),) * self.scalar(length)
            case Op.TypeStruct, members:
                return tuple(map(self._zero, members))
        return 0

    def _operation(self, opcode: int, type_id: int, operands: Words) -> Bits:
        match opcode:
            case Op.CompositeExtract:
                return _extract(self[operands[0]], operands[1:])
            case Op.CompositeInsert:
                return _insert(self[operands[1]], operands[2:], self[operands[0]])
            case Op.VectorShuffle:
                both = self.parts(operands[0]) + self.parts(operands[1])
                return tuple(both[i] if i < len(both) else 0 for i in operands[2:])
            case Op.Select if isinstance(self[operands[0]], int):
                return self[operands[1] if self[operands[0]] else operands[2]]
        dtypes = [self._dtype(self._module.constants[id][1]) for id in operands]
        if self._module.types[type_id][0] != Op.TypeVector:
            return self._apply(opcode, type_id, dtypes, tuple(map(self.scalar, operands)))
        lanes = zip(*map(self.parts, operands), strict=True)
        return tuple(self._apply(opcode, type_id, dtypes, lane) for lane in lanes)

    def _apply(self, opcode: int, type_id: int, dtypes: list[Dtype], lane: Words) -> int:
        if opcode in _UNSIGNED:
            return self._wrap(_UNSIGNED[opcode](*lane), type_id)
        if opcode in _SIGNED:
            signs = (1 << 8 * dtype_bytes(dtype) - 1 for dtype in dtypes)
            signed = ((bits ^ sign) - sign for bits, sign in zip(lane, signs, strict=True))
            return self._wrap(_SIGNED[opcode](*signed), type_id)
        result = self._dtype(type_id)
        if opcode in (Op.FConvert, Op.QuantizeToF16) and {result, *dtypes} <= {*_FLOAT_FORMATS}:
            value = decode_scalar(lane[0], dtypes[0])
            if opcode == Op.QuantizeToF16:
                value = decode_scalar(_round(value, "f16"), "f16")
            return _round(value, result)
        raise CompileError(f"cannot evaluate OpSpecConstantOp with opcode {opcode}", about="source")

    def _dtype(self, type_id: int) -> Dtype:
        """The type of a scalar, or of a vector's components."""
        return self._module.dtype(type_id) or self._dtype(self._module.types[type_id][1][0])

    def _wrap(self, value: int, type_id: int) -> int:
        return value % (1 << 8 * dtype_bytes(self._dtype(type_id)))


def _round(value: float, dtype: Dtype) -> int:
    try:
        return encode_scalar(value, dtype)
    except OverflowError:
        return encode_scalar(value * float("inf"), dtype)


def _extract(composite: Bits, path: Words) -> Bits:
    return (
        _extract(composite[path[0]], path[1:]) if path and type(composite) is tuple else composite
    )


def _insert(composite: Bits, path: Words, part: Bits) -> Bits:
    if not path or isinstance(composite, int):
        return part
    index = path[0]
    return (*composite[:index], _insert(composite[index], path[1:], part), *composite[index + 1 :])
