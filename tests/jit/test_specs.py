"""How a build treats a dispatch's `specialize`, and the defaults that a spec gives constants."""

import numpy as np
import pytest
from project import kernel

from halbuild import runtime

SOURCE = kernel(
    "y[i] = x[i] * GAIN + gl_WorkGroupSize.x;",
    before="layout(constant_id = 5) const float GAIN = 2;",
    size="local_size_x_id = 0, local_size_x = 8",
)
TWO_ENTRY_POINTS = """
[vk::constant_id(5)] const float GAIN = 2;
RWStructuredBuffer<float> y;
[shader("compute")] [numthreads(1, 1, 1)] void k() { y[0] = GAIN; }
[shader("compute")] [numthreads(1, 1, 1)] void other() { y[0] = 0; }
"""
SIBLINGS = """
[vk::constant_id(0)] const int WIDTH = 8;
[vk::constant_id(5)] const float GAIN = 2;
RWStructuredBuffer<float> y;
[shader("compute")] [numthreads(WIDTH, 1, 1)] void k() { y[0] = GAIN * WIDTH; }
[shader("compute")] [numthreads(WIDTH, 1, 1)] void other() { y[0] = 0; }
"""
CPU, JIT = "{cpu: {backend: llvm-cpu}}", "{cpu: {backend: llvm-cpu, jit: true}}"


def write(project, *values, targets=CPU, keys="", root=""):
    """A function for each of `values`. The first one's `specialize` is on line 10."""
    functions = "".join(
        f"  f{n}:\n    inputs: {{x: {{dtype: f32, shape: [n]}}, g: {{dtype: f32, default: 1}}}}\n"
        "    outputs: {y: {dtype: f32, shape: [n]}}\n    dispatches:\n      - export: k\n"
        "        bindings: [x, y]\n        push: {n: n}\n"
        f"        specialize: {each}\n        workload: [n]\n"
        for n, each in enumerate(values)
    )
    project.write("k.comp", SOURCE)
    executables = f"executables: {{k: {{source: k.comp, {keys}}}}}"
    project.spec(f"{executables}\nfunctions:\n{functions}{root}", targets)


def test_equal_dispatches_share_a_variant_on_a_target_without_jit(project):
    write(project, "{GAIN: 3, 0: 4}", "{0: 2 + 2, GAIN: 3}", "{GAIN: -0.5}")
    built = project.build("--dump-intermediates")
    assert built.stage("translate") == ["k/cpu", "k@0=4,GAIN=3/cpu", "k@GAIN=-0.5/cpu"]
    assert (project / "build/intermediates/m_k@0=4,GAIN=3_cpu.translate.ll").exists()
    assert project.manifest()["format_version"] == 1
    module, x = runtime.load("build/m.halpkg"), np.arange(50, dtype=np.float32)
    np.testing.assert_array_equal([module.f0(x), module.f1(x)], [3 * x + 4] * 2)
    np.testing.assert_array_equal(module.f2(x), 8 - x / 2)


def test_a_changed_value_translates_only_its_own_variant(project):
    write(project, "{GAIN: 3}", "{GAIN: 4}")
    project.build()
    project.edit("halbuild.yaml", "GAIN: 4", "GAIN: 5")
    assert "k@GAIN=5" in project.run("explain").out
    assert project.build().stage("translate") == ["k@GAIN=5/cpu"]


def test_strip_unused_keeps_only_the_specialised_variant_of_a_renamed_export(project):
    write(project, "{GAIN: 3}", root="strip_unused: true")
    project.edit("halbuild.yaml", "{k: {source: k.comp,", "{other: {source: k.comp, exports: [k],")
    project.build()
    assert runtime.load("build/m.halpkg").exports == ["k@GAIN=3"]


def test_a_specialised_template_sees_its_original_whose_labels_stay_unique(project):
    keys = "matrix: {offset: [7]}, metadata: {op: scale}"
    write(project, "{GAIN: 3}", keys=keys)
    project.edit("halbuild.yaml", "k.comp", "k.comp.j2")
    added = "{{ offset }} + {{ executable | length }}"
    project.write("k.comp.j2", SOURCE.replace("gl_WorkGroupSize.x", added))
    project.build()
    module = runtime.load("build/m.halpkg")
    assert module.f0(np.float32([10])).tolist() == [38]
    labels = [(each.axes, each.metadata) for each in map(module.export, module.exports)]
    assert labels == [({"offset": "7"}, {"op": "scale"}), ({}, {})]


def test_an_entry_point_that_only_the_source_names_must_be_listed_to_be_specialised(project):
    write(project, "{GAIN: 3}")
    project.edit("halbuild.yaml", "{k: {source: k.comp", "{both: {source: both.slang")
    project.write("both.slang", TWO_ENTRY_POINTS)
    project.edit("halbuild.yaml", "[x, y]\n        push: {n: n}", "[y]")
    assert "entry points under that executable's `exports`" in project.error(status=2)
    project.edit("halbuild.yaml", "both.slang,", "both.slang, exports: [k, other],")
    project.build()
    assert runtime.load("build/m.halpkg").f0(np.float32([0])).tolist() == [3]


def test_long_lists_of_values_get_short_names_that_differ(project):
    name = "G" * 100
    write(project, f"{{{name}: 3}}", f"{{{name}: 4}}")
    project.edit("k.comp", "GAIN", name)
    assert [len(each) for each in project.build().stage("translate")] == [5, 86, 86]


def test_specialised_variants_can_be_embedded_and_linked_statically(project):
    targets = "{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu, jit: true, "
    targets += "formats: [shared, static]}}"
    write(project, "{GAIN: 3}", "{GAIN: -3}", targets=targets, root="embed: c")
    project.build()
    for source in (project / "build/c").glob("*.c"):
        done = project.shell("cc", "-fsyntax-only", source)
        assert (done.status, done.err) == (0, "")


def test_values_of_each_call_need_format_2_and_are_shown(project):
    write(project, "{GAIN: g / 2}", targets=JIT)
    project.build()
    assert project.manifest()["format_version"] == 2
    assert "with GAIN=g / 2" in project.run("inspect", "build/m.halpkg").out


@pytest.mark.parametrize(
    ("values", "targets", "keys", "message"),
    [
        ("{GAIN: g}", CPU, "", "no open specialisation constant on the target 'cpu'"),
        ("{GAINS: g}", JIT, "", "did you mean 'GAIN'"),
        ("{GAINS: 1}", CPU, "", "did you mean 'GAIN'"),
        ("{0: g}", JIT, "", "is of type u32 and cannot be g"),
        ("{0: 0.5}", CPU, "", "is of type u32 and cannot be '0.5'"),
        ("{0: 0}", CPU, "", "the workgroup size cannot be 0"),
        ("{GAIN: n / 2}", JIT, "", "rounds whole numbers down"),
        ("{GAIN: 1 / 2}", CPU, "", "rounds whole numbers down"),
        ("{GAIN: g, 5: g}", JIT, "", "is set twice"),
        ("{GAIN: m}", JIT, "", "no dimension or scalar input 'm'"),
        ("{a/b: 1}", CPU, "", "not the name or the id of a constant"),
        ("{GAIN: 1}", CPU, "specialize: {GAIN: 4}", "'k' has fixed the constant 'GAIN' at 4"),
        ("{0: 4}", CPU, "workgroup_size: [16]", "only if it is given as `{default"),
        ("{0: 2048}", "[cuda]", "", "2,048 invocations in a workgroup"),
    ],
)
def test_a_bad_value_is_an_error_at_its_line(project, values, targets, keys, message):
    write(project, values, targets=targets, keys=keys)
    said = project.run("build", "-j", "1")
    assert said.status and "halbuild.yaml:10:" in said.err and message in said.err, said.err


def test_a_default_size_is_frozen_without_jit_and_a_dispatch_may_change_it(project):
    write(project, "{0: 4}", keys="workgroup_size: {default: [1]}")
    assert not project.build().err
    assert project.export("k")["workgroup_size"] == [1, 1, 1]
    assert project.export("k@0=4")["workgroup_size"] == [4, 1, 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("workgroup_size: {default: [8, 2]}", "workgroup size is [8, 1, 1], not [8, 2, 1]"),
        ("workgroup_size: {default: [0]}", "one to three numbers above 0"),
        ("specialize_defaults: {GAINS: 1}", "did you mean 'GAIN'"),
        ("specialize_defaults: {GAIN: high}", "is of type f32 and cannot be 'high'"),
    ],
)
def test_a_bad_default_is_an_error_at_its_key(project, keys, message):
    project.write("k.comp", SOURCE)
    project.spec(f"executables:\n  k:\n    source: k.comp\n    {keys}")
    said = project.run("build", "-j", "1")
    assert said.status and "halbuild.yaml:4:" in said.err and message in said.err, said.err


def write_siblings(project, own, other, more=""):
    project.write("two.slang", SIBLINGS)
    exports = f"{{k: {{entry_point: k, {own}}}, other: {{entry_point: other, {other}}}}}"
    project.spec(f"executables: {{two: {{source: two.slang, exports: {exports}}}}}\n{more}", JIT)


@pytest.mark.parametrize("size", ["[4]", "{default: [4]}"])
def test_a_specialised_export_keeps_the_constant_that_a_siblings_size_sets(project, size):
    dispatch = "{export: k, bindings: [y], workgroups: [1], specialize: {GAIN: 3}}"
    function = f"{{outputs: {{y: {{dtype: f32, shape: [1]}}}}, dispatches: [{dispatch}]}}"
    write_siblings(project, "", f"workgroup_size: {size}", f"functions: {{f: {function}}}")
    project.build()
    assert project.export("k")["workgroup_size"] == [4, 1, 1]
    assert runtime.load("build/m.halpkg").f().tolist() == [12]


@pytest.mark.parametrize("own", ["[4]", "{default: [4]}"])
@pytest.mark.parametrize("other", ["[6]", "{default: [6]}"])
def test_siblings_cannot_give_one_constant_two_sizes(project, own, other):
    write_siblings(project, f"workgroup_size: {own}", f"workgroup_size: {other}")
    assert "'k' and 'other' set the specialisation constant 0 to both 4 and 6" in project.error()
