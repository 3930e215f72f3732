"""Compiling and running C programs under the sanitizers and Vulkan's validation layers."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

from scripts.tables import VULKAN_HEADERS
from tests.devices import LAVAPIPE, LAYER_SETTINGS, VULKAN

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic-errors", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


def cuda_include():
    """The folder with cuda.h, from NVIDIA's wheel or else from its toolkit."""
    roots = map(Path, find_spec("nvidia").submodule_search_locations)
    found = (path.parent for root in roots for path in root.glob("*/include/cuda.h"))
    return next(found, Path("/usr/local/cuda/include"))


def vulkan_flags(*, link=True):
    return ["-isystem", VULKAN_HEADERS.files()[0].parents[1], *VULKAN.files()[:link]]


def compile_c(*words, compiler=("cc", "-std=c99"), cwd=None):
    done = subprocess.run([*compiler, *STRICT, *words], cwd=cwd, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def run_c(*command, on_gpu=False):
    """What a program prints, which includes whatever the layers find. It must succeed."""
    loader, layer = VULKAN.files()
    libraries = filter(None, [str(loader.parent), os.environ.get("LD_LIBRARY_PATH")])
    environment = {
        **os.environ,
        **{f"VK_KHRONOS_VALIDATION_{name}": value for name, value in LAYER_SETTINGS.items()},
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
        "VK_LAYER_PATH": str(layer.parent),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        # What a library's globals point to would count as leaked once it is unloaded.
        "VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING": "1",
    }
    if on_gpu:  # NVIDIA's driver maps the sanitizer's gap, and frees little.
        environment["ASAN_OPTIONS"] = "protect_shadow_gap=0:detect_leaks=0"
    else:
        known = Path(__file__).with_name("leaks.supp")
        environment["LSAN_OPTIONS"] = f"suppressions='{known}':print_suppressions=0"
        environment["VK_DRIVER_FILES"] = str(LAVAPIPE.files()[0])
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace", timeout=300
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout
