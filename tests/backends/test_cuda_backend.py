"""The `cuda` backend, as far as it can be judged without a GPU."""

import re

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
