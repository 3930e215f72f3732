"""Results checked against NumPy: what lavapipe lacks or Vulkan leaves open, and the fast paths."""

import json
import zipfile

import numpy as np
import pytest

from halbuild import runtime

HEADER = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_null_initializer : require
#extension GL_EXT_shared_memory_block : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_ARB_gpu_shader_int64 : require
#extension GL_ARB_shader_ballot : require
#extension GL_ARB_shader_group_vote : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint w[]; };
#define i gl_GlobalInvocationID.x
#define t gl_LocalInvocationID.x
"""


def small_float(name, title, bits):
    return f"""void main() {{
        w[2 * i] = floatBitsToUint(float(uintBitsTo{title}EXT({bits}(w[2 * i]))));
        w[2 * i + 1] = {name}BitsToUintEXT({name}_t(uintBitsToFloat(w[2 * i + 1])));
    }}"""


KERNELS = {
    "bfloat16": small_float("bfloat16", "BFloat16", "uint16_t"),
    "floate4m3": small_float("floate4m3", "Floate4m3", "uint8_t"),
    "floate5m2": small_float("floate5m2", "Floate5m2", "uint8_t"),
    "early_return": """shared uint s[64];
        void main() {
            if (t >= 40) return;
            for (uint round = 0; round < 3; round++) {
                s[t] = w[i]; barrier();
                w[i] = s[(t + 1) % 40]; barrier();
            }
        }""",
    "early_return_and_subgroups": """shared uint sum;
        void main() {
            if (t % 3 == 1) return;
            if (t == 0) sum = 0;
            barrier();
            uint part = subgroupAdd(w[i]);
            if (subgroupElect()) atomicAdd(sum, part);
            barrier();
            w[i] = sum;
        }""",
    "undefined_arithmetic": """void main() {
            int a = int(w[i]), b = int(w[64 + i]), c = int(w[64]), d = int(w[65]);
            w[128 + i] = a / b + a % b + w[i] / b + w[i] % b + (a << b) + int(1e30 * a);
            w[192 + i] = int(w[0]) / c + int(w[0]) % d + int(w[0]) / d + w[0] / c;
            w[i] = 1;
        }""",
    "special_functions": """void main() {
            float x = uintBitsToFloat(w[3 * i]);
            w[3 * i] = floatBitsToUint(exp(x));
            w[3 * i + 1] = floatBitsToUint(exp2(x));
            w[3 * i + 2] = floatBitsToUint(inversesqrt(x));
        }""",
    "estimated_functions": """void main() {
            float x = uintBitsToFloat(w[3 * i]);
            w[3 * i] = floatBitsToUint(log(x));
            w[3 * i + 1] = floatBitsToUint(log2(x));
            w[3 * i + 2] = floatBitsToUint(tanh(x));
        }""",
    "grid_stride": """void main() {
            uint sum = 0, k = 256 + i;
            if (t % 7 != 3) for (; k < w.length(); k += 64 * gl_NumWorkGroups.x) {
                if (w[k] == 0) break;
                if (w[k] % 3 == 0) continue;
                sum += w[k]++;
            }
            w[i] = sum;
            w[128 + i] = k;
        }""",
    "strided": """void main() {
            uint width = w[0], pitch = w[1], step = w[2], at = i / width * pitch + i % width * step;
            if (i < w[3]) w[1024 + at] = w[4 + at] + 1;
        }""",
    "mixed_dots": """spirv_instruction(
            extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
        float dot2(f16vec2, f16vec2, float);
        void main() {
            f16vec2 v = f16vec2(w[i], 3);
            w[i] = uint(dot2(v, v, 1.0));
            w[64 + i] = uint(float(dot(bf16vec2(float(t % 8), 2.0), bf16vec2(3.0, 5.0))));
        }""",
    "old_ballots": """void main() {
            if (t % 8 < 2) return;
            w[i] = uint(ballotARB(t % 2 == 1)) & 255;
            w[64 + i] = readFirstInvocationARB(t) % 8 + 10 * (readInvocationARB(t, 5) % 8);
            w[128 + i] = uint(anyInvocationARB(t % 8 == 1));
            w[128 + i] += 2 * uint(allInvocationsARB(t % 8 > 1));
        }""",
    "zeroed": """shared uint s[100] = {};
        void main() { w[i] = s[t] + s[99 - t]; barrier(); s[t] = s[99 - t % 36] = 7; }""",
    "overlaid": """shared A { uint words[64]; }; shared B { uint8_t bytes[256]; };
        void main() { words[t] = w[i]; barrier(); w[i] = bytes[(4 * t + 5) % 256]; }""",
    "empty_array": """layout(constant_id = 0) const uint N = 1;
        void main() {
            uint a[N / 2], sum = 5;
            for (uint k = 0; k < w[i]; k++) sum += a[k];
            w[i] = sum;
        }""",
    "long_chain": "void main() { uint v = w[i];\n"
    + "".join(f"if (v == {n}) v = {n * n}; else\n" for n in range(150))
    + "v = 0; w[i] = v; }",
    "linked_list": """layout(buffer_reference) buffer Node;
        layout(buffer_reference, std430) buffer Node { Node next; uint values[64]; };
        void main() {
            Node node = Node(packUint2x32(uvec2(w[64], w[65])));
            for (w[i] = 0; uint64_t(node) != 0; node = node.next) {
                w[i] += node.values[t]++;
                if (t == 9) break;
            }
        }""",
}
TWO_ENTRY_POINTS = """; Version: 1.3
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %narrow "narrow" %index
    OpEntryPoint GLCompute %wide "wide" %index
    OpExecutionMode %narrow LocalSize 3 1 1
    OpExecutionMode %wide LocalSize 3 2 1
    OpDecorate %index BuiltIn LocalInvocationIndex
    OpDecorate %array ArrayStride 4
    OpMemberDecorate %block 0 Offset 0
    OpDecorate %block Block
    OpDecorate %words DescriptorSet 0
    OpDecorate %words Binding 0
    %void = OpTypeVoid  %procedure = OpTypeFunction %void
    %uint = OpTypeInt 32 0  %zero = OpConstant %uint 0
    %array = OpTypeRuntimeArray %uint  %block = OpTypeStruct %array
    %to_block = OpTypePointer StorageBuffer %block  %words = OpVariable %to_block StorageBuffer
    %to_input = OpTypePointer Input %uint  %index = OpVariable %to_input Input
    %to_word = OpTypePointer StorageBuffer %uint
    %mark = OpFunction %void None %procedure  %1 = OpLabel
        %i = OpLoad %uint %index  %word = OpAccessChain %to_word %words %zero %i  OpStore %word %i
    OpReturn OpFunctionEnd
    %narrow = OpFunction %void None %procedure  %2 = OpLabel  %3 = OpFunctionCall %void %mark
    OpReturn OpFunctionEnd
    %wide = OpFunction %void None %procedure  %4 = OpLabel  %5 = OpFunctionCall %void %mark
    OpReturn OpFunctionEnd
"""
SPEC = {
    "targets": {
        "host": {"backend": "llvm-cpu", "cpu": "host"},
        "cuda": {"backend": "cuda"},
    },
    "executables": {"two": "two.spvasm", **{name: f"{name}.comp" for name in KERNELS}},
}


@pytest.fixture(scope="module")
def package(build_package):
    sources = {f"{name}.comp": f"{HEADER}{text}\n" for name, text in KERNELS.items()}
    return build_package(
        {"results.yaml": json.dumps(SPEC), "two.spvasm": TWO_ENTRY_POINTS, **sources}
    )


@pytest.fixture(params=["local", pytest.param("cuda", marks=pytest.mark.gpu)])
def run(package, request):
    module = runtime.load(package, request.getfixturevalue(request.param))

    def dispatch(name, words, workgroups=1):
        words = np.array(words, np.uint32)
        module.dispatch(name, (workgroups, 1, 1), [words])
        return words

    return dispatch


@pytest.mark.parametrize(
    ("name", "exponent_bits", "mantissa_bits", "largest"),
    [("bfloat16", 8, 7, 0x7F7F), ("floate4m3", 4, 3, 0x7E), ("floate5m2", 5, 2, 0x7B)],
)
def test_small_floats_give_the_right_results(run, name, exponent_bits, mantissa_bits, largest):
    sign, patterns = 1 << exponent_bits + mantissa_bits, np.arange(largest + 2)
    exponent, mantissa = np.divmod(patterns, 1 << mantissa_bits)
    significand = np.where(exponent, mantissa + (1 << mantissa_bits), mantissa).astype(float)
    bias = (1 << exponent_bits - 1) - 1
    values = np.ldexp(significand, np.maximum(exponent, 1) - bias - mantissa_bits)
    ties, finite = np.float32((values[:-1] + values[1:]) / 2), patterns[:-1]
    numbers = np.float32([values[:-1], ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    encoded = np.array([finite, finite + finite % 2, finite, finite + 1])

    words = np.zeros((2 * numbers.size // 64 * 64 + 64, 2), np.uint32)
    cases = words[: 2 * numbers.size]
    cases[:, 0] = np.tile(np.r_[finite, finite | sign], 4)
    cases[:, 1] = np.r_[numbers.ravel(), -numbers.ravel()].view(np.uint32)
    words[-1] = sign - 1, np.float32("nan").view(np.uint32)
    got = run(name, words, len(words) // 64)
    decoded = got[:, 0].view(np.float32)
    assert (decoded[: len(cases)] == np.tile(np.r_[values[:-1], -values[:-1]], 4)).all()
    assert (got[: len(cases), 1] == np.r_[encoded.ravel(), encoded.ravel() | sign]).all()
    assert np.isnan(decoded[-1])
    assert got[-1, 1] % sign > largest + (name != "floate4m3")


def test_a_barrier_does_not_wait_for_invocations_that_have_returned(run):
    words = np.arange(64)
    assert list(run("early_return", words)) == [*np.roll(words[:40], -3), *words[40:]]
    stays = words % 3 != 1
    expected = np.where(stays, words[stays].sum(), words)
    assert list(run("early_return_and_subgroups", words)) == list(expected)


def test_undefined_arithmetic_does_not_trap(run):
    words = [*[1 << 31] * 64, *[0, 2**32 - 1, 32, 99] * 16, *[0] * 128]
    assert list(run("undefined_arithmetic", words)[:64]) == [1] * 64


@pytest.mark.parametrize(
    ("name", "references", "allowed"),
    [
        # Vulkan allows 3 + 2|x|, 3 + 2|x| and 2.
        ("special_functions", (np.exp, np.exp2, lambda x: 1 / np.sqrt(x)), [4, 2, 2]),
        ("estimated_functions", (np.log, np.log2, np.tanh), [1.5, 2, 4]),
    ],
)
def test_maths_functions_with_cuda_instructions_give_the_right_results(
    run, name, references, allowed
):
    """The instruction for exp2 would fail this: it misses some powers of two."""
    random = np.random.default_rng(0)
    edges = [0, np.inf, -np.inf, np.nan, 3e38, -3e38, 1e-40, *range(-149, 128)]
    x = np.float32([*edges, *random.uniform(-110, 88, (1 << 20) - len(edges))])
    x[1 << 18 : 1 << 19] /= 32
    x[-(1 << 18) :] = random.integers(0, 1 << 32, 1 << 18, np.uint32).view(np.float32)
    got = run(name, np.repeat(x, 3).view(np.uint32), len(x) // 64).view(np.float32)
    with np.errstate(all="ignore"):
        exact = np.stack([each(x.astype(float)) for each in references], 1).ravel()
        rounded = np.float32(exact)
        ulps = np.where(np.isfinite(rounded), abs(got - exact) / np.spacing(abs(rounded)), 0)
    np.testing.assert_array_equal(got[~np.isfinite(rounded)], rounded[~np.isfinite(rounded)])
    print("largest errors in ULP:", worst := ulps.reshape(-1, 3).max(axis=0))
    assert (worst <= allowed).all()
    if np.exp2 in references:
        assert (got[1 : 3 * len(edges) : 3] == rounded[1 : 3 * len(edges) : 3])[7:].all()


def test_invocations_can_leave_a_strided_loop_at_different_times(run):
    words = np.random.default_rng(0).integers(0, 12, 1500)
    expected = words.copy()
    for i in range(128):
        total, k = 0, 256 + i
        while i % 64 % 7 != 3 and k < len(words) and words[k]:
            if words[k] % 3:
                total, expected[k] = total + words[k], words[k] + 1
            k += 128
        expected[i], expected[128 + i] = total, k
    assert list(run("grid_stride", words, workgroups=2)) == list(expected)


@pytest.mark.parametrize(
    ("width", "pitch", "step", "count"), [(64, 70, 1, 128), (20, 50, 1, 123), (32, 1, 4, 128)]
)
def test_indices_work_whether_or_not_they_are_contiguous(run, width, pitch, step, count):
    words = np.r_[width, pitch, step, count, 4:1024, np.zeros(1024, int)]
    row, column = np.divmod(np.arange(count), width)
    expected, at = words.copy(), row * pitch + column * step
    expected[1024 + at] = words[4 + at] + 1
    assert list(run("strided", words, workgroups=2)) == list(expected)


def test_dot_products_of_narrow_floats_give_the_right_results(run):
    words = np.arange(128) + 1000  # whose squares are beyond a half
    got = run("mixed_dots", words)
    assert list(got) == [*(words[:64] ** 2 + 10), *(np.arange(64) % 8 * 3 + 10)]


def test_subgroup_instructions_from_before_vulkan_1_1_work(run):
    got = run("old_ballots", np.zeros(192)).reshape(3, 8, 8)
    assert not got[:, :, :2].any()
    assert (got[:, :, 2:].T == [0b10101000, 52, 2]).all()


def test_each_entry_point_of_a_module_has_its_own_size(run):
    assert list(run("narrow", np.zeros(8))) == [0, 1, 2, 0, 0, 0, 0, 0]
    assert list(run("wide", np.zeros(8))) == [0, 1, 2, 3, 4, 5, 0, 0]


def test_shared_memory_can_start_as_zeros(run):
    assert not run("zeroed", np.ones(64 * 9), workgroups=9).any()


def test_shared_blocks_overlay_one_another(run):
    assert list(run("overlaid", np.arange(64) << 8)) == [*range(1, 64), 0]


def test_a_constants_default_may_leave_an_array_empty(run):
    assert list(run("empty_array", np.zeros(64))) == [5] * 64


def test_a_long_chain_of_else_if_is_lowered(run):
    assert list(run("long_chain", range(100, 164))) == [n * n * (n < 150) for n in range(100, 164)]


def test_a_lowered_kernel_can_use_device_addresses(package, local):
    nodes = np.zeros(3, [("next", "u8"), ("values", "u4", 64)])
    nodes["next"][:2] = nodes.ctypes.data + nodes.itemsize * np.arange(1, 3)
    nodes["values"] = values = np.arange(192).reshape(3, 64)
    words = np.r_[np.zeros(64, np.uint32), np.array([nodes.ctypes.data], np.uint64).view(np.uint32)]
    runtime.load(package, local).dispatch("linked_list", (1, 1, 1), [words])
    visited = np.ones((3, 64), bool)
    visited[1:, 9] = False
    assert (words[:64] == (values * visited).sum(axis=0)).all()
    assert (nodes["values"] == values + visited).all()


def test_ptxas_accepts_the_ptx_of_every_kernel(package, ptxas):
    with zipfile.ZipFile(package) as archive:
        cubin = ptxas(archive.read("binaries/results_linked_cuda_cuda.ptx"), "sm_75")
    assert all(name.encode() in cubin for name in KERNELS)
