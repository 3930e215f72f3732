"""The driver interface: many launches in one submission, run again with other arguments."""

import struct
from itertools import pairwise

import numpy as np

from halbuild.runtime.commands import HostArray, Launch, as_bytes

N = 4096


def rotation(module, source, target, step):
    return Launch(
        module.kernel("rotate"), (N // 32, 1, 1), (source, target), struct.pack("I", step)
    )


def host(array, *, written=False):
    return HostArray(as_bytes(array), upload=not written, download=written)


def test_each_wave_sees_the_last_ones_writes_and_a_rerun_takes_new_arguments(module):
    arena = module.device.empty((2, N), np.uint32)
    places = [0, *[arena[:1].region, arena[1:].region] * 25, 1]
    waves = [[rotation(module, a, b, 1001)] for a, b in pairwise(places)]
    recording = module.device.record(waves)
    random = np.random.default_rng(0)

    for on_device in (False, False, True, True, False):
        source, target = random.integers(0, 1000, N, np.uint32), np.zeros(N, np.uint32)
        if on_device:
            buffers = module.device.upload(source), module.device.upload(target)
            recording.run([buffer.region for buffer in buffers])
            target = buffers[1].numpy()
        else:
            recording.run([host(source), host(target, written=True)])
        assert np.array_equal(target, np.roll(source, -1001 * len(waves)) + len(waves))


def test_launches_in_a_wave_all_finish_before_the_next(module):
    arena = module.device.empty((3, N), np.uint32)
    rows = [arena[i : i + 1].region for i in range(3)]
    fan_out = [rotation(module, 0, row, 100 * i) for i, row in enumerate(rows)]
    gather = [rotation(module, row, 1 + i, 2000) for i, row in enumerate(rows)]
    source, targets = np.arange(N, dtype=np.uint32), np.zeros((3, N), np.uint32)

    recording = module.device.record([fan_out, gather])
    recording.run([host(source), *(host(target, written=True) for target in targets)])
    for i, target in enumerate(targets):
        assert np.array_equal(target, np.roll(source, -100 * i - 2000) + 2)


def test_a_recording_survives_another_that_needs_more_scratch_memory(module):
    source, target = np.arange(N, dtype=np.uint32), np.zeros(N, np.uint32)
    middle = module.device.empty(N, np.uint32).region
    waves = [[rotation(module, 0, middle, 0)], [rotation(module, middle, 1, 0)]]
    recording = module.device.record(waves)
    recording.run([host(source), host(target, written=True)])

    module.dispatch("census", 1, [np.zeros(5 << 20, np.uint32)])
    recording.run([host(source * 2), host(target, written=True)])
    assert np.array_equal(target, source * 2 + 2)
