"""A pytest plug-in that runs tests on devices.

    def test_saxpy(device, build_package):
        package = build_package({"blas.yaml": ..., "saxpy.comp": ...})
        runtime.load(package, device).dispatch("saxpy", ...)

`device` is in turn `local`, `lavapipe`, `cuda` and `vulkan_gpu`, each of which is also a fixture.
The last two skip where there is no GPU, and `-m gpu` selects them. Whatever Vulkan's validation
layers say during a test fails it.
"""

import ctypes
import hashlib
import importlib.metadata
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import halbuild
from halbuild import runtime
from halbuild.errors import DeviceError
from halbuild.toolchain.tools import CondaTool

VULKAN = CondaTool(
    "vulkan",
    # Later layers need a newer libstdc++ than the system's, which NumPy has already loaded.
    pins=("libvulkan-loader==1.4.357.0", "vulkan-validation-layers==1.4.313"),
    parts=(
        ("lib/libvulkan.so.1",),
        ("share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json",),
    ),
)
LAVAPIPE = CondaTool(
    "lavapipe",
    pins=("mesa-lavapipe==26.2.3",),
    parts=((f"share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json",),),
)

GPUS = ("cuda", "vulkan_gpu")
DEVICES = ("local", "lavapipe", *(pytest.param(name, marks=pytest.mark.gpu) for name in GPUS))

LAYER_SETTINGS = {
    "REPORT_FLAGS": "error,warn",
    "ENABLE_MESSAGE_LIMIT": "false",
    "CHECK_SHADERS_CACHING": "false",
    "VALIDATE_SYNC": "true",
    "SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
}
_UNSEEN_ACCESS = re.compile(r"writes to VkBuffer.*must protect layout transition", re.DOTALL)
"""These layers do not know that matrices load and store. They give such a buffer an access that no
barrier can allow, and name it as a transition of layout, which a buffer cannot have."""
_LOG = pytest.StashKey["LayerLog"]()


def pytest_addoption(parser):
    parser.addoption(
        "--packages",
        metavar="DIR",
        type=lambda text: Path(text).absolute(),  # Some tests change the working folder.
        help="keep the packages that tests run in DIR, and build none that is there already: "
        "a GPU machine can then run them without a toolchain",
    )
    parser.addoption(
        "--require-gpu", action="store_true", help="fail GPU tests instead of skipping"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: runs on a GPU, and is skipped where there is none")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if set(GPUS).intersection(item.fixturenames):
            item.add_marker("gpu")


class LayerLog:
    def __init__(self, path):
        self._file = path.open(errors="replace")

    def take(self):
        """What the layers have said since the last call."""
        messages = self._file.read().split("\n\n")
        return "\n\n".join(each for each in messages if not _UNSEEN_ACCESS.search(each))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    finally:
        if (log := item.config.stash.get(_LOG, None)) and (said := log.take()):
            pytest.fail(f"the validation layers said:\n{said}", pytrace=False)


@pytest.fixture(scope="session")
def vulkan_environment():
    """The variables under which another process finds the Vulkan loader and lavapipe."""
    (loader, _), (driver,) = VULKAN.files(), LAVAPIPE.files()
    libraries = filter(None, [str(loader.parent), os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join(libraries), "VK_ADD_DRIVER_FILES": str(driver)}


@pytest.fixture(scope="session")
def layer_log(pytestconfig, tmp_path_factory, vulkan_environment):
    """Starts Vulkan in this process, with lavapipe beside the machine's own drivers."""
    from halbuild.runtime.vulkan.physical import physical_devices

    loader, layer = VULKAN.files()
    ctypes.CDLL(str(loader))  # a later dlopen of its bare name finds this one
    path = tmp_path_factory.mktemp("vulkan") / "validation.log"
    # The layers read their settings only now, so other processes need not inherit them.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VK_ADD_DRIVER_FILES", vulkan_environment["VK_ADD_DRIVER_FILES"])
        patch.setenv("VK_LAYER_PATH", str(layer.parent))
        patch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        for name, value in {**LAYER_SETTINGS, "LOG_FILENAME": str(path)}.items():
            patch.setenv(f"VK_KHRONOS_VALIDATION_{name}", value)
        physical_devices.cache_clear()
        physical_devices()
    pytestconfig.stash[_LOG] = LayerLog(path)  # fails if the layers did not start
    return pytestconfig.stash[_LOG]


@pytest.fixture(scope="session")
def local():
    return runtime.open_device("local")


@pytest.fixture(scope="session")
def lavapipe(layer_log):
    return runtime.open_device("vulkan:llvmpipe")


@pytest.fixture(scope="session")
def vulkan_gpu(pytestconfig, layer_log):
    device = runtime.open_device("vulkan")
    if "llvmpipe" in device.name:
        _no_gpu(pytestconfig, "the only Vulkan device is lavapipe")
    return device


@pytest.fixture(scope="session")
def cuda(pytestconfig):
    try:
        return runtime.open_device("cuda")
    except DeviceError as error:
        if os.path.exists("/dev/nvidiactl"):
            raise
        _no_gpu(pytestconfig, error.diagnostics[0].message)


def _no_gpu(config, reason):
    (pytest.fail if config.getoption("--require-gpu") else pytest.skip)(f"no GPU: {reason}")


@pytest.fixture(scope="session", params=DEVICES)
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def build_package(pytestconfig, tmp_path_factory):
    """Builds a spec, once however often it is asked for, and gives the package's path.

    It takes file names with their texts, or with paths to copy, of which the first is the spec; and
    any options of `halbuild.build`.
    """
    kept = pytestconfig.getoption("--packages") or tmp_path_factory.mktemp("packages")
    cache = tmp_path_factory.mktemp("package-cache")

    def build(files, **options):
        contents = {
            name: file.read_bytes() if isinstance(file, Path) else file.encode()
            for name, file in files.items()
        }
        key = hashlib.sha256(repr((contents, options)).encode()).hexdigest()[:20]
        package = kept / f"{key}.halpkg"
        if not package.exists():
            folder = tmp_path_factory.mktemp("build")
            for name, content in contents.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            halbuild.build(
                folder / next(iter(files)), output=folder / "out", cache=cache, **options
            )
            (built,) = (folder / "out").glob("*.halpkg")
            kept.mkdir(parents=True, exist_ok=True)
            shutil.move(built, package)
        return package

    return build


@pytest.fixture(scope="session")
def ptxas(tmp_path_factory):
    """Assembles PTX for an architecture such as `sm_80` with NVIDIA's own assembler."""
    wheel = importlib.metadata.distribution("nvidia-cuda-nvcc-cu12")
    program = wheel.locate_file("nvidia/cuda_nvcc/bin/ptxas")
    folder = tmp_path_factory.mktemp("ptxas")

    def assemble(ptx: bytes, architecture: str, optimize: int = 0) -> bytes:
        source, cubin = folder / "module.ptx", folder / "module.cubin"
        source.write_bytes(ptx)
        command = [program, f"-arch={architecture}", f"-O{optimize}", source, "-o", cubin]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return cubin.read_bytes()

    return assemble
