"""GLSL.std.450, expanded by the formulas from which Vulkan derives its precision requirements."""

import math
from functools import cache, partial

from halbuild.lowering.ir import WIDTHS, Operation, Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import Expansion, dot, plain, regroup, resize_float, total
from halbuild.lowering.read.data import Data, Matrix, Vector, leafwise
from halbuild.spirv.enums import Glsl


def _clamp(
    low: Operation, high: Operation, b: Builder, x: Value, least: Value, most: Value
) -> Value:
    return b(low, b(high, x, least), most)


def _clamp_float(b: Builder, x: Value, least: float, most: float) -> Value:
    return b(ops.MINNUM, b(ops.MAXNUM, x, least), most)


def _sign(b: Builder, x: Value) -> Value:
    return b.select(b(ops.FCMP_ONE, x, 0), b(ops.COPYSIGN, 1, x), x)


def _smooth_step(b: Builder, low: Value, high: Value, x: Value) -> Value:
    t = _clamp_float(b, b(ops.FDIV, b(ops.FSUB, x, low), b(ops.FSUB, high, low)), 0, 1)
    return b(ops.FMUL, b(ops.FMUL, t, t), b(ops.FSUB, 3, b(ops.FMUL, t, 2)))


def highest_bit(b: Builder, x: Value) -> Value:
    return b(ops.SUB, WIDTHS[x.type] - 1, b(ops.CTLZ, x))


def _ldexp(b: Builder, x: Value, exponent: Value) -> Value:
    if exponent.type == "i64":
        exponent = b(ops.SMIN, b(ops.SMAX, exponent, -(2**31)), 2**31 - 1)
    return b(ops.LDEXP, x, b.resize(exponent, "i32", ops.SEXT))


EACH_SCALAR: dict[int, Expansion] = {
    Glsl.Sin: plain(ops.SIN),
    Glsl.Cos: plain(ops.COS),
    Glsl.Tan: plain(ops.TAN),
    Glsl.Asin: plain(ops.ASIN),
    Glsl.Acos: plain(ops.ACOS),
    Glsl.Atan: plain(ops.ATAN),
    Glsl.Sinh: plain(ops.SINH),
    Glsl.Cosh: plain(ops.COSH),
    Glsl.Tanh: plain(ops.TANH),
    Glsl.Asinh: plain(ops.ASINH),
    Glsl.Acosh: plain(ops.ACOSH),
    Glsl.Atanh: plain(ops.ATANH),
    Glsl.Atan2: plain(ops.ATAN2),
    Glsl.Pow: plain(ops.POW),
    Glsl.Exp: plain(ops.EXP),
    Glsl.Log: plain(ops.LOG),
    Glsl.Exp2: plain(ops.EXP2),
    Glsl.Log2: plain(ops.LOG2),
    Glsl.Sqrt: plain(ops.SQRT),
    Glsl.Floor: plain(ops.FLOOR),
    Glsl.Ceil: plain(ops.CEIL),
    Glsl.FAbs: plain(ops.FABS),
    Glsl.RoundEven: plain(ops.ROUNDEVEN),
    Glsl.UMin: plain(ops.UMIN),
    Glsl.UMax: plain(ops.UMAX),
    Glsl.SMin: plain(ops.SMIN),
    Glsl.SMax: plain(ops.SMAX),
    Glsl.Round: plain(ops.ROUNDEVEN),
    Glsl.Trunc: plain(ops.FTRUNC),
    Glsl.SAbs: plain(ops.ABS),
    Glsl.Fma: plain(ops.FMULADD),
    Glsl.FMin: plain(ops.MINNUM),
    Glsl.NMin: plain(ops.MINNUM),
    Glsl.FMax: plain(ops.MAXNUM),
    Glsl.NMax: plain(ops.MAXNUM),
    Glsl.FClamp: partial(_clamp, ops.MINNUM, ops.MAXNUM),
    Glsl.NClamp: partial(_clamp, ops.MINNUM, ops.MAXNUM),
    Glsl.UClamp: partial(_clamp, ops.UMIN, ops.UMAX),
    Glsl.SClamp: partial(_clamp, ops.SMIN, ops.SMAX),
    Glsl.FSign: _sign,
    Glsl.SSign: lambda b, x: b(ops.SMIN, b(ops.SMAX, x, -1), 1),
    Glsl.Fract: lambda b, x: b(ops.FSUB, x, b(ops.FLOOR, x)),
    Glsl.Radians: lambda b, x: b(ops.FMUL, x, math.pi / 180),
    Glsl.Degrees: lambda b, x: b(ops.FMUL, x, 180 / math.pi),
    Glsl.InverseSqrt: plain(ops.RSQRT),
    Glsl.FMix: lambda b, x, y, t: b(ops.FADD, b(ops.FMUL, x, b(ops.FSUB, 1, t)), b(ops.FMUL, y, t)),
    Glsl.Step: lambda b, edge, x: b.select(b(ops.FCMP_OLT, x, edge), 0, 1, to=x.type),
    Glsl.SmoothStep: _smooth_step,
    Glsl.Ldexp: _ldexp,
    Glsl.FindILsb: lambda b, x: b.select(b(ops.ICMP_EQ, x, 0), -1, b(ops.CTTZ, x)),
    Glsl.FindUMsb: highest_bit,
    Glsl.FindSMsb: lambda b, x: highest_bit(b, b(ops.XOR, x, b(ops.ASHR, x, WIDTHS[x.type] - 1))),
}


def _length(b: Builder, x: Data) -> Value:
    return b(ops.FABS, x) if isinstance(x, Value) else b(ops.SQRT, dot(b, x, x))


def _cross(b: Builder, x: Vector, y: Vector) -> Vector:
    pairs = (1, 2), (2, 0), (0, 1)
    return tuple(b(ops.FSUB, b(ops.FMUL, x[i], y[j]), b(ops.FMUL, y[i], x[j])) for i, j in pairs)


def _face_forward(b: Builder, normal: Data, incident: Data, reference: Data) -> Data:
    facing = b(ops.FCMP_OLT, dot(b, reference, incident), 0)
    return leafwise(lambda n: b.select(facing, n, b(ops.FNEG, n)), normal)


def _reflect(b: Builder, incident: Data, normal: Data) -> Data:
    twice = b(ops.FMUL, dot(b, normal, incident), 2)
    return leafwise(lambda i, n: b(ops.FSUB, i, b(ops.FMUL, twice, n)), incident, normal)


def _refract(b: Builder, incident: Data, normal: Data, eta: Value) -> Data:
    cosine = dot(b, normal, incident)
    eta = resize_float(b, eta, cosine.type)
    k = b(
        ops.FSUB, 1, b(ops.FMUL, b(ops.FMUL, eta, eta), b(ops.FSUB, 1, b(ops.FMUL, cosine, cosine)))
    )
    bend, reflected = b(ops.FADD, b(ops.FMUL, eta, cosine), b(ops.SQRT, k)), b(ops.FCMP_OLT, k, 0)
    bent = leafwise(
        lambda i, n: b(ops.FSUB, b(ops.FMUL, eta, i), b(ops.FMUL, bend, n)), incident, normal
    )
    return leafwise(lambda x: b.select(reflected, 0, x), bent)


def _cofactors(b: Builder, matrix: Matrix) -> tuple[Matrix, Value]:
    """The adjugate and the determinant, by Laplace's expansion. `prune` removes unused terms."""
    every = tuple(range(len(matrix)))

    @cache
    def minor(columns: tuple[int, ...], rows: tuple[int, ...]) -> Value:
        if len(rows) == 1:
            return matrix[columns[0]][rows[0]]
        terms = (
            b(ops.FMUL, matrix[columns[0]][r], cofactor(columns, rows, 0, i))
            for i, r in enumerate(rows)
        )
        return total(b, ops.FADD, terms)

    def cofactor(columns: tuple[int, ...], rows: tuple[int, ...], c: int, r: int) -> Value:
        rest = minor(columns[:c] + columns[c + 1 :], rows[:r] + rows[r + 1 :])
        return b(ops.FNEG, rest) if (c + r) % 2 else rest

    adjugate = tuple(tuple(cofactor(every, every, r, c) for r in every) for c in every)
    return adjugate, minor(every, every)


def _inverse(b: Builder, matrix: Matrix) -> Data:
    adjugate, determinant = _cofactors(b, matrix)
    return leafwise(partial(b, ops.FMUL), adjugate, b(ops.FDIV, 1, determinant))


def _modf(b: Builder, x: Data) -> Data:
    def fraction(value: Value, whole: Value) -> Value:
        is_whole = b(ops.FCMP_OEQ, value, whole)  # true of infinity, where `fsub` would give NaN
        return b(ops.COPYSIGN, b.select(is_whole, 0, b(ops.FSUB, value, whole)), value)

    whole = leafwise(partial(b, ops.FTRUNC), x)
    return leafwise(fraction, x, whole), whole


def _frexp(b: Builder, x: Data) -> Data:
    return leafwise(partial(b, ops.FREXP_MANTISSA), x), leafwise(partial(b, ops.FREXP_EXPONENT), x)


def _largest(signed: bool, width: int) -> int:
    return (1 << (width - 1 if signed else width)) - 1


def _pack_normalized(signed: bool, b: Builder, vector: Vector) -> Value:
    width = 32 // len(vector)
    least, scale = -1 if signed else 0, _largest(signed, width)
    scaled = (b(ops.FMUL, _clamp_float(b, x, least, 1), scale) for x in vector)
    whole = (b(ops.FPTOSI, b(ops.ROUNDEVEN, x), to="i32") for x in scaled)
    return regroup(b, tuple(b.resize(x, f"i{width}") for x in whole), "i32")[0]


def _unpack_normalized(signed: bool, width: int, b: Builder, word: Value) -> Vector:
    extend, scale = ops.SEXT if signed else ops.ZEXT, _largest(signed, width)
    fields = (b.resize(x, "i32", extend) for x in regroup(b, word, f"i{width}"))
    scaled = (b(ops.FDIV, b(ops.SITOFP, x, to="float"), scale) for x in fields)
    return tuple(b(ops.MAXNUM, x, -1) if signed else x for x in scaled)


def _pack_halves(b: Builder, vector: Vector) -> Value:
    return regroup(b, tuple(b(ops.FPTRUNC, x, to="half") for x in vector), "i32")[0]


def _unpack_halves(b: Builder, word: Value) -> Vector:
    return tuple(b(ops.FPEXT, half, to="float") for half in regroup(b, word, "half"))


WHOLE: dict[int, Expansion] = {
    Glsl.Length: _length,
    Glsl.Distance: lambda b, x, y: _length(b, leafwise(partial(b, ops.FSUB), x, y)),
    Glsl.Normalize: lambda b, x: leafwise(partial(b, ops.FMUL), x, b(ops.RSQRT, dot(b, x, x))),
    Glsl.Cross: _cross,
    Glsl.FaceForward: _face_forward,
    Glsl.Reflect: _reflect,
    Glsl.Refract: _refract,
    Glsl.Determinant: lambda b, matrix: _cofactors(b, matrix)[1],
    Glsl.MatrixInverse: _inverse,
    Glsl.ModfStruct: _modf,
    Glsl.FrexpStruct: _frexp,
    Glsl.PackSnorm4x8: partial(_pack_normalized, True),
    Glsl.PackUnorm4x8: partial(_pack_normalized, False),
    Glsl.PackSnorm2x16: partial(_pack_normalized, True),
    Glsl.PackUnorm2x16: partial(_pack_normalized, False),
    Glsl.PackHalf2x16: _pack_halves,
    Glsl.PackDouble2x32: lambda b, words: regroup(b, words, "double")[0],
    Glsl.UnpackSnorm4x8: partial(_unpack_normalized, True, 8),
    Glsl.UnpackUnorm4x8: partial(_unpack_normalized, False, 8),
    Glsl.UnpackSnorm2x16: partial(_unpack_normalized, True, 16),
    Glsl.UnpackUnorm2x16: partial(_unpack_normalized, False, 16),
    Glsl.UnpackHalf2x16: _unpack_halves,
    Glsl.UnpackDouble2x32: lambda b, x: regroup(b, x, "i32"),
}

THROUGH_POINTER: dict[int, int] = {Glsl.Modf: Glsl.ModfStruct, Glsl.Frexp: Glsl.FrexpStruct}
"""Each instruction that stores its second result -> its form that returns both results."""
