import json

import pytest
from project import kernel

CPU = "{cpu: {backend: llvm-cpu}}"
CHECKS = """
import numpy as np
from reference import GAIN

def run(case, **keys):
    x, y = case.rng.random((2, 100), np.float32)
    before = y.copy()
    case.dispatch(workload=100, bindings=[x, y], push={"n": 100}, **keys)
    return before, y

def doubles(case):
    before, y = run(case)
    np.testing.assert_allclose(y, GAIN * before)
"""


class Library:
    """The kernels `a` and `b`, which are linked together and should both double `y`."""

    def __init__(self, project):
        self._project = project
        project.write("a.comp", kernel("y[i] *= 2.0;"))
        project.write("b.comp", kernel("y[i] += y[i] + 0.0 * x[i];"))
        project.write("reference.py", "GAIN = 2\n")
        self.checks("")
        self.spec()

    def spec(self, tests='{"*": checks.py:doubles}', more="", targets=CPU):
        self._project.spec(
            f"executables: {{a: a.comp, b: b.comp}}\ntests: {tests}\n{more}", targets
        )

    def checks(self, text):
        self._project.write("checks.py", CHECKS + text)

    def test(self, *flags, status=0):
        """The outcome also has each test's status, and the tests that ran, without `test:m/`."""
        outcome = self._project.run("test", "--json", "-j", "1", *flags)
        assert outcome.status == status, outcome.err
        assert "Traceback" not in outcome.err
        tests = {each["id"].removeprefix("test:m/"): each for each in outcome.tests}
        assert json.loads(outcome.out)["ok"] == (status == 0)
        outcome.by_name = tests
        outcome.statuses = {name: each["status"] for name, each in tests.items()}
        outcome.tested = sorted(name for name, each in tests.items() if each["ran"])
        return outcome


@pytest.fixture
def library(project):
    return Library(project)


@pytest.fixture
def with_lavapipe(monkeypatch, vulkan_environment):
    for name, value in vulkan_environment.items():
        monkeypatch.setenv(name, value)
