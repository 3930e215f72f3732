"""Partitions, derivatives, clocks, atomics on vectors and vendors' instructions, against NumPy."""

import json

import numpy as np
import pytest
from emulated import Aarch64

from halbuild import runtime
from halbuild.errors import DeviceError, KernelError
from halbuild.package.archive import Package


def shader(extensions, body, size="local_size_x = 64", before=""):
    """`body` may skip invocations. Each `put` fills a row of the results."""
    names = [
        "EXT_shader_explicit_arithmetic_types",
        "KHR_shader_subgroup_basic",
        *extensions.split(),
    ]
    return "\n".join(
        [
            "#version 460",
            *(f"#extension GL_{name} : require" for name in names),
            f"layout({size}) in;",
            before,
            "layout(binding = 0) readonly buffer X { float x[]; };",
            "layout(binding = 1) buffer Y { float y[]; };",
            "uint row = 0;",
            "void put(float value) { y[64 * row++ + gl_LocalInvocationIndex] = value; }",
            "void main() {",
            "uint i = gl_LocalInvocationIndex; float a = x[i], b = x[64 + i], c = x[128 + i];",
            f"{body}\n}}\n",
        ]
    )


SLOPES = """put(dFdxFine(a)); put(dFdyFine(a)); put(fwidthFine(a));
put(dFdxCoarse(vec2(b, a)).y); put(dFdyCoarse(a)); put(fwidthCoarse(a));
put(subgroupQuadSwapVertical(a));
put(float(subgroupQuadAll(a > -3)) + 2 * float(subgroupQuadAny(a > 3)));
put(gl_GlobalInvocationID.x + 8 * gl_LocalInvocationID.y + 64 * gl_LocalInvocationID.z);"""
QUADS = """KHR_compute_shader_derivatives KHR_shader_subgroup_quad KHR_shader_subgroup_vote
EXT_shader_quad_control"""


def unsigned(x):
    return x % 2**32


# Each of Intel's integer functions, by its opcode.
INTEL = dict(
    enumerate(
        [
            lambda p, _: 32 - unsigned(p).bit_length(),
            lambda p, _: (p & -p).bit_length() - 1 if p else 32,
            lambda p, q: abs(p - q),
            lambda p, q: abs(unsigned(p) - unsigned(q)),
            lambda p, q: max(-(2**31), min(p + q, 2**31 - 1)),
            lambda p, q: min(unsigned(p) + unsigned(q), 2**32 - 1),
            lambda p, q: (p + q) >> 1,
            lambda p, q: (unsigned(p) + unsigned(q)) >> 1,
            lambda p, q: (p + q + 1) >> 1,
            lambda p, q: (unsigned(p) + unsigned(q) + 1) >> 1,
            lambda p, q: max(-(2**31), min(p - q, 2**31 - 1)),
            lambda p, q: max(unsigned(p) - unsigned(q), 0),
            lambda p, q: p * ((q + 2**15) % 2**16 - 2**15),
            lambda p, q: p * (q % 2**16),
        ],
        5585,
    )
)
KERNELS = {
    "linear": shader(QUADS, SLOPES, before="layout(derivative_group_linearKHR) in;"),
    "squares": shader(
        QUADS,
        SLOPES,
        "local_size_x = 8, local_size_y = 4, local_size_z = 2",
        "layout(derivative_group_quadsKHR) in;",
    ),
    "partitions": shader(
        "NV_shader_subgroup_partitioned",
        """if (i % 5 == 3) return;
        uvec4 own = subgroupPartitionNV(vec2(b > 0, i % 2));
        put(subgroupPartitionedAddNV(a, own));
        put(subgroupPartitionedExclusiveAddNV(int(a), own));
        put(subgroupPartitionedInclusiveMaxNV(vec2(c, a), own).y);""",
    ),
    "ballot": shader(
        "AMD_shader_ballot",
        """if (i % 5 == 3) return;
        put(swizzleInvocationsAMD(a, uvec4(2, 0, 3, 3)));
        put(swizzleInvocationsMaskedAMD(a, uvec3(0x1E, 2, 1)));
        put(writeInvocationAMD(a, 9.0, 1));
        put(mbcntAMD(0x5555555555555555ul));
        put(addInvocationsInclusiveScanNonUniformAMD(a));""",
    ),
    "trinary": shader(
        "AMD_shader_trinary_minmax AMD_gcn_shader",
        """put(min3(a, b, c)); put(mid3(vec2(a), vec2(b), vec2(c)).y);
        put(max3(int(a), int(b), int(c)));
        put(mid3(int(a), int(b), int(c)));
        put(int(max3(uint(int(a)), uint(int(b)), uint(int(c)))));
        vec2 at = cubeFaceCoordAMD(vec3(a, b, c));
        put(cubeFaceIndexAMD(vec3(a, b, c))); put(at.x); put(at.y);""",
    ),
    "integers": shader(
        "EXT_spirv_intrinsics",
        "int p = int(a * 4) * 107000000, q = int(b * 4) * 107000003;\n"
        + "\n".join(
            f"put(intBitsToFloat(f{opcode}(p{', q' * (opcode > 5586)}))); " for opcode in INTEL
        ),
        before="\n".join(
            'spirv_instruction(extensions = ["SPV_INTEL_shader_integer_functions2"], '
            f"capabilities = [5584], id = {opcode}) int f{opcode}(int{', int' * (opcode > 5586)});"
            for opcode in INTEL
        ),
    ),
    "clocks": shader(
        "ARB_shader_clock EXT_shader_realtime_clock AMD_gcn_shader",
        """uint64_t own = clockARB(), all = clockRealtimeEXT(), amd = timeAMD();
        for (int n = 0; n < 50000; n++) atomicAdd(count, 1);
        put(float(clockARB() > own)); put(float(timeAMD() > amd));
        put(float(packUint2x32(clockRealtime2x32EXT()) > all));""",
        "local_size_x = 1",
        "layout(binding = 1) buffer Count { uint rows[448]; uint count; };",
    ),
    "vectors": shader(
        "EXT_shader_16bit_storage NV_shader_atomic_fp16_vector",
        """f16vec4 own = f16vec4(a, b, c, 1);
        atomicAdd(cells[0], own); atomicMin(cells[1], own); atomicMax(cells[2], own);
        put(atomicExchange(pairs[i], own.xy).y);""",
        before="layout(binding = 1) buffer Z { float row0[64];\n"
        " f16vec2 pairs[64]; f16vec4 cells[]; };",
    ),
}
TARGETS = {
    "host": {"backend": "llvm-cpu", "cpu": "host"},
    "wide": {"backend": "llvm-cpu", "subgroup_size": 64, "checked": True},
    "cuda": {"backend": "cuda", "arch": "sm_75"},
    "vulkan": {"backend": "vulkan-spirv", "env": "vulkan1.3"},
    "arm": {"backend": "llvm-cpu", "triple": "aarch64-linux-gnu"},
}
ONLY = {"vulkan": ("linear", "squares"), "arm": ("clocks",)}
SIZES = {"host": 8, "wide": 64, "cuda": 32}
A, B, C = X = np.random.default_rng(1).integers(-20, 21, (3, 64)).astype(np.float32) / 4
INDEX = np.arange(64)
IS_ACTIVE = INDEX % 5 != 3

CUDA = pytest.param("cuda", marks=pytest.mark.gpu)
on_each_target = pytest.mark.parametrize("target", ["host", "wide", CUDA])


@pytest.fixture(scope="module")
def package(build_package):
    executables = {
        name: {
            "source": f"{name}.comp",
            "targets": [t for t in TARGETS if name in ONLY.get(t, [name])],
        }
        for name in KERNELS
    }
    spec = json.dumps({"targets": TARGETS, "executables": executables})
    return build_package({"k.yaml": spec, **{f"{n}.comp": text for n, text in KERNELS.items()}})


@pytest.fixture
def run(request, package, target, tmp_path):
    if target == "arm":
        device = Aarch64(tmp_path)
    else:
        device = request.getfixturevalue(
            {"cuda": "cuda", "vulkan": "lavapipe"}.get(target, "local")
        )

    def rows(name):
        y = np.zeros((len(INTEL), 64), np.float32)
        runtime.load(package, device, target=target).dispatch(name, 1, [X, y])
        return y

    return rows


@pytest.mark.parametrize("target", ["host", "wide", "vulkan", CUDA])
@pytest.mark.parametrize(("name", "down"), [("linear", 2), ("squares", 8)])
def test_derivatives_are_differences_within_a_quad(run, name, down, target):
    def slope(step, first):
        return A[first | step] - A[first & ~step]

    corner = INDEX & ~1 & ~down
    quads = A[corner[:, None] + [0, 1, down, down + 1]]
    rows = []
    for first in (INDEX, corner):
        across, along = slope(1, first), slope(down, first)
        rows += across, along, abs(across) + abs(along)
    rows += A[INDEX ^ down], (quads > -3).all(1) + 2 * (quads > 3).any(1)
    rows.append(INDEX + 32 * (INDEX // 32) * (name == "squares"))
    compared = [0, 1, 2, 6, 7, 8] if target == "vulkan" else ...  # Its coarse ones are fine.
    np.testing.assert_array_equal(run(name)[:9][compared], np.array(rows)[compared])


def test_quads_are_checked_for_a_late_size_and_named_by_their_own_ids(project, local):
    size = "local_size_x = 4, local_size_y = 2, local_size_x_id = 0"
    body = "put(dFdx(a)); if (i == 2) y[999] = 0;"
    project.write("k.comp", shader(QUADS, body, size, "layout(derivative_group_quadsKHR) in;"))
    project.spec("executables: {k: k.comp}", "{t: {backend: llvm-cpu, jit: true, checked: true}}")
    project.build()
    module, bindings = runtime.load("build/m.halpkg", local), [X, np.zeros(64, np.float32)]
    with pytest.raises(KernelError, match=r"invocation \(2, 0, 0\) .* index 999"):
        module.dispatch("k", 1, bindings)
    with pytest.raises(DeviceError, match="workgroup of 3 by 2 by 1, which is not whole quads"):
        module.dispatch("k", 1, bindings, specialize={0: 3})


def together(target):
    """Whether the column's invocation is an active one of the row's subgroup."""
    return (INDEX[:, None] // SIZES[target] == INDEX // SIZES[target]) & IS_ACTIVE


@on_each_target
def test_partitioned_operations_fold_the_invocations_with_equal_keys(run, target):
    keys = 2 * (B > 0) + INDEX % 2
    members = together(target) & (keys[:, None] == keys)
    rows = members @ A, np.tril(members, -1) @ np.trunc(A)
    rows += (np.where(np.tril(members), A, -99).max(1),)
    np.testing.assert_array_equal(run("partitions")[:3], np.array(rows) * IS_ACTIVE)


@on_each_target
def test_amd_swizzles_give_zero_from_inactive_invocations(run, target):
    lane, shown = INDEX % SIZES[target], A * IS_ACTIVE
    rows = [
        shown[(INDEX & ~3) + np.array([2, 0, 3, 3])[INDEX % 4]],
        shown[(INDEX & ~1 | 2) ^ 1],
        np.where(lane == 1, 9, A),
        (lane + 1) // 2,
        np.tril(together(target)) @ A,
    ]
    np.testing.assert_array_equal(run("ballot")[:5], np.array(rows) * IS_ACTIVE)


@on_each_target
def test_amd_trinary_and_cube_functions_follow_their_definitions(run):
    got, whole = run("trinary"), X.astype(np.int32)
    rows = X.min(0), np.median(X, 0), whole.max(0), np.median(whole, 0)
    np.testing.assert_array_equal(got[:5], [*rows, whole.view("u4").max(0).view("i4")])
    axis = 2 - abs(X[::-1]).argmax(0)
    face = 2 * axis + (X[axis, INDEX] < 0)
    np.testing.assert_array_equal(got[5], face)
    # Vulkan's table of cube map faces.
    across, down = np.choose(face, [-C, C, A, A, A, -A]), np.choose(face, [-B, -B, C, -C, -B, -B])
    np.testing.assert_allclose(got[6:8], [across, down] / (2 * abs(X).max(0)) + 0.5, atol=1e-7)


@on_each_target
def test_intel_integer_functions_follow_their_definitions(run):
    pairs = [(int(4 * a) * 107000000, int(4 * b) * 107000003) for a, b in zip(A, B, strict=True)]
    rows = [[unsigned(function(*pair)) for pair in pairs] for function in INTEL.values()]
    np.testing.assert_array_equal(run("integers").view(np.uint32), rows)


@pytest.mark.parametrize("target", ["host", "wide", "arm", CUDA])
def test_clocks_advance(run):
    np.testing.assert_array_equal(run("clocks")[:3, 0], 1)


@on_each_target
def test_atomics_on_vectors_update_each_component(run):
    rows, own = run("vectors").view(np.float16), np.array([A, B, C, np.ones(64)])
    np.testing.assert_array_equal(rows[1].reshape(64, 2), own[:2].T)
    folds = own.sum(1), own.min(1, initial=0), own.max(1, initial=0)
    np.testing.assert_array_equal(rows[2, :12].reshape(3, 4), folds)


def test_ptxas_accepts_the_extensions(package, ptxas):
    archive = Package(package)
    (ptx,) = (archive.read(path) for path in archive.manifest.binaries() if path.endswith(".ptx"))
    assert b"%clock64" in ptx
    assert b"%globaltimer" in ptx
    assert ptx.count(b"ld.volatile.global.b16") >= 8  # Each retry of a minimum or maximum reloads.
    assert b"vectors" in ptxas(ptx, "sm_75")
