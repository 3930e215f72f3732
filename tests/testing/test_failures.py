"""What a failure costs, and what it shows."""

import re
import shlex
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from project import kernel

from halbuild.testing.agreement import disagreements
from halbuild.testing.case import Case, SharedResult
from halbuild.testing.differences import difference

THREE = "{one: &cpu {backend: llvm-cpu}, two: *cpu, odd: {<<: *cpu, defines: {ODD: 1}}}"


def test_a_failure_shows_its_axes_seed_worst_element_and_a_command_that_repeats_it(
    project, library
):
    project.write(
        "k.comp", kernel("y[i] *= 2.0; if (i == 7) y[i] += E; if (i == 41) y[i] += 9 * E;")
    )
    project.write(
        "my spec.yaml",
        """
        targets: {cpu: {backend: llvm-cpu}}
        options: {error: "0"}
        executables:
          "k[{tile}]":
            source: k.comp
            defines: {E: "({error} * {tile})"}
            matrix: {tile: [0, 8]}
        tests: {"k*": checks.py:doubles}
        """,
    )
    flags = "--set", "error=1", "-o", "out put", "--seed", "5"
    outcome = project.run("test", "my spec.yaml", "-j", "1", *flags)
    expected = 2 * np.random.default_rng(5).random((2, 100), np.float32)[1, 41]
    assert outcome.status == 1
    assert "checks.py:12: error: checks.py:doubles raised AssertionError" in outcome.err
    assert f"[41] is {expected + 72!s}, expected {expected!s} (2 of 100 differ)" in outcome.err
    assert "testing k[8] for cpu, with tile=8, seed 5, on local" in outcome.err
    assert outcome.out.endswith("tests: 1 failed, 1 passed\n")
    (command,) = re.findall(r"FAILED test:my spec/k\[8\]/cpu\n +halbuild (.*)", outcome.out)
    repeated = project.run(*shlex.split(command), "--json", "-j", "1")
    assert [test["id"] for test in repeated.tests] == repeated.failed == ["test:my spec/k[8]/cpu"]
    assert repeated.ran == [] and repeated.err == outcome.err


MISTAKES = {
    "assert np.allclose(y, 3 * before, rtol=0.1)": "worst element: [",
    "assert np.array_equal(y.astype('f8'), before)": "100 of 100 differ",
    "assert (y[:3] == 0).all()": "3 of 3 differ",
    "assert np.all(np.isclose(y, before))": "100 of 100 differ",
    "np.testing.assert_array_equal(np.int64([2**62, 5]), [2**62 + 1, 5])": "element: [0]",
    "np.testing.assert_allclose(y, before[:5])": "shapes (100,), (5,) mismatch",
    "assert np.allclose(y, case.rng.random(100))": "AssertionError\ntesting",
    "print('a \\x1b[0m clue'); raise SystemExit(0)": "SystemExit: 0\na \x1b[0m clue",
    "return False": "returned False",
    "return (y == before).all()": "returned False",
    "return y == before": "returned False",
    "yield": "ran none of its code",
    "case.call()": "'k12' is an export",
    "case.dispatch(1, export='b')": "list it under the test's `uses`",
    "case.agree(['text'])": "compares numbers",
    "case.load_parameters('none.gguf')": "only a function has parameters",
}


def test_each_kind_of_mistake_in_a_case_is_a_failure_with_its_cause(project, library):
    library.checks(
        "".join(
            f"def k{n}(case):\n    before, y = run(case)\n    {line}\n"
            for n, line in enumerate(MISTAKES)
        )
    )
    tests = ", ".join(f"k{n}: checks.py:k{n}" for n in range(len(MISTAKES)))
    library.spec(f"{{{tests}, a: checks.py:double}}")
    matrix = f'"k{{n}}": {{source: a.comp, matrix: {{n: 0..{len(MISTAKES) - 1}}}}}'
    project.edit("halbuild.yaml", "a: a.comp", f"a: a.comp, {matrix}")
    outcome = library.test("--junit", "new/junit.xml", status=1)
    assert set(outcome.statuses.values()) == {"failed"}
    said = {d["tasks"][0]: f"{d['message']} {d['hint']}" for d in outcome.diagnostics}
    for n, expected in enumerate(MISTAKES.values()):
        assert expected in said[f"test:m/k{n}/cpu"]
    assert "did you mean 'doubles'?" in said["test:m/a/cpu"]
    (suite,) = ElementTree.parse(project / "new/junit.xml").getroot()
    assert suite.get("tests") == suite.get("failures") == str(len(MISTAKES) + 1)


def test_a_crash_or_an_endless_kernel_costs_one_test(project, library):
    project.write("wild.comp", kernel("y[i + 0x30000000u] = 1.0;"))
    project.write("endless.comp", kernel("while (n > 0) atomicAdd(z[0], 1u);", before=_COUNTER))
    library.checks(_ENDLESS)
    library.spec(
        '{"[abw]*": checks.py:doubles, endless: {case: checks.py:endless, timeout: 2}}',
    )
    project.edit("halbuild.yaml", "b: b.comp", "wild: wild.comp, endless: endless.comp, b: b.comp")
    outcome = library.test(status=1)
    assert outcome.failed == ["test:m/wild/cpu", "test:m/endless/cpu"]
    assert outcome.statuses["a/cpu"] == outcome.statuses["b/cpu"] == "passed"
    assert "the test crashed (Segmentation fault)" in outcome.err
    assert "the test was stopped after 2 s" in outcome.err
    assert "testing endless for cpu, with seed 0" in outcome.err
    assert (project / "runs").read_text() == "x"


_BATCHED = """
import os
def any_end(case):
    n = case.name[1:]
    open("runs", "a").write(n + " ")
    assert n != "1"
    if n == "2":
        os.abort()
"""


def test_tests_that_share_a_message_each_get_their_own_verdict(project, library, monkeypatch):
    monkeypatch.setattr("halbuild.engine.build._BATCHES_PER_WORKER", 0.01)
    library.checks(_BATCHED)
    library.spec('{"k*": checks.py:any_end}')
    project.edit("halbuild.yaml", "a: a.comp", '"k{n}": {source: a.comp, matrix: {n: 0..4}}')
    outcome = library.test(status=1)
    assert outcome.failed == ["test:m/k1/cpu", "test:m/k2/cpu"]
    assert list(outcome.statuses.values()).count("passed") == 3 and len(outcome.tested) == 5
    assert (project / "runs").read_text() == "0 1 2 2 3 4 "  # A crash gets a second try.


_COUNTER = "layout(binding = 2) buffer Z { uint z[]; };"
_ENDLESS = """
def endless(case):
    open("runs", "a").write("x")
    case.dispatch(1, [np.zeros(64, "f4"), np.zeros(64, "f4"), np.zeros(1, "u4")], {"n": 1})
"""
_SPOILING = """
import os, sys
def spoils(case):
    sys.spoilt = True
def suffers(case):
    if hasattr(sys, "spoilt"):
        os.abort()
def text(source):
    assert not hasattr(sys, "spoilt")
    return source
"""


@pytest.mark.new_workers
def test_harm_that_a_test_does_to_its_process_reaches_no_other_task(project, library):
    library.checks(_SPOILING)
    library.spec("{a: checks.py:spoils, b: checks.py:suffers}")
    assert library.test().statuses == {"a/cpu": "passed", "b/cpu": "passed"}


def test_a_process_that_has_run_a_test_compiles_nothing(project, library):
    library.checks(_SPOILING.replace("sys.spoilt", "sys.tested").replace('"spoilt"', '"tested"'))
    library.spec("{a: checks.py:spoils}")
    library.test()
    project.edit("halbuild.yaml", "b.comp", "{source: b.comp, generate: {python: checks.py:text}}")
    assert project.build().stage("materialize") == ["b/cpu"]


def test_a_checked_target_finds_a_race_with_the_same_case(project, library):
    project.edit("b.comp", "y[i] += y[i]", "y[0] = 1.0; y[i] += y[i]")
    library.spec(targets="{debug: {backend: llvm-cpu, checked: true}}")
    outcome = library.test(status=1)
    assert outcome.statuses == {"a/debug": "passed", "b/debug": "failed"}
    assert re.search(r"b\.comp:10\b.*race", outcome.err)


def test_a_mistake_of_many_variants_is_at_the_kernels_line_and_is_told_twice_at_most(project):
    project.write("gpu/k.comp", kernel("y[0] = float(i + N);"))
    project.write(
        "gpu/checks.py",
        """
        import numpy as np
        def run(case):
            print("a clue")
            case.dispatch(workload=4, bindings=list(np.zeros((2, 4), "f4")), push={"n": 4})
        """.lstrip("\n"),
    )
    project.write(
        "gpu/m.yaml",
        """
        targets: {debug: {backend: llvm-cpu, checked: true}}
        executables: {"k{n}": {source: k.comp, defines: {N: "{n}"}, matrix: {n: [1, 2, 3, 4]}}}
        tests: {"k*": checks.py:run}
        """,
    )
    outcome = project.run("test", "gpu/m.yaml", "-j", "1", "--json")
    assert len(re.findall(r"^gpu/k\.comp:10: error: race in", outcome.err, re.MULTILINE)) == 2
    assert "10 |   y[0] = float(i + N);" in outcome.err and "a clue" in outcome.err
    assert "make both atomic; called from checks.py:4" in outcome.err
    assert "2 more tests failed at gpu/k.comp:10: m/k" in outcome.err
    assert [(each["file"], each["line"]) for each in outcome.diagnostics] == [
        ("gpu/k.comp", 10)
    ] * 4


def test_a_kernel_that_does_not_compile_stops_no_neighbours_test(project, library):
    library.spec(targets="{cpu: {backend: llvm-cpu, jit: true}}")
    project.build()
    before = project.files()
    project.edit("b.comp", "+=", "+= nothing +")
    outcome = library.test("--junit", "junit.xml", status=1)
    assert outcome.statuses == {"a/cpu": "passed"} and project.files() == before
    root = ElementTree.parse(project / "junit.xml").getroot()
    assert (root.get("tests"), root.get("errors")) == ("2", "1")
    assert "what failed to build was not tested" in project.run("test").out
    project.edit("b.comp", " nothing +", "")
    assert library.test().tested == ["b/cpu"]


def test_variants_that_disagree_name_the_odd_one(project, library):
    project.edit("b.comp", "void main", "#ifndef ODD\n#define ODD 0\n#endif\nvoid main")
    project.edit("b.comp", "0.0 * x[i]", "float(i == 9) * ODD * 0.25")
    library.checks("def agrees(case):\n    case.agree(run(case)[1], atol=0.2, name='y')\n")
    library.spec('{"*": checks.py:agrees}', targets=THREE)
    outcome = library.test(status=1)
    assert outcome.failed == ["agree:m/b"] and outcome.statuses["agree:m/a"] == "passed"
    assert re.search(r"\ny: odd differs from one .* element: \[9\].*\nwith seed 0", outcome.err)
    command = shlex.split(outcome.by_name["agree:m/b"]["command"])
    assert list(library.test(*command[2:], status=1).statuses) == [
        *("b/one", "b/two", "b/odd", "agree:m/b")
    ]
    project.edit("checks.py", "0.2", "0.3")
    library.test()
    assert library.test().did_nothing
    assert library.test("--target", "odd").statuses["agree:m/b"] == "skipped"


def test_integers_must_be_equal_unless_a_tolerance_is_given():
    case = Case(SimpleNamespace(device=None), "f", "cpu", is_function=True)
    case.agree([10**9])
    case.agree([10**9], rtol=0.5)
    case.agree([1e9])
    assert [each.rtol for each in case.shared] == [0, 0.5, 1e-5]


def shared(*values, name="y", atol=0.0):
    return SharedResult(name, np.array(values), 0, atol)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ({"a": [shared(np.nan, np.inf)], "b": [shared(np.nan, np.inf)]}, None),
        ({"a": [shared(1.0)], "b": [shared(1.5, atol=1)]}, None),
        ({"a": [shared(1.0)], "b": [shared(np.nan, atol=np.inf)]}, "[0] is nan"),
        ({"a": [shared(1)], "b": [shared(1, 1)]}, "b has the shape [2], and a [1]"),
        ({"a": [shared(1), shared(2)], "b": [shared(1)]}, "a gave it, and b did not"),
        ({"a": [shared(5)], "b": [shared(1)], "c": [shared(1)]}, "a differs from b"),
        # Each is near the first, but they are not near each other.
        (
            {t: [shared(v, atol=1)] for t, v in {"a": 0, "b": -1, "c": 1}.items()},
            "c differs from b",
        ),
    ],
)
def test_agreement(results, expected):
    lines = list(disagreements(results))
    assert len(lines) == bool(expected) and all(expected in line for line in lines)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i4", "u4", "c8", "?"])
def test_a_difference_counts_what_numpy_counts(dtype):
    random = np.random.default_rng(0)
    for _ in range(20):
        ours, theirs = (random.integers(-120, 120, (2, 7, 9)) // 40 * 40).astype(dtype)
        rtol, atol = random.random() * (dtype != "?"), 40 * random.random() * (dtype != "?")
        excess = abs(ours.astype(complex) - theirs) - atol - rtol * abs(theirs.astype(complex))
        found = difference(ours, theirs, rtol, atol)
        assert found.count == (~np.isclose(ours + 0j, theirs.astype(complex), rtol, atol)).sum()
        assert excess[found.index] == pytest.approx(excess.max())
