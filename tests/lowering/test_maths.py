"""The maths functions, compiled by LLVM's JIT, against NumPy's in double precision.

HALBUILD_MATHS_SAMPLES raises the number of arguments, and `pytest -s` prints each error.
"""

import ctypes
import os
import struct
from functools import cache
from itertools import product

import llvmlite.binding as llvm
import numpy as np
import pytest

from halbuild.lowering.ir import ops
from halbuild.lowering.maths import MathsFunction, definitions, nvidia

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()

SAMPLES = int(os.environ.get("HALBUILD_MATHS_SAMPLES", 2**16))
LANES = 8
OPERATIONS = {op.name: op for op in ops.ALL}
LLVM_TYPES = {"float16": "half", "float32": "float", "float64": "double", "int32": "i32"}

# Name: the reference, the arguments of most interest, and the error allowed in ULP.
UNARY = {
    "exp": (np.exp, (-105, 90), 1.5),
    "exp2": (np.exp2, (-152, 129), 1.5),
    "log": (np.log, (0, 4), 1.5),
    "log2": (np.log2, (0, 4), 2),
    "sin": (np.sin, (-100, 100), 3),
    "cos": (np.cos, (-100, 100), 3),
    "tan": (np.tan, (-100, 100), 5),
    "asin": (np.arcsin, (-1, 1), 3),
    "acos": (np.arccos, (-1, 1), 2),
    "atan": (np.arctan, (-4, 4), 2.5),
    "sinh": (np.sinh, (-4, 4), 2),
    "cosh": (np.cosh, (-4, 4), 2),
    "tanh": (np.tanh, (-4, 4), 3),
    "asinh": (np.arcsinh, (-4, 4), 3),
    "acosh": (np.arccosh, (1, 4), 3),
    "atanh": (np.arctanh, (-1, 1), 3),
}
PERIODIC = ("sin", "cos", "tan")
EXACT = ("ldexp", "frexp_mantissa", "frexp_exponent")
NAMES = (*UNARY, "pow", "atan2", *EXACT)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# The baseline of x86-64 has no FMA, so its polynomials round twice as often.
on_each_cpu = pytest.mark.parametrize("cpu", ["host", "baseline"])


def caller(function):
    """IR for `void call_<symbol>(out, x, y, count)`, which maps the function over arrays."""

    def wide(scalar):
        return scalar if function.lanes == 1 else f"<{function.lanes} x {scalar}>"

    second = {"ldexp": ["i32"], **{name: [function.type] for name in ("pow", "atan2")}}
    inputs = list(
        zip("xy", map(wide, [function.type, *second.get(function.op.name, [])]), strict=False)
    )
    result = wide("i32" if function.op.name == "frexp_exponent" else function.type)
    loads = "".join(
        f"%{p}.at = getelementptr {t}, ptr %{p}, i64 %i\n%{p}.i = load {t}, ptr %{p}.at, align 1\n"
        for p, t in inputs
    )
    return f"""
        define void @call_{function.symbol}(ptr %out, ptr %x, ptr %y, i64 %count) {{
        entry:
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          {loads}
          %r = call {result} @{function.symbol}({", ".join(f"{t} %{p}.i" for p, t in inputs)})
          %out.at = getelementptr {result}, ptr %out, i64 %i
          store {result} %r, ptr %out.at, align 1
          %next = add i64 %i, 1
          %more = icmp ult i64 %next, %count
          br i1 %more, label %loop, label %done
        done:
          ret void
        }}
    """


def optimised(functions, machine):
    module = llvm.parse_assembly(definitions(functions) + "".join(map(caller, functions)))
    module.triple = machine.triple
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return module


@cache
def compiled(function, cpu):
    features = llvm.get_host_cpu_features().flatten() if cpu == "host" else ""
    machine = llvm.Target.from_default_triple().create_target_machine(features=features, jit=True)
    engine = llvm.create_mcjit_compiler(optimised([function], machine), machine)
    engine.finalize_object()
    return engine


def evaluate(name, *arguments, cpu="host", lanes=LANES):
    function = MathsFunction(OPERATIONS[name], LLVM_TYPES[arguments[0].dtype.name], lanes)
    count = len(arguments[0])
    vectors = -(-count // lanes)
    padded = [np.resize(argument, vectors * lanes) for argument in arguments]
    out = np.empty(vectors * lanes, np.int32 if name == "frexp_exponent" else padded[0].dtype)
    address = compiled(function, cpu).get_function_address(f"call_{function.symbol}")
    call = ctypes.CFUNCTYPE(None, *3 * [ctypes.c_void_p], ctypes.c_int64)(address)
    call(out.ctypes.data, padded[0].ctypes.data, padded[-1].ctypes.data, vectors)
    return out[:count]


def ulp_errors(got, exact):
    """A wrong NaN or a wrongly signed zero is an infinite error."""
    limits = np.finfo(got.dtype)
    # Overflow counts as reaching the next power of two.
    top = 2.0**limits.maxexp
    a, b = np.clip(got.astype(np.float64), -top, top), np.clip(exact, -top, top)
    exponent = np.frexp(np.maximum(abs(b), float(limits.smallest_normal)))[1]
    errors = abs(a - b) / np.ldexp(1.0, exponent - 1 - limits.nmant)
    errors[np.isnan(errors) | (np.signbit(a) != np.signbit(b))] = np.inf
    errors[np.isnan(a) & np.isnan(b)] = 0
    return errors


def assert_within(errors, allowed, what, *arguments):
    print(f"{what}: {errors.max():.3g}")
    worst = np.argmax(errors - allowed)
    at = [argument[worst] for argument in arguments]
    assert (errors <= allowed).all(), f"{what} is off by {errors[worst]} at {at}"


def assert_identical(got, expected):
    np.testing.assert_array_equal(got, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(expected[numbers]))


def edges(dtype):
    limits = np.finfo(dtype)
    extremes = [limits.smallest_subnormal, limits.smallest_normal, limits.max, np.inf, np.nan]
    positive = np.array([0, 0.5, 1, 2, 2.5, 3, 89, 100, *extremes], dtype)
    return np.concatenate([positive, -positive])


def any_bits(dtype, seed):
    """Numbers of every size, with denormals and NaN among them."""
    size = SAMPLES * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(seed).bytes(size), dtype)


def between(low, high, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).uniform(low, high, SAMPLES).astype(dtype)


def pairs(dtype, *more):
    """Each edge with each edge, then arbitrary numbers, then more."""
    grid = [axis.ravel() for axis in np.meshgrid(edges(dtype), edges(dtype))]
    return [np.concatenate([grid[i], any_bits(dtype, i), *(m[i] for m in more)]) for i in (0, 1)]


@on_each_cpu
@pytest.mark.parametrize("name", UNARY)
def test_float_functions_are_within_a_few_ulp(name, cpu):
    reference, interval, allowed = UNARY[name]
    x = np.concatenate([edges(np.float32), any_bits(np.float32, 0), between(*interval)])
    if name in PERIODIC:
        near_zeros = (np.arange(64) * np.pi / 2).astype(np.float32)
        x = np.concatenate([x[~(np.isfinite(x) & (abs(x) > 100))], near_zeros])
    errors = ulp_errors(evaluate(name, x, cpu=cpu), reference(x.astype(np.float64)))
    assert_within(errors, allowed, f"{name} on {cpu}", x)


@pytest.mark.parametrize("name", UNARY)
def test_half_functions_are_almost_correctly_rounded(name):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    errors = ulp_errors(evaluate(name, x), UNARY[name][0](x.astype(np.float64)))
    assert_within(errors, 0.501, f"{name} of halves", x)


@on_each_cpu
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_large_angles_keep_their_absolute_precision(name, cpu):
    x = np.exp2(between(6, 24))
    errors = abs(evaluate(name, x, cpu=cpu) - UNARY[name][0](x.astype(np.float64)))
    assert_within(errors, 2**-23, f"{name} of large angles on {cpu}", x)


def test_angles_too_large_to_resolve_count_as_zero():
    x = np.float32([2**24 + 2, 1e20, -3.4e38])
    assert [evaluate(name, x).tolist() for name in PERIODIC] == [[0] * 3, [1] * 3, [0] * 3]


@on_each_cpu
def test_answers_that_are_round_numbers_are_exact(cpu):
    def at(name, *arguments):
        return evaluate(name, *np.float32(arguments)[:, None], cpu=cpu)[0]

    n = np.arange(-149, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), n.astype(int))
    assert_identical(evaluate("exp2", n, cpu=cpu), powers)
    assert_identical(evaluate("log2", powers, cpu=cpu), n)
    assert at("exp", 0) == at("cos", 0) == at("cosh", 0) == at("tanh", 100) == 1
    assert at("exp", -np.inf) == at("exp", -1e30) == at("log", 1) == at("acos", 1) == 0
    assert (at("pow", 2, 10), at("pow", -2, 3), at("pow", 4, -0.5)) == (1024, -8, 0.5)


@on_each_cpu
def test_pow_is_as_good_as_its_formula_and_follows_c_at_the_edges(cpu):
    whole_powers = between(-8, 8, 3), between(-20, 20, 4).round()
    huge_powers = np.float32([-1, -1, -1]), np.float32([2**23 + 1, 2**23 + 2, 2**24 + 2])
    x, y = pairs(np.float32, (between(0, 8, 1), between(-8, 8, 2)), whole_powers, huge_powers)
    exact = np.power(x.astype(np.float64), y.astype(np.float64))
    doublings = abs(np.nan_to_num(np.log2(abs(exact)), posinf=0, neginf=0))
    errors = ulp_errors(evaluate("pow", x, y, cpu=cpu), exact) / (1 + doublings)
    assert_within(errors, 2.5, f"pow on {cpu}, per 1 + |y log2 x|", x, y)


@on_each_cpu
def test_atan2_is_within_a_few_ulp_in_every_quadrant(cpu):
    y, x = pairs(np.float32, (between(-4, 4, 1), between(-4, 4, 2)))
    exact = np.arctan2(y.astype(np.float64), x.astype(np.float64))
    assert_within(ulp_errors(evaluate("atan2", y, x, cpu=cpu), exact), 2.5, f"atan2 on {cpu}", y, x)


@pytest.mark.parametrize(("name", "reference"), [("pow", np.power), ("atan2", np.arctan2)])
def test_binary_half_functions_are_almost_correctly_rounded(name, reference):
    x, y = pairs(np.float16)
    # Through a float, which makes signalling NaN quiet.
    exact = reference(*(np.float32(1) * half + np.float64(-0.0) for half in (x, y)))
    assert_within(ulp_errors(evaluate(name, x, y), exact), 0.505, f"{name} of halves", x, y)


on_each_format = pytest.mark.parametrize(
    ("dtype", "cpu"),
    [(np.float16, "host")]
    + [(t, cpu) for t in (np.float32, float) for cpu in ("host", "baseline")],
)


@on_each_format
def test_frexp_is_exact(dtype, cpu):
    x = np.concatenate([edges(dtype), any_bits(dtype, 0)])
    mantissa, exponent = np.frexp(x)
    assert_identical(evaluate("frexp_mantissa", x, cpu=cpu), mantissa)
    assert_identical(evaluate("frexp_exponent", x, cpu=cpu), np.where(np.isfinite(x), exponent, 0))


@on_each_format
def test_ldexp_is_correctly_rounded(dtype, cpu):
    x, _ = pairs(dtype)
    span = 3 * np.finfo(dtype).maxexp
    n = np.random.default_rng(0).integers(-span, span, len(x), np.int32)
    n[::7], n[1::7] = -(2**31), 2**31 - 1
    assert_identical(evaluate("ldexp", x, n, cpu=cpu), np.ldexp(x, n))


@pytest.mark.parametrize("lanes", [1, 2, 32])
@pytest.mark.parametrize("name", ["pow", "atan2"])
def test_the_number_of_lanes_changes_no_answer(name, lanes):
    x, y = pairs(np.float32, (between(0, 8, 1), between(-8, 8, 2)))
    assert_identical(evaluate(name, x, y, lanes=lanes), evaluate(name, x, y))


def every_function(machine, lanes):
    kinds = [(name, "float") for name in NAMES] + [(name, "double") for name in EXACT]
    kinds.append(("exp", "half"))
    functions = [MathsFunction(OPERATIONS[name], type, n) for name, type in kinds for n in lanes]
    return optimised(functions, machine)


def undefined_symbols(elf):
    sections = {part.name(): part.data() for part in llvm.ObjectFileRef.from_data(elf).sections()}
    names = sections[b".strtab"]
    return {
        names[name : names.index(0, name)].decode()
        for name, section in struct.iter_unpack("<I2xH16x", sections[b".symtab"])
        if name and not section
    }


# Every CPU library is linked with these two.
HALF_CONVERSIONS = {"__extendhfsf2", "__truncsfhf2"}


@pytest.mark.parametrize(
    ("triple", "features", "needed"),
    [
        ("x86_64-linux-gnu", "", HALF_CONVERSIONS),
        ("aarch64-linux-gnu", "", set()),
        ("riscv64-linux-gnu", "+m,+a,+f,+d,+c", HALF_CONVERSIONS),
    ],
)
def test_no_cpu_needs_libm(triple, features, needed):
    machine = llvm.Target.from_triple(triple).create_target_machine(features=features)
    assert undefined_symbols(machine.emit_object(every_function(machine, (1, 4)))) == needed


def test_cuda_needs_no_libdevice():
    machine = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(cpu="sm_75")
    ptx = machine.emit_assembly(every_function(machine, (1,)))
    assert "fma.rn.f32" in ptx
    assert ".extern" not in ptx


STAND_IN = """
@cursor = global ptr null
define float @estimate(float %x) {
  %argument = load ptr, ptr @cursor
  %result = getelementptr float, ptr %argument, i32 1
  %next = getelementptr float, ptr %argument, i32 2
  store float %x, ptr %argument
  store ptr %next, ptr @cursor
  %y = load float, ptr %result
  ret float %y
}"""


def estimated(intrinsic, x, direction):
    """The furthest float, in one direction, that the estimate is taken to be."""
    x = np.where(abs(x) < 2**-126, np.copysign(0, x), x).astype(float)
    exact = {nvidia.EXP2: np.exp2, nvidia.LOG2: np.log2, nvidia.RECIPROCAL: np.reciprocal}[
        intrinsic
    ](x)
    error = np.spacing(np.float32(exact)) * (1 if intrinsic == nvidia.RECIPROCAL else 2)
    error = np.maximum(abs(error), 2**-22 if intrinsic == nvidia.LOG2 else 0)
    limit = np.where(np.isfinite(error) & (exact != 0), exact + direction * error, exact)
    rounded = np.float32(limit)
    is_beyond = np.isfinite(rounded) & ((rounded - limit) * direction > 0)
    rounded = np.where(is_beyond, np.nextafter(rounded, np.float32(-direction * np.inf)), rounded)
    return np.where(abs(rounded) < 2**-126, 0, rounded)


@pytest.mark.parametrize(
    ("name", "allowed"), [("exp", 4.1), ("log", 1.5), ("log2", 2), ("tanh", 4)]
)
def test_nvidias_formulas_are_within_a_few_ulp_with_the_worst_estimates(name, allowed):
    """Each estimate records its argument, and returns what the last pass made of that."""
    function = MathsFunction(OPERATIONS[name], "float", on_nvidia=True)
    text = (
        (definitions([function]) + caller(function))
        .replace("speculatable", "")
        .replace("memory(none)", "")
    )
    used = [each for each in (nvidia.EXP2, nvidia.LOG2, nvidia.RECIPROCAL) if each in text]
    reference, interval, _ = UNARY[name]
    x = np.concatenate([edges(np.float32), any_bits(np.float32, 0), between(*interval)])
    for intrinsic in used:
        text = text.replace(intrinsic, "estimate")
    table, out = np.zeros((len(x), len(used), 2), np.float32), np.empty_like(x)
    text = text.replace("llvm.fmuladd", "llvm.fma") + STAND_IN
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    cursor = ctypes.c_void_p.from_address(engine.get_global_value_address("cursor"))
    address = engine.get_function_address(f"call_{function.symbol}")
    call = ctypes.CFUNCTYPE(None, *3 * [ctypes.c_void_p], ctypes.c_int64)(address)
    worst = np.zeros(len(x))
    for directions in product((-1, 1), repeat=len(used)):
        for _ in range(len(used) + 1):
            cursor.value = table.ctypes.data
            call(out.ctypes.data, x.ctypes.data, None, len(x))
            for n, intrinsic in enumerate(used):
                table[:, n, 1] = estimated(intrinsic, table[:, n, 0], directions[n])
        worst = np.maximum(worst, ulp_errors(out, reference(x.astype(np.float64))))
    assert_within(worst, allowed, f"{name} on NVIDIA", x)


def test_doubles_have_no_transcendental_functions():
    with pytest.raises(ValueError, match="no exp for double"):
        MathsFunction(ops.EXP, "double", 1)
