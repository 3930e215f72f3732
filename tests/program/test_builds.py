"""Functions and constants as tasks in the build."""

import io

import numpy as np
import pytest
from project import kernel

from halbuild import runtime

SPEC = """
    executables:
      add: add.comp
      scale: scale.comp
      spare: spare.comp
    constants: {bias: bias.npy}
    functions:
      shift:
        inputs: {x: {dtype: f32, shape: [64]}}
        outputs: {y: {dtype: f32, shape: [64]}}
        transients:
          a: {dtype: f32, shape: [64]}
          b: {dtype: f32, shape: [64]}
          c: {dtype: f32, shape: [64]}
        dispatches:
          - {export: scale, bindings: [x, a], push: {n: 64}, workload: 64}
          - {export: scale, bindings: [a, b], push: {n: 64}, workload: 64}
          - {export: scale, bindings: [b, c], push: {n: 64}, workload: 64}
          - {export: add, bindings: [c, y], push: {n: 64}, workload: 64}
          - {export: add, bindings: [bias, y], push: {n: 64}, workload: 64}
      double:
        inputs: {x: {dtype: f32, shape: [n]}}
        outputs: {y: {dtype: f32, shape: [n]}}
        transients: {a: {dtype: f32, shape: [n]}}
        dispatches:
          - {export: scale, bindings: [x, a], push: {n: n}, workload: [n]}
          - {export: scale, bindings: [a, y], push: {n: n}, workload: [n]}
"""


def bias(value):
    np.save(file := io.BytesIO(), np.full(64, value, np.float32))
    return file.getvalue()


@pytest.fixture
def project(project, lavapipe):
    project.write("add.comp", kernel("y[i] += x[i];"))
    project.write("scale.comp", kernel("y[i] = 2 * x[i];"))
    project.write("spare.comp", kernel("y[i] = 0;"))
    project.write("bias.npy", bias(1))
    project.spec(SPEC)
    project.shifted = lambda: runtime.load("build/m.halpkg", lavapipe).shift(np.ones(64, "f4"))[0]
    return project


def function_names(project):
    return [function["name"] for function in project.manifest()["functions"]]


def test_a_weight_or_a_function_changes_without_a_kernel_being_translated(project):
    project.build()
    assert project.shifted() == 9 and project.build().did_nothing

    project.write("bias.npy", bias(5))
    assert project.build().ran == ["pool:m", "package:m"]
    assert project.shifted() == 13

    project.edit("halbuild.yaml", "[c, y]", "[b, y]")
    own = [f"{stage}:m/shift" for stage in ("schedule", "pack", "resolve")]
    assert project.build().ran == ["analyse:m", *own, "package:m"]
    assert project.shifted() == 9

    project.edit("halbuild.yaml", "functions:", "# a comment moves every line\nfunctions:")
    assert project.build().did_nothing


def test_functions_are_checked_again_when_a_kernels_layout_changes(project):
    project.build()
    project.edit("add.comp", "y[i] += x[i];", "y[i] += 2 * x[i];")
    assert {task.partition(":")[0] for task in project.build().ran}.isdisjoint({"pool", "schedule"})
    assert project.shifted() == 18
    project.edit("add.comp", "readonly ", "")
    assert "halbuild.yaml:19:34: error: 'add' may write the constant" in project.error(status=2)


def test_the_manifest_has_each_functions_schedule_and_arena(project):
    project.build()
    manifest = project.manifest()
    shift, double = manifest["functions"]
    assert (shift["arena_bytes"], double["arena_bytes"]) == (2 * 256, None)
    assert [(t["name"], t["dtype"], t["shape"]) for t in double["inputs"]] == [("x", "f32", ["n"])]
    for dispatch in (d for wave in shift["waves"] for d in wave["dispatches"]):
        assert dispatch["ordinals"] == {
            "m_linked_spirv": project.export(dispatch["export"])["ordinal"]
        }

    def flags(name):
        return [binding["flags"] for binding in project.export(name)["layout"]["bindings"]]

    assert flags("add") == [["read-only"], ["indirect"]]
    assert flags("scale") == [["read-only", "indirect"], ["indirect"]]
    assert flags("spare") == [["read-only"], []]
    assert [site["resources"] for site in manifest["usage"]["add"]["sites"]] == [
        ["c", "y"],
        ["bias", "y"],
    ]


def test_inspect_and_the_dumps_show_the_same_functions(project):
    project.build("--dump-intermediates")
    shown = project.run("inspect", "build/m.halpkg").out
    for dump, line in {
        "m_shift.schedule": "add(bias, y, n=64) over [64] invocations",
        "m_shift.pack": "c: f32[64] at 0, in waves 2 to 3",
        "m_shift.resolve": "function shift(x: f32[64]) -> (y: f32[64])",
        "m.analyse": "descriptor 0 is direct: c, bias",
        "m.pool": "bias: f32[64] at 0",
    }.items():
        assert line in shown and line in (project / f"build/intermediates/{dump}.txt").read_text()
    assert "0 X read-only storage, 1 Y indirect storage" in shown


def test_strip_unused_does_not_even_compile_what_no_function_uses(project):
    project.write("spare.comp", "this is not GLSL")
    project.edit("halbuild.yaml", "functions:", "strip_unused: true\nfunctions:")
    project.build()
    assert project.buckets() == {"m_linked_spirv": [(["vk"], ["add", "scale"])]}
    project.edit("halbuild.yaml", "export: add, bindings: [c", "export: spar, bindings: [c")
    assert "did you mean 'spare'?" in project.error(status=2)


def test_strip_unused_drops_exports_that_are_known_only_from_the_code(project):
    project.build()
    project.write("spare.spv", project.binary("spare"))
    project.edit("halbuild.yaml", "spare.comp", "spare.spv")
    project.edit("halbuild.yaml", "functions:", "strip_unused: true\nfunctions:")
    project.build()
    assert project.buckets() == {"m_linked_spirv": [(["vk"], ["add", "scale"])]}
    assert not any("spare" in path for path in project.files())


def test_a_partial_build_has_the_functions_that_it_can_run(project):
    project.build("--only", "scale")
    assert function_names(project) == ["double"] and not project.manifest()["constant_pools"]
    project.build("--only", "spare")
    assert function_names(project) == []


def test_a_dry_run_lists_the_tasks_of_functions_and_pools(project):
    assert set(project.build("-n").ran) >= {"pool:m", "resolve:m/shift", "package:m"}
    project.build()
    assert project.build("-n").did_nothing
    project.write("bias.npy", bias(2))
    assert project.build("-n").ran == ["pool:m", "package:m"]


def test_unlinked_and_uncached_builds_run_and_leave_no_stale_pool(project):
    project.build("--no-link", "--no-cache")
    assert project.shifted() == 9
    project.edit("halbuild.yaml", "[bias, y]", "[x, y]")
    project.build("--no-link", "--no-cache")
    assert project.shifted() == 9
    assert not any("constants" in path for path in project.files())


def test_functions_and_constants_may_stand_in_an_included_file(project):
    kernels, _, program = (project / "halbuild.yaml").read_text().partition("constants:")
    program, _, rest = program.partition("module:")
    project.write("parts/program.yaml", "constants:" + program.replace("bias.npy", "../bias.npy"))
    project.write("halbuild.yaml", f"{kernels}include: [parts/program.yaml]\nmodule:{rest}")
    project.build()
    assert project.shifted() == 9
