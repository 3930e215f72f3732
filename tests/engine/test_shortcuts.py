"""What a build takes on trust from the last one, and when it must not."""

import os
import time

import numpy as np
import pytest
from project import kernel

import halbuild
from halbuild.engine.events import Listener
from halbuild.model.tool import Identity
from halbuild.toolchain.tools import CondaTool

MANY = '  "k{n}": {source: k.comp, defines: {N: "{n}"}, matrix: {n: 1..8}}\n'
ONE_MORE = "executables:\n  added: other.comp\n"


@pytest.fixture
def built(project):
    project.write("gain.glsl", "const float GAIN = 2.0;\n")
    project.write("k.comp", kernel("y[i] *= GAIN + N;", before='#include "gain.glsl"'))
    project.write("other.comp", kernel())
    project.spec(
        f"executables:\n{MANY}  last: other.comp", "{vk: {backend: vulkan-spirv, features: []}}"
    )
    settled_build(project)
    return project


def settled_build(project, *flags):
    time.sleep(0.03)  # a file that was only just written cannot vouch for itself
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


def test_an_executable_above_the_others_moves_their_lines_and_nothing_else(built):
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    assert looked_at() == {"added"}
    built.edit("halbuild.yaml", "1..8", "2..9")
    assert looked_at() == {"k9"}
    assert "binaries/m_k1_vk.spv" not in built.files()
    assert built.build("--verify").did_nothing


def test_a_trusted_task_still_follows_its_files(built):
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    settled_build(built)
    built.edit("gain.glsl", "2.0", "3.0")
    os.unlink("build/binaries/m_last_vk.spv")
    assert looked_at() == {f"k{n}" for n in range(1, 9)}
    assert built.build("--verify").did_nothing


def test_a_trusted_task_has_its_new_line(built):
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    settled_build(built)
    built.edit("k.comp", "GAIN + N", "float(double(x[i]) * N)")  # which the target cannot do
    assert "halbuild.yaml:3:" in built.error()


def test_a_file_that_no_task_reads_any_more_is_forgotten(built):
    built.edit("halbuild.yaml", MANY, "")
    settled_build(built, "--depfile", "read.d")
    read = (built / "read.d").read_text()
    assert "other.comp" in read and "gain.glsl" not in read


def test_so_is_one_that_changed_as_its_last_reader_let_it_go(built):
    built.edit("gain.glsl", "2.0", "3.0")
    built.write("k.comp", kernel())
    settled_build(built)
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    assert looked_at() == {"added"}


def test_so_is_a_generator_that_no_task_runs_any_more(built):
    built.write("copy.sh", '#!/bin/sh\ncat "$1"\n')
    os.chmod("copy.sh", 0o755)
    generated = "  made: {source: other.comp, generate: [./copy.sh, '{source}']}\n"
    for old, new in (MANY, MANY + generated), (generated, ""):
        built.edit("halbuild.yaml", old, new)
        settled_build(built, "--depfile", "read.d")
        assert ("copy.sh" in (built / "read.d").read_text()) == bool(new)


def test_a_file_that_a_task_stopped_making_in_a_build_that_failed(project):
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
    settled_build(project, "a.yaml", "b.yaml")
    assert "binaries/a_constants_1.bin" in project.files()
    np.save("a1.npy", np.ones(4, np.float32))
    good = (project / "b1.npy").read_bytes()
    project.write("b1.npy", b"damaged")
    project.error("a.yaml", "b.yaml", "-k")
    project.write("b1.npy", good)
    project.build("a.yaml", "b.yaml")
    assert "binaries/a_constants_1.bin" not in project.files()


def test_nothing_is_trusted_with_another_tool_whose_old_files_still_stand(built, monkeypatch):
    monkeypatch.setattr(CondaTool, "identity", lambda tool: Identity(version="another"))
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    assert len(built.build().stage("translate")) == 9  # `added` and `last` are the same


def test_nothing_is_trusted_once_the_state_is_lost(built):
    built.edit("halbuild.yaml", "module: m", "module: m\nlink: false")
    settled_build(built)
    os.unlink("build/.halbuild/state.db")
    built.edit("halbuild.yaml", "executables:\n", ONE_MORE)
    settled_build(built)
    built.run("clean")
    assert built.files() == {}


@pytest.mark.parametrize("flags", [[], ["--only", "k1"], ["-o", "elsewhere"], ["--output=out"]])
def test_the_same_words_again_get_the_same_answer(built, flags):
    built.run("build", *flags)
    parsed = built.run("build", "-k", *flags)
    assert parsed.out.endswith(": up to date\n")
    assert built.run("build", "-k", *flags) == parsed


def test_the_same_words_can_come_to_mean_more_specs(built):
    built.write("pipelines/a.yaml", "targets: [vulkan-spirv]\nexecutables: {a: ../other.comp}\n")
    os.unlink("halbuild.yaml")
    settled_build(built)
    built.write("pipelines/b.yaml", (built / "pipelines/a.yaml").read_bytes())
    assert "package:b" in built.build().ran


def test_the_same_words_without_their_spec_fail_as_any_would(built):
    os.unlink("halbuild.yaml")
    assert built.build(status=2).ok is False


def test_the_same_words_name_the_package_that_another_build_has_renamed(built):
    assert built.run("build").out == "build/m.halpkg: up to date\n"
    built.edit("halbuild.yaml", "module: m", "module: m2")
    looked_at()
    assert built.run("build").out == "build/m2.halpkg: up to date\n"


def test_the_same_words_again_do_all_that_they_ask(built):
    for _ in range(2):
        built.build("--stamp", "done")
        os.unlink("done")
        assert "verified" in built.run("build", "--verify").out
