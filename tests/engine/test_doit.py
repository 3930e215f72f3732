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


@pytest.mark.parametrize("words", [[], ["kernels"], ["package:m"], ["translate:*"]])
def test_without_processes_variants_are_built_in_the_order_of_the_spec(project, doit, words):
    project.write("dodo.py", "import halbuild\ntask_kernels = halbuild.doit_tasks()")
    project.spec('executables: {"k{n}": {source: b.comp, defines: {N: "{n}"}, matrix: {n: 1..6}}}')
    stages = "materialize", "configure", "translate"
    expected = [f"{stage}:m/k{n}/vk" for n in range(1, 7) for stage in stages]
    assert doit("--always-execute", *words).executed[:18] == expected


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
@pytest.mark.parametrize("detail", ["task", "package"])
def test_the_processes_of_doit_need_not_be_forks(project, doit, method, detail):
    project.write(
        "dodo.py",
        f"import multiprocessing, halbuild\nmultiprocessing.set_start_method({method!r})\n"
        f"task_kernels = halbuild.doit_tasks({detail=})",
    )
    project.write("gain.glsl", "#define GAIN 2.0\n")
    assert "package:m" in doit("-n", "2").executed
    assert project.build().did_nothing


SLOW_START = """
import os, sys, threading, time

def import_slowly(event, _, first=threading.Lock()):
    is_import = event == "exec" and threading.current_thread() is not threading.main_thread()
    if is_import and first.acquire(blocking=False):
        time.sleep(1)

sys.addaudithook(import_slowly)
os.register_at_fork(after_in_parent=lambda: time.sleep(0.3))
"""


@pytest.mark.parametrize("detail", ["task", "package"])
def test_doit_forks_no_process_in_the_middle_of_an_import(project, doit, detail):
    """Such a process would wait for ever for the lock of the module that was being imported."""
    project.write("other.yaml", (project / "halbuild.yaml").read_text())
    project.edit("other.yaml", "module: m", "module: n")
    project.write("gain.glsl", "#define GAIN 2.0\n")
    project.write("dodo.py", SLOW_START + DODO.replace('task_dep=["header"]', f"{detail=}"))
    assert {"package:m", "package:n"} <= set(doit("-n", "3", "kernels").executed)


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


def test_every_task_that_follows_the_buckets_can_be_named(project, doit):
    project.write("k.comp", kernel())
    project.write("list.j2", "{{ exports | length }}")
    project.spec(
        """
        embed: c
        render: {list.txt: list.j2}
        executables: {k: k.comp}
        functions:
          f:
            inputs: {x: {dtype: f32, shape: [n]}}
            outputs: {y: {dtype: f32, shape: [n]}}
            dispatches: [{export: k, bindings: [x, y], push: {n: n}, workload: [n]}]
        """,
        "{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu, jit: true, formats: [static]}}",
    )
    tasks = project.build("-o", "elsewhere").ran
    assert {"retain", "render", "host", "combine"} <= {task.partition(":")[0] for task in tasks}
    assert set(tasks) <= set(doit(*tasks).executed)


def test_doit_lists_the_group_with_a_description(doit):
    assert re.search(r"kernels +Build the compute kernels", doit("list").out)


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


@pytest.mark.parametrize("detail", ["task", "package"])
def test_a_users_task_after_a_package_sees_no_file_of_a_removed_variant(project, doit, detail):
    project.edit("dodo.py", 'task_dep=["header"]', f'task_dep=["header"], detail="{detail}"')
    project.edit("dodo.py", '"shipping"', '__import__("os").listdir("build/binaries")')
    project.write("other.yaml", "targets: [vulkan-spirv]\nexecutables: {c: b.comp}")
    assert "m_a_vk.spv" in doit("package").out
    project.edit("halbuild.yaml", "a: a.comp", "renamed: a.comp")
    project.edit("other.yaml", "c:", "d:")
    listed = doit("package").out
    assert "m_renamed_vk.spv" in listed and "m_a_vk.spv" not in listed


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_two_calls_of_doit_tasks_share_a_folder_without_waiting(project, doit, flags):
    project.write("other.yml", "targets: [vulkan-spirv]\nexecutables: {c: b.comp, d: b.comp}")
    project.write("dodo.py", f'{DODO}\ntask_others = halbuild.doit_tasks("other.yml")')
    outcome = doit(*flags)
    assert {"package:m", "package:other"} < set(outcome.executed)
    assert "waiting" not in outcome.err
    assert doit(*flags).executed == []


def test_the_dump_of_a_link_task_can_be_named_as_that_of_a_variant_can(project, doit):
    project.edit("dodo.py", 'task_dep=["header"]', 'task_dep=["header"], dump_intermediates=True')
    for task in "dump:m/a/vk/configure", "dump:m/m_linked_spirv/vk/link":
        assert doit(task).executed[-1] == task


def test_ctrl_c_while_doit_takes_up_a_new_plan_leaves_nothing_stale(project, doit):
    doit()
    project.edit("halbuild.yaml", "optimize: size", "optimize: none")
    interrupt = """
from halbuild.engine.graph import TaskGraph
update = TaskGraph.update
def interrupted(graph):
    if os.path.exists("header-ran"):
        raise KeyboardInterrupt
    update(graph)
TaskGraph.update = interrupted
def task_header():
    return {"actions": ["touch header-ran"]}
"""
    project.write("dodo.py", f"import os\n{DODO}{interrupt}")
    assert "KeyboardInterrupt" in project.shell(sys.executable, "-m", "doit").err
    assert project.build("--verify").stage("translate") == ["b=1*%/vk"]


@pytest.mark.parametrize("detail", ["task", "package"])
def test_a_mistake_in_one_modules_function_fails_no_other_module(project, doit, detail):
    project.edit("dodo.py", 'task_dep=["header"]', f'task_dep=["header"], detail="{detail}"')
    dispatch = "{export: c, workload: [4], bindings: [y]}"
    function = f"{{outputs: {{y: {{dtype: f32, shape: [4]}}}}, dispatches: [{dispatch}]}}"
    spec = f"targets: [vulkan-spirv]\nexecutables: {{c: b.comp}}\nfunctions: {{f: {function}}}"
    project.write("bad.yaml", spec)
    for gain in "3.0", "4.0":
        project.write("gain.in", f"#define GAIN {gain}\n")
        outcome = doit("--continue", status=2)
        assert "takes 2 bindings" in outcome.out + outcome.err
        assert "package" in outcome.executed
    doit("package:m")


def test_a_users_subtask_may_be_named_after_a_stage_and_a_module(project, doit):
    project.write("dodo.py", f"{DODO}\ndef task_pack(): yield {{'name': 'm', 'actions': ['true']}}")
    assert doit("pack:m").executed == ["pack:m"]
