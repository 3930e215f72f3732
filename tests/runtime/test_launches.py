"""Calls that do not wait, and prepared kernels."""

import gc
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import DeviceError, KernelError, UsageError
from halbuild.runtime import releases
from halbuild.runtime.dtypes import element_name
from halbuild.runtime.in_flight import MOST_IN_FLIGHT
from halbuild.runtime.local import LocalDevice
from halbuild.runtime.local.memory import addressed_memories
from halbuild.runtime.vulkan.api import vk

SPEC = """
targets:
  vk: {backend: vulkan-spirv}
  cpu: {backend: llvm-cpu}
  debug: {backend: llvm-cpu, checked: true}
executables: {gate: gate.comp, copy: copy.comp, deep: deep.comp}
functions:
  copied:
    inputs: {x: &vector {dtype: f32, shape: [n]}}
    outputs: {y: *vector}
    dispatches: &copying [{export: copy, bindings: [x, y], workgroups: [n]}]
  prepare: {inputs: {x: *vector}, outputs: {y: *vector}, dispatches: *copying}
  pass_on:
    inputs: {row: u32}
    inouts: {rows: {dtype: f32, shape: [3, 64]}}
    require: [row < 2]
    transients: {t: {dtype: f32, shape: [64]}}
    dispatches:
      - {export: copy, bindings: ["rows[row]", t], workgroups: 64}
      - {export: copy, bindings: [t, "rows[row + 1]"], workgroups: 64}
  halves:
    inputs: {x: *vector}
    outputs: {y: {dtype: bf16, shape: [2]}}
    dispatches: [{export: copy, bindings: [x, y], workgroups: 1}]
"""
GATE = """// Runs until the host opens the gate.
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) coherent buffer Gate { uint is_open; };
void main() { while (atomicAdd(is_open, 0) == 0) {} }
"""
COPY = """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
void main() { y[gl_WorkGroupID.x] = x[gl_WorkGroupID.x]; }
"""
DEEP = """// Needs 512 KB of stack.
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer X { uint x; };
void main() {
    uint table[1 << 17];
    for (uint i = 0; i < table.length(); i++) table[i] = i + x;
    x = table[x];
}
"""
ONES = np.ones(64, np.float32)


@pytest.fixture(scope="module")
def gated(build_package):
    return build_package({"m.yaml": SPEC, "gate.comp": GATE, "copy.comp": COPY, "deep.comp": DEEP})


class Gate:
    """Holds up a CPU's launches. If a call waits, it opens by itself and the test fails."""

    def __init__(self, module):
        self._word = np.zeros(1, np.uint32)
        self._timer = threading.Timer(20, self.open)
        module.launch("gate", 1, [self._word])

    def open(self):
        self._word[0] = 1

    def open_soon(self):
        threading.Timer(0.02, self.open).start()

    def __enter__(self):
        self._timer.start()
        return self

    def __exit__(self, *_):
        assert self._timer.is_alive()
        self._timer.cancel()
        self.open()


@pytest.fixture
def cpu(gated):
    return runtime.load(gated, LocalDevice(threads=1), target="cpu")


def test_launches_run_in_order_with_their_own_bindings_and_constants(module):
    x, sums = module.device.upload(ONES), [module.device.zeros(64) for _ in range(3)]
    for a in range(3 * MOST_IN_FLIGHT):
        module.launch("saxpy", 1, [x, sums[a % 3]], {"n": 64, "a": a})
    module.launch("saxpy", 1, [sums[0], sums[1]], {"n": 64, "a": 1})
    totals = [sum(range(start, 3 * MOST_IN_FLIGHT, 3)) for start in range(3)]
    assert [each.numpy()[63] for each in sums] == [totals[0], totals[0] + totals[1], totals[2]]


def test_launches_of_functions_share_an_arena_and_outlive_their_inputs(programs, device):
    module, x = runtime.load(programs, device), np.arange(256, dtype=np.uint32).reshape(8, 32)
    launched = [module.spin.launch(device.upload(x[:rows]), rows) for rows in (2, 8, 8, 4)]
    chained = module.spin.launch(launched[1][0], 3)
    module.close()
    gc.collect()
    module = runtime.load(programs, device)
    for rows, (far, near) in zip((2, 8, 8, 4), launched, strict=True):
        assert np.array_equal([far.numpy(), near.numpy()], module.spin(x[:rows], rows))
    assert np.array_equal(chained[0], module.spin(module.spin(x, 8)[0], 3)[0])


def test_an_array_is_complete_after_the_wait(module):
    y = ONES.copy()
    for _ in range(2):
        module.launch("saxpy", 1, [ONES, y], {"n": 64, "a": 2})
    module.device.wait()
    assert np.array_equal(y, 5 * ONES)


def test_a_launch_on_the_cpu_does_not_wait_and_holds_its_arrays_until_it_is_over(cpu):
    x, y = ONES.copy(), np.zeros(64, np.float32)
    alive = weakref.ref(x)
    with Gate(cpu):
        assert cpu.copied.launch(x, y=y) is y
        del x
        assert alive() is not None and not y.any()
    cpu.device.wait()
    assert alive() is None and y.all()


@pytest.mark.parametrize(
    "read",
    [
        lambda module, y: module.copied(y),
        lambda module, y: module.copied(y[::-1]),
        lambda module, y: module.device.upload(y[::-1]).numpy(),
        lambda module, y: module.device.image(y.reshape(8, 8).T).numpy(),
    ],
)
def test_whatever_reads_an_array_sees_the_launches_before_it(cpu, read):
    with Gate(cpu) as gate:
        y = cpu.copied.launch(ONES, y=np.zeros(64, np.float32))
        gate.open_soon()
        assert read(cpu, y).all()


def test_a_kernels_error_comes_at_the_wait_and_cancels_later_launches(gated):
    module, y = runtime.load(gated, LocalDevice(threads=1), target="debug"), np.zeros(64, "f4")
    module.launch("copy", 65, [ONES, ONES.copy()])
    module.launch("copy", 64, [ONES, y])
    with pytest.raises(KernelError, match="out of bounds"):
        module.device.wait()
    assert not y.any()
    module.device.wait()
    assert module.copied(ONES).all()


def test_a_launch_has_a_workers_stack_whatever_pythons_threads_get(gated):
    script = """if True:
        import sys, threading, numpy as np
        from halbuild import runtime
        threading.stack_size(256 << 10)
        module, x = runtime.load(sys.argv[1], "local", target="cpu"), np.full(1, 21, np.uint32)
        module.launch("deep", 1, [x])
        module.device.wait()
        print(x[0], threading.stack_size() >> 10)
    """
    done = subprocess.run([sys.executable, "-c", script, gated], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "42 256\n")


def before_each_step(action, function):
    """Calls `action` before each line that `function` and its callees run, as a thread could."""

    def trace(*_):
        action()
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(before)


def test_a_checked_launch_may_list_addresses_while_the_caller_takes_more(local):
    buffers = []

    def take():
        if len(buffers) < 50:
            buffers.append(local.empty(1))
            assert buffers[-1].address

    take()
    before_each_step(take, addressed_memories)
    assert {buffer.memory for buffer in buffers} <= set(addressed_memories())


def test_ctrl_c_as_a_launch_is_queued_does_not_hide_it_from_the_wait(cpu, monkeypatch):
    queue, y = cpu.device._queue.get(), np.zeros(64, np.float32)

    def put(job):
        monkeypatch.undo()
        threading.Timer(0.05, queue._jobs.put, [job]).start()
        raise KeyboardInterrupt

    cpu.launch("copy", 1, [ONES, y])
    monkeypatch.setattr(queue, "_jobs", SimpleNamespace(put=put, get=queue._jobs.get))
    with pytest.raises(KeyboardInterrupt):
        cpu.launch("copy", 64, [ONES, y])
    cpu.device.wait()
    assert y.all()


@pytest.fixture
def stalled(lavapipe, monkeypatch):
    """lavapipe, whose fences are never found signalled before a wait. Lists the waits."""
    lavapipe.wait()
    waits, wait, status = [], vk.WaitForFences, vk.GetFenceStatus

    def counted(*arguments):
        waits.append(arguments)
        return wait(*arguments)

    monkeypatch.setattr(vk, "WaitForFences", counted)
    monkeypatch.setattr(vk, "GetFenceStatus", lambda *fence: status(*fence) if waits else 1)
    yield waits
    monkeypatch.undo()
    lavapipe.wait()


def test_vulkan_launches_wait_only_when_too_many_are_in_flight(gated, lavapipe, stalled):
    module, y = runtime.load(gated, lavapipe), lavapipe.upload(ONES)
    for _ in range(MOST_IN_FLIGHT):
        y = module.copied.launch(y)
    assert not stalled
    for _ in range(16):
        y = module.copied.launch(y)
    assert stalled and y.numpy().all()


def test_launches_that_gather_behind_a_busy_gpu_start_without_a_wait(package, lavapipe, stalled):
    y = lavapipe.zeros(64)
    view, x = np.from_dlpack(y), lavapipe.upload(ONES)
    saxpy = runtime.load(package, lavapipe).prepare("saxpy", 1, [x, y], {"n": 64, "a": 1})
    for total in (5, 10):
        for _ in range(5):
            saxpy.launch()
        end = time.monotonic() + 20
        while view[63] < total and time.monotonic() < end:
            time.sleep(0.001)
        assert view[63] == total and not stalled


@pytest.mark.parametrize("handler", ["Ctrl-C", "read", "launch"])
def test_a_signal_during_a_batchs_submission_loses_no_launch(
    package, lavapipe, stalled, monkeypatch, handler
):
    y, reset, seen = lavapipe.zeros(64), vk.ResetFences, []
    module = runtime.load(package, lavapipe)
    saxpy = module.prepare("saxpy", 1, [lavapipe.upload(ONES), y], {"n": 64, "a": 1})

    def interrupted(*arguments):
        monkeypatch.setattr(vk, "ResetFences", reset)
        if handler == "Ctrl-C":
            raise KeyboardInterrupt
        seen.append(y.numpy()[0] if handler == "read" else saxpy.launch())
        reset(*arguments)

    with lavapipe.lock, suppress(KeyboardInterrupt):  # The lock keeps the queue's thread out.
        for _ in range(5):
            saxpy.launch()
        monkeypatch.setattr(vk, "ResetFences", interrupted)
        lavapipe.wait()
    assert seen == {"Ctrl-C": [], "read": [5], "launch": [None]}[handler]
    assert y.numpy()[0] == 5 + (handler == "launch")


@pytest.mark.parametrize("call", range(3))
def test_a_handler_may_launch_after_any_call_that_a_flush_makes(package, lavapipe, stalled, call):
    y, returns = lavapipe.zeros(64), []
    module = runtime.load(package, lavapipe)
    saxpy = module.prepare("saxpy", 1, [lavapipe.upload(ONES), y], {"n": 64, "a": 1})

    def handler(frame, event, _):
        caller = {"c_return": frame, "return": frame.f_back}.get(event)
        if caller and caller.f_code.co_name == "_flush":
            returns.append(event)
            if len(returns) == call + 1:
                saxpy.launch()

    with lavapipe.lock:
        for _ in range(5):
            saxpy.launch()
        sys.setprofile(handler)
        try:
            lavapipe.wait()
        finally:
            sys.setprofile(None)
    assert returns and y.numpy()[0] == 5 + (len(returns) > call)


def test_dropped_buffers_do_not_pile_up_without_a_wait(gated, lavapipe, stalled, monkeypatch):
    monkeypatch.setattr(releases, "_MOST_DUE_BYTES", 4 * ONES.nbytes)
    module, y = runtime.load(gated, lavapipe), lavapipe.upload(ONES)
    for _ in range(5):
        y = module.copied.launch(y)
    assert not stalled
    module.copied.launch(y)
    assert stalled


def test_a_lost_device_is_reported_at_the_wait(gated, lavapipe, monkeypatch):
    def lost(*_):
        raise DeviceError("vkWaitForFences failed with VkErrorDeviceLost")

    runtime.load(gated, lavapipe).copied.launch(lavapipe.upload(ONES))
    with monkeypatch.context() as patch, pytest.raises(DeviceError, match="DeviceLost"):
        patch.setattr(vk, "WaitForFences", lost)
        lavapipe.wait()


def test_a_bf16_result_on_the_device_is_exported_as_bf16(cpu):
    assert cpu.halves(ONES).dtype.metadata is None
    assert element_name(cpu.halves(cpu.device.upload(ONES)).dtype) == "bfloat16"


def test_a_prepared_kernel_keeps_its_bindings_and_may_take_other_constants(module):
    y = module.device.zeros(64)
    saxpy = module.prepare("saxpy", 1, [module.device.upload(ONES), y], {"n": 64, "a": 1})
    module.close()
    gc.collect()
    for _ in range(2 * MOST_IN_FLIGHT):
        saxpy.launch()
    saxpy.launch({"n": 1, "a": 1000})
    saxpy.launch()
    assert (y.numpy()[:2] - 2 * MOST_IN_FLIGHT).tolist() == [1001, 1]


def test_a_prepared_kernel_sees_changes_to_its_arrays(module):
    x, y = ONES.copy(), np.zeros(64, np.float32)
    saxpy = module.prepare("saxpy", workload=64, bindings=[x, y])
    for x[:] in (1, 10):
        saxpy.launch({"n": 64, "a": 1})
        module.device.wait()
    assert np.array_equal(y, 11 * ONES)


def test_what_a_prepared_kernel_cannot_do_is_refused(module):
    with pytest.raises(UsageError, match="would be copied once"):
        module.prepare("saxpy", 1, [ONES[::-1], ONES.copy()])
    saxpy = module.prepare("saxpy", 0, [ONES, ONES.copy()])
    saxpy.launch({"n": 64, "a": 1})
    for push, problem in (
        (None, "needs a value for 'n', 'a'"),
        ({"n": -1, "a": 1}, "cannot be -1"),
        ({"n": 1, "b": 1}, "no push constant 'b'"),
    ):
        with pytest.raises(UsageError, match=problem):
            saxpy.launch(push)


def test_threads_may_launch_one_prepared_kernel(module):
    y = module.device.zeros(64)
    saxpy = module.prepare("saxpy", 1, [module.device.upload(ONES), y])

    def work(a):
        for _ in range(40):
            saxpy.launch({"n": 64, "a": a})

    threads = [threading.Thread(target=work, args=[a]) for a in (1, 100, 10_000)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert y.numpy()[0] == 40 * 10_101


def test_only_cuda_has_streams(local):
    with pytest.raises(UsageError, match="has no streams"):
        local.using_stream(0)


def test_a_function_may_have_the_name_of_a_member_that_came_later(cpu):
    assert cpu.prepare(ONES).all()


@pytest.mark.parametrize("start", [0, 1], ids=["aligned", "misaligned"])
def test_launches_update_slices_of_a_tensor_in_place(cpu, start):
    rows = np.zeros(3 * 64 + start, np.float32)[start:].reshape(3, 64)
    rows[0] = 1
    tensor = SimpleNamespace(__dlpack__=rows.__dlpack__, __dlpack_device__=rows.__dlpack_device__)
    with Gate(cpu) as gate:
        if start:  # An array that has to be copied is waited for.
            gate.open_soon()
        for row in range(2):
            cpu.pass_on.launch(row, tensor)
    cpu.device.wait()
    assert rows.all()
