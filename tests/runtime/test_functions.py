"""Calling functions, on every device."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import UsageError
from halbuild.model.program import MODULE_MEMBERS
from halbuild.runtime.cuda.api import cu
from halbuild.runtime.vulkan.api import vk


@pytest.fixture
def module(programs, device):
    with runtime.load(programs, device) as module:
        yield module


@pytest.fixture
def on_cpu(programs, local):
    return runtime.load(programs, local)


def matrices(*shape):
    return np.random.default_rng(0).integers(0, 99, (2, *shape)).astype(np.float32)


def words(rows):
    return np.arange(rows * 32, dtype=np.uint32).reshape(rows, 32)


def spun(x, step):
    return np.roll(x, -4 * step - 1) + 5, np.roll(x, -2 * step) + 2


def count_calls(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (calls.append(given), real(*given))[1])
    return calls


def test_dimensions_come_from_the_inputs_and_scalars_may_change(module):
    for shape in [(3, 5), (40, 100), (0, 7), (3, 5)]:
        a, b = matrices(*shape)
        assert np.array_equal(module.blend(a, b), 0.75 * a + 0.25 * b)
        assert np.array_equal(module.blend(weight=np.float32(2), b=b, a=a), 2 * b - a)


def test_several_outputs_are_a_tuple_and_the_arena_may_grow(module):
    for rows, step in [(2, 1), (2, 5), (900, 777), (2, 1)]:
        results = module.spin(words(rows), step)
        assert type(results) is tuple and np.array_equal(results, spun(words(rows), step))


def test_results_are_not_overwritten_by_later_calls(module):
    first = module.spin(words(2), 1)
    module.spin(words(2), 2)
    assert np.array_equal(first, spun(words(2), 1))


def test_device_buffer_inputs_give_device_buffer_outputs(module):
    a, b = matrices(6, 11)
    result = module.device.upload(a)
    for _ in range(3):
        result = module.blend(result, b, 0.5)
    assert isinstance(result, runtime.Buffer)
    assert np.array_equal(result.numpy(), a / 8 + 7 * b / 8)


def test_a_function_can_use_several_constant_pools_and_a_zeroed_transient(module, monkeypatch):
    uploads = count_calls(monkeypatch, module.device, "hold")
    for _ in range(3):
        assert module.table_sum().tolist() == list(range(1, 201))
    assert len(uploads) == len(module.manifest.constant_pools) == 2


@pytest.mark.parametrize("size", [0, 3, 4, 200_001])
def test_zeroing_an_output_covers_exactly_its_bytes(module, size):
    expected = [1] + [0] * (size + 3)
    assert module.mark(size).tolist() == expected
    for room in (np.full(size + 9, 7, np.uint8), module.device.upload(np.full(size + 9, 7, "u1"))):
        module.mark(size, marks=room[: size + 4])
        assert np.asarray(room).tolist() == expected + [7] * 5


def test_an_output_that_is_not_zeroed_carries_state(module):
    x = np.arange(10, dtype=np.float32)
    for state in (np.ones(10, np.float32), module.device.upload(np.ones(10, np.float32))):
        assert module.accumulate(x, state=state) is state
        assert np.array_equal(module.accumulate(x, state=state), 2 * x + 1)


def test_a_length_can_be_computed_and_a_scalar_bound_as_a_buffer(module):
    x = np.arange(8, dtype=np.float32)
    assert module.pairs(x, np.zeros(4, np.uint8), 10).tolist() == [10, 0.25, 0.5]
    assert module.pairs(x[:2], np.zeros(1, np.uint8), 10).tolist() == []


@pytest.mark.parametrize(
    ("dtype", "value", "bits"),
    [
        ("bf16", -1.5, b"\xc0\xbf"),
        ("f16", -1.5, b"\x00\xbe"),
        ("i16", -2, b"\xfe\xff"),
        ("f8", 0x38, b"\x38"),
        ("bool", True, b"\1\0\0\0"),
    ],
)
def test_a_scalar_that_is_bound_has_the_bits_of_its_type(programs, rewrite, dtype, value, bits):
    def retype(manifest):
        (pairs,) = (each for each in manifest["functions"] if each["name"] == "pairs")
        pairs["inputs"][2]["dtype"] = dtype

    pairs = runtime.load(rewrite(programs, retype), "local").functions["pairs"]
    call = pairs.abi.call(np.zeros(2, np.float32), np.zeros(1, np.uint8), value)
    assert call.arguments[pairs.abi.slots["offset"]].data.tobytes() == bits


def test_an_input_may_be_called_self(programs, rewrite):
    def rename(manifest):
        (pairs,) = (each for each in manifest["functions"] if each["name"] == "pairs")
        pairs["inputs"][1]["name"] = "self"

    module = runtime.load(rewrite(programs, rename), "local")
    x, like = np.ones(4, np.float32), np.zeros(2, np.uint8)
    assert module.pairs(x, self=like, offset=10).tolist() == [10.5]


def test_push_constants_of_every_shape_reach_the_kernel(module):
    assert module.pushes(4, True).tolist() == [-4, 1, 4, 0.5, 2, 2, 3, 0.1, 2**42, 1, 1]


def test_threads_take_turns_with_the_arena(module):
    def right(step):
        x = words(1 + step % 7)
        return np.array_equal(module.spin(x, step), spun(x, step))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(right, range(24)))


def test_a_call_is_one_submission_of_a_recording_that_equal_shapes_share(module, monkeypatch):
    device = module.device
    submitter = {"local": lambda: (device._pool, "run"), "cuda": lambda: (cu, "GraphLaunch")}
    where = submitter.get(device.kind, lambda: (vk, "QueueSubmit"))()
    submissions, recordings = (
        count_calls(monkeypatch, *where),
        count_calls(monkeypatch, device, "record"),
    )
    for rows, step in [(3, 1), (3, 2), (2, 1), (3, 1), (2, 9)]:
        module.spin(words(rows), step)
    assert (len(submissions), len(recordings)) == (5, 2)


def test_vulkan_records_a_barrier_for_each_dependency_and_only_once(
    programs, lavapipe, monkeypatch
):
    barriers, module = (
        count_calls(monkeypatch, vk, "CmdPipelineBarrier"),
        runtime.load(programs, lavapipe),
    )
    for _ in range(3):
        module.spin(words(3), 1)
    assert len(barriers) == 4 + 1  # for six dispatches, and one for the host


def test_a_function_has_a_python_signature_and_docstring(on_cpu):
    assert str(inspect.signature(on_cpu.blend)) == (
        "(a: 'f32[h, w]', b: 'f32[h, w]', weight: 'f32' = 0.25, *, out: 'f32[h, w]' = None) "
        "-> 'f32[h, w]'"
    )
    assert on_cpu.blend.__name__ == "blend" and "blend" in dir(on_cpu)
    assert on_cpu.blend.__doc__.startswith("Weighs two matrices.\n\nblend(a: f32[h, w], b:")
    with pytest.raises(AttributeError, match="no function 'blnd'; did you mean 'blend'"):
        on_cpu.blnd()
    with pytest.raises(TypeError, match=r"blend\(a: .*missing a required argument: 'b'"):
        on_cpu.blend(matrices(1, 1)[0])


def test_a_function_cannot_be_named_after_a_module_attribute(on_cpu):
    own = {name for name in dir(on_cpu) if not name.startswith("_")} - on_cpu.functions.keys()
    # Released specs may use the two later names, so a function hides the member.
    assert own == {*MODULE_MEMBERS, "launch", "prepare"}


A, B = matrices(2, 3)
ONE = np.zeros(1, np.uint8)
MISTAKES = [
    (lambda m: m.blend(A.astype(float), B), "'a' of blend must be f32[h, w], not f64[2, 3]"),
    (lambda m: m.blend(A, B[0]), "'b' of blend must be f32[h, w], not f32[3]"),
    (lambda m: m.blend(A, B.T), "not f32[3, 2]\n  hint: that is [2, 3] in this call, where h = 2"),
    (lambda m: m.blend(A, None), "'b' of blend must be f32[h, w], not object[]"),
    (lambda m: m.blend(A, [[1], []]), "'b' of blend must be an array, not a list"),
    (lambda m: m.blend(A, B, "1"), "'weight' of blend is a scalar of type f32, and cannot be '1'"),
    (lambda m: m.blend(A, B, B), "'weight' of blend is a scalar of type f32"),
    (lambda m: m.blend(A, B, out=B), "'out' of blend shares memory with 'b'"),
    (lambda m: m.blend(A, B, out=B[:1].copy()), "'out' of blend must be f32[h, w], not f32[1, 3]"),
    (lambda m: m.blend(A, B, out=np.zeros((3, 2), "f4").T), "not C-contiguous"),
    (lambda m: m.spin(words(1)[:, :8], 1), "'x' of spin must be u32[rows, 32], not u32[1, 8]"),
    (lambda m: m.spin(words(1), -1), "'step' of spin is a scalar of type u32, and cannot be -1"),
    (lambda m: m.spin(words(1), 1.5), "cannot be 1.5"),
    (lambda m: m.pairs(A[0], ONE, 0), "must be f32[2 * n], not f32[3]"),
    (lambda m: m.pairs(A[0, :0], ONE[:0], 0), "'y' of pairs has no shape: `n - 1` is -1 for n = 0"),
    (lambda m: m.pushes(-4, False), "in pushes, `sqrt(k)` has no value for k = -4"),
    (lambda m: m.pushes(2**30, False), "in pushes, the push constant 'large' of 'echo'"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_invalid_call_arguments_are_clear_errors(on_cpu, call, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        call(on_cpu)


def test_functions_check_the_devices_limits(programs, lavapipe):
    module = runtime.load(programs, lavapipe)
    with pytest.raises(
        UsageError, match=r"in spin, 'rotate' cannot have \(70000, 1, 1\) workgroups"
    ):
        module.spin(words(70_000), 1)
    with pytest.raises(UsageError, match="in mark, 'marks' has 134217732 bytes"):
        module.mark(2**27)


def test_calling_a_function_of_a_closed_module_is_an_error(on_cpu):
    blend = on_cpu.blend
    blend(A, B)
    on_cpu.close()
    with pytest.raises(UsageError, match="is closed"):
        blend(A, B)
