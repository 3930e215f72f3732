"""The packages and specs that users have stored keep working."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from c_programs import compile_c, vulkan_flags
from weight_files import safetensors

import halbuild
from halbuild import runtime
from halbuild.errors import UsageError
from halbuild.host.cpu import host_cpu
from halbuild.runtime.local import LocalDevice
from halbuild.spec.library import read_library

HERE = Path(__file__).parent


@pytest.fixture(params=["stored", "built again"])
def package(request, build_package):
    if request.param == "stored":
        return HERE / "v1/v1.halpkg"
    return build_package(
        {name: HERE / "v1" / name for name in ("v1.yaml", "scale.comp", "bias.npy")}
    )


def test_format_version_1(package, device):
    module = runtime.load(package, device)
    x, bias, y = np.arange(100, dtype=np.int32), np.int32([5, 6, 7, 8]), np.zeros(100, np.int32)
    module.dispatch("scale_i32_64", workgroups=(2, 1, 1), bindings=[x, bias, y], push={"n": 100})
    np.testing.assert_array_equal(y, 3 * x + bias[x % 4])
    np.testing.assert_array_equal(module.twice(np.float32(x)), 9 * x + 4 * (1 + x % 4))


def test_a_compressed_package_of_format_version_2(device):
    module = runtime.load(HERE / "v2/compressed.halpkg", device)
    for export in ("scale_a", "scale_b"):
        x, bias, y = np.arange(64, dtype=np.int32), np.int32([5, 6, 7, 8]), np.zeros(64, np.int32)
        module.dispatch(export, workgroups=(1, 1, 1), bindings=[x, bias, y], push={"n": 64})
        np.testing.assert_array_equal(y, 3 * x + bias[x % 4])


@pytest.mark.parametrize("name", ["A tuned CPU", "Another"])
def test_a_package_of_format_version_2_whose_function_has_a_tuned_name(name):
    device = LocalDevice(threads=1, cpu=replace(host_cpu(), name=name))
    module, bias = runtime.load(HERE / "v2/tuned.halpkg", device), np.zeros(4, np.int32)
    gains = [module.scaled(np.ones(count, np.int32), bias)[-1] for count in (64, 65)]
    assert gains == ([4, 5] if name == "A tuned CPU" else [3, 3])


def test_a_tuned_file():
    stored = runtime.load(HERE / "v2/tuned.halpkg", "local").manifest.tuned["scale"]
    assert read_library(str(HERE / "v2/tuned.yaml")).tunings[0].picks == stored


def test_inouts_slices_fills_and_parameters_of_format_version_2(device, tmp_path):
    package = HERE / "v2/stateful.halpkg"
    x, biases = np.arange(64, dtype=np.int32), np.int32([[5, 6, 7, 8], [1, 2, 3, 4]])
    (tmp_path / "w").write_bytes(safetensors({f"h.{n}.bias": biases[n] for n in range(2)}))
    module = runtime.load(package, device, parameters=tmp_path / "w")
    cache = np.ones((2, 3, 64), np.int32)
    module.step(x, 1, cache)
    np.testing.assert_array_equal(cache[:, 1], (3 * x + biases[:, x % 4]) * (x < 32))
    assert (cache[:, ::2] == 1).all()
    with pytest.raises(UsageError, match="pos < length"):
        module.step(x, 3, cache)


def test_images_and_jit_of_format_version_2(device):
    picture = np.arange(24, dtype=np.float32).reshape(4, 6)
    small = runtime.load(HERE / "v2/images.halpkg", device).halve(picture, 100)
    np.testing.assert_array_equal(small, 2 * picture[::2, ::2, None] + 100)


def test_a_spec_with_options_templates_and_tests_keeps_its_task_ids_and_its_text(project):
    shutil.copytree(HERE, project.root, dirs_exist_ok=True)
    result = halbuild.build("v2/images.yaml", jobs=1, test=True)
    ids = (
        "probe:images/compiles render:images/shrink_8/x64 retain:images/shrink_8/x64 "
        "render:images/list.txt device:images/local test:images/shrink_8/x64 agree:images/shrink_8"
    )
    assert set(ids.split()) <= {*result.ran, *result.cached}
    assert project.files()["c/list.txt"].decode().splitlines() == [
        "images 2 yes",
        '"shrink_8" shrink_8 8 n8_by_8',
        "vulkan images_shrink_8_vulkan_spv main 8 True",
    ]


def test_what_c_programs_were_promised_of_kernels_still_compiles(project):
    project.build(str(HERE / "kernels.yaml"))
    compile_c("-fsyntax-only", "-Ibuild/c", *vulkan_flags(link=False), HERE / "kernels.c")
