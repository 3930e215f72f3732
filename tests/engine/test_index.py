"""Which tasks a build looks at, given the index that the last build left."""

import os
import sqlite3
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from project import kernel

import halbuild
from halbuild.engine.events import Listener
from halbuild.engine.folder import BuildFolder
from halbuild.engine.stamps import StampFile
from halbuild.model.tool import Identity
from halbuild.options import resolve
from halbuild.session import Session
from halbuild.toolchain.tools import CondaTool

MANY = '  "k{n}": {source: k.comp, defines: {N: "{n}"}, matrix: {n: 1..8}}\n'
CPU = "{cpu: {backend: llvm-cpu}}"
ONE_MORE = "executables:\n  added: other.comp\n"


@pytest.fixture
def built(project):
    project.write("gain.glsl", "const float GAIN = 2.0;\n")
    project.write("k.comp", kernel("y[i] *= GAIN + N;", before='#include "gain.glsl"'))
    project.write("other.comp", kernel())
    project.spec(
        f"executables:\n{MANY}  last: other.comp", "{vk: {backend: vulkan-spirv, features: []}}"
    )
    aged_build(project)
    return project


def aged_build(project, *flags):
    time.sleep(0.03)  # The stamp of a file that was only just written is not trusted.
    return project.build(*flags)


def looked_at():
    """The executables whose tasks a build looks at."""
    found = set()

    class Watcher(Listener):
        def ended(self, action, ending, diagnostics):
            if action.id.startswith(("materialize:", "configure:", "translate:")):
                found.add(action.id.split("/")[1])

    time.sleep(0.03)
    halbuild.build(listener=Watcher())
    return found


def test_a_spec_edit_looks_only_at_the_executables_that_it_changes(built):
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    assert looked_at() == {"added"}
    built.edit("halbuild.yaml", "1..8", "2..9")
    assert looked_at() == {"k9"}
    assert "binaries/m_k1_vk.spv" not in built.files()
    assert built.build("--verify").did_nothing


def test_a_comment_in_a_header_looks_at_no_task(built):
    built.edit("gain.glsl", "const", "/* A new\n   comment. */\n\n    const")
    assert looked_at() == set()
    assert built.build("--verify").did_nothing


@pytest.mark.parametrize(
    ("level", "gain"), [("2", "sin(gl_LocalInvocationID.x)"), ("1", "float(__LINE__)")]
)
def test_a_comment_counts_where_the_code_depends_on_its_lines(built, level, gain):
    built.write("gain.glsl", f"float gain() {{ return {gain}; }}\n#define GAIN gain()\n")
    aged_build(built, "--debug-level", level)
    before = built.binary("k1")
    built.edit("gain.glsl", "float gain", "// A new line.\nfloat gain")
    built.build("--debug-level", level, "--verify")
    assert built.binary("k1") != before


def test_a_task_that_a_new_plan_kept_still_follows_its_files(built):
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    aged_build(built)
    built.edit("gain.glsl", "2.0", "3.0")
    os.unlink("build/binaries/m_last_vk.spv")
    assert looked_at() == {f"k{n}" for n in range(1, 9)}
    assert built.build("--verify").did_nothing


def test_a_task_that_a_new_plan_kept_reports_errors_at_its_new_line(built):
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    aged_build(built)
    built.edit("k.comp", "GAIN + N", "float(double(x[i]) * N)")  # which the target cannot do
    assert "halbuild.yaml:3:" in built.error()


def test_a_file_that_no_task_reads_any_more_is_forgotten(built):
    built.edit("halbuild.yaml", MANY, "")
    aged_build(built, "--depfile", "read.d")
    read = (built / "read.d").read_text()
    assert "other.comp" in read and "gain.glsl" not in read


def test_a_header_that_is_edited_as_its_last_include_goes_is_forgotten(built):
    built.edit("gain.glsl", "2.0", "3.0")
    built.write("k.comp", kernel())
    aged_build(built)
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    assert looked_at() == {"added"}


def test_a_generator_that_no_task_runs_any_more_is_forgotten(built):
    built.write("copy.sh", '#!/bin/sh\ncat "$1"\n')
    os.chmod("copy.sh", 0o755)
    generated = "  made: {source: other.comp, generate: [./copy.sh, '{source}']}\n"
    for old, new in (MANY, MANY + generated), (generated, ""):
        built.edit("halbuild.yaml", old, new)
        aged_build(built, "--depfile", "read.d")
        assert ("copy.sh" in (built / "read.d").read_text()) == bool(new)


def test_an_output_that_was_dropped_in_a_failed_build_is_removed_by_the_next(project):
    project.write("k.comp", kernel())
    for name in "ab":
        project.write(
            f"{name}.yaml",
            f"""
            targets: [vulkan-spirv]
            executables: {{k: k.comp}}
            max_pool_bytes: 1024
            constants: {{one: {name}1.npy, two: {name}2.npy}}
            functions:
              f:
                outputs: {{y: {{dtype: f32, shape: [4]}}}}
                dispatches:
                  - {{export: k, workload: [4], bindings: [one, y], push: {{n: 4}}}}
                  - {{export: k, workload: [4], bindings: [two, y], push: {{n: 4}}}}
            """,
        )
        for number in 1, 2:
            np.save(f"{name}{number}.npy", np.full(180, number, np.float32))
    aged_build(project, "a.yaml", "b.yaml")
    assert "binaries/a_constants_1.bin" in project.files()
    np.save("a1.npy", np.ones(4, np.float32))
    good = (project / "b1.npy").read_bytes()
    project.write("b1.npy", b"damaged")
    project.error("a.yaml", "b.yaml", "-k")
    project.write("b1.npy", good)
    project.build("a.yaml", "b.yaml")
    assert "binaries/a_constants_1.bin" not in project.files()


def test_another_tool_version_rebuilds_though_no_file_of_the_tool_changed(built, monkeypatch):
    monkeypatch.setattr(CondaTool, "identity", lambda tool: Identity(version="another"))
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    assert len(built.build().stage("translate")) == 9  # `added` and `last` are the same


def test_after_the_state_is_lost_a_build_knows_all_its_outputs_again(built):
    built.edit("halbuild.yaml", "module: m", "module: m\nlink: false")
    aged_build(built)
    os.unlink("build/.halbuild/state.db")
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    aged_build(built)
    built.run("clean")
    assert built.files() == {}


@pytest.mark.parametrize("flags", [[], ["--only", "k1"], ["-o", "elsewhere"], ["--output=out"]])
def test_a_repeated_command_prints_the_same(built, flags):
    built.run("build", *flags)
    parsed = built.run("build", "-k", *flags)
    assert parsed.out.endswith(": up to date\n")
    assert built.run("build", "-k", *flags) == parsed


def test_a_repeated_command_finds_a_new_spec(built):
    built.write("pipelines/a.yaml", "targets: [vulkan-spirv]\nexecutables: {a: ../other.comp}\n")
    os.unlink("halbuild.yaml")
    aged_build(built)
    built.write("pipelines/b.yaml", (built / "pipelines/a.yaml").read_bytes())
    assert "package:b" in built.build().ran


def test_a_repeated_command_fails_once_its_spec_is_gone(built):
    os.unlink("halbuild.yaml")
    assert built.build(status=2).ok is False


def test_a_repeated_command_names_the_package_that_another_build_renamed(built):
    assert built.run("build").out == "build/m.halpkg: up to date\n"
    built.edit("halbuild.yaml", "module: m", "module: m2")
    looked_at()
    assert built.run("build").out == "build/m2.halpkg: up to date\n"


def test_a_repeated_command_still_writes_its_stamp_and_verifies(built):
    for _ in range(2):
        built.build("--stamp", "done")
        os.unlink("done")
        assert "verified" in built.run("build", "--verify").out


@pytest.mark.parametrize(
    ("header", "mended"),
    [('#include "new.h"', "inc/new.h"), ("#error no", "own.h"), ("#define BAD", "own.h")],
)
def test_after_c_fails_to_preprocess_watch_follows_the_file_that_mends_it(project, header, mended):
    text = "#ifdef BAD\n#error bad\n#endif\nHALBUILD_KERNEL(k) {}"
    project.write("k.c", f'#include <halbuild/kernel.h>\n#include "own.h"\n{text}')
    project.write("own.h", "")
    (project / "inc").mkdir()
    project.spec("executables: {k: {source: k.c, layout: {}, include_dirs: [inc]}}", CPU)
    request, options = resolve((), {"jobs": 1})
    with Session(options) as session:
        session.build(request, Listener())
        project.write("own.h", header)
        assert session.try_build(request, Listener()).failed
    assert str(project / mended) in session.stamps


def test_a_row_that_rots_under_an_unchanged_stamp_fails_doit_at_most_once(built):
    folder = BuildFolder("build")
    index = StampFile.load(folder)
    with closing(sqlite3.connect(folder.state)) as database, database:
        database.execute("UPDATE actions SET value = x'00'")
    index.save(folder)
    built.edit("gain.glsl", "2.0", "3.0")
    built.write("dodo.py", "import halbuild\ntask_kernels = halbuild.doit_tasks()")
    first, second = (built.shell(sys.executable, "-m", "doit") for _ in range(2))
    assert "build again" in first.out + first.err and "Traceback" not in first.err
    assert second.status == 0
    assert built.build("--verify").did_nothing


def test_a_comment_that_is_continued_after_a_lone_carriage_return_stays_a_comment(built):
    before = built.binary("k1")
    built.write("gain.glsl", b"const float GAIN = 2.0 // \\\r+ 1.0\r;\r")
    built.build()
    assert built.binary("k1") == before
