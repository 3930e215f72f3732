"""`halbuild explain`."""

import json
import sqlite3
from contextlib import closing
from inspect import get_annotations

import numpy as np

from halbuild.insight import causes
from halbuild.model.tool import Identity
from halbuild.plan import (
    bucket_steps,
    c_steps,
    case_steps,
    package_step,
    probes,
    program_steps,
    steps,
)
from halbuild.toolchain.tools import CondaTool, PythonTool


def explained(project, *flags):
    """`(kind, name, change)` -> the tasks that it makes stale itself.

    Then it builds, and holds the explanation against what the build did.
    """
    found = json.loads(project.run("explain", "--json", *flags).out)
    named = {task for c in found["causes"] for task in c["direct"] + c["following"]}
    assert named == {*found["stale"], *found["cached"]}
    built = project.build(*flags)
    direct = {task for cause in found["causes"] for task in cause["direct"]}
    assert direct <= {*built.ran, *built.cached} <= named
    assert project.run("explain", *flags).out == "up to date\n"
    return {(c["kind"], c["name"], c["change"]): c["direct"] for c in found["causes"]}


def both(stage, *names):
    return [f"{stage}:m/{name}/{target}" for name in names for target in ("new", "old")]


def test_explain_neither_builds_nor_makes_a_build_folder(library):
    assert library.run("explain", "--no-cache").out.startswith(
        "not built in this folder yet\n  18 tasks: m/a/new"
    )
    assert not (library / "build").exists()


def test_explain_names_each_changed_file_define_and_output(library):
    library.build()
    library.edit("common.glsl", "1.0", "2.0")
    library.edit("halbuild.yaml", "GAIN: 3.0", "GAIN: 4.0, EXTRA: ''")
    (library / "build/binaries/m_c_old.spv").unlink()
    assert library.run("explain").out.splitlines()[:3] == [
        "common.glsl changed",
        "  4 tasks: m/a/new, m/a/old, m/b/new, m/b/old",
        "  then up to 13 more tasks",
    ]
    assert explained(library) == {
        ("file", "common.glsl", "changed"): both("materialize", "a", "b"),
        ("define", "GAIN", 'changed from "3.0" to "4.0"'): both("materialize", "a"),
        ("define", "EXTRA", 'was set to ""'): both("materialize", "a"),
        ("output", "build/binaries/m_c_old.spv", "is missing"): ["serialize:m/m_linked_spirv/old"],
    }


def test_explain_names_a_changed_option_of_a_task_that_is_stale_anyway(library):
    library.build()
    library.edit("c.comp", "7.0", "8.0")
    library.edit("halbuild.yaml", "performance", "size")
    assert explained(library) == {
        ("file", "c.comp", "changed"): both("materialize", "c"),
        ("option", "optimize", 'changed from "performance" to "size"'): both("translate", "c"),
    }
    assert list(explained(library, "--debug-level", "0")) == [
        ("option", "debug_level", "changed from 1 to 0")
    ]


def test_explain_names_a_change_by_its_key_in_the_spec(library):
    for name in ("gain", "bias"):
        np.save(library / f"{name}.npy", np.ones(4, np.float32))
    library.spec("""
        executables:
          c: {source: c.comp, generate: [cat, "{source}"]}
        constants: {x: gain.npy}
        max_pool_bytes: 8192
        functions:
          f:
            outputs: {y: {dtype: f32, shape: [4]}}
            dispatches: [{export: c, bindings: [x, y], push: {n: 4}, workload: [4]}]
        """)
    library.build()
    for old, new in ("gain", "bias"), ("8192", "4096"), ("[cat,", "[cat, -u,"):
        library.edit("halbuild.yaml", old, new)
    names = {name for _, name, _ in explained(library)}
    assert names == {"the constants", "max_pool_bytes", "generate"}


def test_the_step_fields_that_explain_knows_by_name_exist():
    modules = bucket_steps, c_steps, case_steps, package_step, probes, program_steps, steps
    kinds = [each for module in modules for each in vars(module).values() if isinstance(each, type)]
    known = {name for kind in kinds for name in get_annotations(kind)}
    assert {*causes._PLANNED, *causes._SPEC_KEYS} <= known


def test_explain_names_the_options_that_set_two_merged_targets_apart(library):
    library.edit("halbuild.yaml", "old: {", "old: {env: vulkan1.3, ")
    library.build()
    assert library.variant("a")["targets"] == ["new", "old"]
    library.edit("halbuild.yaml", "old: {env: vulkan1.3, ", "old: {")
    assert [name for _, name, _ in explained(library)] == ["env", "spirv"]


def test_explain_names_a_changed_tool_by_its_version_or_its_file(library, monkeypatch):
    library.write("plug.py", "one")
    plug = Identity(files=(str(library / "plug.py"),))
    monkeypatch.setattr(PythonTool, "identity", lambda _: plug)
    monkeypatch.setattr(CondaTool, "identity", lambda _: Identity("1"))
    library.build("--only", "c")
    monkeypatch.setattr(CondaTool, "identity", lambda _: Identity("2"))
    library.write("plug.py", "two")
    assert explained(library, "--only", "c").keys() == {
        ("tool", "halbuild", "changed: plug.py"),
        ("tool", "shaderc", 'changed from "1" to "2"'),
    }


def test_explain_names_a_header_that_hides_another_and_a_bucket_that_lost_a_member(library):
    (library / "inc").mkdir()
    (library / "common.glsl").rename(library / "inc/common.glsl")
    library.edit("halbuild.yaml", "module: m", "module: m\ninclude_dirs: [inc]")
    library.build()
    library.write("common.glsl", "#define BIAS 9.0\n")
    assert list(explained(library)) == [
        ("file", "common.glsl", "has appeared where an include is looked for")
    ]
    library.edit("halbuild.yaml", "  b: b.comp\n", "")
    assert explained(library) == {
        ("plan", "the members of a bucket", "changed"): both("link", "m_linked_spirv")
    }


def test_explain_says_that_the_results_of_an_undone_edit_are_cached(library):
    library.build()
    library.edit("c.comp", "7.0", "8.0")
    library.build()
    library.edit("c.comp", "8.0", "7.0")
    lines = library.run("explain", "--all").out.splitlines()
    assert lines[:2] == ["c.comp changed", "  materialize:m/c/new (in the cache)"]
    assert lines[-2:] == ["    then package:m", "up to 1 to run, 10 in the cache"]


def test_explain_gives_a_cause_after_an_early_stop_and_after_losing_the_history(library):
    library.build()
    library.edit("c.comp", "7.0", "8.0")
    library.build("--compile-to", "serialize")
    ((cause, tasks),) = explained(library).items()
    assert "stopped short" in cause[2] and tasks == ["package:m"]

    with closing(sqlite3.connect(library / "build/.halbuild/state.db")) as state, state:
        state.execute("UPDATE runs SET value = x'c1'")
    library.edit("halbuild.yaml", "3.0", "4.0")
    ((cause, tasks),) = explained(library).items()
    assert "lost" in cause[2] and set(both("materialize", "a")) <= set(tasks)
