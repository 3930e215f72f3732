"""`halbuild init`."""

import sys

import pytest


def test_the_project_builds_and_runs(project, monkeypatch):
    outcome = project.run("init", "My Kérnels")
    assert outcome.out.endswith("next: cd 'My Kérnels' && halbuild build && python run.py\n")
    monkeypatch.chdir(project / "My Kérnels")
    assert len(project.build().stage("translate")) == 15
    assert (project / "My Kérnels/build/my_kernels.halpkg").exists()
    ran = project.shell(sys.executable, "run.py")
    assert ran.out.split("\n")[1:] == ["saxpy: [1. 3. 5. 7. 9.]", "max_i32: [4 5 6]", ""], ran.err


def test_its_tests_pass(project):
    project.run("init")
    tests = project.run("test", "--json", "--target", "cpu", "-j", "1").tests
    assert [test["status"] for test in tests] == ["passed"] * 5


def test_no_file_is_replaced(project):
    project.write(".gitignore", "mine")
    project.write("kernels/saxpy.comp", "mine")
    before = project.files(".")
    refused = project.run("init")
    assert (refused.status, project.files(".")) == (2, before)
    assert "kernels/saxpy.comp: error: the file exists" in refused.err

    (project / "kernels/saxpy.comp").unlink()
    assert project.run("init", "--module", "blas").status == 0
    assert project.files(".")[".gitignore"] == b"mine"
    assert b"module: blas\n" in project.files(".")["halbuild.yaml"]


@pytest.mark.parametrize(("folder", "module"), [("3d-fx", "kernels_3d_fx"), ("核", "kernels")])
def test_the_module_is_a_c_name(project, folder, module):
    project.run("init", folder)
    assert f"module: {module}\n" in (project / folder / "halbuild.yaml").read_text()
    assert project.run("init", "--module", folder).status == 2
