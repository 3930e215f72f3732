"""A pytest plug-in with a project whose three variants a Python function generates."""

import numpy as np
import pytest
from project import kernel

GENERATE = "source: k.comp.in, generate: {python: gen.py:expand}"


@pytest.fixture
def generator(project):
    """Writes a gen.py whose function puts the value of an expression into the template."""

    def write(value, *, before="", body="pass", folder="."):
        function = f"def expand(text, **given):\n    {body}\n"
        result = f"    return text.replace('@', str(float({value})))\n"
        project.write(f"{folder}/gen.py", f"import os, sys\n{before}\n{function}{result}")

    project.write("k.comp.in", kernel("y[i] *= @;"))
    project.spec(f"executables: {{'k{{n}}': {{{GENERATE}, matrix: {{n: 1..3}}}}}}")
    return write


def factors_are(project, *factors):
    project.build()
    return package_has(project, *factors)


def package_has(project, *factors):
    return all(
        np.float32(f).tobytes() in project.binary(f"k{n + 1}") for n, f in enumerate(factors)
    )
