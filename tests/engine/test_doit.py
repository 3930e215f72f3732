"""halbuild's tasks in a user's dodo.py."""

import re
import sys

import pytest
from project import COMMAND, kernel

DODO = """
import shutil
import halbuild

DOIT_CONFIG = {"verbosity": 2, "dep_file": "my.db", "backend": "json"}

task_kernels = halbuild.doit_tasks("*.yaml", task_dep=["header"])

def task_header():
    return {"actions": ["cp gain.in gain.glsl"], "file_dep": ["gain.in"], "targets": ["gain.glsl"]}

def task_package():
    def ship():
        print("shipping")
        shutil.copy("build/m.halpkg", "shipped")
    return {"actions": [ship], "file_dep": ["build/m.halpkg"], "targets": ["shipped"]}
"""


@pytest.fixture
def doit(project):
    project.write("dodo.py", DODO)
    project.write("gain.in", "#define GAIN 2.0\n")
    project.write("a.comp", kernel("y[i] *= GAIN;", before='#include "gain.glsl"'))
    project.write("b.comp", kernel())
    project.spec('executables: {a: a.comp, "b=1*%": {source: b.comp, optimize: size}}')

    def run(*words, status=0):
        outcome = project.shell(sys.executable, "-m", "doit", *words)
        assert outcome.status == status, outcome.out + outcome.err
        assert "Traceback" not in outcome.err
        outcome.executed = re.findall(r"\.  (.*)", outcome.out)  # a task may print in mid-line
        return outcome

    return run


@pytest.mark.parametrize("flags", [[], ["-n", "2"], ["-n", "2", "-P", "thread"]])
def test_a_users_task_gets_the_package_and_only_stale_tasks_run(project, doit, flags):
    assert "shipping" in doit(*flags).out
    assert (project / "shipped").read_bytes() == (project / "build/m.halpkg").read_bytes()
    assert (project / "my.db").read_text().startswith("{")
    assert doit(*flags).executed == []
    assert project.build().did_nothing
    project.edit("gain.in", "2.0", "3.0")
    stages = [f"{stage}:m/a/vk" for stage in ("materialize", "configure", "translate")]
    stages += [f"{stage}:m/m_linked_spirv/vk" for stage in ("link", "serialize")]
    assert doit(*flags).executed == ["header", *stages, "package:m", "package"]
    project.edit("gain.in", "#", "// a comment\n#")
    assert doit(*flags).executed == ["header"]


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_with_package_detail_each_package_is_one_task(project, doit, flags):
    project.edit("dodo.py", 'task_dep=["header"]', 'task_dep=["header"], detail="package"')
    assert doit(*flags).executed == ["header", "package:m", "package"]
    assert project.shell(*COMMAND, "build", "--json", "--verify").did_nothing
    assert doit(*flags).executed == []
    project.edit("gain.in", "2.0", "3.0")
    assert doit(*flags).executed == ["header", "package:m", "package"]
    assert (project / "shipped").read_bytes() == (project / "build/m.halpkg").read_bytes()
    project.edit("b.comp", "2.0", "oops")
    failed = doit(*flags, status=1)
    assert "b.comp:10:11: error: 'oops'" in failed.out + failed.err
    doit("clean")
    assert not (project / "build").exists()


def test_a_link_task_can_be_named_before_its_bucket_is_known(project, doit):
    assert doit("link:m/m_linked_spirv/vk").executed[-1] == "link:m/m_linked_spirv/vk"
    assert project.build().ran == ["serialize:m/m_linked_spirv/vk", "package:m"]
    assert "link:m/nowhere/vk" in doit("link:m/nowhere/vk", status=3).err


def test_doit_sees_what_the_command_built(project, doit):
    doit("header")
    project.build()
    assert doit("kernels").executed == []


def test_list_and_clean_work_on_a_fresh_tree_and_on_a_built_one(project, doit):
    assert [line.split()[0] for line in doit("list").out.splitlines()] == [
        "header",
        "kernels",
        "package",
    ]
    listed = doit("list", "--all").out
    assert {"translate:m/a/vk", "translate:m/b%3D1%2A%25/vk", "package:m"} < set(listed.split())
    doit("clean")
    assert not (project / "build").exists()
    doit()
    assert doit("list", "--all").out == listed
    doit("clean", "--dry-run")
    assert "m.halpkg" in project.files()
    doit("clean")
    assert not (project / "build").exists()
    assert (project / "shipped").exists()


def test_one_named_task_runs_with_what_it_needs(project, doit):
    assert doit("configure:m/a/vk").executed == ["header", "materialize:m/a/vk", "configure:m/a/vk"]
    assert project.build().stage("materialize") == ["b=1*%/vk"]


def test_mistakes_are_clean_messages(project, doit):
    project.edit("b.comp", "2.0", "oops")
    assert "b.comp:10:11: error: 'oops'" in doit(status=1).out + doit(status=1).err
    project.edit("halbuild.yaml", "optimize", "optimise")
    assert "did you mean 'optimize'?" in doit(status=3).err
