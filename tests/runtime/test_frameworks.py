"""PyTorch, CuPy and JAX on a GPU. Each test skips without its library."""

import os
import subprocess
import sys

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import UsageError

N = 1 << 16
SAXPY = {"workload": N, "push": {"n": N, "a": 2.0}}
SLEEP_CYCLES = 400_000_000
"""About a fifth of a second, in which the host gets far ahead of the stream."""


@pytest.fixture
def module(package, cuda):
    module = runtime.load(package, cuda)
    module.dispatch("saxpy", bindings=[cuda.zeros(N), cuda.zeros(N)], **SAXPY)
    return module


@pytest.fixture
def torch(cuda):
    torch = pytest.importorskip("torch")
    torch.cuda._sleep(1)  # Loading a kernel waits for the GPU, which would hide a race.
    torch.zeros(N, device="cuda").fill_(1).clone()
    torch.cuda.synchronize()
    return torch


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.fixture
def jnp(cuda):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    return pytest.importorskip("jax.numpy")


def late_ones(torch, x):
    """Fills x on the current stream, long after this returns."""
    torch.cuda._sleep(SLEEP_CYCLES)
    x.fill_(1)


def pair(torch):
    x, y = torch.zeros(2, N, device="cuda")
    torch.cuda.synchronize()
    return x, y


def test_a_pytorch_tensor_goes_through_a_kernel_and_back_with_no_copy(module, torch):
    x, y = torch.arange(N, device="cuda").float(), module.device.zeros(N)
    assert module.device.from_dlpack(x).address == x.data_ptr()
    module.launch("saxpy", bindings=[x, y], **SAXPY)
    result = torch.from_dlpack(y)
    assert result.data_ptr() == y.address
    del y
    module.device.wait()
    assert torch.equal(result, 2 * x)


@pytest.mark.parametrize("way", ["dispatch", "launch", "prepared", "function"])
def test_there_is_no_race_on_a_side_stream(module, programs, torch, way):
    (x, y), side = pair(torch), torch.cuda.Stream()
    accumulate = runtime.load(programs, module.device).accumulate
    accumulate(x, state=y)
    work = {
        "dispatch": lambda: module.dispatch("saxpy", bindings=[x, y], **SAXPY),
        "launch": lambda: module.launch("saxpy", bindings=[x, y], **SAXPY),
        "prepared": module.prepare("saxpy", bindings=[x, y], **SAXPY).launch,
        "function": lambda: [accumulate.launch(x, state=y) for _ in range(2)],
    }[way]
    with torch.cuda.stream(side):
        result = torch.empty_like(y)
        late_ones(torch, x)
        work()
        assert side.query() == (way == "dispatch")
        result.copy_(y)
    side.synchronize()
    assert result.unique().tolist() == [2]


def test_the_same_work_races_when_it_is_put_on_the_wrong_stream(module, torch):
    """This shows that the test above can fail."""
    x, y = pair(torch)
    saxpy = module.prepare("saxpy", bindings=[x, y], **SAXPY)
    with torch.cuda.stream(torch.cuda.Stream()), module.device.using_stream(0):
        late_ones(torch, x)
        saxpy.launch()
    torch.cuda.synchronize()
    assert y.unique().tolist() == [0]


def test_a_chosen_stream_waits_for_its_tensors_and_a_consumer_waits_for_it(module, torch):
    (x, _), y = pair(torch), module.device.zeros(N)
    producer, ours, consumer = (torch.cuda.Stream() for _ in range(3))
    with torch.cuda.stream(consumer):
        result = torch.empty_like(x)
    with module.device.using_stream(ours):
        with torch.cuda.stream(producer):
            late_ones(torch, x)
            module.launch("saxpy", bindings=[x, y], **SAXPY)
        with torch.cuda.stream(consumer):
            result.copy_(torch.from_dlpack(y))
    assert not consumer.query()
    consumer.synchronize()
    assert result.unique().tolist() == [2]


def test_launches_keep_their_order_when_the_stream_changes(module, torch):
    x, y, z = module.device.upload(np.ones(N, "f4")), module.device.zeros(N), module.device.zeros(N)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLEEP_CYCLES)
        module.launch("saxpy", bindings=[x, y], **SAXPY)
    with torch.cuda.stream(torch.cuda.Stream()):
        module.launch("saxpy", bindings=[y, z], **SAXPY)
    assert set(z.numpy()) == {4}


def test_reading_a_buffer_follows_the_callers_stream(module, torch):
    buffer = module.device.zeros(N)
    shared = torch.from_dlpack(buffer)
    module.device.wait()
    with torch.cuda.stream(torch.cuda.Stream()):
        late_ones(torch, shared)
        assert buffer.numpy().all()


@pytest.mark.parametrize("is_prepared", [False, True])
def test_pytorch_cannot_reuse_a_tensor_that_a_launch_still_needs(module, torch, is_prepared):
    x, y, side = torch.ones(N, device="cuda"), module.device.zeros(N), torch.cuda.Stream()
    torch.cuda.synchronize()
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(side):
        torch.cuda._sleep(SLEEP_CYCLES)
        if is_prepared:
            module.prepare("saxpy", bindings=[x, y], **SAXPY).launch()
        else:
            module.launch("saxpy", bindings=[x, y], **SAXPY)
    del x
    assert torch.cuda.memory_allocated() == before
    torch.zeros(N, device="cuda")
    assert set(y.numpy()) == {2}
    assert torch.cuda.memory_allocated() == before - 4 * N


def test_tensors_go_back_to_pytorch_although_nothing_waits(module, torch):
    _, y = pair(torch)
    before = torch.cuda.memory_allocated()
    for _ in range(500):
        module.launch("saxpy", bindings=[torch.ones(N, device="cuda"), y], **SAXPY)
    assert torch.cuda.memory_allocated() - before <= 65 * 4 * N
    assert y.unique().tolist() == [1000]


def test_a_functions_launch_makes_its_results_on_the_device_without_waiting(programs, cuda, torch):
    a, blend = torch.zeros(64, 64, device="cuda"), runtime.load(programs, cuda).blend
    blend(a, a)
    with torch.cuda.stream(side := torch.cuda.Stream()):
        late_ones(torch, a)
        result = a
        for _ in range(5):
            result = blend.launch(result, a)
        assert not side.query()
        assert torch.from_dlpack(result).unique().tolist() == [1]


def test_a_prepared_kernel_can_be_captured_in_a_graph(module, torch):
    (x, y), graph = pair(torch), torch.cuda.CUDAGraph()
    saxpy = module.prepare("saxpy", bindings=[x.fill_(1), y], **SAXPY)
    module.device.wait()
    with torch.cuda.graph(graph):
        saxpy.launch()
    for _ in range(3):
        graph.replay()
    assert y.unique().tolist() == [6]


@pytest.mark.parametrize("place", ["cuda", "cpu"])
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "bool", "float16"])
def test_pytorchs_types_come_back_as_they_went(torch, place, name):
    tensor = torch.ones(3, 4, device=place).to(getattr(torch, name))
    device = runtime.open_device(place.replace("cpu", "local"))
    back = torch.from_dlpack(device.from_dlpack(tensor))
    assert (back.dtype, back.shape, back.device) == (tensor.dtype, tensor.shape, tensor.device)
    assert back.data_ptr() == tensor.data_ptr()


def test_an_empty_tensor_goes_both_ways(cuda, torch):
    assert torch.from_dlpack(cuda.from_dlpack(torch.ones(0, 4, device="cuda"))).shape == (0, 4)


def test_tensors_that_cannot_be_shared_are_refused(module, package, torch):
    x, y = pair(torch)
    for tensor, problem in (
        (x[::2], "not C-contiguous"),
        (x[1:], "no multiple of 16"),
        (x.clone().requires_grad_(), "detach"),
    ):
        with pytest.raises(UsageError, match=problem):
            module.dispatch("saxpy", bindings=[tensor, y], **SAXPY)
    with pytest.raises(UsageError, match="is on cuda:0, whose memory local"):
        runtime.load(package, "local").dispatch("saxpy", bindings=[x, y], **SAXPY)


def test_pytorchs_host_tensors_are_bound_as_arrays_are(module, torch):
    x, y = torch.ones(N).pin_memory(), torch.zeros(N)
    module.dispatch("saxpy", bindings=[x, y], **SAXPY)
    assert y.unique().tolist() == [2]


def test_cupy_shares_both_ways_on_its_current_stream(module, cupy, torch):
    x, y = cupy.zeros(N, "f4"), module.device.zeros(N)
    x.fill(0.5)
    cupy.cuda.Device().synchronize()
    saxpy = module.prepare("saxpy", bindings=[x, y], **SAXPY)
    with cupy.cuda.Stream(non_blocking=True) as side:
        with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
            torch.cuda._sleep(SLEEP_CYCLES)
        x.fill(1)
        saxpy.launch()
        result = cupy.from_dlpack(y)
        assert result.data.ptr == y.address and not side.done
        assert set(result.get()) == {2}


def test_jax_shares_both_ways_and_its_arrays_are_read_only(module, jnp):
    x, y = jnp.arange(N, dtype="float32"), module.device.zeros(N)
    assert module.device.from_dlpack(x).address == x.unsafe_buffer_pointer()
    module.launch("saxpy", bindings=[x, y], **SAXPY)
    result = jnp.from_dlpack(y)
    assert result.unsafe_buffer_pointer() == y.address
    assert np.array_equal(result, 2 * np.arange(N))
    with pytest.raises(UsageError, match="read-only"):
        module.dispatch("saxpy", bindings=[y, x], **SAXPY)


def test_a_fault_in_a_launch_is_reported_at_the_wait(package, cuda):
    script = """if True:
        import sys
        from halbuild import runtime
        module = runtime.load(sys.argv[1], "cuda")
        x = module.device.zeros(4)
        module.launch("saxpy", workload=1 << 30, bindings=[x, x], push={"n": 1 << 30, "a": 1})
        print("launched")
        module.device.wait()
    """
    done = subprocess.run([sys.executable, "-c", script, package], capture_output=True, text=True)
    assert done.stdout == "launched\n" and "ILLEGAL_ADDRESS" in done.stderr
