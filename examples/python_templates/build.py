"""Builds each variant in variants.toml, and a registry of them. Run it in this folder."""

import sys
import tomllib
from pathlib import Path

import halbuild
from halbuild.errors import HalbuildError

executables = {}
for op, row in tomllib.loads(Path("variants.toml").read_text()).items():
    for dtype in row["dtypes"]:
        parameters = {"formula": row["formula"], "unroll": row["unroll"], "dtype": dtype}
        executables[f"{op}_{dtype}"] = {
            "source": "activation.comp.in",
            "generate": {
                "python": "expand.py:expand",
                "parameters": parameters,
                "includes": ["*.glslh"],
            },
            "metadata": {"op": op, "unroll": row["unroll"]},
        }

spec = {
    "module": "activations",
    "targets": ["vulkan-spirv"],
    "executables": executables,
    "render": {"registry.c": "registry.c.j2"},
}
try:
    halbuild.build(spec)
except HalbuildError as error:
    sys.exit(str(error))
