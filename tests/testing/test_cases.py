"""The key `tests`, what a case is given, and the tools that run tests."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from project import COMMAND, kernel

ROOT = Path(__file__).parents[2]


def test_the_summary_says_what_could_not_run_and_why(project, library, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", "none.json")
    library.checks("def skips(case):\n    case.skip('not today')\n")
    library.spec(
        "{a: checks.py:doubles, b: {case: checks.py:skips, targets: cpu}}",
        targets="{cpu: {backend: llvm-cpu}, far: {backend: llvm-cpu, triple: riscv64-linux-gnu},"
        " vk: {backend: vulkan-spirv},"
        " small: {backend: vulkan-spirv, features: [], unsupported: skip, defines: {D: 1}}}",
    )
    project.edit(
        "a.comp",
        "y[i] *= 2.0;",
        "\n#ifdef D\ny[i] = float(double(x[i]) / 3);\n#endif\ny[i] *= 2.0;",
    )
    for _ in range(2):
        outcome = project.run("test", "-j", "1", "--junit", "junit.xml")
        assert outcome.status == 0, outcome.err
        reasons = dict(re.findall(r"1 skipped: (.*)\n +m/(.*)", outcome.out))
        reasons = {name: reason for reason, name in reasons.items()}
        assert "far needs riscv64" in reasons["a/far"]
        assert re.search("Vulkan.*; install .* lavapipe", reasons["a/vk"])
        assert re.match("the build skipped it: .*Float64", reasons["a/small"])
        assert reasons["b/cpu"] == "not today"
        root = ElementTree.parse(project / "junit.xml").getroot()
        assert [root.get(key) for key in ("tests", "skipped", "failures")] == ["5", "4", "0"]
    assert outcome.out.endswith("1 passed, 4 skipped (1 passed earlier, and did not run again)\n")
    assert "error: --device vulkan: " in library.test("--device", "vulkan", status=1).err


SEES = """
def sees(case):
    print(case.name, case.target, case.axes, case.metadata, case.device.kind, case.seed)
    before, y = run(case, export="a")
    assert (y == 2 * before).all() and case.export.workgroup_size == (64, 1, 1)
    before, y = run(case, specialize={"K": 3.0})
    assert (y == 3 * before).all()

def weighs(case):
    case.load_parameters({"w": np.float32([1, 2])})
    assert list(case.call()) == [5, 10]
"""
LIBRARY = """
executables:
  a: a.comp
  "k_{n}": {source: k.comp, matrix: {n: [é]}, metadata: {op: scale}}
  fill: fill.comp
parameters: {w: {dtype: f32, shape: [2]}}
functions:
  weigh:
    outputs: {y: {dtype: f32, shape: [2]}}
    dispatches:
      - {export: fill, bindings: [w, y], push: {n: 2}, workload: [2]}
      - {export: k_é, bindings: [w, y], push: {n: 2}, workload: [2], specialize: {K: 5.0}}
tests:
  "k*": {case: checks.py:sees, uses: a}
  "*_é": checks.py:doubles
  "w*": checks.py:weighs
"""


def test_what_a_case_is_given(project, library):
    project.write(
        "k.comp", kernel("y[i] *= K;", before="layout(constant_id = 0) const float K = 2;")
    )
    project.write("fill.comp", kernel("y[i] = x[i];"))
    library.checks(SEES)
    saved = b"\xef\xbb\xbf" + (project / "checks.py").read_bytes().replace(b"\n", b"\r\n")
    project.write("checks.py", saved)
    project.spec(LIBRARY, "{cpu: {backend: llvm-cpu, jit: true}}")
    outcome = library.test("--seed", "3")
    assert outcome.statuses == {"k_é/cpu": "passed", "weigh/cpu": "passed"}
    assert outcome.by_name["k_é/cpu"]["printed"] == "k_é cpu {'n': 'é'} {'op': 'scale'} local 3"
    project.edit("a.comp", "2.0", "4.0")
    assert library.test("--seed", "3", status=1).tested == ["k_é/cpu"]


def test_a_tuned_name_is_tested_as_its_winner(project, library):
    library.spec(
        "{best: checks.py:doubles}", 'tune: {best: {among: "[ab]", case: checks.py:doubles}}'
    )
    assert library.test().tested == ["best/cpu"]
    project.edit("a.comp", "2.0", "4.0")
    assert library.test(status=1).tested == ["best/cpu"]


@pytest.mark.parametrize(
    ("tests", "flags", "expected"),
    [
        ("{aa: checks.py:doubles}", [], "halbuild.yaml:2:9: error: no export matches 'aa'"),
        ('{"a()": checks.py:doubles}', [], "no function matches 'a'"),
        ("{a: check.py:doubles}", [], "did you mean 'checks.py'?"),
        ("{a: checks.py}", [], "expected FILE.py:FUNCTION, found 'checks.py'"),
        ("{a: []}", [], "found nothing"),
        ("{a: {case: checks.py:f, targets: gpu}}", [], "no target matches 'gpu'"),
        ("{a: {case: checks.py:f, uses: c}}", [], "`uses` names no export 'c'"),
        ("{a: {case: checks.py:f, timeout: 0}}", [], "`timeout` must be at least 1"),
        ("{}", [], "the spec has no tests"),
        ("{a: checks.py:doubles}", ["--filter", "b"], "no test is selected"),
        ("{a: checks.py:doubles}", ["--device", "cuda"], "no target runs on --device cuda"),
        ("{a: checks.py:doubles}", ["--seed", "-1"], "expected a whole number"),
        ("{a: checks.py:doubles}", ["--compile-to", "link"], "stops after link"),
    ],
)
def test_a_mistake_in_the_spec_or_the_flags_is_refused(
    project, library, tests, flags, expected, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("HALBUILD_CACHE", str(tmp_path_factory.getbasetemp() / "refusals"))
    library.spec(tests)
    outcome = project.run("test", "-j", "1", *flags)
    assert outcome.status == 2 and expected in outcome.err


def test_a_pattern_may_be_for_exports_that_other_options_give(project, library):
    library.spec('{a: checks.py:doubles, "b*": checks.py:doubles}', 'options: {all: "no"}')
    project.edit("halbuild.yaml", "b.comp", '{source: b.comp, exclude: {all: "no"}}')
    assert library.test().tested == ["a/cpu"]
    assert library.test("--set", "all=yes").tested == ["b/cpu"]


def test_a_test_is_a_doit_target(project, library):
    def doit(*words, status=0):
        outcome = project.shell(sys.executable, "-m", "doit", *words)
        assert outcome.status == status and "Traceback" not in outcome.err, outcome.err
        return re.findall(r"\.  (test:.*)", outcome.out)

    project.write("dodo.py", "import halbuild\ntask_kernels = halbuild.doit_tasks(jobs=1)\n")
    assert doit("test:m/a/cpu") == ["test:m/a/cpu"]
    assert library.test().tested == ["b/cpu"]
    project.edit("b.comp", "0.0 *", "0.5 *")
    assert doit("test:m/*", status=1) == ["test:m/b/cpu"]
    project.edit("b.comp", "0.5 *", "0.0 * 0.5 * x[0] *")
    assert doit("test:m") == ["test:m/b/cpu"]
    project.edit("dodo.py", "jobs=1", "jobs=1, detail='package'")
    assert doit("test:m") == []
    library.spec("{}")
    assert "'m' has no tests" in project.shell(sys.executable, "-m", "doit", "test:m").err


@pytest.mark.parametrize("seconds", [0, 1], ids=["closed at exit", "closed when idle"])
def test_doit_ends_cleanly_after_the_cache_has_lost_a_verdict(project, library, seconds):
    project.write(
        "dodo.py",
        "import halbuild\ntask_kernels = halbuild.doit_tasks(test=True, jobs=1)\n"
        f"def task_after(): return dict(actions=['sleep {seconds}'], task_dep=['kernels'])",
    )
    library.test()
    shutil.rmtree("../cache")
    (project / "a.comp").touch()
    outcome = project.shell(sys.executable, "-m", "doit")
    assert (outcome.status, outcome.err) == (0, "")
    assert library.test().statuses == {"a/cpu": "passed", "b/cpu": "passed"}


def test_pytest_collects_the_same_tests_and_shares_their_results(project, library):
    def run(*words):
        plug_in = "-p", "halbuild.pytest_plugin", "--halbuild=-j 1"
        return project.shell(sys.executable, "-m", "pytest", "-v", *plug_in, *words)

    project.write("pipelines/ci.yaml", "tests: [unit]\n")
    project.edit("b.comp", "0.0 *", "0.5 *")
    project.write("c.comp", "broken")
    project.edit("halbuild.yaml", "b: b.comp", "b: b.comp, c: c.comp")
    outcome = run()
    assert re.findall(r"(?m)^halbuild.yaml::(\S+) (\w+)", outcome.out) == [
        *(("build", "FAILED"), ("a[cpu]", "PASSED"), ("b[cpu]", "FAILED")),
        ("c[cpu]", "FAILED"),
    ]
    assert "worst element" in outcome.out and "to repeat it: halbuild test" in outcome.out
    project.edit("halbuild.yaml", ", c: c.comp", "")
    project.edit("reference.py", "2", "2.0")
    assert run("halbuild.yaml::a[cpu]").status == 0
    assert library.test(status=1).tested == ["b/cpu"]


def test_watch_tests_what_was_edited(project, library):
    command = [*COMMAND, "watch", "--test", "-j", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            totals = (line for line in watch.stdout if line.startswith("tests:"))
            assert next(totals) == "tests: 2 passed\n"
            project.edit("b.comp", "0.0 *", "0.5 *")
            assert next(totals).startswith("tests: 1 failed, 1 passed (1 passed earlier")
            project.edit("checks.py", "GAIN * before", "GAIN * before, atol=1")
            assert next(totals) == "tests: 2 passed\n"
        finally:
            watch.terminate()


def test_the_manuals_example_passes_and_fails_as_shown(project):
    text = (ROOT / "docs/how-to/testing.md").read_text()
    for block in re.findall(r"(?ms)^```(?:yaml|python|glsl)\n((?:#|//) \S+\n.*?)^```", text):
        project.write(block.split()[1], block)
    assert project.run("test", "-j", "1").status == 0
    project.edit("scale.comp", "i < n", "i < n - 1")
    outcome = project.run("test", "-j", "1", "--filter", "scale_3/cpu")
    shown = text.partition("## When a test fails")[2].split("```")[1].split("\n")[1:]
    lines = [line.partition(" (")[0] for line in shown if line.strip() != "..."]
    assert [line for line in lines if line not in outcome.err + outcome.out] == []


@pytest.mark.gpu
def test_a_fault_on_cuda_costs_one_test(project, library, cuda):
    project.write("wild.comp", kernel("y[i + 0x30000000u] = 1.0;"))
    library.spec(targets="{sm80: {backend: cuda, arch: sm_80}}")
    project.edit("halbuild.yaml", "b: b.comp", "wild: wild.comp, b: b.comp")
    expected = {"a/sm80": "passed", "wild/sm80": "failed", "b/sm80": "passed"}
    assert library.test(status=1).statuses == expected
