import os
import subprocess
import sys
from pathlib import Path

import pytest
from c_programs import STRICT

import halbuild
from scripts.tables import VULKAN_HEADERS

LANGUAGES = {"c": ["cc", "-std=c99", "-xc"], "c++": ["c++", "-std=c++20", "-xc++"]}


@pytest.fixture(autouse=True)
def _own_programs(monkeypatch):
    """cmake, ninja, IREE and halbuild, from the environment that runs the tests."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(scope="session")
def vulkan_include():
    return VULKAN_HEADERS.files()[0].parents[1]


def _output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def output():
    """What a command prints. It must succeed."""
    return _output


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds files, of which those named *.yaml are specs, and gives the build folder."""

    def build(files):
        root = tmp_path_factory.mktemp("native é")
        for name, text in files.items():
            (root / name).write_text(text)
        halbuild.build(sorted(root.glob("*.yaml")), output=root / "build", jobs=1)
        return root / "build"

    return build


@pytest.fixture
def program(tmp_path):
    """Compiles statements with a build's C files, without a warning, and gives what they print."""

    def run(build, body, *, before="", flags=(), language="c", environment=None):
        folder = Path(build, "c").absolute()
        includes = "".join(f'#include "{each.name}"\n' for each in sorted(folder.glob("*.h")))
        source, binary = tmp_path / "main.c", tmp_path / "main"
        source.write_text(
            "#include <assert.h>\n#include <math.h>\n#include <stdio.h>\n#include <string.h>\n"
            f"{before}\n{includes}int main(void) {{\n{body}\nreturn 0;\n}}\n"
        )
        inputs = [source, *folder.glob("*.c"), "-xnone", *folder.glob(f"*_{os.uname().machine}.a")]
        _output(*LANGUAGES[language], *STRICT, "-I", folder, *inputs, *flags, "-lm", "-o", binary)
        return _output(binary, env=os.environ | (environment or {})).splitlines()

    return run
