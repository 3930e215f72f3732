"""examples/backend, built as a wheel and installed outside the package."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import jsonschema
import yaml
from project import COMMAND

EXAMPLE = Path(__file__).parents[1] / "examples/backend"


def test_the_example_backend_is_found_builds_and_runs(project, monkeypatch):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    assert "unknown backend 'llvm-bitcode'" in project.error("portable.yaml", status=2)

    built = project.shell(sys.executable, "-m", "hatchling", "build", "-t", "wheel")
    assert built.status == 0, built.err
    with zipfile.ZipFile(*project.root.glob("dist/*.whl")) as wheel:
        wheel.extractall(project / "site")
    shutil.rmtree(project / "halbuild_jit")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=os.pathsep)

    built = project.shell(*COMMAND, "build", "portable.yaml")
    assert built.status == 0, built.err
    for target in ("x86", "arm"):
        assert project.files()[f"binaries/portable_axpy_{target}.bc"].startswith(b"BC")
    ran = project.shell(sys.executable, "run_axpy.py")
    assert ran.out.startswith("axpy is right on jit ("), ran.err

    schema = json.loads(project.shell(*COMMAND, "schema").out)
    jsonschema.validate(yaml.safe_load((project / "portable.yaml").read_text()), schema)
    assert "x86_64 or aarch64" in json.dumps(schema)

    project.edit("axpy.c", "push.a *", "push.a * halbuild_workgroup_size_x *")
    error = project.shell(*COMMAND, "build", "portable.yaml").err
    assert "portable.yaml:7:13: error: 'halbuild_workgroup_size_x' is used but not" in error
    project.edit("portable.yaml", "aarch64", "arch64")
    error = project.shell(*COMMAND, "build", "portable.yaml").err
    assert error.startswith("portable.yaml:3:46: error: ")
    assert "did you mean 'aarch64'?" in error
