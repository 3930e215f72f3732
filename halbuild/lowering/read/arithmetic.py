"""SPIR-V's core instructions that only compute, as tables from an opcode to its expansion.

Where SPIR-V leaves a result undefined, LLVM may trap or poison it, so the expansions pick a value.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from halbuild.lowering.ir import WIDTHS, Operation, Type, Value, is_float, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.data import Data, Matrix, Vector, components, leafwise, leaves
from halbuild.spirv.enums import Op

Expansion = Callable[..., Any]
"""A function that takes a builder and an instruction's operands, and emits its IR."""


def plain(op: Operation) -> Expansion:
    return lambda b, *operands: b(op, *operands)


def _shift(op: Operation, b: Builder, x: Value, count: Value) -> Value:
    return b(op, x, b(ops.AND, b.resize(count, x.type), WIDTHS[x.type] - 1))


def _unsigned_division(op: Operation, b: Builder, x: Value, y: Value) -> Value:
    return b(op, x, b(ops.UMAX, y, 1))


def _signed_divisor(b: Builder, y: Value) -> Value:
    """The divisor, with 1 in place of the two values that can trap: 0 and -1."""
    return b.select(b(ops.ICMP_ULE, b(ops.ADD, y, 1), 1), 1, y)


def _signed_quotient(b: Builder, x: Value, y: Value) -> Value:
    return b.select(b(ops.ICMP_EQ, y, -1), b(ops.SUB, 0, x), b(ops.SDIV, x, _signed_divisor(b, y)))


def _signed_modulus(b: Builder, x: Value, y: Value) -> Value:
    if y.bits and y.bits.bit_count() == 1 and y.bits.bit_length() < WIDTHS[y.type]:
        return b(ops.AND, x, y.bits - 1)
    rest = b(ops.SREM, x, _signed_divisor(b, y))
    wrong_sign = b(ops.AND, b(ops.ICMP_NE, rest, 0), b(ops.ICMP_SLT, b(ops.XOR, rest, y), 0))
    return b.select(wrong_sign, b(ops.ADD, rest, y), rest)


def _float_remainder(rounding: Operation, b: Builder, x: Value, y: Value) -> Value:
    return b(ops.FSUB, x, b(ops.FMUL, y, b(rounding, b(ops.FDIV, x, y))))


def _quantize(b: Builder, x: Value) -> Value:
    rounded = b(ops.FPEXT, b(ops.FPTRUNC, x, to="half"), to=x.type)
    return b.select(b(ops.FCMP_OLT, b(ops.FABS, rounded), 2.0**-14), b(ops.COPYSIGN, 0, x), rounded)


def _low_bits(b: Builder, like: Value, count: Value) -> Value:
    ones, count = b.constant(like.type, -1), b.resize(count, like.type)
    some = _shift(ops.LSHR, b, ones, b(ops.SUB, WIDTHS[like.type], count))
    return b.select(b(ops.ICMP_EQ, count, 0), 0, some)


def _insert_bits(b: Builder, base: Value, bits: Value, offset: Value, count: Value) -> Value:
    field = _shift(ops.SHL, b, _low_bits(b, base, count), offset)
    return b(ops.XOR, base, b(ops.AND, field, b(ops.XOR, base, _shift(ops.SHL, b, bits, offset))))


def _unsigned_bits(b: Builder, base: Value, offset: Value, count: Value) -> Value:
    return b(ops.AND, _shift(ops.LSHR, b, base, offset), _low_bits(b, base, count))


def _signed_bits(b: Builder, base: Value, offset: Value, count: Value) -> Value:
    unused = b(ops.SUB, WIDTHS[base.type], b.resize(count, base.type))
    at_top = _shift(ops.SHL, b, _shift(ops.LSHR, b, base, offset), unused)
    return b.select(b(ops.ICMP_EQ, count, 0), 0, _shift(ops.ASHR, b, at_top, unused))


def _distance(low: Operation, high: Operation, b: Builder, x: Value, y: Value) -> Value:
    return b(ops.SUB, b(high, x, y), b(low, x, y))


def _average(shift: Operation, b: Builder, x: Value, y: Value, *, rounds_up: bool) -> Value:
    """It never overflows, since the sum is the common bits twice and the others once."""
    half = b(shift, b(ops.XOR, x, y), 1)
    return b(ops.SUB, b(ops.OR, x, y), half) if rounds_up else b(ops.ADD, b(ops.AND, x, y), half)


def _times_low_half(extend: Operation, b: Builder, x: Value, y: Value) -> Value:
    return b(ops.MUL, x, b.resize(b.resize(y, "i16"), x.type, extend))


_PLAIN = {
    Op.IAdd: ops.ADD,
    Op.ISub: ops.SUB,
    Op.IMul: ops.MUL,
    Op.FAdd: ops.FADD,
    Op.FSub: ops.FSUB,
    Op.FMul: ops.FMUL,
    Op.FDiv: ops.FDIV,
    Op.FmaKHR: ops.FMA,
    Op.FNegate: ops.FNEG,
    Op.VectorTimesScalar: ops.FMUL,
    Op.BitwiseAnd: ops.AND,
    Op.BitwiseOr: ops.OR,
    Op.BitwiseXor: ops.XOR,
    Op.BitReverse: ops.BITREVERSE,
    Op.UCountLeadingZerosINTEL: ops.CTLZ,
    Op.UCountTrailingZerosINTEL: ops.CTTZ,
    Op.IAddSatINTEL: ops.SADD_SAT,
    Op.UAddSatINTEL: ops.UADD_SAT,
    Op.ISubSatINTEL: ops.SSUB_SAT,
    Op.LogicalAnd: ops.AND,
    Op.LogicalOr: ops.OR,
    Op.LogicalEqual: ops.ICMP_EQ,
    Op.LogicalNotEqual: ops.ICMP_NE,
    Op.IEqual: ops.ICMP_EQ,
    Op.INotEqual: ops.ICMP_NE,
    Op.ULessThan: ops.ICMP_ULT,
    Op.ULessThanEqual: ops.ICMP_ULE,
    Op.UGreaterThan: ops.ICMP_UGT,
    Op.UGreaterThanEqual: ops.ICMP_UGE,
    Op.SLessThan: ops.ICMP_SLT,
    Op.SLessThanEqual: ops.ICMP_SLE,
    Op.SGreaterThan: ops.ICMP_SGT,
    Op.SGreaterThanEqual: ops.ICMP_SGE,
    Op.FOrdEqual: ops.FCMP_OEQ,
    Op.FOrdNotEqual: ops.FCMP_ONE,
    Op.FOrdLessThan: ops.FCMP_OLT,
    Op.FOrdLessThanEqual: ops.FCMP_OLE,
    Op.FOrdGreaterThan: ops.FCMP_OGT,
    Op.FOrdGreaterThanEqual: ops.FCMP_OGE,
    Op.FUnordEqual: ops.FCMP_UEQ,
    Op.FUnordNotEqual: ops.FCMP_UNE,
    Op.FUnordLessThan: ops.FCMP_ULT,
    Op.FUnordLessThanEqual: ops.FCMP_ULE,
    Op.FUnordGreaterThan: ops.FCMP_UGT,
    Op.FUnordGreaterThanEqual: ops.FCMP_UGE,
}

EACH_SCALAR: dict[int, Expansion] = {
    **{opcode: plain(op) for opcode, op in _PLAIN.items()},
    Op.MatrixTimesScalar: lambda b, x, y: b(ops.FMUL if is_float(x.type) else ops.MUL, x, y),
    Op.SNegate: lambda b, x: b(ops.SUB, 0, x),
    Op.Not: lambda b, x: b(ops.XOR, x, -1),
    Op.LogicalNot: lambda b, x: b(ops.XOR, x, -1),
    Op.ShiftLeftLogical: partial(_shift, ops.SHL),
    Op.ShiftRightLogical: partial(_shift, ops.LSHR),
    Op.ShiftRightArithmetic: partial(_shift, ops.ASHR),
    Op.UDiv: partial(_unsigned_division, ops.UDIV),
    Op.UMod: partial(_unsigned_division, ops.UREM),
    Op.SDiv: _signed_quotient,
    Op.SRem: lambda b, x, y: b(ops.SREM, x, _signed_divisor(b, y)),
    Op.SMod: _signed_modulus,
    Op.FRem: partial(_float_remainder, ops.FTRUNC),
    Op.FMod: partial(_float_remainder, ops.FLOOR),
    Op.IsNan: lambda b, x: b(ops.FCMP_UNO, x, x),
    Op.IsInf: lambda b, x: b(ops.FCMP_OEQ, b(ops.FABS, x), float("inf")),
    Op.QuantizeToF16: _quantize,
    Op.BitFieldInsert: _insert_bits,
    Op.BitFieldUExtract: _unsigned_bits,
    Op.BitFieldSExtract: _signed_bits,
    Op.USubSatINTEL: lambda b, x, y: b(ops.SUB, b(ops.UMAX, x, y), y),
    Op.AbsISubINTEL: partial(_distance, ops.SMIN, ops.SMAX),
    Op.AbsUSubINTEL: partial(_distance, ops.UMIN, ops.UMAX),
    Op.IAverageINTEL: partial(_average, ops.ASHR, rounds_up=False),
    Op.UAverageINTEL: partial(_average, ops.LSHR, rounds_up=False),
    Op.IAverageRoundedINTEL: partial(_average, ops.ASHR, rounds_up=True),
    Op.UAverageRoundedINTEL: partial(_average, ops.LSHR, rounds_up=True),
    Op.IMul32x16INTEL: partial(_times_low_half, ops.SEXT),
    Op.UMul32x16INTEL: partial(_times_low_half, ops.ZEXT),
    Op.ExpectKHR: lambda b, x, _expected: x,
}


def resize_float(b: Builder, x: Value, to: Type) -> Value:
    return (
        x
        if x.type == to
        else b(ops.FPEXT if WIDTHS[to] > WIDTHS[x.type] else ops.FPTRUNC, x, to=to)
    )


CONVERSIONS: dict[int, Callable[[Builder, Value, Type], Value]] = {
    Op.ConvertFToU: lambda b, x, to: b(ops.FREEZE, b(ops.FPTOUI, x, to=to)),
    Op.ConvertFToS: lambda b, x, to: b(ops.FREEZE, b(ops.FPTOSI, x, to=to)),
    Op.ConvertUToF: lambda b, x, to: b(ops.UITOFP, x, to=to),
    Op.ConvertSToF: lambda b, x, to: b(ops.SITOFP, x, to=to),
    Op.FConvert: resize_float,
    Op.UConvert: Builder.resize,
    Op.SConvert: lambda b, x, to: b.resize(x, to, ops.SEXT),
    Op.ConvertPtrToU: Builder.resize,
    Op.ConvertUToPtr: Builder.resize,
    Op.BitCount: lambda b, x, to: b.resize(b(ops.CTPOP, x), to),
}


def total(b: Builder, op: Operation, terms: Iterable[Value]) -> Value:
    return reduce(partial(b, op), terms)


def dot(b: Builder, x: Data, y: Data) -> Value:
    return total(b, ops.FADD, leaves(leafwise(partial(b, ops.FMUL), x, y)))


def transpose(matrix: Matrix) -> Matrix:
    return tuple(zip(*matrix, strict=True))


def _vector_times_matrix(b: Builder, vector: Vector, matrix: Matrix) -> Vector:
    return tuple(dot(b, vector, column) for column in matrix)


def _matrix_times_vector(b: Builder, matrix: Matrix, vector: Vector) -> Vector:
    return _vector_times_matrix(b, vector, transpose(matrix))


def _with_carry(op: Operation, b: Builder, x: Data, y: Data) -> Data:
    result = leafwise(partial(b, op), x, y)
    below = (result, x) if op is ops.ADD else (x, y)
    return result, leafwise(lambda p, q: b(ops.ZEXT, b(ops.ICMP_ULT, p, q), to=p.type), *below)


def _wide_product(extend: Operation, b: Builder, x: Data, y: Data) -> Data:
    def high(p: Value, q: Value) -> Value:
        wide = f"i{2 * WIDTHS[p.type]}"
        product = b(ops.MUL, b(extend, p, to=wide), b(extend, q, to=wide))
        return b(ops.TRUNC, b(ops.LSHR, product, WIDTHS[p.type]), to=p.type)

    return leafwise(partial(b, ops.MUL), x, y), leafwise(high, x, y)


WHOLE: dict[int, Expansion] = {
    Op.CopyObject: lambda b, x: x,
    Op.CopyLogical: lambda b, x: x,
    Op.Any: lambda b, x: total(b, ops.OR, x),
    Op.All: lambda b, x: total(b, ops.AND, x),
    Op.Transpose: lambda b, matrix: transpose(matrix),
    Op.VectorTimesMatrix: _vector_times_matrix,
    Op.MatrixTimesVector: _matrix_times_vector,
    Op.MatrixTimesMatrix: lambda b, x, y: tuple(_matrix_times_vector(b, x, column) for column in y),
    Op.OuterProduct: lambda b, x, y: tuple(leafwise(partial(b, ops.FMUL), x, scale) for scale in y),
    Op.IAddCarry: partial(_with_carry, ops.ADD),
    Op.ISubBorrow: partial(_with_carry, ops.SUB),
    Op.UMulExtended: partial(_wide_product, ops.ZEXT),
    Op.SMulExtended: partial(_wide_product, ops.SEXT),
}


def regroup(b: Builder, data: Data, to: Type) -> Vector:
    """Reinterpret scalars as scalars of another width, least significant first."""
    source = components(data)
    old, new = WIDTHS[source[0].type], WIDTHS[to]
    if old == new:
        return tuple(b.bitcast(x, to) for x in source)
    words = [b.bitcast(x, f"i{old}") for x in source]
    if old > new:
        shifted = (b(ops.LSHR, word, shift) for word in words for shift in range(0, old, new))
        return tuple(b.bitcast(b.resize(piece, f"i{new}"), to) for piece in shifted)
    placed = [b(ops.SHL, b.resize(word, f"i{new}"), i * old % new) for i, word in enumerate(words)]
    groups = (placed[i : i + new // old] for i in range(0, len(placed), new // old))
    return tuple(b.bitcast(total(b, ops.OR, group), to) for group in groups)


@dataclass(frozen=True)
class IntegerDot:
    extensions: tuple[Operation, Operation]
    """How each side is widened."""
    accumulate: Operation | None = None
    """The saturating addition of a third operand."""


INTEGER_DOTS: dict[int, IntegerDot] = {
    Op.SDot: IntegerDot((ops.SEXT, ops.SEXT)),
    Op.UDot: IntegerDot((ops.ZEXT, ops.ZEXT)),
    Op.SUDot: IntegerDot((ops.SEXT, ops.ZEXT)),
    Op.SDotAccSat: IntegerDot((ops.SEXT, ops.SEXT), ops.SADD_SAT),
    Op.UDotAccSat: IntegerDot((ops.ZEXT, ops.ZEXT), ops.UADD_SAT),
    Op.SUDotAccSat: IntegerDot((ops.SEXT, ops.ZEXT), ops.SADD_SAT),
}


def integer_dot(
    b: Builder, extensions: Iterable[Operation], sides: Iterable[Data], to: Type
) -> Value:
    """An operand that is a scalar holds four packed bytes."""

    def widened(extend: Operation, side: Data) -> list[Value]:
        narrow = regroup(b, side, "i8") if isinstance(side, Value) else leaves(side)
        return [b.resize(x, to, extend) for x in narrow]

    left, right = map(widened, extensions, sides)
    return total(b, ops.ADD, map(partial(b, ops.MUL), left, right))
