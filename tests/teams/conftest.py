import itertools
import shutil

import pytest
from project import kernel


class Team:
    """A library of three variants, and colleagues who check it out with nothing in their caches."""

    def __init__(self, project, monkeypatch):
        self._project, self._monkeypatch = project, monkeypatch
        self._numbers = itertools.count()
        project.write("inc/gain.glsl", "const float GAIN = 2.0;\n")
        project.write("k.comp", kernel("y[i] *= GAIN * N;", before='#include "gain.glsl"'))
        project.spec("""
            include_dirs: [inc]
            executables:
              "k{n}": {source: k.comp, defines: {N: "{n}"}, matrix: {n: 1..3}}
            """)

    def generate_with_python(self):
        """The gain then comes from a module that a Python generator imports."""
        function = "def f(text, n): return text.replace('GAIN *', f'{weights.W} *')"
        self._project.write("gen.py", f"import os, weights, yaml\nos.listdir('inc')\n{function}")
        self._project.write("weights.py", "W = 7.0")
        self._project.edit("halbuild.yaml", "k.comp,", "k.comp, generate: {python: gen.py:f},")

    def check_out(self):
        """From here on, `project` is a copy of its sources at another path."""
        project = self._project
        root = project.root.with_name(f"chéckout {next(self._numbers)}")
        shutil.copytree(project.root, root, ignore=shutil.ignore_patterns("build"))
        project.root = root
        self._monkeypatch.chdir(root)
        self._monkeypatch.setenv("HALBUILD_CACHE", f"{root}.cache")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """The servers are on loopback, where this machine's own proxy could not reach them."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def team(project, monkeypatch):
    return Team(project, monkeypatch)
