"""What the random programs of cooperative matrices leave out: edges, limits and instructions."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from lowering.reading import read
from lowering.warp_emulator import emulate

from halbuild import runtime
from halbuild.errors import CompileError, DeviceError
from halbuild.lowering.emit.nvptx import cuda_hardware, nvptx_function
from halbuild.package.archive import Package
from halbuild.runtime.choice import variants_of

HEAD = """#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_bfloat16 : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer X { uint x[]; };
layout(binding = 1) buffer Y { uint y[]; };
#define A(T, m, k) coopmat<T, gl_ScopeSubgroup, m, k, gl_MatrixUseA>
#define B(T, k, n) coopmat<T, gl_ScopeSubgroup, k, n, gl_MatrixUseB>
#define C(T, m, n) coopmat<T, gl_ScopeSubgroup, m, n, gl_MatrixUseAccumulator>
#define ROWS gl_CooperativeMatrixLayoutRowMajor
#define COLUMNS gl_CooperativeMatrixLayoutColumnMajor
"""
WORDS = np.random.default_rng(0).integers(0, 2**32, 512, np.uint32)


def source(body, before=""):
    return f"{HEAD}{before}\nvoid main() {{ if (gl_SubgroupID == 0) {{\n{body}\n}} }}\n"


def integer_product(a, b, c, operands):
    """The accumulators start close to their limit."""
    types = [f"{name}_t" for name in (a, b, c)]
    limit = np.iinfo(c).max - 1000
    left, right = WORDS[:128].view(a).reshape(16, 32), WORDS[128:192].view(b).reshape(8, 32).T
    exact = left.astype(int) @ right + limit
    assert (exact > np.iinfo(c).max).any()
    text = """A({0}, 16, 32) a; coopMatLoad(a, x, 0, 8, ROWS);
        B({1}, 32, 8) b; coopMatLoad(b, x, 128, 8, COLUMNS);
        coopMatStore(coopMatMulAdd(a, b, C({2}, 16, 8)({3}u), {4}), y, 0, 8, ROWS);"""
    expected = exact.clip(None, np.iinfo(c).max) if operands else exact
    return source(text.format(*types, limit, operands)), expected.astype("u4")


def through_shared(declarations, words):
    body = f"""for (uint i = gl_SubgroupInvocationID; i < 64; i += gl_SubgroupSize)
            {words}[i] = x[i];
        subgroupBarrier();
        A(float16_t, 16, 8) a; coopMatLoad(a, {words}, 4 * gl_WorkGroupID.y, 4, ROWS);
        coopMatStore(a, y, 0, 4, ROWS);"""
    return source(body, declarations), WORDS[:64]


SATURATING = "gl_MatrixOperandsSaturatingAccumulation"
KERNELS = {
    "signed_sums_wrap": integer_product("int8", "int8", "int32", 0),
    "signed_sums_saturate": integer_product("int8", "int8", "int32", SATURATING),
    "unsigned_sums_saturate": integer_product("uint8", "uint8", "uint32", SATURATING),
    "signed_times_unsigned": integer_product("int8", "uint8", "int32", 0),
    "unsigned_times_signed": integer_product("uint8", "int8", "int32", SATURATING),
    "signs_change_by_bitcast": (
        source("""C(int, 16, 8) c; coopMatLoad(c, x, 0, 8, ROWS);
            coopMatStore(C(uint, 16, 8)(c) / C(uint, 16, 8)(3), y, 0, 8, ROWS);"""),
        WORDS[:128] // 3,
    ),
    "each_element_is_held_once": (
        source("""B(uint8_t, 32, 8) b; coopMatLoad(b, x, 0, 2, ROWS); uint sum = 0;
            for (int i = 0; i < b.length(); i++) sum += b[i];
            sum = subgroupAdd(sum);
            if (subgroupElect()) { y[0] = sum; y[1] = b.length() * gl_SubgroupSize; }"""),
        np.array([WORDS[:64].view("u1").sum(), 256]),
    ),
    "extents_are_specialised": (
        source(
            """Pair p = Pair(C(uint, M, 8)(SEVEN), C(uint, M, 8)(1)); kept = p.first + p.second;
            coopMatStore(kept, y, 0, 8, ROWS);
            if (subgroupElect()) y[128] = kept.length() * gl_SubgroupSize;""",
            """layout(constant_id = 0) const uint M = 16;
            layout(constant_id = 1) const uint SEVEN = 7;
            struct Pair { C(uint, M, 8) first; C(uint, M, 8) second; };
            C(uint, M, 8) kept;""",
        ),
        np.array([8] * 128 + [128]),
    ),
    "behind_a_bounds_check": (
        source(
            """if (gl_GlobalInvocationID.x < 32 + gl_WorkGroupID.y) {
                C(int, 8, 8) c = C(int, 8, 8)(1);
                c = coopMatMulAdd(A(int8_t, 8, 8)(2), B(int8_t, 8, 8)(3), c);
                coopMatStore(c, y, 0, 8, ROWS); }""",
        ),
        np.full(64, 49),
    ),
    "coherent_memory": (
        source(
            "C(uint, 16, 8) c; coopMatLoad(c, z, 0, 16, COLUMNS); coopMatStore(c, y, 0, 8, ROWS);",
            "layout(binding = 0) coherent buffer Z { uint z[]; };",
        ),
        WORDS[:128].reshape(8, 16).T,
    ),
    "a_constant_stride_may_be_misaligned": (
        source(
            """for (uint i = gl_SubgroupInvocationID; i < 80; i += gl_SubgroupSize) s[i] = x[i];
            subgroupBarrier();
            A(float16_t, 16, 8) a; coopMatLoad(a, s, 0, 5, ROWS);
            coopMatStore(a, y, 0, 4, ROWS);""",
            "shared uint s[80];",
        ),
        WORDS[:80].reshape(16, 5)[:, :4],
    ),
    "a_member_of_a_shared_struct_may_be_misaligned": through_shared(
        "struct S { uint before, words[64]; }; shared S s;", "s.words"
    ),
    "an_element_of_shared_structs_may_be_misaligned": through_shared(
        "struct S { uint words[64], after; }; shared S s[2];", "s[gl_WorkGroupID.y + 1].words"
    ),
}
BY_REFERENCE = source(
    "C(uint, 8, 8) c; coopMatLoad(c, from.at, 8, 16, ROWS); coopMatStore(c, to.at, 0, 8, COLUMNS);",
    "layout(buffer_reference) buffer Words { uint at[]; };\n"
    "layout(push_constant) uniform Push { Words from, to; };",
)


@pytest.fixture(scope="module")
def package(build_package):
    texts = {name: text for name, (text, _) in KERNELS.items()} | {"by_reference": BY_REFERENCE}
    targets = {
        "cpu": {"backend": "llvm-cpu", "cpu": "host"},
        "cuda": {"backend": "cuda", "arch": "sm_80"},
        "vulkan": {"backend": "vulkan-spirv", "env": "vulkan1.3"},
    }
    spec = {"targets": targets, "executables": {name: f"{name}.comp" for name in texts}}
    return build_package({"m.yaml": json.dumps(spec), **{f"{n}.comp": t for n, t in texts.items()}})


@pytest.mark.parametrize(
    "where", ["local", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)]
)
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_of_matrices_gives_numpys_results(name, where, package, request):
    text, expected = KERNELS[name]
    bindings = [WORDS.copy(), np.zeros(expected.size, np.uint32)]
    if where == "emulated":
        kernel = read(text, cuda_hardware("sm_80"))
        emulate(kernel, [bindings[each.ordinal] for each in kernel.layout.bindings], [])
    else:
        module = runtime.load(package, request.getfixturevalue(where))
        own = [bindings[each.ordinal] for each in module.export(name).layout.bindings]
        module.dispatch(name, (1, 1, 1), own)
    np.testing.assert_array_equal(bindings[1], expected.ravel())


@pytest.mark.parametrize(
    "where", ["local", "lavapipe", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def test_matrices_load_and_store_through_buffer_references(where, package, request):
    module = runtime.load(package, device := request.getfixturevalue(where))
    buffers = device.upload(WORDS), device.upload(np.zeros(64, np.uint32))
    unused = [buffers[0]] * len(module.export("by_reference").layout.bindings)
    addresses = np.array([buffer.address for buffer in buffers], np.uint64).tobytes()
    module.dispatch("by_reference", (1, 1, 1), unused, addresses)
    np.testing.assert_array_equal(buffers[1].numpy(), WORDS[8:136].reshape(8, 16)[:, :8].T.ravel())


@pytest.mark.parametrize(
    ("arch", "shape", "factor", "sums", "instructions"),
    [
        ("sm_80", (16, 16, 16), "float16_t", "float", ["m16n8k16.row.col.f32.f32"] * 2),
        ("sm_80", (16, 8, 16), "float16_t", "float16_t", ["m16n8k16.row.col.f16.f16"]),
        ("sm_80", (16, 8, 8), "float16_t", "float", ["m16n8k8.row.col.f32.f32"]),
        ("sm_80", (8, 8, 8), "float16_t", "float", ["m16n8k8.row.col.f32.f32"]),
        ("sm_80", (16, 16, 16), "bfloat16_t", "float", ["m16n8k16.row.col.bf16"] * 2),
        ("sm_80", (16, 16, 32), "int8_t", "int", ["m16n8k32.row.col.s8"] * 2),
        ("sm_90", (16, 8, 32), "uint8_t", "uint", ["m16n8k32.row.col.u8"]),
        ("sm_75", (16, 8, 16), "float16_t", "float", ["m16n8k8.row.col.f32.f32"] * 2),
        ("sm_75", (16, 8, 32), "int8_t", "int", ["m8n8k16.row.col.s8"] * 4),
        ("sm_75", (16, 16, 16), "bfloat16_t", "float", []),
        ("sm_70", (16, 8, 8), "float16_t", "float", []),
    ],
)
def test_a_product_uses_the_tensor_cores_that_the_gpu_has(arch, shape, factor, sums, instructions):
    m, n, k = shape
    body = f"""A({factor}, {m}, {k}) a; coopMatLoad(a, s, 0, 8, ROWS);
        B({factor}, {k}, {n}) b; coopMatLoad(b, s, 0, 8, COLUMNS);
        coopMatStore(coopMatMulAdd(a, b, C({sums}, {m}, {n})(0)), y, 0, 16, ROWS);"""
    text = nvptx_function(read(source(body, "shared uint s[256];"), cuda_hardware(arch)), "k")
    assert re.findall(r"nvvm\.mma\.([\w.]+)", text) == instructions
    assert ("shfl" in text) == (not instructions)
    assert text.count("ldmatrix") == (0 if arch == "sm_70" else 2)


def test_under_vulkans_memory_model_coherent_buffers_are_volatile_and_shared_memory_is_not():
    before = """#pragma use_vulkan_memory_model
        shared uint s[8]; layout(binding = 2) coherent buffer Z { uint z[]; };"""
    kernel = read(source("s[x[0]] = z[0]; barrier(); y[0] = s[0];", before), cuda_hardware("sm_80"))
    accesses = [each.access for each in kernel.instructions() if each.op.is_access]
    assert [each.volatile for each in accesses if each.memory.kind == "shared"] == [False, False]
    assert [each.memory.slot for each in accesses if each.volatile] == [2]


@pytest.mark.parametrize(
    ("size", "matrix", "message"),
    [
        (12, "C(uint, 8, 8)", "workgroup of 12, which is not a whole number of its subgroups of 8"),
        (8, "C(uint, 512, 512)", "cooperative matrices of 512 by 512"),
    ],
)
def test_a_matrix_that_cannot_be_spread_is_an_error_at_its_line(size, matrix, message):
    text = source(f"coopMatStore({matrix}(1), y, 0, 8, ROWS);")
    with pytest.raises(CompileError, match=rf"k\.comp:18.*{message}"):
        read(text.replace("local_size_x = 32", f"local_size_x = {size}"))


def test_a_width_that_is_left_to_the_host_builds_but_never_runs(build_package, local):
    text = source("C(uint, 8, 8) c = C(uint, 8, 8)(1); coopMatStore(c, y, 0, 8, ROWS);")
    spec = """
    targets: {cpu: {backend: llvm-cpu}, gpu: {backend: cuda}}
    executables: {unset: k.comp, set: {source: k.comp, workgroup_size: [32]}}
    """
    files = {"m.yaml": spec, "k.comp": text.replace("local_size_x = 32", "local_size_x_id = 0")}
    module = runtime.load(build_package(files), local)
    for variant in variants_of(module.manifest):
        assert {e.name: e.subgroup_multiple for e in variant.exports} == {"set": 0, "unset": 1}
    with pytest.raises(DeviceError, match=r"cpu needs subgroups that fill the workgroup's 1 along"):
        module.kernel("unset")
    module.kernel("set")


def test_cudas_warp_instructions_stay_out_of_a_branch_that_has_their_only_use(build_package):
    body = """s[gl_LocalInvocationID.x] = x[0]; subgroupBarrier();
        A(float16_t, 16, 8) a; coopMatLoad(a, s, 0, 4, ROWS);
        C(float, 16, 8) c = coopMatMulAdd(a, B(float16_t, 8, 8)(1), C(float, 16, 8)(0));
        if (gl_SubgroupInvocationID == 3) y[0] = uint(c[0]);"""
    spec = "{targets: {gpu: {backend: cuda}}, executables: {k: k.comp}}"
    text = f"{HEAD}shared uint s[64];\nvoid main() {{ {body} }}\n"
    package = Package(build_package({"m.yaml": spec, "k.comp": text}))
    ptx = package.read(*package.manifest.binaries())
    assert re.findall(rb"\b(ldmatrix|mma|bra)\b", ptx) == [b"ldmatrix", b"mma", b"bra"]


def test_the_manuals_product_multiplies(build_package, local):
    page = (Path(__file__).parents[2] / "docs/reference/matrices.md").read_text("utf-8")
    shader, spec = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    module = runtime.load(build_package({"m.yaml": spec, "product.comp": shader}), local)
    a, b = (WORDS.view("u1") % 8).astype("f2").reshape(2, 32, 32)
    module.dispatch("product", (2, 2, 1), [a, b, c := np.zeros((32, 32), "f4")], {"n": 32})
    np.testing.assert_array_equal(c, a @ b)
