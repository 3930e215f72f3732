"""GLSL.std.450, expanded by the formulas from which Vulkan derives its precision requirements."""

import math
from functools import cache, partial

from halbuild.lowering.builder import Builder
from halbuild.lowering.ir import WIDTHS, Value
from halbuild.lowering.read.arithmetic import Expansion, dot, plain, regroup, resize_float, total
from halbuild.lowering.read.data import Data, Matrix, Vector, leafwise
from halbuild.spirv.enums import Glsl


def _clamp(low: str, high: str, b: Builder, x: Value, least: Value, most: Value) -> Value:
    return b(low, b(high, x, least), most)


def _clamp_float(b: Builder, x: Value, least: float, most: float) -> Value:
    return b("minnum", b("maxnum", x, least), most)


def _sign(b: Builder, x: Value) -> Value:
    return b.select(b("fcmp one", x, 0), b("copysign", 1, x), x)


def _smooth_step(b: Builder, low: Value, high: Value, x: Value) -> Value:
    t = _clamp_float(b, b("fdiv", b("fsub", x, low), b("fsub", high, low)), 0, 1)
    return b("fmul", b("fmul", t, t), b("fsub", 3, b("fmul", t, 2)))


def highest_bit(b: Builder, x: Value) -> Value:
    return b("sub", WIDTHS[x.type] - 1, b("ctlz", x))


def _ldexp(b: Builder, x: Value, exponent: Value) -> Value:
    if exponent.type == "i64":
        exponent = b("smin", b("smax", exponent, -(2**31)), 2**31 - 1)
    return b("ldexp", x, b.resize(exponent, "i32", "sext"))


_SAME_NAME = "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2 Pow Exp Log Exp2 "
_SAME_NAME += "Log2 Sqrt Floor Ceil FAbs RoundEven UMin UMax SMin SMax"

EACH_SCALAR: dict[int, Expansion] = {
    **{Glsl[name]: plain(name.lower()) for name in _SAME_NAME.split()},
    Glsl.Round: plain("roundeven"),
    Glsl.Trunc: plain("ftrunc"),
    Glsl.SAbs: plain("abs"),
    Glsl.Fma: plain("fmuladd"),
    Glsl.FMin: plain("minnum"),
    Glsl.NMin: plain("minnum"),
    Glsl.FMax: plain("maxnum"),
    Glsl.NMax: plain("maxnum"),
    Glsl.FClamp: partial(_clamp, "minnum", "maxnum"),
    Glsl.NClamp: partial(_clamp, "minnum", "maxnum"),
    Glsl.UClamp: partial(_clamp, "umin", "umax"),
    Glsl.SClamp: partial(_clamp, "smin", "smax"),
    Glsl.FSign: _sign,
    Glsl.SSign: lambda b, x: b("smin", b("smax", x, -1), 1),
    Glsl.Fract: lambda b, x: b("fsub", x, b("floor", x)),
    Glsl.Radians: lambda b, x: b("fmul", x, math.pi / 180),
    Glsl.Degrees: lambda b, x: b("fmul", x, 180 / math.pi),
    Glsl.InverseSqrt: plain("rsqrt"),
    Glsl.FMix: lambda b, x, y, t: b("fadd", b("fmul", x, b("fsub", 1, t)), b("fmul", y, t)),
    Glsl.Step: lambda b, edge, x: b.select(b("fcmp olt", x, edge), 0, 1, to=x.type),
    Glsl.SmoothStep: _smooth_step,
    Glsl.Ldexp: _ldexp,
    Glsl.FindILsb: lambda b, x: b.select(b("icmp eq", x, 0), -1, b("cttz", x)),
    Glsl.FindUMsb: highest_bit,
    Glsl.FindSMsb: lambda b, x: highest_bit(b, b("xor", x, b("ashr", x, WIDTHS[x.type] - 1))),
}


def _length(b: Builder, x: Data) -> Value:
    return b("fabs", x) if isinstance(x, Value) else b("sqrt", dot(b, x, x))


def _cross(b: Builder, x: Vector, y: Vector) -> Vector:
    pairs = (1, 2), (2, 0), (0, 1)
    return tuple(b("fsub", b("fmul", x[i], y[j]), b("fmul", y[i], x[j])) for i, j in pairs)


def _face_forward(b: Builder, normal: Data, incident: Data, reference: Data) -> Data:
    facing = b("fcmp olt", dot(b, reference, incident), 0)
    return leafwise(lambda n: b.select(facing, n, b("fneg", n)), normal)


def _reflect(b: Builder, incident: Data, normal: Data) -> Data:
    twice = b("fmul", dot(b, normal, incident), 2)
    return leafwise(lambda i, n: b("fsub", i, b("fmul", twice, n)), incident, normal)


def _refract(b: Builder, incident: Data, normal: Data, eta: Value) -> Data:
    cosine = dot(b, normal, incident)
    eta = resize_float(b, eta, cosine.type)
    k = b("fsub", 1, b("fmul", b("fmul", eta, eta), b("fsub", 1, b("fmul", cosine, cosine))))
    bend, reflected = b("fadd", b("fmul", eta, cosine), b("sqrt", k)), b("fcmp olt", k, 0)
    bent = leafwise(lambda i, n: b("fsub", b("fmul", eta, i), b("fmul", bend, n)), incident, normal)
    return leafwise(lambda x: b.select(reflected, 0, x), bent)


def _cofactors(b: Builder, matrix: Matrix) -> tuple[Matrix, Value]:
    """The adjugate and the determinant, by Laplace's expansion. `prune` removes unused terms."""
    every = tuple(range(len(matrix)))

    @cache
    def minor(columns: tuple[int, ...], rows: tuple[int, ...]) -> Value:
        if len(rows) == 1:
            return matrix[columns[0]][rows[0]]
        terms = (
            b("fmul", matrix[columns[0]][r], cofactor(columns, rows, 0, i))
            for i, r in enumerate(rows)
        )
        return total(b, "fadd", terms)

    def cofactor(columns: tuple[int, ...], rows: tuple[int, ...], c: int, r: int) -> Value:
        rest = minor(columns[:c] + columns[c + 1 :], rows[:r] + rows[r + 1 :])
        return b("fneg", rest) if (c + r) % 2 else rest

    adjugate = tuple(tuple(cofactor(every, every, r, c) for r in every) for c in every)
    return adjugate, minor(every, every)


def _inverse(b: Builder, matrix: Matrix) -> Data:
    adjugate, determinant = _cofactors(b, matrix)
    return leafwise(partial(b, "fmul"), adjugate, b("fdiv", 1, determinant))


def _modf(b: Builder, x: Data) -> Data:
    def fraction(value: Value, whole: Value) -> Value:
        is_whole = b("fcmp oeq", value, whole)  # true of infinity, where `fsub` would give NaN
        return b("copysign", b.select(is_whole, 0, b("fsub", value, whole)), value)

    whole = leafwise(partial(b, "ftrunc"), x)
    return leafwise(fraction, x, whole), whole


def _frexp(b: Builder, x: Data) -> Data:
    exponent = partial(b, "frexp_exponent", to="i32")
    return leafwise(partial(b, "frexp_mantissa"), x), leafwise(exponent, x)


def _largest(signed: bool, width: int) -> int:
    return (1 << (width - 1 if signed else width)) - 1


def _pack_normalized(signed: bool, b: Builder, vector: Vector) -> Value:
    width = 32 // len(vector)
    least, scale = -1 if signed else 0, _largest(signed, width)
    scaled = (b("fmul", _clamp_float(b, x, least, 1), scale) for x in vector)
    whole = (b("fptosi", b("roundeven", x), to="i32") for x in scaled)
    return regroup(b, tuple(b.resize(x, f"i{width}") for x in whole), "i32")[0]


def _unpack_normalized(signed: bool, width: int, b: Builder, word: Value) -> Vector:
    extend, scale = "sext" if signed else "zext", _largest(signed, width)
    fields = (b.resize(x, "i32", extend) for x in regroup(b, word, f"i{width}"))
    scaled = (b("fdiv", b("sitofp", x, to="float"), scale) for x in fields)
    return tuple(b("maxnum", x, -1) if signed else x for x in scaled)


def _pack_halves(b: Builder, vector: Vector) -> Value:
    return regroup(b, tuple(b("fptrunc", x, to="half") for x in vector), "i32")[0]


def _unpack_halves(b: Builder, word: Value) -> Vector:
    return tuple(b("fpext", half, to="float") for half in regroup(b, word, "half"))


WHOLE: dict[int, Expansion] = {
    Glsl.Length: _length,
    Glsl.Distance: lambda b, x, y: _length(b, leafwise(partial(b, "fsub"), x, y)),
    Glsl.Normalize: lambda b, x: leafwise(partial(b, "fmul"), x, b("rsqrt", dot(b, x, x))),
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
