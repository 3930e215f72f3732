"""HLSL gives the values that DXC's code would, where glslang alone gives others."""

import numpy as np
import pytest

from halbuild import runtime

SPEC = """
targets:
  vulkan: {backend: vulkan-spirv, env: vulkan1.2}
  cpu: {backend: llvm-cpu}
  cuda: {backend: cuda}
executables: {k: k.hlsl}
"""
# The inputs are read from memory, so that nothing is folded unless a case says so.
INPUTS = {"MINUS_7": -7, "ONE": 1, "THREE": 3, "THIRTY_3": 33, "ZERO": 0}
HEAD = """
StructuredBuffer<int> inputs;
RWStructuredBuffer<float> results;
globallycoherent RWByteAddressBuffer bytes;
RWStructuredBuffer<uint> words;
struct Point { float mass; float3 at; };
StructuredBuffer<Point> points;
static const float SEVEN = 7.0;
static const float INFINITE = asfloat(0x7f800000);
static const uint ALL_SET = asuint(-1);
[[vk::constant_id(0)]] const int TWO = 2;
static const int FOUR = 2 * TWO;
static const float SIGN = sign(-2.0) * sign(length(1));
static const uint LANES = WaveGetLaneCount();
static uint never_set;
static float never_filled[3];
uint calls() { static uint so_far; return ++so_far; }
void put(RWStructuredBuffer<uint> buffer) { buffer[2] = 9; }
uint size_of(globallycoherent RWByteAddressBuffer b) { uint n; b.GetDimensions(n); return n; }
uint lanes() { return WaveGetLaneCount(); }
struct Ray { float3 SEVEN; float3 signs() { return sign(SEVEN); } };
float twice(float x) { float y = x; y *= 2; return y; }
"""
CASES = {
    "r = MINUS_7 % THREE": -1,
    "r = float(MINUS_7) % THREE": -1,
    "r = fmod(MINUS_7, 3.0)": -1,
    "r = fmod(-SEVEN, 3.0)": -1,
    "r = SEVEN % 3.0": 1,
    "r = 7.5 % 2": 1.5,
    "r = 5 << THIRTY_3": 10,
    "r = 64 >> THIRTY_3 + 1 | 1": 17,
    "uint v = 8; v >>= ONE > 0 ? THIRTY_3 : 2; r = v": 4,
    "r = 1 << 1 << (ONE << THIRTY_3)": 8,
    "int n = 10; n *= 0.5; r = n": 5,
    "int so_far = 8; so_far *= 0 * calls() + 0.5; r = so_far": 4,
    "int n = 10; n -= ONE * 0.5 + 1; r = n": 8,
    "uint2 n = 10; n.y /= twice(0.25); r = n.y": 20,
    "int n[3] = {2, 4, 6}; n[ONE << THIRTY_3] *= sqrt(2.25); r = n[2]": 9,
    "r = float(0xFFFFFFFF) / 65536": 65536,
    "r = 3000000000 * float(ONE)": 3e9,
    "r = (0xFFFFFFFF >> ONE) == 0x7FFFFFFF": 1,
    "r = (MINUS_7 & 0x80000000) >> 31": -1,
    "r = ONE * 0x9E3779B9 >> 28": -7,
    "r = max(THREE, 0x80000000) + (THREE > 0x80000000) + min(0x80000000, 5u)": 9,
    "r = (ONE ? MINUS_7 : 0x80000000) + (ZERO ? 0x80000000 : MINUS_7)": -14,
    "r = SIGN * (LANES == lanes())": -1,
    "r = 0.5 * ONE * 0x80000000 + 0x80000000 / 2": 2**31,
    "r = asuint(5) + asint(6u) + asfloat(0.5)": 11.5,
    "r = (ALL_SET >> 30) + isinf(INFINITE) + isinf(1.#INF)": 5,
    "r = abs(uint(MINUS_7)) >> 28": 15,
    "r = sign(float(THREE)) / 2": 0,
    "r = sign(dot(float2(THREE, 1), 1)) / 2 + sign(float3(1, 1, MINUS_7)).z": -1,
    "Ray ray; ray.SEVEN = float3(1, 1, MINUS_7); r = ray.signs().z": -1,
    "r = mad(bytes.Load(60), 2, 1)": 1,
    "bytes.Store(40, any(int2(ONE, 0))); r = bytes.Load(40)": 1,
    "bytes.Store(44, sign(length(float2(ONE, 0)))); r = bytes.Load(44)": 1,
    "r = mad(THREE, MINUS_7, 1) / 3": -6,
    "r = ldexp(THREE, 2.0 * ONE)": 12,
    "r = min(asfloat(0x7fc00000 + ZERO), 2.0) + max(3.0, asfloat(0x7fc00000 + ZERO))": 5,
    "never_set += THREE; r = never_set + never_filled[ONE]": 3,
    "uint first = calls(); r = 10 * first + calls()": 23,
    "r = ONE > 0 && twice(THREE) > 5 ? twice(2) : 0": 4,
    "r = WavePrefixSum(THREE) + 10 * WavePrefixProduct(float(THREE))": 10,
    "r = lanes() == WaveGetLaneCount(); { r += WaveGetLaneIndex(); } r += WaveGetLaneIndex()": 1,
    "const int N = FOUR + TWO; r = inputs[TWO] + inputs.Load(TWO - 1) + N + -TWO % 3": 8,
    "r = size_of(bytes)": 64,
    "uint count, stride; points.GetDimensions(count, stride); r = 100 * count + stride": 316,
    "r = points[2].mass + points[ONE].at.z": 8 + 7,
    "bytes.Store(0, 0.25 * ONE); r = asfloat(bytes.Load(0))": 0.25,
    "bytes.Store(4, float3(1, 2, 2.5) * THREE); r = asfloat(bytes.Load(12))": 7.5,
    "bytes.Store(24, refract(float2(0, -1), float2(0, ONE), 1)); r = asfloat(bytes.Load(28))": -1,
    "uint n = 0; bytes.Store2(32, uint2(7, ++n)); r = 10 * n + bytes.Load(36)": 11,
    "uint old; bytes.InterlockedAdd(16, 5); bytes.InterlockedAdd(16, ONE, old); r = old": 5,
    "bytes.InterlockedCompareStore(20, 0, 4); r = bytes.Load(20)": 4,
    "InterlockedCompareStore(words[0], 0, 6); r = words[0]": 6,
    "put(words); r = words[2]": 9,
}


@pytest.fixture(scope="module")
def results(device, build_package):
    macros = "".join(f"#define {name} inputs[{n}]\n" for n, name in enumerate(INPUTS))
    cases = "".join(f"{{ float r; {text}; results[{n}] = r; }}\n" for n, text in enumerate(CASES))
    source = f"{macros}{HEAD}[numthreads(1, 1, 1)] void main() {{\n{cases}}}"
    module = runtime.load(build_package({"m.yaml": SPEC, "k.hlsl": source}), device)
    values, inputs = np.zeros(len(CASES), "f4"), np.array([*INPUTS.values()], "i4")
    buffers = [inputs, values, np.zeros(16, "u4"), np.zeros(4, "u4"), np.arange(12, dtype="f4")]
    module.dispatch("k", workgroups=1, bindings=buffers)
    return dict(zip(CASES, values.tolist(), strict=True))


def test_operators_and_intrinsics_give_the_values_of_dxc(results):
    assert results == CASES


def test_a_64_bit_shift_keeps_a_count_above_31(device, build_package):
    source = """
        RWStructuredBuffer<uint> o;
        [numthreads(1, 1, 1)] void main() {
          uint64_t v = o[0]; v <<= o[1]; o[0] = float(v >> 32);
        }
        """
    module = runtime.load(build_package({"m.yaml": SPEC, "k.hlsl": source}), device)
    module.dispatch("k", workgroups=1, bindings=[values := np.array([3, 33], "u4")])
    assert values[0] == 6


def test_a_counter_is_a_buffer_of_its_own(device, build_package):
    source = """
        [[vk::binding(0), vk::counter_binding(3)]] ConsumeStructuredBuffer<uint> queue;
        AppendStructuredBuffer<uint> kept;
        [numthreads(4, 1, 1)] void main() { kept.Append(queue.Consume() + 100); }
        """
    module = runtime.load(build_package({"m.yaml": SPEC, "k.hlsl": source}), device)
    queue, kept = np.arange(10, dtype="u4"), np.zeros(10, "u4")
    kept_count, queue_count = np.zeros(1, "u4"), np.array([10], "u4")
    module.dispatch("k", workgroups=2, bindings=[queue, kept, kept_count, queue_count])
    assert sorted(kept[:8]) == list(range(102, 110))
    assert (kept_count[0], queue_count[0]) == (8, 2)


def test_members_are_read_from_where_dxc_puts_them(device, build_package):
    source = """
        struct Push { float a; float2 b; };
        struct Scene { row_major float2x3 rows; float2x3 columns; [[vk::offset(96)]] float late; };
        [[vk::push_constant]] Push push;
        ConstantBuffer<Scene> scene;
        RWStructuredBuffer<float4> result;
        [numthreads(1, 1, 1)] void main() {
          result[0] = float4(push.b.y, scene.rows[1][2], scene.columns[1][2], scene.late);
        }
        """
    module = runtime.load(build_package({"m.yaml": SPEC, "k.hlsl": source}), device)
    result = np.zeros(4, "f4")
    bindings = [np.arange(28, dtype="f4"), result]
    module.dispatch("k", workgroups=1, bindings=bindings, push=np.array([1, 2, 3], "f4").tobytes())
    assert result.tolist() == [3, 4 + 2, 8 + 2 * 4 + 1, 24]
