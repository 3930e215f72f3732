"""Each subgroup size of `llvm-cpu` must log what the interpreter does, which lavapipe confirms."""

import os
from dataclasses import replace
from functools import cache

import pytest
from lowering.differential import assert_same, checked_lines, interpret, project, run
from lowering.features import FAMILIES
from lowering.random_programs import random_kernel

from halbuild import runtime
from halbuild.package.archive import Package

SIZES = (4, 16, 32, 64)
HOST = {"backend": "llvm-cpu", "cpu": "host"}
TARGETS = {"host": HOST, "baseline": {"backend": "llvm-cpu"}, "checked": {**HOST, "checked": True}}

SEEDS = range(*map(int, os.environ.get("HALBUILD_SEEDS", "0:2").split(":")))
KERNELS = [*FAMILIES["subgroup"], *(random_kernel(3 * seed) for seed in SEEDS)]


def kernels_for(size, target):
    """Wide vectors are slow to compile, so by default only `host` has many kernels at each size."""
    if "HALBUILD_SEEDS" in os.environ:
        return KERNELS
    if target == "host":
        return [kernel for kernel in KERNELS if kernel.defines.get("WIDTH", 32) == 32]
    own = ("basic_43x1", "two_level_reduction", KERNELS[-1 - SIZES.index(size) % 2].name)
    return [kernel for kernel in KERNELS if kernel.name in own]


@pytest.fixture(scope="module")
def spirv(build_package):
    targets = {"vulkan": {"backend": "vulkan-spirv", "env": "vulkan1.2"}}
    return build_package(project([replace(each, optimize="none") for each in KERNELS], targets))


@pytest.fixture(scope="module")
def expected(spirv):
    package = Package(spirv)
    variants = (variant for each in package.manifest.executables for variant in each.variants)
    binaries = {export.name: export.binary for variant in variants for export in variant.exports}
    return cache(lambda kernel, size: interpret(package.read(binaries[kernel.name]), kernel, size))


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_the_interpreter_matches_lavapipe(kernel, spirv, expected, lavapipe):
    reference = run(runtime.load(spirv, lavapipe), kernel)
    assert_same(kernel, expected(kernel, lavapipe.subgroup_size), reference)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("size", SIZES)
def test_cpu_results_match_the_interpreter(size, target, build_package, expected, local):
    kernels, targets = kernels_for(size, target), {"t": {**TARGETS[target], "subgroup_size": size}}
    module = runtime.load(build_package(project(kernels, targets)), local)
    for kernel in kernels:
        assert expected(kernel, size).lines == checked_lines(kernel)
        assert_same(kernel, run(module, kernel), expected(kernel, size))
