"""Each kernel must log on every device what it logs on lavapipe.

A GPU's subgroups are larger than lavapipe's, so there the subgroup kernels are compared between
CUDA and the GPU's own Vulkan driver. HALBUILD_SEEDS=100:600 runs other random programs, and
runs every kernel on a checked target too.
"""

import json
import os
import re
from dataclasses import replace
from functools import cache

import pytest
from lowering.bounded_programs import bounded_kernel
from lowering.differential import assert_same, checked_lines, differences, project, run
from lowering.features import FAMILIES
from lowering.random_images import random_image_kernel
from lowering.random_pointers import random_pointer_kernel
from lowering.random_programs import random_kernel

from halbuild import runtime
from halbuild.package.archive import Package

SEEDS = range(*map(int, os.environ.get("HALBUILD_SEEDS", "0:8").split(":")))
PACKAGES = {**FAMILIES, "random": [random_kernel(seed) for seed in SEEDS]}
PACKAGES["pointers"] = [*FAMILIES["pointers"], *map(random_pointer_kernel, SEEDS[::2])]
PACKAGES["pointers"] += (random_pointer_kernel(seed, shared=False) for seed in SEEDS[1::8])
for seed in SEEDS[: max(2, len(SEEDS) // 4)]:
    family = "beyond_images" if seed % 2 else "images"
    PACKAGES[family] = [*PACKAGES[family], random_image_kernel(seed)]
PACKAGES["bounded"] = [bounded_kernel(seed) for seed in range(2 * SEEDS.start, 2 * SEEDS.stop)]
PACKAGE_OF = {kernel: name for name, kernels in PACKAGES.items() for kernel in kernels}
CHECKED = ["images", "memory", "pointers", "workgroup"]
if "HALBUILD_SEEDS" in os.environ:
    CHECKED = [name for name in PACKAGES if name != "beyond_images"]

TARGETS = {
    "vulkan": {"backend": "vulkan-spirv", "env": "vulkan1.2", "defines": {"REFERENCE": 1}},
    "cuda": {"backend": "cuda", "arch": "sm_75"},
    "host": {"backend": "llvm-cpu", "cpu": "host"},
    # On x86-64 this has no masked accesses, and no instructions for halves, rounding or FMA.
    "baseline": {"backend": "llvm-cpu"},
}

on_each_kernel = pytest.mark.parametrize("kernel", PACKAGE_OF, ids=str)


@pytest.fixture(scope="module")
def package(build_package):
    return cache(lambda name: build_package(project(PACKAGES[name], TARGETS)))


@pytest.fixture(scope="module")
def outcome(package):
    @cache
    def module(name, device, target):
        return runtime.load(package(name), device, target=target)

    @cache
    def of(kernel, device, target=None):
        return run(module(PACKAGE_OF[kernel], device, target), kernel)

    return of


@on_each_kernel
def test_lavapipe_reaches_every_check_of_a_kernel(kernel, outcome, lavapipe):
    assert outcome(kernel, lavapipe).lines == checked_lines(kernel)


@pytest.mark.parametrize("target", ["host", "baseline"])
@on_each_kernel
def test_cpu_results_match_lavapipe(kernel, target, outcome, local, lavapipe):
    assert local.subgroup_size == lavapipe.subgroup_size
    assert_same(kernel, outcome(kernel, local, target), outcome(kernel, lavapipe))


@pytest.mark.parametrize("family", CHECKED)
def test_checked_kernels_raise_no_alarm_and_match_lavapipe(
    family, build_package, outcome, local, lavapipe
):
    targets = {"checked": {**TARGETS["host"], "checked": True}}
    module = runtime.load(build_package(project(PACKAGES[family], targets)), local)
    for kernel in PACKAGES[family]:
        assert_same(kernel, run(module, kernel), outcome(kernel, lavapipe))


@pytest.mark.parametrize("kernel", [k for k in PACKAGE_OF if not k.uses_subgroups], ids=str)
class TestGpu:
    def test_cuda(self, kernel, outcome, cuda, lavapipe):
        assert_same(kernel, outcome(kernel, cuda), outcome(kernel, lavapipe))

    def test_vulkan(self, kernel, outcome, vulkan_gpu, lavapipe):
        if kernel.has_variable_shared_pointers and "NVIDIA" in vulkan_gpu.name:
            pytest.skip("NVIDIA's driver 580 confuses shared variables then, or crashes")
        assert_same(kernel, outcome(kernel, vulkan_gpu), outcome(kernel, lavapipe))


@pytest.mark.parametrize("kernel", [k for k in PACKAGE_OF if k.uses_subgroups], ids=str)
def test_cuda_subgroup_results_match_vulkan_on_the_gpu(kernel, outcome, cuda, vulkan_gpu):
    assert outcome(kernel, vulkan_gpu).lines == checked_lines(kernel)
    assert_same(kernel, outcome(kernel, cuda), outcome(kernel, vulkan_gpu))


@pytest.mark.parametrize("name", PACKAGES)
def test_ptxas_accepts_the_ptx(name, package, ptxas):
    archive = Package(package(name))
    modules = [path for path in archive.manifest.binaries() if path.endswith(".ptx")]
    cubins = b"".join(ptxas(archive.read(path), TARGETS["cuda"]["arch"]) for path in modules)
    assert all(kernel.name.encode() in cubins for kernel in PACKAGES[name])


def test_the_ptx_stores_no_part_of_a_wider_register(package):
    """ptxas would convert a float there, which only a GPU shows: types/float_bits.comp."""
    archive = Package(package("types"))
    (ptx,) = (archive.read(path).decode() for path in archive.manifest.binaries() if ".ptx" in path)
    stores = set(re.findall(r"st\.global\S*\.(b\d+)\s+\[.*\], \{?%([a-z]+)", ptx))
    cut = {("b8", "low"), ("b16", "low"), ("b32", "low")}
    assert cut <= stores <= cut | {("b16", "rs"), ("b32", "r"), ("b64", "rd")}


@pytest.mark.parametrize(
    ("name", "part", "index", "flip", "message"),
    [
        ("integers_32", "bits", (2, 7), 1, "same(a * b);\n  1 wrong; entry 2 of invocation 7"),
        ("floats_64", "bits", (0, 7), 1, "same(a * b + c);\n  1 wrong"),
        ("exponential_32", "bits", (0, 7), 1 << 22, "near(exp(v));\n  1 wrong"),
        ("integers_32", "tags", (0, 7), 1 << 8, "invocation 7 reached"),
        ("patterns", "scratch", 5, 1, "word 5 is"),
    ],
)
def test_the_comparison_notices_one_wrong_bit(name, part, index, flip, message, outcome, lavapipe):
    (kernel,) = (kernel for kernel in PACKAGE_OF if kernel.name == name)
    right = outcome(kernel, lavapipe)
    damaged = getattr(right, part).copy()
    damaged[index] ^= flip
    (said,) = differences(kernel, replace(right, **{part: damaged}), right)
    assert message in said


def test_spirv_optimised_by_spirv_opt_matches_lavapipe(
    package, build_package, outcome, local, lavapipe, tmp_path
):
    """spirv-opt leaves phis, switches that stand for early returns, and no variables."""
    files, kernels = {}, [*FAMILIES["control"], *PACKAGES["random"][:4]]
    for kernel in kernels:
        path = package(PACKAGE_OF[kernel])
        export = runtime.load(path, lavapipe).export(kernel.name)
        files[f"{kernel.name}.spv"] = tmp_path / kernel.name
        files[f"{kernel.name}.spv"].write_bytes(Package(path).read(export.binary))
    spec = {"executables": {kernel.name: f"{kernel.name}.spv" for kernel in kernels}}
    module = runtime.load(build_package({"optimised.yaml": json.dumps(spec), **files}), local)
    for kernel in kernels:
        assert_same(kernel, run(module, kernel), outcome(kernel, lavapipe))
