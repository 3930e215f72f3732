"""Ways in which build tools go stale, each by itself."""

import codecs
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from project import COMMAND, kernel

import halbuild
from halbuild.engine.events import Listener
from halbuild.toolchain.tools import LLD, SHADERC

NOTHING = "define void @k(ptr %d, i32 %x, i32 %y, i32 %z) { ret void }"


@pytest.fixture
def built(project):
    project.write("second/gain.glsl", "const float GAIN = 2.0;\n")
    project.write("src/k.comp", kernel("y[i] *= GAIN * A - B;", before='#include "gain.glsl"'))
    (project / "first").mkdir()
    project.spec("""
        include_dirs: [first, second]
        executables:
          "k{n}": {source: src/k.comp, defines: {A: "{n}", B: 7}, matrix: {n: [1, 2]}}
        """)
    project.build()
    return project


def test_an_edit_whose_time_and_size_are_put_back(built):
    header = built / "second/gain.glsl"
    before = header.stat()
    built.edit(header, "2.0", "3.0")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert built.build().stage("translate") == ["k1/vk", "k2/vk"]


def test_an_older_file_moved_into_place(built):
    built.write("old.glsl", "const float GAIN = 9.0;\n")
    os.utime("old.glsl", (1, 1))
    os.replace("old.glsl", "second/gain.glsl")
    assert built.build().stage("translate") == ["k1/vk", "k2/vk"]


def test_a_symbolic_link_that_is_pointed_elsewhere(built):
    built.write("third/gain.glsl", "const float GAIN = 9.0;\n")
    os.symlink("../second/gain.glsl", "first/gain.glsl")
    assert built.build().stage("translate") == []
    os.unlink("first/gain.glsl")
    os.symlink("../third/gain.glsl", "first/gain.glsl")
    assert built.build().stage("translate") == ["k1/vk", "k2/vk"]


@pytest.mark.parametrize("hiding", ["first/gain.glsl", "src/gain.glsl"])
def test_a_new_file_that_hides_an_include(built, hiding):
    before = built.files()
    built.write(hiding, "const float GAIN = 5.0;\n")
    assert built.build().stage("translate") == ["k1/vk", "k2/vk"]
    os.unlink(hiding)
    built.build()
    assert built.files() == before


@pytest.mark.parametrize("moment", ["materialize:m/k1", "translate:m/k2", "package:m"])
def test_an_input_that_is_edited_during_the_build(built, moment):
    class Meddler(Listener):
        def ended(self, action, ending, diagnostics):
            if action.id.startswith(moment):
                built.write("saved.tmp", "const float GAIN = 4.0;\n")
                os.replace("saved.tmp", "second/gain.glsl")

    built.edit("src/k.comp", "*=", "+=")
    built.edit("second/gain.glsl", "2.0", "3.0")
    halbuild.build(jobs=1, listener=Meddler())
    assert built.build().ran
    built.build("--verify")


@pytest.mark.parametrize("output", ["binaries/m_k1_vk.spv", "m.halpkg"])
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 100)])
def test_an_output_that_is_deleted_or_cut_short(built, output, harm):
    before = built.files()
    harm(built / "build" / output)
    assert built.build().stage("translate") == []
    assert built.files() == before


def test_nothing_is_copied_from_a_package_that_was_changed_in_place(built):
    package, code = built / "build/m.halpkg", built.binary("k1")
    before = package.stat()
    package.write_bytes(package.read_bytes().replace(code, code[:-1] + b"!"))
    os.utime(package, ns=(before.st_atime_ns, before.st_mtime_ns))
    built.edit("halbuild.yaml", "[1, 2]", "[1, 3]")
    built.build()
    built.build("-o", "clean")
    assert built.files() == built.files("clean")


@pytest.mark.parametrize(
    "edit",
    [("B: 7", "B: 8"), ("matrix", "optimize: none, matrix"), ("spirv}", "spirv, env: vulkan1.3}")],
)
def test_an_edit_to_the_spec_alone(built, edit):
    before = built.binary("k1")
    built.edit("halbuild.yaml", *edit)
    assert built.build().stage("translate") == ["k1/vk", "k2/vk"]
    assert built.binary("k1") != before


def test_the_order_of_defines_and_the_spelling_of_a_path_change_nothing(built):
    built.edit("halbuild.yaml", 'A: "{n}", B: 7', 'B: 7, A: "{n}"')
    built.edit("halbuild.yaml", "src/k.comp", "./src//k.comp")
    assert built.build().did_nothing


def test_a_failure_is_never_followed_by_a_false_success(built):
    before = built.files()
    built.edit("second/gain.glsl", "2.0", "oops")
    for flags in ([], [], ["-k"], []):
        assert "'oops'" in built.error(*flags)
    built.edit("second/gain.glsl", "oops", "2.0")
    built.build()
    assert built.files() == before


def test_siblings_that_a_selection_left_behind_are_caught_up(built):
    built.edit("second/gain.glsl", "2.0", "3.0")
    built.build("--only", "k1")
    assert built.build().stage("translate") == ["k2/vk"]
    built.build("--verify")


def test_an_edit_that_moves_a_kernel_to_another_bucket(built):
    wide = "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n#include"
    built.edit("src/k.comp", "#include", wide)
    built.edit(
        "src/k.comp", "y[i] *=", "#if A == 1\ny[0] = float(int64_t(n) << 33);\n#endif\ny[i] *="
    )
    built.build()
    assert list(built.buckets()) == ["k1", "k2"]


def test_only_what_follows_from_an_edit_reaches_doit(built):
    class Watcher(Listener):
        def scheduled(self, actions):
            scheduled.extend(action.id.partition(":")[0] for action in actions)

    built.write("other.comp", kernel())
    built.edit("halbuild.yaml", "executables:\n", "executables:\n  other: other.comp\n")
    built.build()
    built.edit("other.comp", "2.0", "3.0")
    scheduled, stdout = [], sys.stdout
    halbuild.build(listener=Watcher())
    assert scheduled == ["materialize", "configure", "translate", "link", "serialize", "package"]
    assert sys.stdout is stdout


def test_fan_in_does_not_go_through_file_dep(built):
    _, *tasks = halbuild.doit_tasks()()
    stages = [name.partition(":")[0] for name in tasks[-1].task_dep]
    assert stages == ["_start", *["materialize", "configure", "translate"] * 2]
    assert not any(task.file_dep for task in tasks)


def test_builds_at_the_same_time_run_each_task_once(built):
    built.edit("second/gain.glsl", "2.0", "3.0")
    command = [*COMMAND, "build", "--json", "--no-cache"]
    builds = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert "".join(build.communicate()[0] for build in builds).count("translate:") == 2
    assert built.build("--no-cache").did_nothing


def own_linker(project, monkeypatch, script):
    project.write("sdk/bin/ld.lld", f"#!/bin/sh\n{script}\n")
    (project / "sdk/bin/ld.lld").chmod(0o755)
    project.write("k.ll", NOTHING)
    project.spec("executables: {k: {source: k.ll, layout: {}}}", "{cpu: {backend: llvm-cpu}}")
    monkeypatch.setenv("HALBUILD_TOOLCHAIN", str(project / "sdk"))


def test_a_tool_that_exits_with_0_and_writes_nothing(project, monkeypatch):
    own_linker(project, monkeypatch, "exit 0")
    assert "lld wrote nothing" in project.error()
    assert not project.files()


def test_a_new_toolchain(project, monkeypatch):
    own_linker(project, monkeypatch, f'exec "{LLD.files()[0]}" "$@"')
    project.build()
    project.edit("sdk/bin/ld.lld", '"$@"', '"$@" --build-id')
    assert project.build().ran == ["serialize:m/k/cpu", "package:m"]
    assert b".note.gnu.build-id" in project.binary("k")


def test_a_new_halbuild_with_new_pins(built, monkeypatch):
    shutil.copytree(Path(halbuild.__file__).parent, "site/halbuild")
    monkeypatch.setenv("PYTHONPATH", str(built / "site"))
    assert built.shell(*COMMAND, "build", "--json").did_nothing
    built.edit("site/halbuild/backends/vulkan_spirv/passes.py", '["-O"]', "[]")
    assert built.shell(*COMMAND, "build", "--json").stage("translate") == ["k1/vk", "k2/vk"]
    assert b"main" in built.binary("k1") and b"Push" in built.binary("k1")
    assert all(pin in SHADERC.identity().version for pin in SHADERC.pins)


def test_a_new_halbuild_that_keeps_its_index_differently(built, monkeypatch):
    shutil.copytree(Path(halbuild.__file__).parent, "site/halbuild")
    monkeypatch.setenv("PYTHONPATH", str(built / "site"))
    time.sleep(0.03)  # for the copies' times to settle
    assert built.shell(*COMMAND, "build", "--json").did_nothing
    built.edit("site/halbuild/engine/graph.py", "msgpack.decode(data, type=Plan)", "0 / 0")
    assert built.shell(*COMMAND, "build", "--json").ok


def test_few_file_descriptors(built):
    built.edit("halbuild.yaml", "[1, 2]", "1..40")
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))  # noqa: E731
    outcome = built.shell(*COMMAND, "build", "--json", "-j", "16", preexec_fn=limit)
    assert len(outcome.stage("translate")) == 38, outcome.err


def test_very_many_failures_end(built):
    built.edit("halbuild.yaml", "[1, 2]", "1..1000")
    built.edit("second/gain.glsl", "const", "#error no\nconst")
    outcome = built.build("-k", "-j", "2", status=1)
    assert len(outcome.failed) == 1000
    assert outcome.err.count("error:") == 1 and "in 1,000 variants" in outcome.err


def test_packages_are_equal_whatever_the_folder_jobs_or_order(built, monkeypatch):
    built.edit("halbuild.yaml", "[1, 2]", "1..6")
    built.build("--debug-level", "3")
    other = built.root.with_name("déjà vu")
    shutil.copytree(built.root, other, ignore=shutil.ignore_patterns("build"))
    built.edit(other / "halbuild.yaml", "1..6", "[6, 4, 5, 1, 3, 2]")
    monkeypatch.chdir("/")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    flags = ["-o", other / "out", "--no-cache", "-j", "3", "--debug-level", "3"]
    built.build(other / "halbuild.yaml", *flags)
    assert built.files(other / "out") == built.files()


@pytest.mark.parametrize("level", [1, 3])
def test_files_as_people_save_them_build_the_same(built, level):
    built.build("--debug-level", level)
    before = built.files()
    for path in ("halbuild.yaml", "src/k.comp", "second/gain.glsl"):
        built.write(path, codecs.BOM_UTF8 + (built / path).read_bytes().replace(b"\n", b"\r\n"))
    built.build("--debug-level", level, "--no-cache", "-o", "windows")
    assert built.files("windows") == before


def test_a_latin_1_comment_and_paths_with_spaces_and_accents(built):
    before = built.files()
    built.write("mes en-têtes/gain été.glsl", b"// r\xe9glage\nconst float GAIN = 2.0;")
    built.edit("src/k.comp", "gain.glsl", "gain été.glsl")
    built.edit("halbuild.yaml", "first, second", "mes en-têtes")
    built.build("--dump-intermediates")
    assert before.items() <= built.files().items()


def test_verify_finds_a_wrong_result_that_looks_right(built):
    """Two keys' entries are swapped, as someone with access to the cache could do."""
    from halbuild.cache.store import Store

    store = Store(os.environ["HALBUILD_CACHE"])
    keys = [path.name for path in Path(store.folder).glob("entries/*/*")]
    code = {store.put(built.binary(name)): name for name in ("k1", "k2")}
    one, two = (key for key in keys if is_translation(store, key, code))
    first, second = store.entry(one), store.entry(two)
    store.put_entry(one, second.replace(two.encode(), one.encode()))
    store.put_entry(two, first.replace(one.encode(), two.encode()))
    error = built.error("-o", "poisoned", "--verify")
    assert "poisoned/binaries/m_k1_vk.spv: error: a clean build gives other bytes" in error
    assert "3 files differ" in error


def is_translation(store, key, code):
    if not store.entry(key).startswith(b"["):
        return False
    products = store.records(key)[0].products
    return len(products) == 2 and products[1] in code


def test_watch_rebuilds_on_each_edit_and_outlives_mistakes(built):
    def said(text):
        deadline = time.monotonic() + 60
        while text not in (built / "log").read_text():
            assert time.monotonic() < deadline and watch.poll() is None, (built / "log").read_text()
            time.sleep(0.02)
        os.truncate("log", 0)

    with open("log", "a") as log:
        watch = subprocess.Popen([*COMMAND, "watch"], stdout=log, stderr=log)
    try:
        said("up to date")
        built.edit("src/k.comp", "gain.glsl", "new.glsl")
        said(" failed in ")
        built.write("first/new.glsl", "const float GAIN = 6.0;\n")
        said(" ran in ")
        built.edit("halbuild.yaml", "matrix", "matrx")
        said("did you mean 'matrix'?")
        built.edit("halbuild.yaml", "matrx: {n: [1, 2]", "matrix: {n: [1, 2, 3]")
        said("m.halpkg: ")
        assert built.build("--verify").did_nothing
        assert "binaries/m_k3_vk.spv" in built.files()
    finally:
        watch.terminate()
    assert watch.wait() == 143


def test_a_source_that_is_renamed_is_a_mistake_in_the_spec_as_in_a_clean_build(built):
    os.rename("src/k.comp", "src/k2.comp")
    error = built.error(status=2)
    assert "halbuild.yaml:3:" in error
    assert "did you mean 'src/k2.comp'?" in error
    assert error == built.error("-o", "clean", status=2)


def test_files_left_by_a_build_of_one_of_the_specs_are_removed(built):
    built.write("other.yaml", "{targets: [vulkan-spirv], executables: {a: a.comp}}")
    built.write("a.comp", kernel())
    built.build("halbuild.yaml", "other.yaml")
    before = built.files()
    built.build("other.yaml", "--dump-intermediates")
    assert built.files().keys() > before.keys()
    built.build("halbuild.yaml", "other.yaml")
    assert built.files() == before


@pytest.mark.parametrize(
    ("probe", "path"),
    [
        ('__has_include("tuning.h")', "src/tuning.h"),
        ("__has_include ( <sub/tuning.h> )", "inc/sub/tuning.h"),
        ("__has_include(FROM_SPEC)", "inc/spec.h"),
        ('HAS("wrapped.h")', "src/wrapped.h"),
        ('__has_embed("data.bin")', "src/data.bin"),
    ],
)
def test_a_file_that_c_sought_and_missed_is_an_input(project, probe, path):
    wrapper = "#define HAS(name) __has_include(name)" * ("HAS" in probe)
    text = f"{wrapper}\n#if {probe}\n#error found\n#endif\nHALBUILD_KERNEL(k) {{}}"
    project.write("src/k.c", f"#include <halbuild/kernel.h>\n{text}")
    (project / "inc").mkdir()
    keys = "source: src/k.c, layout: {}, include_dirs: [inc], defines: {FROM_SPEC: <spec.h>}"
    project.spec(f"executables: {{k: {{{keys}}}}}", "[llvm-cpu]")
    assert not project.build().err
    project.write(path, "x")
    assert "error: found" in project.error()
    (project / path).unlink()
    project.edit("src/k.c", f"#if {probe}", "#define STR(x) #x\n#if __has_include(STR(a.h))")
    assert "warning: `__has_include` may seek" in project.build().err


@pytest.mark.parametrize(("module", "name"), [("a_b", "d"), ("a", "b_c")])
def test_a_spec_that_replaces_the_outputs_of_another_is_warned_of(project, module, name):
    project.write("1.comp", kernel())
    project.write("2.comp", kernel("y[i] = 1;"))
    spec = "module: {}\ntargets: [vulkan-spirv]\nexecutables: {{{}: {}.comp}}".format
    project.write("one.yaml", spec("a_b", "c", 1))
    project.write("two.yaml", spec(module, name, 2))
    project.build("one.yaml")
    first = project.files()
    warning = "two.yaml: warning: its outputs replace those of one.yaml"
    assert project.build("two.yaml").err.count(warning) == 1
    assert not project.build("two.yaml").err
    assert "replace those of two.yaml" in project.build("one.yaml").err
    assert project.files().items() >= first.items()
    os.rename("one.yaml", "moved.yaml")
    project.edit("1.comp", "2.0", "3.0")
    assert not project.build("moved.yaml").err
