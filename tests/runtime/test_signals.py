"""Ctrl-C, and other signals, during a dispatch."""

import gc
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from devices import DEVICES

from halbuild import runtime
from halbuild.errors import UsageError
from halbuild.host.thread_pool import NativeThreadPool
from halbuild.runtime.cuda.api import cu
from halbuild.runtime.local import LocalDevice
from halbuild.runtime.vulkan.api import vk

SPEC = """
targets:
  sm: {backend: cuda, arch: sm_75}
  vk: {backend: vulkan-spirv}
  cpu: {backend: llvm-cpu}
executables: {grind: grind.comp}
functions:
  twice:
    outputs: {first: &counts {dtype: u32, shape: [3]}, second: *counts}
    dispatches:
      - &long {export: grind, bindings: [first], push: {rounds: 1000}, workgroups: [65535, 4096]}
      - {<<: *long, workgroups: 1}
      - {<<: *long, bindings: [second], workgroups: 1}
"""
GRIND = """// Counts the workgroups that start and those that end, and takes its time between.
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) coherent volatile buffer Counts { uint started; uint ended; uint noise; };
layout(push_constant) uniform Push { uint rounds; };

void main() {
    atomicAdd(started, 1);
    uint state = gl_WorkGroupID.x;
    for (uint i = 0; i < rounds; i++) state = (state ^ state >> 13) * 2654435761u + i;
    noise = state;
    atomicAdd(ended, 1);
}
"""
ENDLESS = 65535, 4096
"""At 1,000 rounds each, these workgroups would take a CPU many minutes."""
RELEASED = Path(__file__).parents[1] / "released/v1/v1.halpkg"


@pytest.fixture(scope="module")
def grinder(build_package):
    return build_package({"m.yaml": SPEC, "grind.comp": GRIND})


@contextmanager
def alarms(handler):
    """Calls `handler` as a signal's, every few milliseconds."""
    handling = []

    def handle(*_):
        if not handling:  # A slow handler would be interrupted by the next alarm.
            handling.append(True)
            handler()
            handling.clear()

    before = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@contextmanager
def ctrl_c_when(condition):
    def handler():
        if condition():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), alarms(handler):
        yield


def counts():
    return np.zeros(4, np.uint32)[:3]


def ground(module, workgroups=100):
    module.dispatch("grind", workgroups, [result := counts()], {"rounds": 10})
    return result[:2].tolist()


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_cpu_dispatch_between_workgroups(grinder, threads):
    module = runtime.load(grinder, LocalDevice(threads=threads))
    for _ in range(2):
        done = counts()
        with ctrl_c_when(done.any):
            module.dispatch("grind", ENDLESS, [done], {"rounds": 1000})
        assert 0 < done[0] == done[1] < np.prod(ENDLESS) // 100
        assert ground(module) == [100, 100]


def test_ctrl_c_stops_a_function_before_its_later_waves(grinder):
    module, first, second = runtime.load(grinder, LocalDevice(threads=2)), counts(), counts()
    with ctrl_c_when(first.any):
        module.twice(first=first, second=second)
    assert first[0] == first[1] and not second.any()


def test_ctrl_c_works_on_a_device_that_first_ran_a_released_package(grinder):
    device = LocalDevice(threads=2)
    old, x = runtime.load(RELEASED, device), np.arange(100, dtype=np.float32)
    expected = old.twice(x)
    module, done = runtime.load(grinder, device), counts()
    with ctrl_c_when(done.any):
        module.dispatch("grind", ENDLESS, [done], {"rounds": 1000})
    assert np.array_equal(old.twice(x), expected)


def test_a_handler_that_returns_costs_no_workgroup_and_cannot_dispatch(grinder):
    module, refusals = runtime.load(grinder, LocalDevice(threads=2)), []

    def handler():
        if 0 < done[1] < workgroups:
            with pytest.raises(UsageError, match="a signal handler cannot dispatch") as refusal:
                ground(module)
            refusals.append(refusal)

    for workgroups in (1000 << doublings for doublings in range(12)):
        done = counts()
        with alarms(handler):
            module.dispatch("grind", workgroups, [done], {"rounds": 10_000})
        assert done[:2].tolist() == [workgroups] * 2
        if refusals:
            break
    assert refusals


@pytest.fixture(params=[*(each for each in DEVICES if each != "local"), "staged_lavapipe"])
def gpu_module(grinder, request):
    return runtime.load(grinder, request.getfixturevalue(request.param))


def interrupt_a_long_dispatch(module, monkeypatch, buffer):
    """Presses Ctrl-C the first time that a wait comes back to Python with the work unfinished.
    Returns the number of workgroups."""
    api, name = (cu, "StreamQuery") if module.device.kind == "cuda" else (vk, "WaitForFences")
    wait = getattr(api, name)

    def interrupted(*arguments):
        if unfinished := wait(*arguments):
            signal.default_int_handler(signal.SIGINT, None)
        return unfinished

    for doublings in range(20):  # lavapipe ends a loop after 65,535 rounds.
        buffer.write(counts())
        workgroups = 1000, 1 << doublings
        with monkeypatch.context() as patch:
            patch.setattr(api, name, interrupted)
            try:
                module.dispatch("grind", workgroups, [buffer], {"rounds": 30_000})
            except KeyboardInterrupt:
                return np.prod(workgroups)
    pytest.fail("no wait ended before its work did")


def test_ctrl_c_ends_the_wait_for_a_gpu_and_the_next_use_resumes_it(gpu_module, monkeypatch):
    buffer = gpu_module.device.empty(3, np.uint32)
    workgroups = interrupt_a_long_dispatch(gpu_module, monkeypatch, buffer)
    assert buffer.numpy()[:2].tolist() == [workgroups] * 2
    interrupt_a_long_dispatch(gpu_module, monkeypatch, buffer)
    assert ground(gpu_module) == [100, 100]


def test_nothing_is_freed_under_interrupted_work_on_a_gpu(gpu_module, monkeypatch):
    gc.collect()
    device, freed = gpu_module.device, []
    api, name = (cu, "MemFree") if device.kind == "cuda" else (vk, "destroy")
    free = getattr(api, name)
    monkeypatch.setattr(api, name, lambda *what: (freed.append(what), free(*what)))
    buffer, other = device.empty(3, np.uint32), device.zeros(1)
    interrupt_a_long_dispatch(gpu_module, monkeypatch, buffer)
    freed.clear()
    del buffer
    gpu_module.close()
    gc.collect()
    assert not freed
    other.numpy()
    assert freed


def test_ctrl_c_just_before_a_submission_leaves_vulkan_usable(grinder, lavapipe, monkeypatch):
    module = runtime.load(grinder, lavapipe)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vk, "QueueSubmit", lambda *_: signal.default_int_handler(signal.SIGINT, None))
        ground(module)
    assert ground(module) == [100, 100]


def handle_once_before(monkeypatch, name, handler):
    """Runs `handler` just before the next call of a function of Vulkan, as a signal could."""
    function = getattr(vk, name)

    def interrupted(*arguments):
        monkeypatch.setattr(vk, name, function)
        handler()
        return function(*arguments)

    monkeypatch.setattr(vk, name, interrupted)


def test_a_handler_that_reads_a_buffer_spoils_no_other_transfer(staged_lavapipe, monkeypatch):
    ones, twos = (staged_lavapipe.upload(np.full(4, n)) for n in (1, 2))
    handle_once_before(monkeypatch, "WaitForFences", twos.numpy)
    assert ones.numpy().tolist() == [1] * 4


def test_a_handler_that_reads_a_buffer_does_not_end_the_wait_for_a_dispatch(
    grinder, staged_lavapipe, monkeypatch
):
    module, done = runtime.load(grinder, staged_lavapipe), counts()
    handle_once_before(monkeypatch, "QueueSubmit", staged_lavapipe.zeros(1).numpy)
    module.dispatch("grind", 1000, [done], {"rounds": 10_000})
    assert done[:2].tolist() == [1000] * 2


def test_a_misaligned_array_holds_what_was_written_before_ctrl_c(grinder, monkeypatch):
    def interrupted(*arguments):
        run(*arguments)
        raise KeyboardInterrupt

    run, done = NativeThreadPool.run, np.zeros(4, np.uint32)[1:]
    monkeypatch.setattr(NativeThreadPool, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        runtime.load(grinder, "local").dispatch("grind", 5, [done], {"rounds": 1})
    assert done[:2].tolist() == [5, 5]
