"""The manual's promises about precision, checked against NumPy and exact arithmetic."""

import ctypes
import json
import os
import zipfile
from bisect import bisect_left
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest

from halbuild import runtime
from halbuild.runtime.local import LocalDevice
from halbuild.spirv.floats import FORMATS

HEADER = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { IN x[]; };
layout(binding = 1) buffer Y { OUT y[]; };
#define i gl_GlobalInvocationID.x
"""
FLOATS = {"float16_t": np.float16, "float": np.float32, "double": np.float64}
TARGETS = {
    "host": {"backend": "llvm-cpu", "cpu": "host"},
    "baseline": {"backend": "llvm-cpu"},
    "cuda": {"backend": "cuda"},
}

ROUNDINGS = """void main() {
    y[4 * i] = floor(x[i]); y[4 * i + 1] = ceil(x[i]);
    y[4 * i + 2] = trunc(x[i]); y[4 * i + 3] = roundEven(x[i]);
}"""
NARROWINGS = """void main() {
    y[4 * i] = float16BitsToUint16(float16_t(x[i]));
    y[4 * i + 1] = bfloat16BitsToUintEXT(bfloat16_t(x[i]));
    y[4 * i + 2] = floate4m3BitsToUintEXT(floate4m3_t(x[i]));
    y[4 * i + 3] = floate5m2BitsToUintEXT(floate5m2_t(x[i]));
}"""
# Those four formats: the bits of exponent and mantissa, and the largest finite pattern.
NARROW = [(5, 10, 0x7BFF), (8, 7, 0x7F7F), (4, 3, 0x7E), (5, 2, 0x7B)]
WIDE = {"double": "f8", "int": "i4", "uint": "u4", "int64_t": "i8", "uint64_t": "u8"}
ATOMIC_ADD = """void main() {
    atomicExchange(y[2 * i], x[i].x);
    y[2 * i + 1] = atomicAdd(y[2 * i], x[i].y);
}"""
# Name -> the types of x and y, and the code.
KERNELS = {
    **{f"round_{type}": (type, type, ROUNDINGS) for type in FLOATS},
    **{f"narrow_{type}": (type, "uint", NARROWINGS) for type in WIDE},
    "third": ("float", "float", "void main() { y[i] = x[i] / 3.0; }"),
    "atomic_add": ("vec2", "float", ATOMIC_ADD),
    "atomic_sum": ("float", "float", "void main() { atomicAdd(y[0], x[i]); }"),
}

# Expressions of constants, which GLSL cannot write. The kernel stores each as a float.
CONSTANTS = """OpCapability Shader  OpCapability Float64  OpCapability BFloat16TypeKHR
    OpCapability Float8EXT  OpExtension "SPV_KHR_bfloat16"  OpExtension "SPV_EXT_float8"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %y  OpExecutionMode %main LocalSize 1 1 1
    OpName %brain "BRAIN"  OpName %eight "EIGHT"
    OpDecorate %tiny SpecId 0  OpDecorate %brain SpecId 1  OpDecorate %fine SpecId 2
    OpDecorate %eight SpecId 3  OpDecorate %huge SpecId 4
    OpDecorate %saturated SaturatedToLargestFloat8NormalConversionEXT
    OpDecorate %array ArrayStride 4  OpMemberDecorate %block 0 Offset 0  OpDecorate %block Block
    OpDecorate %y DescriptorSet 0  OpDecorate %y Binding 0
    %void = OpTypeVoid  %procedure = OpTypeFunction %void  %uint = OpTypeInt 32 0
    %float = OpTypeFloat 32  %double = OpTypeFloat 64
    %bf16 = OpTypeFloat 16 BFloat16KHR  %e4m3 = OpTypeFloat 8 Float8E4M3EXT
    %zero = OpConstant %uint 0  %five = OpConstant %uint 5
    %array = OpTypeArray %float %five  %block = OpTypeStruct %array
    %to_block = OpTypePointer StorageBuffer %block  %y = OpVariable %to_block StorageBuffer
    %to_array = OpTypePointer StorageBuffer %array
    %tiny = OpSpecConstant %float -0x1p-15  %brain = OpSpecConstant %bf16 1.5
    %fine = OpSpecConstant %double 0x1.0100000001p0  %eight = OpSpecConstant %e4m3 0x1.4p1
    %huge = OpSpecConstant %float 1000
    %narrowed = OpSpecConstantOp %bf16 FConvert %fine
    %saturated = OpSpecConstantOp %e4m3 FConvert %huge
    %a = OpSpecConstantOp %float QuantizeToF16 %tiny  %b = OpSpecConstantOp %float FConvert %brain
    %c = OpSpecConstantOp %float FConvert %narrowed  %d = OpSpecConstantOp %float FConvert %eight
    %e = OpSpecConstantOp %float FConvert %saturated
    %all = OpSpecConstantComposite %array %a %b %c %d %e
    %main = OpFunction %void None %procedure  %1 = OpLabel
    %to = OpAccessChain %to_array %y %zero  OpStore %to %all  OpReturn OpFunctionEnd
"""


@pytest.fixture(scope="module")
def package(build_package):
    executables = {
        name: {"source": f"{name}.comp", "defines": {"IN": x, "OUT": y}}
        for name, (x, y, _) in KERNELS.items()
    }
    executables["defaults"] = "constants.spvasm"
    values = {0: 0.1, "BRAIN": -3.14159, "EIGHT": 0.3}
    executables["specialised"] = {"source": "constants.spvasm", "specialize": values}
    spec = json.dumps({"targets": TARGETS, "executables": executables})
    sources = {f"{name}.comp": f"{HEADER}{text}\n" for name, (*_, text) in KERNELS.items()}
    return build_package({"precision.yaml": spec, "constants.spvasm": CONSTANTS, **sources})


@pytest.fixture(params=["host", "baseline", pytest.param("cuda", marks=pytest.mark.gpu)])
def module(package, request):
    device = request.getfixturevalue("cuda" if request.param == "cuda" else "local")
    return runtime.load(package, device, target=request.param)


@pytest.fixture
def run(module):
    def dispatch(name, x, dtype, each=1):
        """The `each` results for every element of `x`."""
        padded = np.resize(x, (-(-len(x) // 32) * 32, *x.shape[1:]))
        y = np.zeros((len(padded), each), dtype)
        module.dispatch(name, len(padded) // 32, [padded, y])
        return y[: len(x)]

    return dispatch


@pytest.mark.parametrize("type", FLOATS)
def test_rounding_to_whole_numbers_is_exact_at_every_magnitude(run, type):
    dtype = FLOATS[type]
    wholes = np.r_[0, 2.0 ** np.arange(np.finfo(dtype).nmant + 2)]
    x = np.add.outer(wholes, np.arange(-8, 9) / 4).ravel().astype(dtype)
    x = np.concatenate([x, np.nextafter(x, dtype(0)), np.nextafter(x, dtype(np.inf))])
    x = np.concatenate([x, -x])
    expected = np.stack([np.floor(x), np.ceil(x), np.trunc(x), np.rint(x)], axis=1)
    assert run(f"round_{type}", x, dtype, each=4).tobytes() == expected.tobytes()


def ladder(exponent_bits, mantissa_bits, largest):
    """The value of each pattern without a sign, up to the one that overflow gives."""
    exponent, mantissa = np.divmod(np.arange(largest + 2), 1 << mantissa_bits)
    significand = np.where(exponent, mantissa + (1 << mantissa_bits), mantissa)
    scale = np.maximum(exponent, 1) + 1 - (1 << exponent_bits - 1) - mantissa_bits
    return np.ldexp(significand.astype(float), scale).tolist()


def nearest(values, number):
    """The index of the value that is nearest to a number's size, and even at a tie."""
    size = Fraction(abs(number))
    above = min(bisect_left(values, size), len(values) - 1)
    return min({max(above - 1, 0), above}, key=lambda n: (abs(Fraction(values[n]) - size), n % 2))


def around_ties(dtype):
    """Numbers at ties of each narrow format, and as close beside them as `dtype` allows."""
    random, ties = np.random.default_rng(0), []
    for values in (np.array(ladder(*form)) for form in NARROW):
        middles = (values[:-1] + values[1:]) / 2
        if dtype.kind != "f":
            middles = middles[(middles >= 1) & (middles < np.iinfo(dtype).max)]
        ties += [middles[0], middles[-1], *random.choice(middles, 100)]
    x = np.array(ties).astype(dtype)
    if dtype.kind == "f":
        x = np.r_[x, np.nextafter(x, 0), np.nextafter(x, np.inf), 0, 1e-300, 1e300]
        return np.r_[x, -x]
    x = np.r_[x, x - 1, x + 1, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)]
    return np.r_[x, -x]


@pytest.mark.parametrize("type", WIDE)
def test_a_conversion_to_a_narrow_float_rounds_once(run, type):
    x = around_ties(np.dtype(WIDE[type]))
    for got, form in zip(run(f"narrow_{type}", x, np.uint32, each=4).T, NARROW, strict=True):
        values, signs = ladder(*form), np.signbit(x) << form[0] + form[1]
        assert got.tolist() == ([nearest(values, n) for n in x.tolist()] | signs).tolist(), form


@pytest.mark.parametrize("form", NARROW, ids=str)
def test_constants_are_rounded_and_read_exactly(form):
    (own,) = (f for f in FORMATS.values() if (f.mantissa, f.largest) == form[1:])
    values, x = ladder(*form), around_ties(np.dtype("f8"))
    assert [own.decode(bits) for bits in range(own.largest + 1)] == values[:-1]
    expected = [nearest(values, n) for n in x.tolist()] | np.signbit(x) << own.width - 1
    assert [own.encode(n) for n in x.tolist()] == expected.tolist()
    assert np.isnan(own.decode(own.encode(np.nan)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("defaults", [-0.0, 1.5, 1 + 2**-7, 2.5, 448]),
        ("specialised", [np.float16(0.1), -3.140625, 1 + 2**-7, 0.3125, 448]),
    ],
)
def test_expressions_of_constants_round_as_instructions_do(module, name, expected):
    module.dispatch(name, 1, [y := np.ones(5, np.float32)])
    assert y.tobytes() == np.float32(expected).tobytes(), y


def test_the_manifest_gives_a_small_floats_default_as_a_number(project):
    project.write("k.spvasm", CONSTANTS)
    project.spec("executables: {k: k.spvasm}", "{vk: {backend: vulkan-spirv, env: vulkan1.3}}")
    project.build()
    defaults = {each["name"]: each["default"] for each in project.export("k")["spec_constants"]}
    assert (defaults["BRAIN"], defaults["EIGHT"]) == (1.5, 2.5)
    project.edit("halbuild.yaml", "k.spvasm", "{source: k.spvasm, specialize: {EIGHT: 500}}")
    assert "'EIGHT' is of type f8 and cannot be '500'" in project.error()


def test_an_atomic_addition_keeps_denormals(run):
    sizes = np.float32([0, 1e-45, 1e-40, *2.0 ** np.arange(-127, -98), 1, np.inf])
    sizes = np.r_[sizes, np.nextafter(sizes[3:-1], np.float32(0))]
    pairs = np.stack(np.meshgrid(np.r_[sizes, -sizes], np.r_[sizes, -sizes[:5]]), -1).reshape(-1, 2)
    got = run("atomic_add", pairs, np.float32, each=2)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(got, np.c_[pairs[:, 0] + pairs[:, 1], pairs[:, 0]])


def test_contended_atomic_additions_of_denormals_lose_none(run):
    smallest = np.ones(4096, np.uint32).view(np.float32)
    assert run("atomic_sum", smallest, np.float32).view(np.uint32)[0] == 4096


def test_the_ptx_of_an_atomic_addition_has_a_path_for_denormals(package, ptxas):
    with zipfile.ZipFile(package) as archive:
        ptx = archive.read("binaries/precision_linked_cuda_cuda.ptx")
    (own,) = (part for part in ptx.split(b".entry ") if part.startswith(b"precision_atomic_sum"))
    assert b".add.f32" in own and b".cas.b32" in own
    assert b"precision_atomic_sum" in ptxas(ptx, "sm_75")


@contextmanager
def flushing_and_rounding_up():
    """Gives a function that reads the mode. glibc's fenv_t holds MXCSR or FPCR."""
    word, bits = {"x86_64": (7, 0xC040), "aarch64": (0, 0x1400000)}[os.uname().machine]
    libm = ctypes.CDLL("libm.so.6")

    def environment():
        libm.fegetenv(words := (ctypes.c_uint32 * 8)())
        return words

    before, changed = environment(), environment()
    changed[word] |= bits
    libm.fesetenv(changed)
    try:
        yield lambda: environment()[word] & bits == bits
    finally:
        libm.fesetenv(before)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_callers_floating_point_mode_reaches_no_workgroup(package, threads):
    x = np.random.default_rng(0).integers(0, 1 << 25, 1 << 20, np.uint32).view(np.float32)
    module, y = runtime.load(package, LocalDevice(threads=threads)), np.zeros_like(x)
    with flushing_and_rounding_up() as is_still_set:
        module.dispatch("third", len(x) // 32, [x, y])  # This starts the workers, too.
        assert is_still_set()
    assert (y == x / np.float32(3)).all()
