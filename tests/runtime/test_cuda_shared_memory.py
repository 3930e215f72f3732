"""A CUDA kernel with more than 48 KB of shared memory gets it from its launch."""

import importlib
import re
from collections import defaultdict
from unittest.mock import MagicMock, Mock

import numpy as np
import pytest
from lowering.reading import read
from lowering.warp_emulator import emulate

from halbuild import runtime
from halbuild.errors import DeviceError
from halbuild.lowering.emit.nvptx import CUDA
from halbuild.package.archive import Package
from halbuild.runtime import cuda as cuda_runtime
from halbuild.runtime.commands import Launch, Region
from halbuild.runtime.cuda import recording

SOURCE = """#version 460
layout(local_size_x = 32) in;
layout(binding = 0) buffer Y { uint y[]; };
layout(constant_id = 0) const uint N = 12281;
shared uint few[5], many[N];
void main() {
    uint t = gl_LocalInvocationIndex;
    if (t < 5) few[t] = 100000 * t;
    for (uint i = t; i < N; i += 32) many[i] = i;
    barrier();
    y[t] = few[t % 5] + many[t] + many[N - 1 - t];
}
"""
SPEC = """
targets: {gpu: {backend: cuda, jit: true}}
executables:
  static: {source: k.comp, specialize: {N: 12280}}
  dynamic: k.comp
  large: {source: k.comp, specialize: {N: 20000}}
"""
LIMIT = 64 << 10


def expected(n):
    return np.arange(32) % 5 * 100000 + n - 1


@pytest.fixture(scope="module")
def package(build_package):
    return build_package({"m.yaml": SPEC, "k.comp": SOURCE})


@pytest.fixture
def driver(monkeypatch):
    """That of an sm_75 card. The types are those of `cuda-bindings`, which needs no driver."""
    bindings = importlib.import_module("cuda.bindings.driver")
    api = Mock(**{name: value for name, value in vars(bindings).items() if name.startswith("CU")})
    numbers = {"COMPUTE_CAPABILITY_MAJOR": 7, "COMPUTE_CAPABILITY_MINOR": 5, "WARP_SIZE": 32}
    numbers = defaultdict(lambda: 1024, numbers, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN=LIMIT)
    api.DeviceGetAttribute = lambda key, _: numbers[key.name.removeprefix("CU_DEVICE_ATTRIBUTE_")]
    api.DeviceGetCount.return_value, api.DriverGetVersion.return_value = 1, 13000
    api.DeviceGetName.return_value, api.ModuleGetFunction.return_value = b"Card", 7
    monkeypatch.setattr(cuda_runtime, "cu", api)
    monkeypatch.setattr(recording, "cu", api)
    monkeypatch.setattr(cuda_runtime, "CudaContext", MagicMock())
    monkeypatch.setattr(cuda_runtime.CudaDevice, "claim_driver", Mock())
    return api


def test_the_ptx_declares_static_memory_up_to_48_kb_and_dynamic_memory_beyond(package, ptxas):
    archive = Package(package)
    ptx = archive.read("binaries/m_linked_cuda_gpu.ptx")
    arrays = re.findall(rb"(\.extern )?\.shared \.align 16 \.b8 m_([a-z]+)\S*\[(\d*)\]", ptx)
    assert sorted(arrays) == [
        (b"", b"static", b"20"),
        (b"", b"static", b"49120"),
        (b".extern ", b"dynamic", b""),
        (b".extern ", b"large", b""),
    ]
    ptxas(ptx, "sm_75")


def test_variables_in_dynamic_memory_do_not_overlap():
    emulate(read(SOURCE, CUDA), [y := np.zeros(32, np.uint32)], [])
    np.testing.assert_array_equal(y, expected(12281))


@pytest.mark.parametrize(
    ("name", "values", "nbytes"),
    [
        ("static", None, 0),
        ("dynamic", None, 49168),
        ("dynamic", {"N": 15001}, 60048),
        ("dynamic", {"N": 32}, 0),
    ],
)
def test_a_launch_and_a_graph_ask_for_the_dynamic_memory(name, values, nbytes, package, driver):
    device = cuda_runtime.CudaDevice()
    device._context.scratch.place.return_value = []
    kernel = runtime.load(package, device).kernel(name, values)
    settings = [call.args[1:] for call in driver.FuncSetAttribute.call_args_list]
    key = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    assert settings == ([(key, nbytes)] if nbytes else [])
    launch = Launch(kernel, (1, 1, 1), (Region(Mock(address=256), 0, 128),), b"")
    device.record([[launch]]).run([])
    assert driver.LaunchKernel.call_args.args[7] == nbytes
    device.record([[launch], [launch]]).run([])
    assert driver.GraphAddKernelNode.call_args.args[3].sharedMemBytes == nbytes


@pytest.mark.parametrize(("name", "values"), [("large", None), ("dynamic", {"N": 20000})])
def test_a_kernel_that_needs_more_than_the_gpu_has_is_refused(name, values, package, driver):
    with pytest.raises(DeviceError, match=rf"80032 bytes of shared memory \(the limit is {LIMIT}"):
        runtime.load(package, cuda_runtime.CudaDevice()).kernel(name, values)


@pytest.mark.parametrize("n", [12281, 15001, 32])
def test_the_gpu_runs_a_kernel_with_dynamic_memory(n, package, cuda):
    y = np.zeros(32, np.uint32)
    runtime.load(package, cuda).dispatch("dynamic", 1, [y], specialize={"N": n})
    np.testing.assert_array_equal(y, expected(n))
