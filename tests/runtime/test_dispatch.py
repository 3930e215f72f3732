"""What every device must do alike."""

import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from halbuild import runtime


def saxpy(module, x, y, a=2.0, n=None):
    n = y.shape[0] if n is None else n
    module.dispatch("saxpy", workload=n, bindings=[x, y], push={"n": n, "a": a})


def ramp(n=1000):
    return np.arange(n, dtype=np.float32)


def test_arrays_are_updated_in_place(module):
    x, y = ramp(1024), np.ones(1024, np.float32)
    module.dispatch("saxpy", workgroups=(16, 1, 1), bindings=[x, y], push={"n": 1024, "a": 2.0})
    assert (y == 2 * ramp(1024) + 1).all()
    assert (x == ramp(1024)).all()


def test_push_constants_may_be_bytes(module):
    y = np.zeros(10, np.float32)
    module.dispatch("saxpy", 1, [ramp(10), y], struct.pack("<If", 3, 0.5))
    assert y.tolist() == [0, 0.5, 1, *[0] * 7]


def test_push_constants_of_every_shape_reach_the_kernel(module):
    values = np.zeros(11)
    push = {
        "offset": np.int32(-7),
        "flag": True,
        "colour": (0.25, 0.5, 1),
        "turn": np.array([[1, 2], [3, 4]], np.float32),
        "fine": 0.1,
        "large": -(2**40),
        "tiles[0].width": 0,
        "tiles[0].scale": 0,
        "tiles[1].width": 9,
        "tiles[1].scale": 1.5,
    }
    module.dispatch("echo", 1, [values], push)
    assert values.tolist() == [-7, 1, 0.25, 0.5, 1, 2, 3, 0.1, -(2**40), 9, 1.5]


@pytest.mark.parametrize("grid", [(1, 1, 1), (1000, 1, 1), (1, 97, 1), (1, 1, 53), (7, 11, 13)])
def test_each_workgroup_runs_once(module, grid):
    visits = np.zeros(np.prod(grid) + 5, np.uint32)
    module.dispatch("census", grid, [visits])
    assert visits.tolist() == [1] * np.prod(grid) + [0] * 5


def test_a_workload_is_rounded_up_to_workgroups(module):
    visits = np.zeros(20, np.uint32)
    module.dispatch("census", workload=(5, 3, 5), bindings=[visits])
    assert visits.sum() == 3 * 1 * 2


def test_a_dispatch_of_zero_workgroups_does_nothing(module):
    visits = np.zeros(4, np.uint32)
    module.dispatch("census", (4, 0, 1), [visits])
    assert not visits.any()


def test_a_kernel_needs_no_bindings(module):
    module.dispatch("idle", 3)
    assert module.export("idle").layout.bindings == ()


@pytest.mark.parametrize("length", [0, 1, 333])
def test_bindings_go_by_set_then_ordinal_and_have_their_lengths(module, length):
    settings, items = np.array([1, 2, 3, 42], np.uint32), np.zeros(length, np.uint32)
    for bound in (items, module.device.upload(items)):
        results = np.full(2, 99, np.uint32)
        module.dispatch("sparse", 1, [settings, bound, results])
        assert results.tolist() == [42, length]


def test_an_input_may_be_strided_or_read_only(module):
    y = np.zeros(500, np.float32)
    saxpy(module, ramp()[::2], y)
    saxpy(module, np.broadcast_to(np.float32(1), 500), y)
    saxpy(module, np.frombuffer(ramp(500).tobytes(), np.float32), y)
    assert (y == 6 * ramp(500) + 2).all()


def test_a_slice_at_any_offset_is_written_and_its_neighbours_are_not(module):
    whole = np.zeros(103, np.float32)
    saxpy(module, ramp()[3:], whole[1:101], a=1)
    assert whole.tolist() == [0, *range(3, 103), 0, 0]


def test_one_array_may_be_bound_twice(module):
    y = ramp()
    saxpy(module, y, y)
    assert (y == 3 * ramp()).all()


def test_buffers_stay_on_the_device_between_dispatches(module):
    x, y = module.device.upload(ramp()), module.device.zeros(1000)
    for _ in range(3):
        saxpy(module, x, y)
    assert (y.numpy() == 6 * ramp()).all()
    x.write(-ramp())
    saxpy(module, x, y)
    assert (np.asarray(y) == 4 * ramp()).all()


def test_a_range_of_a_buffer_shares_its_memory(module):
    rows = module.device.upload(np.ones((4, 64), np.float32))
    saxpy(module, rows[:1], rows[2:3], n=64)
    rows[-1:].write(np.zeros((1, 64), np.float32))
    assert rows.numpy().sum(axis=1).tolist() == [64, 64, 192, 0]
    assert rows[1:][1:2].numpy().tolist() == [[3] * 64]
    assert rows[9:].shape == (0, 64)


def test_a_buffer_outlives_its_module_and_serves_another(package, device):
    with runtime.load(package, device) as first:
        y = first.device.zeros(1000)
        saxpy(first, ramp(), y)
    saxpy(runtime.load(package, device), ramp(), y)
    assert (y.numpy() == 4 * ramp()).all()


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 3, 5)])
@pytest.mark.parametrize("dtype", ["u1", "f2", "f8", "i4,f4"])
def test_any_array_survives_a_round_trip(device, shape, dtype):
    array = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape).T
    back = device.upload(array).numpy()
    assert (back.shape, back.dtype, back.tolist()) == (array.shape, array.dtype, array.tolist())


def test_a_buffer_larger_than_the_staging_memory_survives_a_round_trip(device):
    array = np.arange(17 << 20, dtype=np.uint32)
    assert np.array_equal(device.upload(array).numpy(), array)


def test_arrays_may_grow_and_shrink_between_dispatches(module):
    for n in (10, 1 << 20, 10):
        y = np.zeros(n, np.float32)
        saxpy(module, ramp(n), y)
        assert (y == 2 * ramp(n)).all()


def test_threads_may_share_a_module(module):
    def work(a):
        y = np.zeros(1000, np.float32)
        for _ in range(10):
            saxpy(module, module.device.upload(ramp()), y, a)
        return y

    with ThreadPoolExecutor(4) as threads:
        for a, y in enumerate(threads.map(work, range(4))):
            assert (y == 10 * a * ramp()).all()


def test_binaries_and_kernels_are_prepared_once(module, monkeypatch):
    saxpy(module, ramp(), ramp())
    for step in ("lacks", "load", "kernel"):
        monkeypatch.setattr(module.device, step, None)
    y = ramp()
    saxpy(module, ramp(), y)
    assert (y == 3 * ramp()).all()
