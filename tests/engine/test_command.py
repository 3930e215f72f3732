"""The flags of `halbuild build`, what it prints, and the commands around it."""

import inspect
import json
import os
import pty
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from project import COMMAND, kernel

import halbuild
from halbuild import options
from halbuild.engine.folder import BuildFolder
from halbuild.findings import BuildFailed


@pytest.fixture
def two(project):
    """Two executables on two targets."""
    project.write("a.comp", kernel("y[i] += 1.0;"))
    project.write("b.comp", kernel("y[i] += 2.0;"))
    project.spec(
        "executables: {a: a.comp, b: b.comp}",
        "{new: {backend: vulkan-spirv, env: vulkan1.3}, old: {backend: vulkan-spirv}}",
    )
    return project


def test_the_package_is_a_plain_zip_of_the_manifest_and_its_binaries(two):
    two.build()
    with zipfile.ZipFile("build/m.halpkg") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(members.pop("manifest.json"))["format_version"] == 1
    assert members == {path: data for path, data in two.files().items() if path != "m.halpkg"}
    assert len(members) == 4


def test_without_a_spec_every_pipeline_is_built(project):
    project.write("k.comp", kernel())
    for name in ("one", "two"):
        project.write(f"pipelines/{name}.yaml", "executables: {k: ../k.comp}")
    project.build("--target-backends", "vulkan-spirv")
    assert {"one.halpkg", "two.halpkg"} < project.files().keys()


def test_two_specs_cannot_have_one_module(two):
    two.write("other.yaml", (two / "halbuild.yaml").read_bytes())
    assert "the module 'm' of other.yaml" in two.error("halbuild.yaml", "other.yaml", status=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["halbuild.yml"], "did you mean 'halbuild.yaml'?"),
        (["--only", "aa"], "no executable matches --only 'aa'"),
        (["--target", "nwe"], "did you mean 'new'?"),
        (["--target-backends", "vulkan"], "the registered backends are vulkan-spirv, llvm-cpu"),
        (["-j", "0"], "expected a number above 0"),
        (["--compile-to", "lower"], "invalid choice"),
    ],
)
def test_bad_usage_exits_with_2(two, flags, message):
    assert message in two.error(*flags, status=2)


def test_a_selection_builds_only_itself_and_removes_nothing(two):
    assert two.build("--only", "a*", "--target", "old").stage("translate") == ["a/old"]
    assert two.buckets() == {"a": [(["old"], ["a"])]}
    two.build()
    whole = two.files()
    two.build("--only", "b")
    assert two.files().keys() == whole.keys()
    assert two.build().ran == ["package:m"]
    assert two.files() == whole


@pytest.mark.parametrize("last", ["materialize", "configure", "translate", "link"])
def test_compile_to_stops_there_and_dumps(two, last):
    assert two.build("--compile-to", last).ran[-1].startswith(f"{last}:")
    assert all(path.startswith("intermediates/") for path in two.files())
    assert any(f".{last}." in path for path in two.files())


def test_intermediates_come_for_every_stage_and_go_when_no_longer_asked_for(two):
    two.build()
    plain = two.files()
    two.build("--dump-intermediates")
    dumps = two.files("build/intermediates")
    assert b"y[i] += 1.0" in dumps["m_a_old.materialize.glsl"]
    assert b'"constant_count": 1' in dumps["m_a_old.configure.layout.json"]
    assert b"OpFAdd" in dumps["m_a_old.translate.spvasm"]
    stages = {name.split(".")[1] for name in dumps}
    assert stages == {"materialize", "configure", "translate", "link", "serialize", "package"}
    assert plain.items() <= two.files().items()
    two.build()
    assert two.files() == plain


def test_a_dry_run_foresees_the_build_and_writes_nothing(two):
    foreseen = two.build("-n").ran
    assert not (two / "build").exists()
    assert set(foreseen) == set(two.build().ran)
    assert two.build("-n").did_nothing
    two.edit("a.comp", "1.0", "3.0")
    before, foreseen = two.files(), two.build("-n").ran
    assert two.files() == before
    assert foreseen == two.build().ran


def test_a_failure_keeps_the_last_good_package(two):
    two.build()
    good = (two / "build/m.halpkg").read_bytes()
    two.edit("a.comp", "1.0", "oops")
    two.edit("b.comp", "2.0", "4.0")
    outcome = two.build("-k", status=1)
    assert not outcome.ok
    assert outcome.failed == ["materialize:m/a/new", "materialize:m/a/old"]
    assert outcome.stage("serialize") == ["b/new", "b/old"]
    assert (two / "build/m.halpkg").read_bytes() == good


def test_a_compiler_error_points_into_the_users_file_once(project):
    project.write("lib/common.glsl", "// maths\nfloat f() { return missing; }\n")
    project.write("k.comp", kernel("y[i] = N;", before='#include "lib/common.glsl"'))
    project.spec("""
        executables:
          "k{n}": {source: k.comp, defines: {N: "{n}"}, matrix: {n: 1..40}}
        """)
    assert project.error("-k") == (
        "lib/common.glsl:2:20: error: 'missing' : undeclared identifier\n"
        "    2 | float f() { return missing; }\n"
        "      |                    ^~~~~~~\n"
        "  in 40 variants: m/k1/vk, m/k10/vk, m/k11/vk, ...\n"
    )
    assert len(project.build(status=1).failed) < 10  # without -k it stops


def test_output_is_plain_lines_when_it_is_not_a_terminal(two):
    lines = two.shell(*COMMAND, "build").out.splitlines()
    assert re.fullmatch(r"\[1/12\] materialize:m/\w/\w+", lines[0])
    assert re.fullmatch(r"build/m.halpkg: 17 ran in [\d.]+ s", lines[-1])
    assert two.shell(*COMMAND, "build").out == "build/m.halpkg: up to date\n"


def test_a_terminal_gets_a_bar_with_the_time_left(two):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*COMMAND, "build"], stdout=terminal, env=environment):
        os.close(terminal)
        shown = b""
        while b" ran in " not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert re.search(r"17/17 +\d\d:\d\d +left", re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode()))


def test_a_second_build_waits_for_the_first(two):
    with BuildFolder("build").locked(on_wait=pytest.fail):
        second = subprocess.Popen([*COMMAND, "build"], stderr=subprocess.PIPE, text=True)
        assert "waiting for another build" in second.stderr.readline()
        assert not two.files()
    second.communicate()
    assert second.returncode == 0
    assert "m.halpkg" in two.files()


def test_a_build_with_nothing_to_do_imports_nothing_heavy(two):
    two.build()
    two.shell(*COMMAND, "build")  # The stamp of a file that was only just written is not trusted.
    imports = two.shell(sys.executable, "-X", "importtime", *COMMAND[1:], "build").err.split()
    heavy = {"dataclasses", "doit", "llvmlite", "msgspec", "networkx", "numpy", "rich", "yaml"}
    assert "halbuild.engine.stamps" in imports
    assert not {*heavy, "json", "shutil", "sqlite3", "subprocess"} & set(imports)


def test_the_function_builds_as_the_command_does(two):
    result = halbuild.build("halbuild.yaml", output="out")
    assert result.ok and result.packages == (str(two / "out/m.halpkg"),)
    two.edit("a.comp", "1.0", "oops")
    with pytest.raises(BuildFailed, match=r"a\.comp:10:11: error: 'oops'") as failure:
        halbuild.build(output="out", targets="old")
    assert failure.value.result.failed == ("materialize:m/a/old",)


def test_clean_removes_only_what_halbuild_wrote(two):
    two.build("--dump-intermediates")
    two.write("build/binaries/notes.txt", "mine")
    before = two.files()
    assert "build/m.halpkg" in two.run("clean", "-n").out.split()
    assert two.files() == before
    assert two.run("clean").status == 0
    assert two.run("clean", "-n").out == ""
    assert [p.name for p in (two / "build").rglob("*")] == ["binaries", "notes.txt"]
    assert two.build().ok


def test_clean_takes_one_spec_of_several(two):
    two.write("n.yaml", "targets: [vulkan-spirv]\nexecutables: {a: a.comp}")
    two.build("halbuild.yaml", "n.yaml")
    two.run("clean", "halbuild.yaml")
    assert list(two.files()) == ["binaries/n_a_vulkan.spv", "n.halpkg"]


def test_inspect(two):
    two.build("--only", "a", "--target", "old")
    assert two.run("inspect", "build/m.halpkg").out == (
        "module m, format version 1\n\n"
        "executable a\n"
        "  variant old: vulkan-spirv for vulkan1.1; requires Shader\n"
        "    0 a: main in binaries/m_a_old.spv, 64x1x1\n"
        "        bindings 0 X read-only storage, 1 Y storage\n"
        "        push     n: u32\n"
    )
    assert json.loads(two.run("inspect", "build/m.halpkg", "--json").out) == two.manifest()
    refusal = two.run("inspect", "a.comp")
    assert refusal.status == 1 and "not a halbuild package" in refusal.err


@pytest.mark.parametrize(
    ("executables", "message"),
    [
        ("{Blur: k.comp, blur: k.comp}", "would both be written as m_blur_vk"),
        ("{a: {source: k.comp, exports: [x]}, b: {source: k.comp, exports: x}}", "both export 'x'"),
        ("{a: k.comp, b: k.comp, m_linked_spirv: k.comp}", "is the name of a bucket"),
        ("{%s: k.comp}" % ("a" * 250), "over 220 bytes long"),
    ],
)
def test_names_that_would_collide_are_refused(project, executables, message):
    project.write("k.comp", kernel())
    project.spec(f"executables: {executables}")
    error = project.error(status=2)
    assert message in error and error.startswith("halbuild.yaml:1:")


def test_json_has_every_diagnostic_with_its_tasks(project):
    for number in range(60):
        project.write(f"k{number}.comp", kernel(f"y[i] = missing{number};"))
    project.spec('executables: {"k{n}_{m}": {source: "k{n}.comp", matrix: {n: 0..59, m: [a, b]}}}')
    outcome = project.build("-k", status=1)
    assert "and 10 more" in outcome.err and len(outcome.diagnostics) == 60
    (last,) = (each for each in outcome.diagnostics if "'missing59'" in each["message"])
    assert (last["severity"], last["file"], last["line"]) == ("error", "k59.comp", 10)
    assert last["tasks"] == ["materialize:m/k59_a/vk", "materialize:m/k59_b/vk"]
    project.edit("halbuild.yaml", "matrix", "matrics")
    (mistake,) = project.build(status=2).diagnostics
    assert (mistake["file"], mistake["line"], mistake["tasks"]) == ("halbuild.yaml", 1, [])


def test_the_help_lists_each_command_once_under_its_job(project):
    shown = project.run("--help").out
    assert "Build:\n  build       Build whatever is stale.\n  watch " in shown
    sources = Path(halbuild.__file__).parent.glob("cli/*.py")
    commands = [file.stem for file in sources if "\nEXAMPLE = " in file.read_text()]
    listed = re.findall(r"^  ([a-z-]+) ", shown.partition("Start a project:")[2], re.M)
    assert sorted(listed) == sorted(name.strip("_").replace("_", "-") for name in commands)


def test_each_option_has_a_flag_and_a_keyword(project):
    flags = project.run("build", "--help").out
    for name, _, option in options.declared():
        long = option.flag if option.flag.startswith("--") else name.replace("_", "-")
        assert long in flags
        for function in (halbuild.build, halbuild.graph, halbuild.doit_tasks):
            assert name in inspect.signature(function).parameters
    with pytest.raises(TypeError, match="'dump_intermediate'; did you mean 'dump_intermediates'"):
        halbuild.build(dump_intermediate=True)


def test_a_timeout_of_zero_from_python_means_the_default():
    given = options.run_options({"timeout": 0, "remote_timeout": 0})
    assert (given.timeout, given.remote_timeout) == (600, 10)
