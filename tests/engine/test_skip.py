"""`unsupported: skip`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from project import kernel

import halbuild
from halbuild import runtime
from halbuild.errors import DeviceError

CPU = "cpu: {backend: llvm-cpu, unsupported: skip}"
SM80 = "sm80: {backend: cuda, arch: sm_80, unsupported: skip}"
RAYS = "the target does not support ray queries"
SHARED = "the kernel needs more than 232,448 bytes of shared memory"
TRACE = kernel(
    "rayQueryEXT query; rayQueryProceedEXT(query);", before="#extension GL_EXT_ray_query : require"
).replace("450", "460")

CLUSTERS = """#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(capabilities = [67], id = 350) float add(int, spirv_literal int, float, uint);
#define fold(scope, x, size) add(scope, 3, x, size)"""


def tile(floats):
    body = "tile[i] = x[i]; barrier(); y[i] = tile[n - 1 - i];"
    return kernel(body, before=f"shared float tile[{floats}];")


def skipped(outcome):
    return {
        group["reason"].partition(" (")[0]: [
            f"{each['executable']}/{each['target']}" for each in group["variants"]
        ]
        for group in outcome.skipped
    }


@pytest.fixture
def library(project):
    project.write("twice.comp", kernel())
    project.write("large.comp", tile(60000))
    project.write("larger.comp", tile(70000))
    project.write("trace.comp", TRACE)
    names = ", ".join(f"{name}: {name}.comp" for name in ("twice", "large", "larger", "trace"))
    project.spec(f"executables: {{{names}}}", f"{{{CPU}, {SM80}}}")
    return project


EXPECTED = {SHARED: ["large/sm80", "larger/sm80"], RAYS: ["trace/cpu", "trace/sm80"]}


def test_every_build_groups_the_skipped_variants_by_reason(library):
    assert skipped(first := library.build()) == EXPECTED
    assert first.skipped[1]["variants"][0] == {
        "module": "m",
        "executable": "trace",
        "target": "cpu",
        "file": "trace.comp",
        "line": 10,
    }
    assert (again := library.build()).did_nothing
    assert again.skipped == first.skipped
    assert not (cached := library.build("-o", "other")).stage("configure")
    assert cached.skipped == first.skipped
    library.edit("twice.comp", "2.0", "3.0")
    assert library.build().skipped == first.skipped
    assert library.build("--compile-to", "configure").skipped == first.skipped
    assert len(halbuild.build(jobs=1).skipped) == 4
    for command in ("build", "explain"):
        said = library.run(command).out
        assert f"skipped 4 unsupported variants:\n  2: {SHARED}\n     m/large/sm80, " in said
    assert json.loads(library.run("explain", "--json").out)["skipped"] == first.skipped


def test_a_variant_joins_and_leaves_the_package_as_its_source_changes(library):
    library.build()
    before = library.files()
    library.edit("large.comp", "60000", "600")
    assert skipped(library.build())[SHARED] == ["larger/sm80"]
    assert library.binary("large", "sm80")
    library.edit("large.comp", "600", "60000")
    assert skipped(library.build()) == EXPECTED
    assert library.files() == before
    library.edit("halbuild.yaml", "sm_80, unsupported: skip", "sm_80, unsupported: error")
    assert "the target 'sm80' allows 232,448" in library.error("-k")


def test_the_runtime_says_why_an_export_is_missing(library, local):
    library.build()
    module = runtime.load("build/m.halpkg", local)
    assert module.exports == ["large", "larger", "twice"]
    with pytest.raises(DeviceError, match=f"'trace' was left out.*\n  cpu was skipped: {RAYS}"):
        module.kernel("trace")
    assert f"skipped large for sm80: {SHARED}" in library.run("inspect", "build/m.halpkg").out


def test_show_and_report_give_the_reason(library):
    said = library.run("show", "trace", "--target", "cpu").err
    assert f"trace.comp:10: error: 'trace' is skipped for the target 'cpu': {RAYS}" in said
    assert "OpRayQuery" in library.run("show", "trace", "--target=cpu", "--stage=materialize").out
    assert library.run("report", "--only", "large", "--file", "page.html").status == 0
    assert f'"skipped":"{SHARED}"' in (library / "page.html").read_text()


@pytest.mark.parametrize("detail", ["task", "package"])
def test_doit_reports_the_skipped_variants(library, detail):
    tasks = f"halbuild.doit_tasks('halbuild.yaml', only=['tw*', 'trace'], detail='{detail}')"
    library.write("dodo.py", f"import halbuild\ntask_kernels = {tasks}\n")
    outcome = library.shell(sys.executable, "-m", "doit")
    assert outcome.status == 0, outcome.err
    assert f"skipped 2 unsupported variants:\n  2: {RAYS}" in outcome.err


@pytest.mark.parametrize(
    ("target", "entry", "reason"),
    [
        ("backend: cuda", "{source: k.comp, subgroup_size: 8}", "needs subgroups of 8"),
        ("backend: cuda", "{source: k.comp, workgroup_size: [2048]}", "more than 1,024 invoc"),
        ("backend: cuda", "k.c", "cuda does not take c sources"),
        ("backend: vulkan-spirv, features: []", "k.comp", "needs Float64, which the target lacks"),
        ("backend: llvm-cpu", "{source: k.comp, workgroup_size: [65536]}", "variables take more"),
    ],
)
def test_each_kind_of_limit_is_skipped(project, target, entry, reason):
    body = "double own[64]; own[i] = x[i]; barrier(); y[i] = float(own[n]);"
    project.write("k.comp", kernel(body, size="local_size_x_id = 0"))
    project.write("k.c", "")
    project.spec(f"executables: {{k: {entry}}}", f"{{t: {{{target}, unsupported: skip}}}}")
    (group,) = project.build("--dump-intermediates").skipped
    assert reason in group["reason"]
    assert project.manifest()["executables"] == []
    with pytest.raises(DeviceError, match=reason):
        runtime.load("build/m.halpkg")


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        (kernel("y[i] = missing;"), "", "undeclared identifier"),
        (TRACE, ", specialize: {absent: 1}, subgroup_size: 128", "absent"),
        (kernel("y[i] = fold(3, x[i], 3);", before=CLUSTERS), "", "clusters of 3"),
    ],
    ids=["source", "specialize", "cluster"],
)
def test_a_mistake_still_fails_the_build(project, source, keys, message):
    project.write("k.comp", source)
    project.spec(f"executables: {{k: {{source: k.comp{keys}}}}}", f"{{{CPU}}}")
    assert message in project.error()


FUNCTION = """
functions:
  f:
    inputs: {x: {dtype: f32, shape: [n]}}
    outputs: {y: {dtype: f32, shape: [n]}}
    dispatches: [{export: large, bindings: [x, y], push: {n: n}, workload: [n]}]
"""


def test_a_function_needs_one_device_that_has_its_exports(library, local):
    library.spec(f"executables: {{large: large.comp}}{FUNCTION}", f"{{{SM80}, {CPU}}}")
    library.build()
    x = np.arange(64, dtype=np.float32)
    np.testing.assert_array_equal(runtime.load("build/m.halpkg", local).f(x), x[::-1])
    library.spec(f"executables: {{large: large.comp}}{FUNCTION}", f"{{{SM80}}}")
    said = library.error(status=2)
    assert "halbuild.yaml:6" in said
    assert (
        f"no device can run 'f', since 'large' is skipped for the target 'sm80': {SHARED}" in said
    )


def test_a_kernel_that_a_binary_format_cannot_hold_is_skipped(library):
    library.write("wide.comp", kernel(before="layout(binding = 2) buffer Z { float z; } many[70];"))
    target = "{cpu: {backend: llvm-cpu, formats: [iree], unsupported: skip}}"
    library.spec("executables: {twice: twice.comp, wide: wide.comp}", target)
    reason = "the kernel has 72 bindings, and IREE takes at most 64"
    assert skipped(library.build()) == {reason: ["wide/cpu"]}
    assert library.buckets() == {"twice": [(["cpu"], ["twice"])]}


def test_a_target_with_jit_keeps_nothing_of_a_skipped_variant(library):
    library.edit("halbuild.yaml", "unsupported: skip", "unsupported: skip, jit: true")
    assert skipped(library.build()) == EXPECTED
    assert runtime.load("build/m.halpkg", "local").exports == ["large", "larger", "twice"]


def test_c_sees_only_the_kernels_that_were_built(library):
    target = "{cpu: {backend: llvm-cpu, formats: [static], unsupported: skip}}"
    library.spec("executables: {twice: twice.comp, trace: trace.comp}", target)
    library.build()
    header = (library / "build/c/m_cpu.h").read_text()
    assert "m_run_twice" in header
    assert "m_run_trace" not in header
    library.spec("executables: {trace: trace.comp}", target)
    assert "every kernel of the target 'cpu' is skipped" in library.error(status=2)


def test_the_manual_quotes_the_real_reason():
    assert SHARED in (Path(__file__).parents[2] / "docs/reference/targets.md").read_text("utf-8")
