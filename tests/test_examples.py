"""Every example gives NumPy's answer on every target."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from emulated import Aarch64
from llvmlite import binding

from halbuild import runtime
from halbuild.errors import DeviceError
from halbuild.package.archive import Package

ROOT = Path(__file__).parents[1]
CLIENT = ROOT / "examples/run_kernels.py"
check = runpy.run_path(str(CLIENT))["check"]

EXPORTS = {
    *("saxpy", "softmax", "hamming", "conv3x3", "conv5x5", "matmul_f16", "matmul_f32"),
    *(f"{op}_{type}" for op in ("add", "mul", "max") for type in ("f16", "f32", "i32")),
    *("add_u8", "max_u8"),
    *(f"row_{op}_{method}" for op in ("sum", "max") for method in ("tree", "subgroup")),
}
# What sets each level apart, by LLVM's word rather than the runtime's.
LEVELS = {"baseline": [], "avx2": ["avx2", "fma"], "avx512": ["avx512bw", "avx512vl"]}


@pytest.fixture(scope="session")
def package(build_package):
    spec = ROOT / "pipelines/kernels.yaml"
    files = [
        spec,
        *sorted(ROOT.glob("pipelines/shared/*")),
        *sorted(ROOT.glob("examples/kernels/*.*")),
    ]
    return build_package({str(file.relative_to(ROOT)): file for file in files})


def assert_all_right(package, device, target, exports=EXPORTS):
    module = runtime.load(package, device, target=target)
    assert {name: check(module, name) for name in module.exports} == dict.fromkeys(exports, True)


@pytest.mark.parametrize("target", LEVELS)
def test_the_example_kernels_are_right_on_x86(package, local, target):
    host = binding.get_host_cpu_features()
    if local.cpu.machine == "x86_64" and all(host[feature] for feature in LEVELS[target]):
        assert_all_right(package, local, target)
    else:
        with pytest.raises(DeviceError, match=f"{target} needs"):
            runtime.load(package, local, target=target)


def test_the_example_kernels_are_right_on_aarch64(package, local, tmp_path):
    device = local if local.cpu.machine == "aarch64" else Aarch64(tmp_path)
    assert_all_right(package, device, "arm64")


@pytest.mark.parametrize("name", ["lavapipe", pytest.param("vulkan_gpu", marks=pytest.mark.gpu)])
def test_the_example_kernels_are_right_on_vulkan(package, name, request):
    device = request.getfixturevalue(name)
    assert_all_right(package, device, "vk-desktop")
    assert_all_right(package, device, "vk-mobile", EXPORTS - {"add_u8", "max_u8"})


def test_the_example_kernels_are_right_on_cuda(package, cuda):
    assert_all_right(package, cuda, "sm80")


def test_ptxas_accepts_the_example_kernels(package, ptxas):
    with Package(package) as opened:
        variants = [
            v for e in opened.manifest.executables for v in e.variants if v.device == "cuda"
        ]
        exports = [(v.architecture, export) for v in variants for export in v.exports]
        modules = {(architecture, export.binary) for architecture, export in exports}
        cubins = {name: ptxas(opened.read(name), architecture) for architecture, name in modules}
    assembled = {e.name for _, e in exports if e.entry_point.encode() in cubins[e.binary]}
    assert assembled == EXPORTS


@pytest.mark.parametrize("name", ["add_f16", "row_max_tree", "conv3x3", "hamming"])
def test_the_check_fails_a_kernel_that_misses_its_last_workgroup(
    package, lavapipe, name, monkeypatch
):
    module, record = runtime.load(package, lavapipe), lavapipe.record

    def record_less(waves):
        ((launch,),) = waves
        x, y, z = launch.workgroups
        return record([[launch._replace(workgroups=(x - 1, y, z))]])

    monkeypatch.setattr(lavapipe, "record", record_less)
    assert not check(module, name)


def test_the_client_says_which_variant_ran(package):
    command = [sys.executable, CLIENT, package, "--device", "local"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    device, *lines = done.stdout.splitlines()
    best = runtime.load(package, "local").variant("saxpy").targets[0]
    assert device.startswith("device: local (")
    assert [line.split() for line in lines] == [
        [name, best, "matches", "NumPy"] for name in sorted(EXPORTS)
    ]
