"""One module, and one C program that calls it, under AddressSanitizer and UBSan."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from c_functions.random_functions import random_function
from c_functions.replay import call_one, replayed
from c_programs import SANITIZED, compile_c, cuda_include, run_c, vulkan_flags
from weight_files import gguf

import halbuild
from halbuild.package.archive import Package

HERE = Path(__file__).parent
RANDOM_FUNCTIONS = 24
WINNERS = [
    {"up_to": 32, "export": "mark_1", "constants": {"PER": 4}},
    {"export": "mark_2", "constants": {"PER": 1}},
]


@pytest.fixture(scope="session")
def build(request, pytestconfig, tmp_path_factory):
    """The build folder. It is kept where `--packages` says, as other tests' packages are."""
    root = tmp_path_factory.mktemp("from C é")
    folder = (pytestconfig.getoption("--packages") or root).absolute() / "c_functions"
    if not (folder / "m.halpkg").exists():
        shutil.copytree(HERE / "kernels", root, dirs_exist_ok=True)
        functions = {f"random{seed}": random_function(seed) for seed in range(RANDOM_FUNCTIONS)}
        (root / "random.yaml").write_text(json.dumps({"functions": functions}))
        devices = map(request.getfixturevalue, ("local", "lavapipe"))
        tuned = {f"{each.kind}/{each.name}": {"winners": WINNERS} for each in devices}
        (root / "m.tuned.yaml").write_text(json.dumps({"mark": tuned}))
        (root / "checks.py").touch()
        np.save(root / "short.npy", np.arange(3, 8, dtype="u4"))
        np.save(root / "long.npy", np.arange(100, dtype="u4") ** 3)
        halbuild.build(root / "m.yaml", output=folder, cache=root / "cache", jobs=1)
    return folder


@pytest.fixture(scope="session")
def functions(build):
    return {each.name: each for each in Package(build / "m.halpkg").manifest.functions}


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model é.gguf"
    table, blocks = np.arange(24, dtype="i4").reshape(2, 12), (8, [2, 32], bytes(range(68)))
    path.write_bytes(gguf({"unused": np.ones(3, "f4"), "layer.0/é": table, "blocks": blocks}, 64))
    return path


@pytest.fixture(scope="session")
def linked(build, functions, tmp_path_factory):
    """Links the program with a CUDA driver, which is the stand-in unless flags name another."""
    folder = tmp_path_factory.mktemp("program")
    (folder / "call_one.inc").write_text(call_one(functions.values()))
    flags = [*SANITIZED, "-I", build / "c", "-I", folder, "-isystem", cuda_include()]
    sources = HERE / "c/main.c", *build.glob("c/*.c")
    compile_c(*flags, *vulkan_flags(link=False), "-c", *sources, cwd=folder)

    def link(name, *cuda):
        inputs = (
            *folder.glob("*.o"),
            *cuda,
            build / f"c/libm_{os.uname().machine}.a",
            *vulkan_flags(),
            "-lm",
        )
        compile_c(
            *flags, *inputs, "-pthread", "-Wl,--wrap=malloc,--wrap=calloc", "-o", folder / name
        )
        return folder / name

    return link


@pytest.fixture(scope="session")
def with_fake_cuda(linked):
    return linked("fake", HERE / "c/fake_cuda.c")


@pytest.fixture(scope="session")
def with_real_cuda(linked, cuda):
    return linked("real", "-l:libcuda.so.1")


@dataclass
class Program:
    """c/main.c, on one device."""

    path: Path
    way: str
    name: str
    is_on_gpu: bool
    functions: list
    folder: Path

    def run(self, *words):
        """The lines that a scenario prints, and any that the validation layers do."""
        return run_c(self.path, self.way, self.name, *words, on_gpu=self.is_on_gpu).splitlines()

    def replay(self, calls, *weights):
        return replayed(
            calls, self.functions, self.folder, lambda *paths: self.run("replay", *paths, *weights)
        )


@pytest.fixture
def program(request, functions, tmp_path):
    """Its argument is one of the ways in c/devices.h. With " on a GPU", the device is real."""

    def on(way, name=None):
        way, is_on_gpu, _ = way.partition(" on a GPU")
        is_cuda = way in ("cuda", "stream")
        binary = "with_real_cuda" if is_on_gpu and is_cuda else "with_fake_cuda"
        if name is None:
            name = "0" if is_cuda else "llvmpipe"
            if is_on_gpu and not is_cuda:
                name = request.getfixturevalue("vulkan_gpu").name
        path = request.getfixturevalue(binary)
        return Program(path, way, name, bool(is_on_gpu), [*functions], tmp_path)

    return on
