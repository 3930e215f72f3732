"""examples/python_templates, built as docs/how-to/migrating.md says."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from halbuild import runtime

EXAMPLE = Path(__file__).parents[1] / "examples/python_templates"


@pytest.fixture(autouse=True)
def example(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)


def test_its_registry_compiles_and_its_kernels_are_right(project, lavapipe):
    runpy.run_path("build.py")
    compiled = project.shell("cc", "-Wall", "-Werror", "-I.", "main.c", "build/c/registry.c")
    assert compiled.status == 0, compiled.err
    assert project.shell("./a.out").out.splitlines() == [
        "relu_f16: relu, unrolled by 4, with 16-bit storage",
        "relu_f32: relu, unrolled by 4",
        "sigmoid_f32: sigmoid, unrolled by 1",
    ]
    x = np.linspace(-2, 2, 63)
    with runtime.load("build/activations.halpkg", lavapipe) as module:
        for export, dtype, expected in [
            ("relu_f16", np.float16, np.maximum(x, 0)),
            ("sigmoid_f32", np.float32, 1 / (1 + np.exp(-x))),
        ]:
            values = x.astype(dtype)
            module.dispatch(export, workgroups=(1, 1, 1), bindings=[values], push={"count": 63})
            np.testing.assert_allclose(values, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("${formula}", "${formlua}", "activation.comp.in:13: error: expand.py:expand raised NameE"),
        ("float(values", "float(valeus", "activation.comp.in:12: error: 'valeus' : undeclared"),
    ],
)
def test_a_typo_in_its_template_is_shown_at_its_line(project, old, new, expected):
    project.edit("activation.comp.in", old, new)
    with pytest.raises(SystemExit) as stop:
        runpy.run_path("build.py")
    assert stop.value.code.startswith(expected) and stop.value.code.count("error:") == 1
