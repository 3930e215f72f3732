import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from devices import DEVICES

from halbuild import runtime
from halbuild.runtime.vulkan import VulkanDevice

KERNELS = Path(__file__).with_name("kernels")


@pytest.fixture(scope="session")
def staged_lavapipe(layer_log):
    """lavapipe, driven as a discrete GPU is."""
    return VulkanDevice("llvmpipe", staged=True)


@pytest.fixture(scope="session", params=[*DEVICES, "staged_lavapipe"])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def package(build_package):
    files = [KERNELS / "kernels.yaml", *sorted(KERNELS.glob("*.comp"))]
    return build_package({file.name: file for file in files})


@pytest.fixture(scope="session")
def programs(build_package, tmp_path_factory):
    tables = tmp_path_factory.mktemp("tables")
    np.save(tables / "ramp.npy", np.arange(200, dtype=np.float32))
    np.save(tables / "ones.npy", np.ones(200, np.float32))
    files = [KERNELS / "programs.yaml", *sorted(tables.iterdir()), *sorted(KERNELS.glob("*.comp"))]
    return build_package({file.name: file for file in files})


@pytest.fixture
def module(package, device):
    with runtime.load(package, device) as module:
        yield module


@pytest.fixture
def rewrite(tmp_path):
    """Copies a package, with its manifest changed by a function or its members replaced."""

    def rewrite(package, edit=lambda manifest: None, replace=lambda name, data: data):
        copy = tmp_path / "rewritten.halpkg"
        with zipfile.ZipFile(package) as source, zipfile.ZipFile(copy, "w") as target:
            manifest = json.loads(source.read("manifest.json"))
            edit(manifest)
            target.writestr("manifest.json", json.dumps(manifest))
            for name in source.namelist()[1:]:
                target.writestr(name, replace(name, source.read(name)))
        return copy

    return rewrite
