"""Random programs on cooperative matrices give NumPy's results on every device.

Each Vulkan driver runs those of its own shapes. HALBUILD_SEEDS=100:120 runs other programs, and
runs every shape on every CPU target.
"""

import json
import os
from functools import cache

import numpy as np
import pytest
from lowering.random_matrices import Shape, random_program
from lowering.reading import read
from lowering.warp_emulator import emulate

from halbuild import runtime
from halbuild.lowering.emit.nvptx import cuda_hardware
from halbuild.package.archive import Package

SEEDS = range(*map(int, os.environ.get("HALBUILD_SEEDS", "0:1").split(":")))
ANY = ("float16_t", "float", "int8_t", "int")
SHAPES = {
    "lavapipe": [
        Shape(8, 8, 8, "float16_t", "float", ("float16_t",)),
        Shape(8, 8, 8, "float16_t", "float16_t", ("float",)),
        Shape(8, 8, 8, "int8_t", "int"),
        Shape(8, 8, 8, "uint8_t", "uint"),
    ],
    "nvidia": [
        Shape(16, 16, 16, "float16_t", "float", ("float16_t",)),
        Shape(16, 8, 16, "float16_t", "float16_t", ("float",)),
        Shape(16, 8, 8, "float16_t", "float"),
        Shape(16, 16, 32, "int8_t", "int"),
        Shape(16, 8, 32, "uint8_t", "uint"),
        Shape(16, 16, 16, "bfloat16_t", "float"),
    ],
    "other": [
        Shape(8, 8, 16, "int8_t", "int", ANY),
        Shape(24, 8, 8, "float16_t", "float", ANY),
        Shape(8, 8, 4, "float", "float", ANY),
        Shape(4, 2, 1, "float16_t", "float"),
        Shape(5, 3, 7, "int16_t", "int", ANY),
        Shape(8, 8, 16, "floate4m3_t", "float"),
    ],
}
PROGRAMS = {
    family: [random_program(shape, seed) for shape in shapes for seed in SEEDS]
    for family, shapes in SHAPES.items()
}

VULKAN = {"backend": "vulkan-spirv", "env": "vulkan1.3"}
HOST = {"backend": "llvm-cpu", "cpu": "host"}
TARGETS = {
    "vulkan": VULKAN,
    # lavapipe makes a subgroup's barrier the workgroup's. Its subgroups run in lockstep anyway.
    "lavapipe": {**VULKAN, "defines": {"MEET": "subgroupMemoryBarrier"}},
    **{arch: {"backend": "cuda", "arch": arch} for arch in ("sm_70", "sm_75", "sm_80")},
    **{f"host{size}": {**HOST, "subgroup_size": size} for size in (4, 8, 16, 32, 64)},
    "baseline": {"backend": "llvm-cpu"},
    "checked": {**HOST, "checked": True},
    "checked32": {**HOST, "checked": True, "subgroup_size": 32},
}
CPU_TARGETS = {
    "lavapipe": ["host4", "host8", "baseline", "checked"],
    "nvidia": ["host8", "host32"],
    "other": ["host16", "host64"],
}
if "HALBUILD_SEEDS" in os.environ:
    every = [name for name, target in TARGETS.items() if target["backend"] == "llvm-cpu"]
    CPU_TARGETS = dict.fromkeys(SHAPES, every)
CUDA_TARGETS = [(family, "sm_80") for family in SHAPES] + [
    ("nvidia", "sm_75"),
    ("lavapipe", "sm_70"),
]


@pytest.fixture(scope="module")
def package(build_package):
    @cache
    def of(family, target):
        sources = {f"{program}.comp": program.text for program in PROGRAMS[family]}
        executables = {name.removesuffix(".comp"): name for name in sources}
        spec = {"targets": {target: TARGETS[target]}, "executables": executables}
        return build_package({"matrices.yaml": json.dumps(spec), **sources})

    return of


def assert_results(path, device, family):
    module = runtime.load(path, device)
    for program in PROGRAMS[family]:
        module.dispatch(program.name, (1, 1, 1), bindings := program.bindings(), {"one": 1})
        np.testing.assert_array_equal(bindings[-1], program.expected, program.name)


def test_lavapipe_gives_numpys_results(package, lavapipe):
    assert_results(package("lavapipe", "lavapipe"), lavapipe, "lavapipe")


@pytest.mark.parametrize(
    ("family", "target"), [(family, each) for family, own in CPU_TARGETS.items() for each in own]
)
def test_the_cpu_gives_numpys_results(family, target, package, local):
    assert_results(package(family, target), local, family)


def test_the_gpus_vulkan_driver_gives_numpys_results(package, vulkan_gpu):
    assert_results(package("nvidia", "vulkan"), vulkan_gpu, "nvidia")


@pytest.mark.parametrize(("family", "arch"), CUDA_TARGETS)
def test_cuda_gives_numpys_results(family, arch, package, cuda):
    assert_results(package(family, arch), cuda, family)


@pytest.mark.parametrize(("family", "arch"), CUDA_TARGETS)
def test_cudas_code_gives_numpys_results_on_emulated_warps(family, arch):
    for program in PROGRAMS[family]:
        emulate(read(program.text, cuda_hardware(arch)), bindings := program.bindings(), [1])
        np.testing.assert_array_equal(bindings[-1], program.expected, program.name)


@pytest.mark.parametrize(("family", "arch"), CUDA_TARGETS)
def test_ptxas_accepts_the_ptx_of_matrices(family, arch, package, ptxas):
    archive = Package(package(family, arch))
    (path,) = archive.manifest.binaries()
    cubin = ptxas(archive.read(path), arch)
    assert all(program.name.encode() in cubin for program in PROGRAMS[family])
