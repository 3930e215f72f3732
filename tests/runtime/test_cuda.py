"""What only the CUDA driver does."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock, Mock

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.errors import DeviceError
from halbuild.model.images import ImageShape, Sampler, texel_format
from halbuild.model.layout import Binding, ImageType
from halbuild.runtime import cuda as cuda_runtime
from halbuild.runtime import loading
from halbuild.runtime.cuda import images, runs
from halbuild.runtime.cuda.api import cu
from halbuild.runtime.image_driver import ImageView


@pytest.mark.parametrize(
    ("architecture", "capabilities"),
    [
        ("sm_80", [(8, 0), (8, 9), (9, 0), (10, 0), (10, 3), (12, 0)]),
        ("sm_90a", [(9, 0)]),
        ("sm_100f", [(10, 0), (10, 3)]),
        ("sm_103", [(10, 3), (12, 0)]),
        ("gfx90a", []),
    ],
)
def test_an_architecture_runs_only_on_compatible_gpus(architecture, capabilities):
    known = [(7, 5), (8, 0), (8, 9), (9, 0), (10, 0), (10, 3), (12, 0)]
    assert [each for each in known if runs(each, architecture)] == capabilities


@pytest.fixture
def fake_gpu(monkeypatch):
    """Makes `load` find an sm_121 card, whose driver has the given version."""

    def open_with(version):
        numbers = {"COMPUTE_CAPABILITY_MAJOR": 12, "COMPUTE_CAPABILITY_MINOR": 1}
        driver = Mock(DeviceGetCount=lambda: 1, DriverGetVersion=lambda: version)
        driver.DeviceGetName.return_value = b"Card"
        for name, number in numbers.items():
            setattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}", number)
        driver.DeviceGetAttribute = lambda attribute, _: (
            attribute if type(attribute) is int else 1024
        )
        monkeypatch.setattr(cuda_runtime, "cu", driver)
        monkeypatch.setattr(cuda_runtime, "CudaContext", Mock())
        monkeypatch.setattr(cuda_runtime.CudaDevice, "claim_driver", Mock())
        devices = {"cuda": cuda_runtime.CudaDevice(), "local": runtime.open_device("local")}
        monkeypatch.setattr(loading, "open_device", devices.get)

    return open_with


@pytest.fixture(scope="module")
def three_targets(build_package):
    spec = """
    targets:
      new: {backend: cuda, arch: sm_120}
      old: {backend: cuda, arch: sm_80}
      cpu: {backend: llvm-cpu}
    executables: {k: k.comp}
    """
    return build_package({"m.yaml": spec, "k.comp": kernel()})


@pytest.mark.parametrize(
    ("version", "target"), [(12080, "new"), (12060, "old"), (11080, "old"), (11070, "cpu")]
)
def test_a_driver_that_cannot_read_the_ptx_gets_the_next_target(
    three_targets, fake_gpu, version, target
):
    fake_gpu(version)
    assert runtime.load(three_targets).variant("k").targets == (target,)


def test_the_error_names_the_driver_that_the_ptx_needs(three_targets, fake_gpu):
    fake_gpu(11040)
    with pytest.raises(DeviceError, match=r"old needs the driver of CUDA 11\.8.*this is 11\.4"):
        runtime.load(three_targets, "cuda")


def test_a_newer_architecture_is_refused(package, cuda, rewrite):
    def make_newer(manifest):
        for executable in manifest["executables"]:
            for variant in executable["variants"]:
                variant["architecture"] = "sm_990"

    with pytest.raises(DeviceError, match=r"sm needs sm_990 \(this is sm_\d+\)"):
        runtime.load(rewrite(package, make_newer), cuda)


def test_the_drivers_ptx_error_is_reported(package, cuda, rewrite):
    broken = rewrite(package, replace=lambda name, data: data.replace(b"ret;", b"retire;"))
    with pytest.raises(DeviceError, match=r"INVALID_PTX\n.*line \d+"):
        runtime.load(broken, cuda).kernel("idle")


def test_the_device_still_works_after_running_out_of_memory(cuda):
    with pytest.raises(DeviceError, match=r"cannot allocate \d+ bytes.*OUT_OF_MEMORY"):
        cuda.empty(2**44, np.uint8)
    assert cuda.upload([1, 2]).numpy().tolist() == [1, 2]


def test_no_context_is_left_current(package, cuda):
    def current_after_work():
        module = runtime.load(package, cuda)
        module.prepare("idle", 1).launch()
        module.dispatch("idle", 1)
        return int(cu.CtxGetCurrent())

    with ThreadPoolExecutor(1) as thread:  # Other libraries leave theirs current on this one.
        assert thread.submit(current_after_work).result() == 0


@pytest.fixture
def api(monkeypatch):
    """The structs are those of `cuda-bindings`, which needs no driver for them."""
    driver = importlib.import_module("cuda.bindings.driver")
    api = Mock(**{name: value for name, value in vars(driver).items() if name.startswith("CU")})
    api.TexObjectCreate.return_value = 7
    monkeypatch.setattr(images, "cu", api)
    monkeypatch.setattr(images, "CudaMemory", lambda _, nbytes: Mock(address=512))
    return api


def allocated(format, extents, **more):
    made = images.CudaImages(MagicMock(), lambda name: 32 if "ALIGNMENT" in name else 1 << 16)
    return made.allocate(ImageShape(texel_format(format), extents, **more))


def test_a_volume_gets_one_texture_object_with_all_its_texels_in_a_row(api):
    view = ImageView(Binding(0, image=ImageType(3)), 0, 2, Sampler())
    texels = allocated("rgba8", (2, 4, 4), levels=2)
    assert texels.texture(view) == texels.texture(view._replace(sampler=Sampler("linear"))) == 7
    assert texels.texture(view._replace(first_level=1, levels=1)) == 0
    assert allocated("rgba8", (2, 256, 256)).texture(view) == 0
    assert allocated("rgba8ui", (2, 4, 4)).texture(view) == 0
    ((resource, _, _),) = (call.args for call in api.TexObjectCreate.call_args_list)
    row = resource.res.linear
    assert (int(row.devPtr), row.sizeInBytes, row.numChannels) == (512, 4 * (32 + 16), 4)


def test_a_2d_image_gets_a_texture_object_over_its_padded_rows(api):
    texels, binding = allocated("rg16f", (5, 11), levels=2), Binding(0, image=ImageType(2))

    def texture(levels, **sampler):
        return texels.texture(ImageView(binding, 0, levels, Sampler(**sampler)))

    assert (texture(2), texture(1, address=("mirror-clamp",))) == (0, 0)
    assert texture(1, address=("border",), normalized=False) == 0
    assert texture(1, filter="linear", address=("repeat", "border"), border="black") == 7
    ((resource, how, _),) = (call.args for call in api.TexObjectCreate.call_args_list)
    rows = resource.res.pitch2D
    assert (int(rows.devPtr), rows.width, rows.height, rows.pitchInBytes) == (512, 11, 5, 64)
    assert (rows.format.name, rows.numChannels) == ("CU_AD_FORMAT_HALF", 2)
    assert [mode.name.rpartition("_")[2] for mode in how.addressMode[:2]] == ["WRAP", "BORDER"]
    assert (how.filterMode.name, how.flags) == ("CU_TR_FILTER_MODE_LINEAR", 2)
    assert list(how.borderColor) == [0, 0, 0, 1]
