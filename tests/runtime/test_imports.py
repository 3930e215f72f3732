"""A program that runs a package needs nothing of the build."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[3:]))  # importing any of these now fails
import numpy as np
from halbuild import errors, runtime
try:
    module = runtime.load(sys.argv[1], sys.argv[2] or None)
except errors.DeviceError as error:
    sys.exit(str(error))
visits = np.zeros(2, np.uint32)
module.dispatch("census", 2, [visits])
print(module.device.kind, visits)
"""
BUILD = [
    *("doit", "llvmlite", "networkx", "rattler", "rich", "yaml"),
    *(f"halbuild.{name}" for name in ("backends", "frontends", "lowering", "spec", "toolchain")),
]


def run(package, device, absent, environment=()):
    command = [sys.executable, "-c", SCRIPT, package, device, *absent]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | dict(environment)
    )
    return done.stdout + done.stderr


def test_the_cpu_is_found_without_compilers_or_gpu_packages(package):
    assert run(package, "", [*BUILD, "vulkan", "cuda"]) == "local [1 1]\n"


def test_vulkan_runs_without_compilers(package, vulkan_environment):
    assert run(package, "vulkan:llvmpipe", BUILD, vulkan_environment) == "vulkan [1 1]\n"


@pytest.mark.parametrize("extra", ["vulkan", "cuda"])
def test_a_missing_extra_is_named(package, extra):
    assert f"hint: pip install 'halbuild[{extra}]'" in run(package, extra, [extra])


def test_a_loader_without_drivers_is_explained(package, vulkan_environment):
    said = run(package, "vulkan", [], vulkan_environment | {"VK_DRIVER_FILES": os.devnull})
    assert "there is no working Vulkan driver" in said and "Traceback" not in said
