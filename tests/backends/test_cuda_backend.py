"""The `cuda` backend, as far as it can be judged without a GPU."""

import re

import networkx as nx
import pytest
from project import kernel

TARGET = "{gpu: {backend: cuda, arch: sm_80}}"
SUBGROUPS = "#extension GL_KHR_shader_subgroup_arithmetic : require"
WITH_VARIABLES = kernel(
    "s[i % 64] = T[i % 5] * GAIN; barrier(); y[i] = subgroupAdd(exp(s[n]));",
    before=f"{SUBGROUPS}\nshared float s[64]; const float T[] = {{1, 2, 3, 5, 8}};",
)


def ptx_of(project, source):
    project.write("k.comp", source)
    project.spec("executables: {k: k.comp}", TARGET)
    project.build()
    return project.binary("k").decode()


def entries(ptx):
    return re.findall(r"\.visible \.entry ([\w$]+)\(", ptx)


def test_a_target_links_into_one_ptx_module_whatever_the_names(project, ptxas):
    project.write("k.comp", WITH_VARIABLES)
    names = ["k", "k_param_0", "k-2"]  # equal code too, which is translated once
    executables = ", ".join(f"{name}: k.comp" for name in names)
    project.spec(f"defines: {{GAIN: 2}}\nexecutables: {{{executables}}}", TARGET)
    assert len(project.build().stage("translate")) == 1
    assert project.buckets() == {"m_linked_cuda": [(["gpu"], sorted(names))]}
    assert project.export("k")["binary"] == "binaries/m_linked_cuda_gpu.ptx"
    assert project.variant("k")["architecture"] == "sm_80"
    symbols = [project.export(name)["entry_point"] for name in sorted(names)]
    assert entries(project.binary("k").decode()) == symbols == ["m_k", "m_k$2d2", "m_k_param_0"]
    ptxas(project.binary("k"), "sm_80")


def test_max_exports_and_no_link_split_the_ptx(project, ptxas):
    project.write("k.comp", WITH_VARIABLES)
    executables = '{"k{n}": {source: k.comp, defines: {GAIN: "{n}"}, matrix: {n: [1, 2, 3, 4, 5]}}}'
    project.spec(f"link: {{max_exports: 2}}\nexecutables: {executables}", TARGET)
    project.build()
    shards = {project.binary(f"k{n}") for n in range(1, 6)}
    assert max(len(entries(shard.decode())) for shard in shards) == 2
    assert sorted(name for shard in shards for name in entries(shard.decode())) == [
        f"m_k{n}" for n in range(1, 6)
    ]
    assert project.build("--no-link").stage("translate") == []
    assert entries(project.binary("k3").decode()) == ["m_k3"]
    ptxas(project.binary("k3"), "sm_80")


@pytest.mark.parametrize(
    ("arch", "optimize"),
    [("sm_70", "none"), ("sm_90", "size"), ("sm_100", "performance"), ("sm_120", "performance")],
)
def test_ptx_builds_for_each_architecture_and_optimisation_goal(project, ptxas, arch, optimize):
    project.write("k.comp", WITH_VARIABLES)
    keys = f"source: k.comp, defines: {{GAIN: 2}}, optimize: {optimize}"
    project.spec(f"executables: {{a: {{{keys}}}, b: {{{keys}}}}}", TARGET.replace("sm_80", arch))
    project.build()
    assert f".target {arch}\n" in project.binary("a").decode()
    ptxas(project.binary("a"), arch)


def test_the_cuda_backend_dumps_its_intermediates(project):
    ptx_of(project, kernel())
    project.build("--dump-intermediates")
    dumps = project.files("build/intermediates")
    assert b"define ptx_kernel void" in dumps["m_k_gpu.translate.ll"]
    assert b".entry" in dumps["m_k_gpu.translate.ptx"]


@pytest.mark.parametrize("backend", ["cuda", "llvm-cpu"])
def test_a_comment_or_a_new_name_translates_nothing(project, backend):
    project.write("k.comp", kernel("float twice = 2 * x[i]; y[i] = twice;"))
    project.spec("executables: {k: k.comp}", f"[{backend}]")
    assert project.build().stage("translate")
    project.edit("k.comp", "void main", "// Doubles.\n\nvoid main")
    project.edit("k.comp", "twice", "doubled")
    assert project.build().stage("translate") == []


def test_ptx_declares_its_parameters_and_launch_bounds(project):
    ptx = ptx_of(project, kernel(size="local_size_x = 16, local_size_y = 4"))
    assert re.findall(r"\.param \.(\w+)", ptx) == ["u64"] * 4 + ["u32"]
    assert ".reqntid 16, 4, 1" in ptx


def test_vectors_are_wide_accesses_in_their_own_address_spaces(project):
    source = kernel("s[i] = x[i]; barrier(); y[i] = s[n];", before="shared vec4 s[64];")
    ptx = ptx_of(project, source.replace("float", "vec4"))
    accesses = re.findall(r"\b(ld|st)\.(global|shared|local)\.(v\d\.b\d+)?", ptx)
    assert [access[:2] for access in accesses] == [
        ("ld", "global"),
        ("st", "shared"),
        ("ld", "shared"),
        ("st", "global"),
    ]
    assert {access[2] for access in accesses} <= {"v4.b32", "v2.b64"}


def test_only_read_only_buffers_use_the_read_only_cache(project):
    source = kernel("y[i] = x[i];")
    assert "ld.global.nc" not in ptx_of(project, source)  # x and y may be one buffer
    assert "ld.global.nc" in ptx_of(project, source.replace("readonly", "restrict readonly"))


def test_precise_arithmetic_is_not_fused(project):
    assert "fma" in ptx_of(project, kernel("float v = x[i] * x[n] + y[i]; y[i] = v;"))
    precise = ptx_of(project, kernel("precise float v = x[i] * x[n] + y[i]; y[i] = v;"))
    assert "fma" not in precise
    assert "mul.rn.f32" in precise  # which ptxas does not fuse either


def test_branches_away_from_subgroup_operations_cost_no_votes(project):
    loop = "float sum = 0; for (uint k = i; k < 999; k += n) sum += x[k]; y[i] = subgroupAdd(sum);"
    ptx = ptx_of(project, kernel(loop, before=SUBGROUPS).replace("if (i >= n) return;", ""))
    assert ptx.count("shfl.sync.bfly") == 5
    assert "vote" not in ptx


def test_unrolling_puts_arrays_in_registers_without_warnings(project):
    body = """float a[48];
        for (uint k = 0; k < 48; k++) a[k] = exp(x[k * n + i]);
        for (uint k = 0; k < 48; k++) y[k * n + i] = a[47 - k];
        [[unroll]] for (uint k = 0; k < 16 && k < n; k++) y[k] += x[k];
        [[unroll]] for (uint k = 0; k < 16; k++) { if (k >= n) break; y[k] *= exp(x[k]); }
        [[unroll]] for (uint k = 0; k < 100000; k++) y[k] += x[k];"""
    project.write(
        "k.comp", kernel(body, before="#extension GL_EXT_control_flow_attributes : require")
    )
    project.spec("executables: {k: k.comp}", TARGET)
    assert "warning" not in project.build().err
    assert ".local" not in (ptx := project.binary("k").decode())
    assert len(ptx) < 200_000


def with_workgroup(source, x, y):
    return re.sub(r"local_size_x = \d+", f"local_size_x = {x}, local_size_y = {y}", source)


@pytest.mark.parametrize(("length", "loads"), [(256, 1), (1000, 4), (4096, 16)])
def test_the_loads_that_a_workgroup_shares_out_are_in_one_iteration(project, length, loads):
    body = f"""for (uint k = gl_LocalInvocationIndex; k < {length}; k += 256)
            s[k] = k < n ? x[k * n] : 0;
        barrier(); y[i] = s[n];"""
    source = with_workgroup(kernel(body, before=f"shared float s[{length}];"), 32, 8)
    ptx = ptx_of(project, source)
    assert (ptx.count("ld.global"), ptx.count("st.shared")) == (loads, loads)
    assert not has_loop(ptx)


def has_loop(ptx):
    """Blocks may be in any order, so a branch backwards shows nothing."""
    flow = nx.DiGraph()
    _, *labelled = re.split(r"^(\$L\w+):", ptx, flags=re.MULTILINE)
    labels, blocks = labelled[::2], labelled[1::2]
    for label, block, following in zip(labels, blocks, [*labels[1:], "end"], strict=True):
        flow.add_edges_from((label, to) for to in re.findall(r"bra\S*\s+(\$L\w+)", block))
        if not re.search(r"^\t(bra|ret)", block, re.MULTILINE):
            flow.add_edge(label, following)
    return not nx.is_directed_acyclic_graph(flow)


@pytest.mark.parametrize(("steps", "copies"), [(12, 12), (16, 8), (60, 15), (61, 1)])
def test_a_loop_over_a_tile_is_unrolled_as_far_as_divides_it(project, steps, copies):
    body = f"""float sums[32];
        for (uint j = 0; j < 32; j++) sums[j] = y[j];
        s[i] = x[i]; barrier();
        for (uint k = 0; k < {steps}; k++)
            for (uint j = 0; j < 32; j++) sums[j] += s[64 * j + k] * s[k];
        for (uint j = 0; j < 32; j++) y[j * n + i] = sums[j];"""
    ptx = ptx_of(project, kernel(body, before="shared float s[2048];"))
    assert (ptx.count("fma.rn"), has_loop(ptx)) == (32 * copies, copies < steps)
    assert ("ld.shared.v4" in ptx) >= (copies % 4 == 0)


@pytest.mark.parametrize(
    "loop",
    [
        "[[dont_unroll]] for (uint k = id; k < 1000; k += 64) { sum += x[k]; }",
        "for (uint k = id; k < 1000; k += 64) { sum += subgroupAdd(x[k]); }",
        "for (uint k = id; k < 1000; k += 64) { sum += x[k]; barrier(); }",
        "for (uint k = id; k < 1000; k += 64) { if ((sum += x[k]) > 9) break; }",
    ],
)
def test_a_loop_that_cannot_be_overlapped_stays_and_gives_no_warning(project, loop):
    before = f"{SUBGROUPS}\n#extension GL_EXT_control_flow_attributes : require"
    body = f"float sum = 0; uint id = gl_LocalInvocationID.x; {loop} y[i] = sum;"
    project.write("k.comp", kernel(body, before=before))
    project.spec("executables: {k: k.comp}", TARGET)
    assert "warning" not in project.build().err
    assert has_loop(project.binary("k").decode())
