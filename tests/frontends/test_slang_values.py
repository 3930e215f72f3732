"""Slang's language and library give the same values on every backend."""

import zipfile

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import DeviceError

N = 64
X = np.arange(N, dtype="f4") / 4 - 3
I = np.arange(N)  # noqa: E741
TARGETS = """
targets:
  vulkan: {backend: vulkan-spirv, env: vulkan1.3}
  cpu: {backend: llvm-cpu}
  cuda: {backend: cuda, arch: sm_80}
"""
SHAPES = """
module shapes;
public interface IShape { float area(); }
public struct Square : IShape { public float side; public float area() { return side * side; } }
public struct Strip : IShape { public float2 size; public float area() { return size.x * size.y; } }
"""
# Each case has declarations, the statements that set `y[i]`, and the values that they give.
CASES = {
    "generics": (
        "T sum<T : IArithmetic, let K : int>(T v[K]) {"
        " T s = v[0]; for (int k = 1; k < K; k++) s = s + v[k]; return s; }",
        "float f[3] = {v, v, 1}; int n[2] = {i, 2}; y[i] = sum(f) + sum(n);",
        2 * X + I + 3,
    ),
    "dynamic_dispatch": (
        "import shapes;\n"
        "IShape make(uint i, float v) {"
        " if (i % 2 == 0) return Square(v); return Strip(float2(v, 2)); }",
        "y[i] = make(i, v).area();",
        np.where(I % 2, 2 * X, X * X),
    ),
    "members": (
        "struct Sum { float total = 1; [mutating] void add(float v) { total += v; }"
        " property float half_ { get { return total / 2; } } }\n"
        "extension Sum { __subscript(int k) -> float { get { return total * k; } } }\n"
        "Sum operator+(Sum a, Sum b) { return {a.total + b.total}; }",
        "Sum s = {}; s.add(v); y[i] = (s + s).half_ + s[2];",
        3 * (X + 1),
    ),
    "optionals_tuples_enums": (
        "enum Kind { Low, High }\n"
        "Optional<float> root(float v) { if (v < 0) return none; return sqrt(v); }",
        "let t = makeTuple(i < 32 ? Kind.Low : Kind.High, v); y[i] = -1;"
        " if (let r = root(t._1)) y[i] = r; switch (t._0) { case Kind.High: y[i] += 10; }",
        np.where(X < 0, -1, np.sqrt(abs(X))) + 10 * (I >= 32),
    ),
    "lambdas_defer_errors": (
        "enum Fault { Negative }\n"
        "float checked(float v) throws Fault { if (v < 0) throw Fault.Negative; return v; }\n"
        "float apply(IFunc<float, float> f, float v) { return f(v); }",
        "defer y[i] += 1; do { y[i] = try checked(v); } catch {"
        " y[i] = apply((float a) => a * v, 2); }",
        np.where(X < 0, 2 * X, X) + 1,
    ),
    "derivatives": (
        "[Differentiable] float f(float a) { float p = 1;"
        " [MaxIters(3)] for (int k = 0; k < 3; k++) p *= a; return p + sin(a); }",
        "var d = diffPair(v, 0.0); bwd_diff(f)(d, 1.0);"
        " y[i] = d.d + fwd_diff(f)(diffPair(v, 1.0)).d;",
        2 * (3 * X * X + np.cos(X)),
    ),
    "matrices": (
        "",
        "float2x3 m = {1, 2, 3, 4, 5, v}; int2x2 n = {1, 2, 3, i};"
        " y[i] = mul(m, float3(1, 10, 100)).y + determinant(mul(m, transpose(m))) * 0"
        " + (m * m)[1][2] + (n + n)[1][1] + m._m01;",
        56 + 100 * X + X * X + 2 * I,
    ),
    "intrinsics": (
        "",
        "y[i] = saturate(v) + lerp(1, 3, v) + frac(v) + fmod(v, 2) + countbits(i) + sign(v)"
        " + firstbithigh(i + 1) + f16tof32(f32tof16(v)) + select(v > 0, 1, 2) + rcp(v + 4);",
        np.clip(X, 0, 1) + 1 + 3 * X + X % 1 + np.fmod(X, 2) + np.bitwise_count(I) + np.sign(X)
        + np.floor(np.log2(I + 1)) + np.where(X > 0, 1, 2) + 1 / (X + 4),
    ),
    "sized_types": (
        "struct Bits { uint low : 3; uint high : 5; }",
        "Bits b = {}; b.low = i; b.high = i >> 3; uint64_t wide = uint64_t(i) << 40;"
        " y[i] = float(half(v) * 2.h) + float(double(v)) + float(wide >> 39) + uint8_t(i * 8)"
        " + b.low + b.high + bit_cast<int16_t2>(i << 16).y;",
        3 * X + 3 * I + I * 8 % 256 + I % 8 + I // 8,
    ),
    "short_circuits": (
        "static int calls; bool count() { calls++; return true; }",
        "calls = 0; if (i < 9 && count() || i > 60 && count()) calls += 10; y[i] = calls;",
        11 * ((I < 9) | (I > 60)),
    ),
    "groupshared": (
        "groupshared float tile[64];",
        "tile[i] = v; GroupMemoryBarrierWithGroupSync(); for (uint s = 32; s > 0; s /= 2) {"
        " if (i < s) tile[i] += tile[i + s]; GroupMemoryBarrierWithGroupSync(); } y[i] = tile[0];",
        np.full(N, X.sum()),
    ),
    "waves": (
        "",
        "uint n = WaveGetLaneCount(), lane = WaveGetLaneIndex();"
        " y[i] = (WaveActiveSum(2) == 2 * n) + (WavePrefixSum(1u) == lane)"
        " + (WaveReadLaneAt(i, 1) == i - lane + 1) + (WaveActiveCountBits(i % 2 == 0) == n / 2)"
        " + (WaveReadLaneFirst(lane) == 0) + WaveActiveAnyTrue(lane == 3) + WaveActiveAllEqual(n)"
        " + (WaveActiveMax(lane) == n - 1) + (WaveActiveBallot(lane < 2).x == 3)"
        " + (WaveIsFirstLane() == (lane == 0)) + (WavePrefixCountBits(true) == lane)"
        " + (QuadReadAcrossX(i) == (i ^ 1)) + (WaveShuffle(lane, lane ^ 2) == (lane ^ 2));",
        np.full(N, 13),
    ),
    "atomics": (
        "groupshared Atomic<uint> most; groupshared uint count; RWStructuredBuffer<uint> words;",
        "if (i == 0) { most.store(0); count = 0; } AllMemoryBarrierWithGroupSync();"
        " most.max(i); InterlockedAdd(count, 2); InterlockedOr(words[0], 1u << i % 4);"
        " AllMemoryBarrierWithGroupSync(); y[i] = most.load() + count + words[0];",
        np.full(N, 63 + 128 + 15),
    ),
    "byte_addresses": (
        "struct Pair { float a; uint b; }; RWByteAddressBuffer bytes;",
        "Pair p = {v, i}; bytes.Store(8 * i, p); uint size, old; bytes.GetDimensions(size);"
        " bytes.InterlockedAdd(8 * i + 4, 5, old); AllMemoryBarrierWithGroupSync();"
        " y[i] = bytes.Load<Pair>(8 * (63 - i)).a + bytes.Load2(8 * i).y + size + old;",
        X[::-1] + 2 * I + 5 + 8 * N,
    ),
    "pointers_to_groupshared": (
        "groupshared float tile[64];",
        "let p = __getAddress(tile[0]); p[i] = v; GroupMemoryBarrierWithGroupSync();"
        " y[i] = *(p + (63 - i));",
        X[::-1],
    ),
    "inout_parameters": (
        "groupshared float tile[64]; void put(RWStructuredBuffer<float> b, uint i, inout float v,"
        " out float w) { v += 1; w = v; b[i] = v; }",
        "tile[i] = v; float w; put(y, i, tile[i], w); y[i] += tile[i] + w;",
        3 * (X + 1),
    ),
}  # fmt: skip
KERNEL = """
StructuredBuffer<float> x;
RWStructuredBuffer<float> y;
{}
[shader("compute")] [numthreads(64, 1, 1)]
void main(uint i : SV_DispatchThreadID) {{ float v = x[i]; {} }}
"""
PARTITIONS = """
uint n = WaveGetLaneCount(), lane = WaveGetLaneIndex(), before = lane / 2;
uint4 same = WaveMatch(i % 2);
y[i] = (countbits(same.x) == n / 2) + (WaveMultiPrefixSum(3, same) == 3 * before)
     + (WaveMultiPrefixProduct(2u, same) == 1u << before)
     + (WaveMultiPrefixBitOr(1u << lane, same) == (same.x & (1u << lane) - 1));
"""
PARAMETERS = """
struct Scale { float2 by; float offset; StructuredBuffer<float> x; };
struct Row { float weights[2]; bool on; };
ParameterBlock<Scale> scale;
[SpecializationConstant] const int TIMES = 2;
[vk::constant_id(7)] const uint WIDTH = 16;

[shader("compute")] [numthreads(WIDTH, 1, 1)]
void blocks(uint i : SV_DispatchThreadID, RWStructuredBuffer<float> y) {
    y[i] = (scale.x[i] * scale.by.y + scale.offset) * TIMES;
}
[shader("compute")] [numthreads(64, 1, 1)]
void uniforms(uint i : SV_DispatchThreadID, RWStructuredBuffer<float> y, uniform uint n,
              uniform float2x3 m, uniform float3x2 t, uniform Row row) {
    if (i < n && row.on) y[i] = m[0][2] + 10 * t[2][0] + 100 * row.weights[1];
}
"""
POINTERS = """
struct Node { float value; Node* next; };
[shader("compute")] [numthreads(64, 1, 1)]
void main(uint i : SV_DispatchThreadID, uniform Node* nodes, uniform float* x, uniform float* y) {
    nodes[i] = {x[i], nullptr};
    if (i % 4 < 3) nodes[i].next = nodes + i + 1;
    AllMemoryBarrierWithGroupSync();
    float sum = 0;
    for (Node* node = nodes + i; node != nullptr; node = node->next) sum += node.value;
    *(y + i) = sum;
}
"""
MATRICES = """
using namespace linalg;
typealias Tile<T : __BuiltinArithmeticType, CoopMatMatrixUse use> =
    CoopMat<T, MemoryScope.Subgroup, SIZE, SIZE, use>;
[shader("compute")] [numthreads(32, 1, 1)]
void main(StructuredBuffer<half> x, RWStructuredBuffer<float> y) {
    let a = Tile<half, CoopMatMatrixUse.MatrixA>.Load<CoopMatMatrixLayout.RowMajor>(x, 0, SIZE);
    let b = Tile<half, CoopMatMatrixUse.MatrixB>.Load<CoopMatMatrixLayout.ColumnMajor>(x, 0, SIZE);
    let c = Tile<float, CoopMatMatrixUse.MatrixAccumulator>(1.0);
    coopMatMulAdd<float, false>(a, b, c).Store<CoopMatMatrixLayout.RowMajor>(y, 0, SIZE);
}
"""
TEXTURES = """
Texture2D<float4> picture;
SamplerState filter;
Sampler2D<float4> combined;
[format("rgba32f")] RWTexture2D<float4> result;
[shader("compute")] [numthreads(4, 4, 1)]
void main(uint2 at : SV_DispatchThreadID) {
    uint2 size;
    picture.GetDimensions(size.x, size.y);
    float2 middle = (at + 0.5) / size;
    result[at] = picture[at.yx] + picture.SampleLevel(filter, middle, 0);
    result[at] += combined.SampleLevel(middle, 0).wzyx;
}
"""


@pytest.fixture(scope="module")
def package(build_package):
    sources = {f"{name}.slang": KERNEL.format(*case[:2]) for name, case in CASES.items()}
    sources |= {"parameters.slang": PARAMETERS, "pointers.slang": POINTERS}
    sources |= {"textures.slang": TEXTURES, "partitions.slang": KERNEL.format("", PARTITIONS)}
    entries = "".join(f"  {path.partition('.')[0]}: {path}\n" for path in sources)
    entries += (
        "  tripled: {source: parameters.slang, entry_point: blocks, specialize: {TIMES: 3, 7: 32}}"
    )
    spec = f"{TARGETS}defaults: {{flags: warnings-as-errors}}\nexecutables:\n{entries}"
    return build_package({"m.yaml": spec, "shapes.slang": SHAPES, **sources})


@pytest.fixture(scope="module")
def module(package, device):
    return runtime.load(package, device)


@pytest.mark.parametrize("name", CASES)
def test_a_feature_of_slang_gives_the_right_values(module, name):
    y, scratch = np.zeros(N, "f4"), [np.zeros(2 * N, "u4")] * ("RW" in CASES[name][0][-40:])
    module.dispatch(name, workload=(N,), bindings=[X, y, *scratch])
    np.testing.assert_allclose(y, CASES[name][2], rtol=1e-4, atol=2e-3)


def test_a_wave_is_partitioned_on_every_device_that_can(module):
    y = np.zeros(N, "f4")
    if "llvmpipe" in module.device.name:
        with pytest.raises(DeviceError, match="needs GroupNonUniformPartitioned"):
            module.export("partitions")
    else:
        module.dispatch("partitions", workload=(N,), bindings=[X, y])
        assert y.tolist() == [4] * N


@pytest.mark.parametrize(("name", "times"), [("blocks", 2), ("tripled", 3)])
def test_a_parameter_block_is_a_set_with_its_numbers_first(module, name, times):
    y, scale = np.zeros(N, "f4"), np.array([0, 4, 1, 0], "f4")
    module.dispatch(name, workload=(N,), bindings=[y, scale, X])
    np.testing.assert_array_equal(y, (4 * X + 1) * times)


def test_uniform_parameters_are_push_constants_with_their_names_and_shapes(module):
    y = np.zeros(N, "f4")
    push = {"n": 3, "m": [[1, 2, 3], [4, 5, 6]], "t": [[1, 2], [3, 4], [5, 6]]}
    push |= {"row.weights": [7, 8], "row.on": 1}
    module.dispatch("uniforms", workload=(N,), bindings=[y], push=push)
    assert y[:4].tolist() == [853, 853, 853, 0]


def test_pointers_are_device_addresses(module):
    x, y, nodes = map(module.device.upload, (X, np.zeros(N, "f4"), np.zeros(2 * N, "u8")))
    module.dispatch(
        "pointers", workload=(N,), push={"x": x.address, "y": y.address, "nodes": nodes.address}
    )
    expected = X.reshape(-1, 4)[:, ::-1].cumsum(axis=1)[:, ::-1]
    np.testing.assert_array_equal(y.numpy(), expected.ravel())


def test_textures_are_loaded_sampled_and_stored(module):
    texels = X.reshape(4, 4, 4)
    picture, result = (module.device.image(a, format="rgba32f") for a in (texels, 0 * texels))
    bindings = [picture, module.device.sampler(), picture.sampled(), result]
    module.dispatch("textures", workload=(4, 4), bindings=bindings)
    expected = texels.transpose(1, 0, 2) + texels + texels[..., ::-1]
    np.testing.assert_allclose(result.numpy(), expected, atol=1e-3)


def test_cooperative_matrices_are_multiplied(build_package, device):
    size = 8 if "llvmpipe" in device.name else 16  # as the devices offer
    spec = f"{TARGETS}executables: {{k: {{source: k.slang, defines: {{SIZE: {size}}}}}}}"
    module = runtime.load(build_package({"m.yaml": spec, "k.slang": MATRICES}), device)
    x, y = np.resize(X, (size, size)).astype("f2"), np.zeros((size, size), "f4")
    module.dispatch("k", workload=(32,), bindings=[x, y])
    np.testing.assert_array_equal(y, x.astype("f4") @ x.T + 1)


def test_the_ptx_of_every_case_assembles(package, ptxas):
    with zipfile.ZipFile(package) as archive:
        modules = [archive.read(name) for name in archive.namelist() if name.endswith(".ptx")]
    assert sum(ptx.count(b".entry ") for ptx in modules) == len(CASES) + 6
    for ptx in modules:
        ptxas(ptx, "sm_80")
