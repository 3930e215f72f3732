"""Which tests run again."""

import json
import shutil

import numpy as np
import pytest
from project import kernel

import halbuild

BOTH = ["a/cpu", "b/cpu"]
WITH_VULKAN = "{cpu: {backend: llvm-cpu}, vk: {backend: vulkan-spirv}}"


@pytest.mark.new_workers  # The first case in a process imports much of NumPy.
def test_a_new_file_beside_the_script_runs_nothing(project, library):
    library.test()
    project.write("notes.txt", "")
    assert library.test().did_nothing


def test_only_the_tests_of_what_changed_run_again(project, library):
    assert library.test().tested == BOTH
    assert len(project.buckets()) == 1
    again = library.test()
    assert again.did_nothing and again.statuses == dict.fromkeys(BOTH, "passed")

    project.edit("a.comp", "*= 2.0", "= abs(y[i]) * 2.0")
    explained = project.run("explain", "--test", "--json")
    assert [task for task in explained.stale if task.startswith("test:")] == ["test:m/a/cpu"]
    assert library.test().tested == ["a/cpu"]
    project.edit("a.comp", "void main", "// a comment\nvoid main")
    assert library.test().tested == []

    project.write("c.comp", kernel("y[i] = 2.0 * y[i] + 0.0 * x[0];"))
    project.edit("halbuild.yaml", "a: a.comp", "a: a.comp, _first: c.comp")
    assert library.test().tested == ["_first/cpu"]
    assert library.test("--no-link").tested == []

    project.edit("reference.py", "2", "2.0")
    assert "reference.py changed" in project.run("explain", "--test").out
    assert library.test().tested == ["_first/cpu", *BOTH]
    assert library.test("--seed", "1").tested == ["_first/cpu", *BOTH]


def test_a_file_that_a_case_opens_is_an_input_of_that_test_alone(project, library):
    library.checks("def reads(case):\n    assert open(f'{case.name}.txt').read() == 'good'\n")
    library.spec('{"*": checks.py:reads}')
    project.write("a.txt", "good")
    assert library.test(status=1).statuses == {"a/cpu": "passed", "b/cpu": "failed"}
    project.write("b.txt", "good")
    assert library.test().tested == ["b/cpu"]
    project.write("a.txt", "bad")
    assert library.test(status=1).tested == ["a/cpu"]


def test_a_failure_runs_again_every_time(project, library):
    project.edit("b.comp", "0.0 *", "0.5 *")
    assert library.test(status=1).tested == BOTH
    assert library.test(status=1).tested == ["b/cpu"]
    assert library.test("-o", "other", status=1).tested == ["b/cpu"]


def test_a_plain_build_runs_no_test_needs_no_script_and_forgets_no_result(project, library):
    library.test("--no-cache")
    (project / "checks.py").rename(project / "away")
    assert project.build("--no-cache").did_nothing
    (project / "away").rename(project / "checks.py")
    assert library.test("--no-cache", "--filter", "a").statuses == {"a/cpu": "passed"}
    assert library.test("--no-cache").tested == []


def test_a_lost_cache_costs_no_verdict(project, library, tmp_path):
    library.test()
    shutil.rmtree(tmp_path / "cache")
    project.edit("reference.py", "2", "2.0")
    assert library.test().statuses == dict.fromkeys(BOTH, "passed")


def test_another_device_runs_only_its_own_tests(project, library, with_lavapipe, monkeypatch):
    library.spec(targets=WITH_VULKAN)
    flags = "--device", "vulkan:llvmpipe"
    assert set(library.test(*flags).statuses.values()) == {"passed"}
    monkeypatch.setenv("VK_SOMETHING_ELSE", "1")
    same = library.test(*flags)
    assert "device:m/vulkan" in same.ran and same.tested == []
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "128")  # lavapipe then has another name.
    assert library.test(*flags).tested == ["a/vk", "b/vk"]


def test_installing_a_driver_runs_the_tests_that_were_skipped(
    project, library, vulkan_environment, monkeypatch
):
    monkeypatch.setenv("LD_LIBRARY_PATH", vulkan_environment["LD_LIBRARY_PATH"])
    monkeypatch.setenv("VK_DRIVER_FILES", str(project / "driver.json"))
    library.spec(targets="{vk: {backend: vulkan-spirv}}")
    assert "no working Vulkan driver" in library.test().by_name["a/vk"]["reason"]
    assert library.test().did_nothing
    with open(manifest := vulkan_environment["VK_ADD_DRIVER_FILES"]) as file:
        driver = json.load(file)
    folder = manifest.rpartition("/")[0]
    driver["ICD"]["library_path"] = str(project / folder / driver["ICD"]["library_path"])
    project.write("driver.json", json.dumps(driver))
    assert library.test().statuses == {"a/vk": "passed", "b/vk": "passed"}


FUNCTION = """
constants: {bias: bias.npy}
functions:
  a:
    inputs: {x: {dtype: f32, shape: [n]}}
    outputs: {y: {dtype: f32, shape: [n], zeroed: true}}
    dispatches:
      - {export: add, bindings: [x, y], push: {n: n}, workload: [n]}
      - {export: add, bindings: [bias, y], push: {n: n}, workload: [n]}
      - {export: a, bindings: [x, y], push: {n: n}, workload: [n]}
"""


def test_a_function_is_tested_again_for_its_own_kernels_and_constants(project, library):
    np.save(project / "bias.npy", np.float32([1, 2, 3]))
    project.write("add.comp", kernel("y[i] += x[i];"))
    library.checks("def calls(case):\n    assert list(case.call(np.ones(3, 'f4'))) == [4, 6, 8]\n")
    library.spec('{"a()": checks.py:calls, a: checks.py:doubles}', FUNCTION)
    project.edit("halbuild.yaml", "a: a.comp", "a: a.comp, add: add.comp")
    assert library.test().statuses == {"a/cpu": "passed", "a()/cpu": "passed"}
    project.edit("b.comp", "0.0 *", "1.0 *")
    project.edit("halbuild.yaml", "b: b.comp", "_b: b.comp")  # Every ordinal moves.
    assert library.test().tested == []
    project.edit("add.comp", "+= x[i]", "+= abs(x[i])")
    assert library.test().tested == ["a()/cpu"]
    np.save(project / "bias.npy", np.float32([1, 2, 4]))
    assert library.test(status=1).failed == ["test:m/a()/cpu"]


def test_tests_are_nodes_of_the_graph(library):
    assert not any(task.startswith("test:") for task in halbuild.graph())
    graph = halbuild.graph(test=True)
    needs = {"device:m/local", "translate:m/a/cpu", "serialize:m/m_linked_cpu/cpu"}
    assert set(graph.predecessors("test:m/a/cpu")) == needs
    assert [test.status for test in halbuild.build(test=True, jobs=1).tests] == ["passed"] * 2
