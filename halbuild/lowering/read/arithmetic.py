"""SPIR-V's core instructions that only compute, as tables from an opcode to its expansion.

Where SPIR-V leaves a result undefined, LLVM may trap or poison it, so the expansions pick a value.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from halbuild.lowering.builder import Builder
from halbuild.lowering.ir import WIDTHS, Type, Value
from halbuild.lowering.read.data import Data, Matrix, Vector, components, leafwise, leaves
from halbuild.spirv.enums import Op

Expansion = Callable[..., Any]
"""A function that takes a builder and an instruction's operands, and emits its IR."""


def plain(op: str) -> Expansion:
    return lambda b, *operands: b(op, *operands)


def _shift(op: str, b: Builder, x: Value, count: Value) -> Value:
    return b(op, x, b("and", b.resize(count, x.type), WIDTHS[x.type] - 1))


def _unsigned_division(op: str, b: Builder, x: Value, y: Value) -> Value:
    return b(op, x, b("umax", y, 1))


def _signed_divisor(b: Builder, y: Value) -> Value:
    """The divisor, with 1 in place of the two values that can trap: 0 and -1."""
    return b.select(b("icmp ule", b("add", y, 1), 1), 1, y)


def _signed_quotient(b: Builder, x: Value, y: Value) -> Value:
    return b.select(b("icmp eq", y, -1), b("sub", 0, x), b("sdiv", x, _signed_divisor(b, y)))


def _signed_modulus(b: Builder, x: Value, y: Value) -> Value:
    if y.bits and y.bits.bit_count() == 1 and y.bits.bit_length() < WIDTHS[y.type]:
        return b("and", x, y.bits - 1)
    rest = b("srem", x, _signed_divisor(b, y))
    wrong_sign = b("and", b("icmp ne", rest, 0), b("icmp slt", b("xor", rest, y), 0))
    return b.select(wrong_sign, b("add", rest, y), rest)


def _float_remainder(rounding: str, b: Builder, x: Value, y: Value) -> Value:
    return b("fsub", x, b("fmul", y, b(rounding, b("fdiv", x, y))))


def _quantize(b: Builder, x: Value) -> Value:
    rounded = b("fpext", b("fptrunc", x, to="half"), to=x.type)
    return b.select(b("fcmp olt", b("fabs", rounded), 2.0**-14), b("copysign", 0, x), rounded)


def _low_bits(b: Builder, like: Value, count: Value) -> Value:
    ones, count = b.constant(like.type, -1), b.resize(count, like.type)
    some = _shift("lshr", b, ones, b("sub", WIDTHS[like.type], count))
    return b.select(b("icmp eq", count, 0), 0, some)


def _insert_bits(b: Builder, base: Value, bits: Value, offset: Value, count: Value) -> Value:
    field = _shift("shl", b, _low_bits(b, base, count), offset)
    return b("xor", base, b("and", field, b("xor", base, _shift("shl", b, bits, offset))))


def _unsigned_bits(b: Builder, base: Value, offset: Value, count: Value) -> Value:
    return b("and", _shift("lshr", b, base, offset), _low_bits(b, base, count))


def _signed_bits(b: Builder, base: Value, offset: Value, count: Value) -> Value:
    unused = b("sub", WIDTHS[base.type], b.resize(count, base.type))
    at_top = _shift("shl", b, _shift("lshr", b, base, offset), unused)
    return b.select(b("icmp eq", count, 0), 0, _shift("ashr", b, at_top, unused))


_PLAIN = {
    Op.IAdd: "add",
    Op.ISub: "sub",
    Op.IMul: "mul",
    Op.FAdd: "fadd",
    Op.FSub: "fsub",
    Op.FMul: "fmul",
    Op.FDiv: "fdiv",
    Op.FNegate: "fneg",
    Op.VectorTimesScalar: "fmul",
    Op.MatrixTimesScalar: "fmul",
    Op.BitwiseAnd: "and",
    Op.BitwiseOr: "or",
    Op.BitwiseXor: "xor",
    Op.BitReverse: "bitreverse",
    Op.LogicalAnd: "and",
    Op.LogicalOr: "or",
    Op.LogicalEqual: "icmp eq",
    Op.LogicalNotEqual: "icmp ne",
    Op.IEqual: "icmp eq",
    Op.INotEqual: "icmp ne",
}
_ORDER = {"LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt", "GreaterThanEqual": "ge"}
_RELATIONS = _ORDER | {"Equal": "eq", "NotEqual": "ne"}
_PLAIN |= {Op[f"U{name}"]: f"icmp u{code}" for name, code in _ORDER.items()}
_PLAIN |= {Op[f"S{name}"]: f"icmp s{code}" for name, code in _ORDER.items()}
_PLAIN |= {Op[f"FOrd{name}"]: f"fcmp o{code}" for name, code in _RELATIONS.items()}
_PLAIN |= {Op[f"FUnord{name}"]: f"fcmp u{code}" for name, code in _RELATIONS.items()}

EACH_SCALAR: dict[int, Expansion] = {
    **{opcode: plain(op) for opcode, op in _PLAIN.items()},
    Op.Select: Builder.select,
    Op.SNegate: lambda b, x: b("sub", 0, x),
    Op.Not: lambda b, x: b("xor", x, -1),
    Op.LogicalNot: lambda b, x: b("xor", x, -1),
    Op.ShiftLeftLogical: partial(_shift, "shl"),
    Op.ShiftRightLogical: partial(_shift, "lshr"),
    Op.ShiftRightArithmetic: partial(_shift, "ashr"),
    Op.UDiv: partial(_unsigned_division, "udiv"),
    Op.UMod: partial(_unsigned_division, "urem"),
    Op.SDiv: _signed_quotient,
    Op.SRem: lambda b, x, y: b("srem", x, _signed_divisor(b, y)),
    Op.SMod: _signed_modulus,
    Op.FRem: partial(_float_remainder, "ftrunc"),
    Op.FMod: partial(_float_remainder, "floor"),
    Op.IsNan: lambda b, x: b("fcmp uno", x, x),
    Op.IsInf: lambda b, x: b("fcmp oeq", b("fabs", x), float("inf")),
    Op.QuantizeToF16: _quantize,
    Op.BitFieldInsert: _insert_bits,
    Op.BitFieldUExtract: _unsigned_bits,
    Op.BitFieldSExtract: _signed_bits,
    Op.ExpectKHR: lambda b, x, _expected: x,
}


def resize_float(b: Builder, x: Value, to: Type) -> Value:
    return x if x.type == to else b("fpext" if WIDTHS[to] > WIDTHS[x.type] else "fptrunc", x, to=to)


CONVERSIONS: dict[int, Callable[[Builder, Value, Type], Value]] = {
    Op.ConvertFToU: lambda b, x, to: b("freeze", b("fptoui", x, to=to)),
    Op.ConvertFToS: lambda b, x, to: b("freeze", b("fptosi", x, to=to)),
    Op.ConvertUToF: lambda b, x, to: b("uitofp", x, to=to),
    Op.ConvertSToF: lambda b, x, to: b("sitofp", x, to=to),
    Op.FConvert: resize_float,
    Op.UConvert: Builder.resize,
    Op.SConvert: lambda b, x, to: b.resize(x, to, "sext"),
    Op.ConvertPtrToU: Builder.resize,
    Op.ConvertUToPtr: Builder.resize,
    Op.BitCount: lambda b, x, to: b.resize(b("ctpop", x), to),
}


def total(b: Builder, op: str, terms: Iterable[Value]) -> Value:
    return reduce(partial(b, op), terms)


def dot(b: Builder, x: Data, y: Data) -> Value:
    return total(b, "fadd", leaves(leafwise(partial(b, "fmul"), x, y)))


def transpose(matrix: Matrix) -> Matrix:
    return tuple(zip(*matrix, strict=True))


def _vector_times_matrix(b: Builder, vector: Vector, matrix: Matrix) -> Vector:
    return tuple(dot(b, vector, column) for column in matrix)


def _matrix_times_vector(b: Builder, matrix: Matrix, vector: Vector) -> Vector:
    return _vector_times_matrix(b, vector, transpose(matrix))


def _with_carry(op: str, b: Builder, x: Data, y: Data) -> Data:
    result = leafwise(partial(b, op), x, y)
    below = (result, x) if op == "add" else (x, y)
    return result, leafwise(lambda p, q: b("zext", b("icmp ult", p, q), to=p.type), *below)


def _wide_product(extend: str, b: Builder, x: Data, y: Data) -> Data:
    def high(p: Value, q: Value) -> Value:
        wide = f"i{2 * WIDTHS[p.type]}"
        product = b("mul", b(extend, p, to=wide), b(extend, q, to=wide))
        return b("trunc", b("lshr", product, WIDTHS[p.type]), to=p.type)

    return leafwise(partial(b, "mul"), x, y), leafwise(high, x, y)


WHOLE: dict[int, Expansion] = {
    Op.CopyObject: lambda b, x: x,
    Op.CopyLogical: lambda b, x: x,
    Op.Any: lambda b, x: total(b, "or", x),
    Op.All: lambda b, x: total(b, "and", x),
    Op.Transpose: lambda b, matrix: transpose(matrix),
    Op.VectorTimesMatrix: _vector_times_matrix,
    Op.MatrixTimesVector: _matrix_times_vector,
    Op.MatrixTimesMatrix: lambda b, x, y: tuple(_matrix_times_vector(b, x, column) for column in y),
    Op.OuterProduct: lambda b, x, y: tuple(leafwise(partial(b, "fmul"), x, scale) for scale in y),
    Op.IAddCarry: partial(_with_carry, "add"),
    Op.ISubBorrow: partial(_with_carry, "sub"),
    Op.UMulExtended: partial(_wide_product, "zext"),
    Op.SMulExtended: partial(_wide_product, "sext"),
}


def regroup(b: Builder, data: Data, to: Type) -> Vector:
    """Reinterpret scalars as scalars of another width, least significant first."""
    source = components(data)
    old, new = WIDTHS[source[0].type], WIDTHS[to]
    if old == new:
        return tuple(b.bitcast(x, to) for x in source)
    words = [b.bitcast(x, f"i{old}") for x in source]
    if old > new:
        shifted = (b("lshr", word, shift) for word in words for shift in range(0, old, new))
        return tuple(b.bitcast(b.resize(piece, f"i{new}"), to) for piece in shifted)
    placed = [b("shl", b.resize(word, f"i{new}"), i * old % new) for i, word in enumerate(words)]
    groups = (placed[i : i + new // old] for i in range(0, len(placed), new // old))
    return tuple(b.bitcast(total(b, "or", group), to) for group in groups)


@dataclass(frozen=True)
class IntegerDot:
    extensions: tuple[str, str]
    """How each side is widened."""
    accumulate: str = ""
    """The saturating addition of a third operand."""


INTEGER_DOTS: dict[int, IntegerDot] = {
    Op.SDot: IntegerDot(("sext", "sext")),
    Op.UDot: IntegerDot(("zext", "zext")),
    Op.SUDot: IntegerDot(("sext", "zext")),
    Op.SDotAccSat: IntegerDot(("sext", "sext"), "sadd.sat"),
    Op.UDotAccSat: IntegerDot(("zext", "zext"), "uadd.sat"),
    Op.SUDotAccSat: IntegerDot(("sext", "zext"), "sadd.sat"),
}


def integer_dot(b: Builder, extensions: Iterable[str], sides: Iterable[Data], to: Type) -> Value:
    """An operand that is a scalar holds four packed bytes."""

    def widened(extend: str, side: Data) -> list[Value]:
        narrow = regroup(b, side, "i8") if isinstance(side, Value) else leaves(side)
        return [b.resize(x, to, extend) for x in narrow]

    left, right = map(widened, extensions, sides)
    return total(b, "add", map(partial(b, "mul"), left, right))
