"""Specs that a program gives as Python data."""

import sys
from pathlib import Path

import numpy as np
import pytest
from project import kernel

import halbuild
from halbuild.errors import SpecError, UsageError
from halbuild.findings import BuildFailed


def spec(*factors, **keys):
    executables = {
        f"k{n}": {"source": Path("k.comp"), "defines": {"F": factor}}
        for n, factor in enumerate(factors)
    }
    targets = {"vk": {"backend": "vulkan-spirv"}}
    return {"module": "m", "targets": targets, "executables": executables, **keys}


def compiled(data):
    result = halbuild.build(data, jobs=1)
    return [task.split("/")[1] for task in result.ran if task.startswith("materialize:")]


@pytest.fixture(autouse=True)
def source(project):
    project.write("k.comp", kernel("y[i] *= F;"))


def test_data_gives_the_package_that_its_yaml_gives(project):
    matrix = {"n": range(2, 4), "on": (True,)}
    defines = {"F": "float({on}) * {n}", "GONE": None, "HALF": np.float32(0.5), "W": np.int8(3)}
    entry = {"source": "k.comp", "matrix": matrix, "defines": defines}
    halbuild.build(spec(executables={"k{n}": entry}, link=False), jobs=1, output="data")
    project.spec(
        """
        link: false
        executables:
          k{n}:
            source: k.comp
            matrix: {n: [2, 3], on: [true]}
            defines: {F: "float({on}) * {n}", GONE: null, HALF: 0.5, W: 3}
        """
    )
    assert project.build().stage("materialize") == []
    assert project.files("data") == project.files()


def test_only_what_a_change_touches_is_built(project):
    assert compiled(spec(2, 3)) == ["k0", "k1"]
    again = halbuild.build(spec(2, 3))
    assert (again.ran, again.cached, again.packages) == ((), (), (str(project / "build/m.halpkg"),))
    assert compiled(spec(2, 5)) == ["k1"]
    assert np.float32(5).tobytes() in project.binary("k1")
    assert compiled(spec(2)) == []
    assert list(project.files("build/binaries")) == ["m_k0_vk.spv"]
    project.edit("k.comp", "*=", "+=")
    assert compiled(spec(2)) == ["k0"]


def test_data_mixes_with_files_and_includes_them(project):
    project.write("sub/part.yaml", "executables: {p: {source: ../k.comp, defines: {F: 7}}}")
    project.write("other.yaml", "targets: [vulkan-spirv]\ninclude: sub/part.yaml")
    specs = [spec(2, include="sub/part.yaml"), "other.yaml", spec(2, module=None)]
    packages = halbuild.build(specs, jobs=1).packages
    assert [Path(each).stem for each in packages] == ["m", "other", "halbuild"]
    project.edit("sub/part.yaml", "7", "9")
    halbuild.build(specs, jobs=1)
    assert np.float32(9).tobytes() in project.binary("p")
    with pytest.raises(UsageError, match="two specs are <spec m>"):
        halbuild.build([spec(2), spec(3)])


def test_parameters_reach_a_generator_as_they_were_given(project):
    given = {"a": [1, "1", 1e-7, True, "true", None, "", "no"], "b": {2: {"z": -0.0, "a": 10**20}}}
    project.write("g.py", "def f(text, **p): open('seen', 'w').write(repr(p)); return text")
    generate = {"python": "g.py:f", "parameters": given}
    halbuild.build(spec(2, defaults={"generate": generate}), jobs=1)
    assert (project / "seen").read_text() == repr(given)


def itself():
    (cycle := []).append(cycle)
    return cycle


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            {"sorce": "k.comp"},
            "['sorce']: error: unknown key 'sorce'\n  hint: did you mean 'source'",
        ),
        ({"source": "k.cmp"}, "['source']: error: there is no file 'k.cmp'"),
        ({"flags": ["no-warnings", 3]}, "['flags'][1]: error: expected one of"),
        ({"matrix": {"n": {1, 2}}}, "['matrix']['n']: error: a set has no fixed order"),
        ({"generate": {"python": print}}, "['generate']['python']: error: a spec cannot hold"),
        (
            {"defines": {"F": float("nan")}},
            "['defines']['F']: error: a spec cannot hold the number",
        ),
        ({"defines": {"F": b"1"}}, "['defines']['F']: error: a spec cannot hold bytes"),
        ({"specialize": {1: 1, "1": 2}}, "['specialize']['1']: error: duplicate key"),
        ({"flags": itself()}, "['flags'][0][0][0]"),
    ],
)
def test_an_error_names_the_path_of_keys(project, keys, expected):
    with pytest.raises(SpecError) as raised:
        halbuild.build(spec(executables={"ab": {"source": "k.comp", **keys}}))
    assert str(raised.value).startswith(f"<spec m>['executables']['ab']{expected}")


def test_a_tasks_error_names_the_key_that_caused_it(project):
    with pytest.raises(BuildFailed, match=r"^<spec m>\['defaults'\]\['specialize'\]: error"):
        halbuild.build(spec(2, defaults={"specialize": {"NONE": 1}}), jobs=1)


def test_the_graph_of_data(project):
    assert halbuild.graph(spec(2, 3)).has_edge("materialize:m/k1/vk", "configure:m/k1/vk")
    assert not (project / "build").exists()


def test_doit_builds_data_and_follows_its_changes(project):
    def doit(factor):
        data = repr(spec(2, factor)).replace("PosixPath", "")
        project.write("dodo.py", f"import halbuild\ntask_kernels = halbuild.doit_tasks({data})")
        outcome = project.shell(sys.executable, "-B", "-m", "doit")
        assert outcome.status == 0, outcome.err
        return [line for line in outcome.out.splitlines() if line.startswith(".  materialize")]

    assert len(doit(3)) == 2
    assert doit(5) == [".  materialize:m/k1/vk"]
