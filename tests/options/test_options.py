"""Options, from `--set`, from Python and from probes."""

import json
import sys

import pytest
from project import kernel

import halbuild
from halbuild import runtime
from halbuild.errors import UsageError

HAS = "#version 450\n#extension GL_EXT_shader_16bit_storage : require\nvoid main() {}\n"
LACKS = HAS.replace("GL_EXT_shader_16bit_storage", "GL_EXT_no_such_thing")
SPEC = """
options:
  gain: 2
  half: {probe: probe.comp}
link: false
defaults:
  when: [{match: {executable: "*_f16"}, optimize: none}]
executables:
  plain: plain.comp
  "scale_{type}":
    source: scale.comp
    defines: {GAIN: "{gain}"}
    metadata: {op: scale, type: "{type}"}
    matrix: {type: [f32, f16]}
    exclude: [{type: f16, half: "no"}]
"""


@pytest.fixture
def library(project):
    project.spec(SPEC)
    project.write("probe.comp", HAS)
    project.write("plain.comp", kernel())
    project.write("scale.comp", kernel("y[i] *= float(GAIN);"))
    return project


def test_setting_an_option_rebuilds_only_what_uses_it(library):
    library.build()
    before = library.binary("scale_f32")
    said = library.run("explain", "--set", "gain=3").out
    assert 'define GAIN changed from "2" to "3"' in said
    again = library.build("--set", "gain=3")
    assert {task.split("/")[1] for task in again.ran if "/" in task} == {"scale_f16", "scale_f32"}
    assert library.binary("scale_f32") != before
    assert library.manifest()["options"] == {"gain": "3", "half": "yes"}
    assert library.build("--set", "gain=3").did_nothing
    assert library.build().stage("materialize") == []
    assert library.binary("scale_f32") == before


def test_a_probe_is_a_cached_task_that_follows_its_files(library):
    library.write("probe.comp", '#version 450\n#include "feature.glsl"\nvoid main() {}\n')
    assert "probe:m/half" in library.build().ran
    assert sorted(library.buckets()) == ["plain", "scale_f32"]
    assert "probe:m/half" in library.build("-o", "other").cached

    library.write("feature.glsl", "const int n = 1;")
    assert library.build().stage("translate") == ["scale_f16/vk"]
    library.write("feature.glsl", "const int n = 2;")
    assert library.build().ran == ["probe:m/half"]
    library.write("feature.glsl", "nonsense")
    assert library.build().err == ""
    assert len(library.files("build/binaries")) == 2
    assert library.build("--verify").did_nothing
    library.build("--dump-intermediates")
    log = (library / "build/intermediates/m_half.probe.log").read_text()
    assert "syntax error" in log


def test_setting_a_probed_option_runs_no_probe(library):
    assert not library.build("--set", "half=OFF").stage("probe")
    assert sorted(library.buckets()) == ["plain", "scale_f32"]
    assert library.build().stage("translate") == ["scale_f16/vk"]
    assert library.build("--set", "half=1").stage("translate") == []
    assert len(library.files("build/binaries")) == 3


def test_a_probe_sees_the_options_that_are_not_probed(project):
    project.write("k.comp", kernel())
    project.write("new/size.glsl", "float a[SIZE];")
    project.write("new.comp", '#version 450\n#include "size.glsl"\nvoid main() {}\n')
    project.spec("""
        options: {kit: new, size: 4, fits: {probe: "{kit}.comp"}}
        include_dirs: ["{kit}"]
        defines: {SIZE: "{size}", FITS: "{fits}"}
        executables: {k: k.comp}
    """)
    for size, answer in (4, "yes"), (-1, "no"):
        project.build("--set", f"size={size}")
        assert project.manifest()["options"]["fits"] == answer


def test_a_probe_with_a_target_asks_whether_that_target_can_build_it(project):
    project.write("wide.comp", kernel("y[i] = float(sqrt(double(x[i]) * X0));"))
    project.spec(
        """
        options:
          big: {probe: wide.comp, target: big, defines: {X0: 3}}
          small: {probe: wide.comp, target: small, defines: {X0: 3}}
          env: vulkan1.1
        executables: {k: k.comp}
        """,
        "{big: {backend: vulkan-spirv, env: '{env}'},"
        " small: {backend: vulkan-spirv, features: []}}",
    )
    project.write("k.comp", kernel())
    project.build("--set", "env=vulkan1.3")
    assert project.manifest()["options"] == {"big": "yes", "small": "no", "env": "vulkan1.3"}
    assert project.variant("k", "big")["architecture"] == "vulkan1.3"


@pytest.mark.parametrize("probe", [HAS, LACKS], ids=["yes", "no"])
def test_commands_that_build_nothing_agree_with_a_first_build(library, probe):
    library.write("probe.comp", probe)
    foreseen = json.loads(library.run("explain", "--json", "--no-cache").out)["stale"]
    nodes = set(halbuild.graph(cache=False))
    (listed,) = json.loads(library.run("c-files", "--json").out)
    shown = library.run("show", "scale_f16", "--set", "gain=7", "--stage", "materialize")
    assert not (library / "build").exists()
    built = library.build()
    assert set(foreseen) == nodes == {*built.ran, *built.cached}
    assert listed["options"] == library.manifest()["options"]
    assert str(library / "probe.comp") in listed["specs"]
    assert ("%float 7" in shown.out) if probe == HAS else ("no executable" in shown.err)
    assert library.run("explain").out == "up to date\n"
    assert library.run("report", "--no-listings", "--set", "gain=7").status == 0


def test_a_probe_that_cannot_be_run_fails_the_build_and_removes_nothing(library):
    library.build()
    before = library.files()
    library.write("probe.comp", '#version 450\n#include "loop"\n')
    (library / "loop").symlink_to("loop")
    for flags in [], ["-k"]:
        failed = library.build(*flags, status=1)
        assert failed.failed == ["probe:m/half"]
        assert failed.err.count("symbolic links") == 1
    assert "symbolic links" in library.run("explain").err
    assert library.files() == before


@pytest.mark.parametrize("detail", ["task", "package"])
def test_doit_tasks_take_options_and_run_probes(library, detail):
    call = f"halbuild.doit_tasks('halbuild.yaml', detail='{detail}', set={{'gain': 5}}, jobs=1)"
    library.write("dodo.py", f"import halbuild\ntask_kernels = {call}\n")
    listed = library.shell(sys.executable, "-m", "doit", "list", "--all")
    assert ("translate:m/scale_f16/vk" in listed.out) == (detail == "task")
    done = library.shell(sys.executable, "-m", "doit")
    assert done.status == 0, done.err
    assert library.manifest()["options"] == {"gain": "5", "half": "yes"}
    assert library.build("--set", "gain=5").did_nothing


def test_each_spec_takes_the_options_that_it_has(library):
    library.write("b.yaml", "options: {own: {probe: probe.comp}}\nexecutables: {k: plain.comp}")
    halbuild.build(["halbuild.yaml", "b.yaml"], set={"half": False}, jobs=1)
    assert library.manifest()["options"] == {"gain": "2", "half": "no"}
    assert library.manifest("build/b.halpkg")["options"] == {"own": "yes"}
    shown = library.run("show", "halbuild.yaml", "b.yaml", "k", "--set", "gain=3")
    assert shown.status == 0, shown.err
    with pytest.raises(UsageError, match="maps the names of options"):
        halbuild.build(set="gain=3")


def test_axes_and_metadata_reach_the_manifest_the_runtime_and_inspect(library):
    library.edit("halbuild.yaml", "vulkan-spirv", "llvm-cpu")
    library.build()
    export = runtime.load(library / "build/m.halpkg", "local").export("scale_f16")
    assert (export.axes, export.metadata) == ({"type": "f16"}, {"op": "scale", "type": "f16"})
    assert library.export("plain")["name"] == "plain"
    said = library.run("inspect", "build/m.halpkg").out
    assert "axes     type = f16\n        metadata op = scale, type = f16\n" in said
    library.edit("halbuild.yaml", "op: scale", "op: multiply")
    assert library.build().ran == ["package:m"]
    assert library.export("scale_f32")["metadata"]["op"] == "multiply"


@pytest.mark.parametrize(
    ("old", "new", "flags", "message"),
    [
        ("", "", ["--set", "gian=1"], "there is no option 'gian': the options are gain, half"),
        ("", "", ["--set", "gain=\udce9"], "the value of the option 'gain' is not UTF-8"),
        ("", "", ["--set", "gain"], "expected NAME=VALUE"),
        ("", "", ["--set", "half=maybe"], "yaml:3:3: error: the option 'half' cannot be 'maybe'"),
        (
            "gain: 2",
            "gain: {values: [1, 2]}",
            [],
            "yaml:2:3: error: the option 'gain' has no value",
        ),
        ("gain: 2", "gain: {values: [1], default: 2}", [], "'2' is not among"),
        ("gain: 2", "type: 2", [], "'type' is already an option"),
        ("gain: 2", "target: 2", [], "no option can have it"),
        ("gain: 2", "a-b: 2", [], "only letters, digits and _"),
        ("probe.comp}", "probe.comp, default: no}", [], "with a `probe` takes no `default`"),
        ("probe.comp}", "probe.comp, target: v}", [], "there is no target 'v'"),
        ("probe.comp}", "gone.comp}", [], "there is no file 'gone.comp'"),
        ('half: "no"', 'half: "off"', [], "no value of 'half' matches 'off'"),
        ('half: "no"', 'hlaf: "no"', [], "did you mean 'half'?"),
        ('"*_f16"', '"*_f64"', [], "no executable matches '*_f64'"),
        ("op: scale", 'op: "{tpye}"', [], "no axis or variable 'tpye'"),
    ],
)
def test_a_mistake_with_an_option_is_a_usage_error(library, old, new, flags, message):
    library.edit("halbuild.yaml", old, new)
    assert message in library.error(*flags, status=2)
