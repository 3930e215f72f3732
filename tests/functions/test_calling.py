"""Inouts, slices, loops, calls and requirements, on every device."""

import inspect
import json

import numpy as np
import pytest

from halbuild import runtime
from halbuild.cli.made_up import completed
from halbuild.errors import KernelError, UsageError
from halbuild.model.program import Requirement, Tensor
from halbuild.package.manifest import Function

X = np.arange(1, 17, dtype="f4")


@pytest.fixture
def module(models, device):
    with runtime.load(models, device) as module:
        yield module


@pytest.fixture
def on_cpu(models, local):
    return runtime.load(models, local)


@pytest.mark.parametrize("kind", ["array", "misaligned array", "buffer"])
def test_an_inout_keeps_its_state_between_calls(module, kind):
    expected = np.full((2, 5, 16), 7, "f4")
    cache = {
        "array": expected.copy(),
        "misaligned array": np.full(161, 7, "f4")[1:].reshape(2, 5, 16),
        "buffer": module.device.upload(expected),
    }[kind]
    for pos in (3, 0, 4):
        assert module.put(X + pos, pos, cache) is None
        expected[:, pos] = X + pos, 2 * (X + pos)
        np.testing.assert_array_equal(cache, expected)


def test_a_moving_slice_needs_no_new_recording(module, monkeypatch):
    cache, made, record = module.device.zeros((2, 5, 16)), [], module.device.record
    monkeypatch.setattr(module.device, "record", lambda waves: made.append(waves) or record(waves))
    for pos in range(5):
        module.put(X, pos, cache)
    assert [[len(wave) for wave in waves] for waves in made] == [[2]]  # The layers share a wave.


def test_inlined_calls_give_what_separate_calls_do(module):
    t = module.accumulate(module.accumulate(module.accumulate(X), 1), 5)
    first = module.accumulate(t, 16)
    np.testing.assert_array_equal(first, 1.5 * 0.5 * 2.5 * 8 * X)
    for _ in range(2):
        np.testing.assert_array_equal(module.chain(X), [first, -first])
    assert module.chain(X[:0]).shape == (2, 0)


def test_a_called_function_slices_a_slice_of_a_constant(module):
    y = np.zeros(16, "f4")
    module.lookup(y=y)
    module.lookup(1, y)
    np.testing.assert_array_equal(y, 3 * np.arange(16, 32) + 2 * np.arange(32, 48))


def test_slices_of_one_tensor_may_be_a_calls_input_and_output(module):
    x = np.arange(64, dtype="f4")
    module.shift(32, 5, x)
    np.testing.assert_array_equal(x, np.r_[:32, :5, 37:64])
    module.shift(64, 0, x)
    np.testing.assert_array_equal(x, np.r_[:32, :5, 37:64])


def test_an_image_can_be_an_inout(module):
    array = np.arange(6, dtype="f4").reshape(2, 3)
    image = module.device.image(array[..., None], "r32f")
    module.glow(array)
    module.glow(image)
    np.testing.assert_array_equal([array.ravel(), image.numpy().ravel()], [np.arange(2, 8)] * 2)


def test_arrays_that_stand_for_images_may_share_no_memory(on_cpu):
    array = np.zeros((2, 4), "f4")
    on_cpu.glow_both(array[:, :2], array[:, 2:])
    with pytest.raises(UsageError, match="'right' of glow_both shares memory with 'left'"):
        on_cpu.glow_both(array[:, :2], array[:, 1:3])
    assert (array == 2).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, c: m.put(X, 5, c), "`pos < length`, which is false for length = 5, pos = 5"),
        (lambda m, c: m.put(X[:8], 0, c), "must be f32[2, length, n], not f32[2, 5, 16]"),
        (lambda m, c: m.put(X, 0, c.tolist()), "in place, and cannot be a list"),
        (lambda m, c: m.put(X, 0, c[:, ::2]), "'cache' of put"),
        (lambda m, c: m.put(X, 0, np.broadcast_to(c, c.shape)), "'cache' of put"),
        (lambda m, c: m.put(c[0, 0], 1, c), "'cache' of put shares memory with 'x'"),
        (lambda m, c: m.lookup(-1, c[0, 0]), "`0 <= first` (for table[first:])"),
        (lambda m, c: m.lookup(2, c[0, 0]), "(for matrix[1]), which is false for first = 2"),
        (lambda m, c: m.shift(4, 8, c[0, 0]), "'x' and 'y' of 'accumulate' must not overlap"),
        (lambda m, c: m.shift(12, 8, c[0, 0]), "`count + to <= n` (for x[to:to + count])"),
        (lambda m, c: m.shift(9, 4, c[0, 0]), "starts 36 bytes into its tensor for to = 9"),
        (lambda m, c: m.weigh(), "the parameter 'fc.0.weight' was not loaded"),
    ],
)
def test_a_bad_call_is_refused_before_anything_runs(on_cpu, call, message):
    cache = np.ones((2, 5, 16), "f4")
    with pytest.raises(UsageError) as caught:
        call(on_cpu, cache)
    assert message in str(caught.value) and (cache == 1).all()


def test_inouts_follow_the_inputs_in_the_signature(on_cpu):
    assert list(inspect.signature(on_cpu.put).parameters) == ["x", "pos", "cache"]
    assert "second_row" not in on_cpu.functions
    with pytest.raises(TypeError, match="missing a required argument: 'y'"):
        on_cpu.lookup(1)


def test_a_checked_target_knows_which_slices_were_written(models, local):
    module = runtime.load(models, local, target="checked")
    np.testing.assert_array_equal(module.forget(X, 0), X)
    np.testing.assert_array_equal(module.chain(X)[1], -15 * X)
    with pytest.raises(KernelError, match="uninitialised"):
        module.forget(X, 1)


def test_bench_and_run_make_up_only_what_a_function_allows(models, project):
    def halbuild(command, words):
        return project.run(command, models, "--target", "cpu", *words.split())

    for name in ("small", "put", "shift", "lookup"):
        done = halbuild("bench", f"{name} --seconds 0 --json")
        assert done.status == 0 and json.loads(done.out)["timings"][0]["name"] == name
    assert "y: f32[63] " in halbuild("run", "small --make-up").out
    for words in ("bench small --dim n=70", "run small --input f32[70]", "run small --dim n=70"):
        done = halbuild(*words.split(maxsplit=1))
        assert done.status == 2 and "`n <= 64`, which is false for n = 70" in done.err


def test_run_saves_an_inout(models, project):
    np.save("x.npy", X)
    words = "put --target cpu --input x.npy 1 i32[1] --output after.npy"
    assert project.run("run", models, *words.split()).status == 2
    assert project.run("run", models, *words.replace("i32[1]", "f32[2,2,16]").split()).status == 0
    np.testing.assert_array_equal(np.load("after.npy")[:, 1], [X, 2 * X])


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ([], (256, 256, 256, 1, 1)),
        (["a <= 64"], (64, 256, 256, 1, 1)),
        (["a > 1000 and b < 10 and c % 48 == 0"], (1001, 9, 240, 1, 1)),
        (["a == b + 3", "c == 2 * a"], (256, 253, 512, 1, 1)),
        (["a * b * c <= 4096"], (256, 16, 1, 1, 1)),
        (["k >= c", "b < 300", "p > 0 and p < 1"], (256, 256, 128, 128, 0.5)),
        (["a < b", "b < c", "c < 4"], (1, 2, 3, 1, 1)),
        (["a * a == 2"], None),
        (["a < b", "b < c", "c < a"], None),
    ],
)
def test_the_dimensions_that_are_made_up_are_near_the_usual_ones(conditions, expected):
    inputs = [Tensor(name.upper(), "u8", (name,)) for name in "abc"]
    inputs += Tensor("k", "u8"), Tensor("p", "f32")
    function = Function("f", 0, "", tuple(inputs), require=tuple(map(Requirement, conditions)))
    if expected is None:
        with pytest.raises(UsageError, match="no inputs could be made up"):
            completed(function, {}, {})
    else:
        made = completed(function, {}, {})
        assert (*(len(made[name]) for name in "ABC"), made["k"], made["p"]) == expected


def test_made_up_dimensions_fit_the_given_arrays_and_the_defaults():
    inputs = Tensor("x", "u8", ("n",)), Tensor("w", "u8", ("3 * n + 1",))
    inputs += (Tensor("block", "u32", default="64"),)
    function = Function("f", 0, "", inputs, require=(Requirement("n <= block"),))
    for given, n, block in [(None, 64, 64), (31, 10, 64), (301, 100, 100)]:
        made = completed(function, {"w": np.zeros(given, "u1")} if given else {}, {})
        assert (len(made["x"]), len(made["w"]), made["block"]) == (n, 3 * n + 1, block)
    with pytest.raises(UsageError, match="no inputs could be made up"):
        completed(function, {"w": np.zeros(30, "u1")}, {})
    with pytest.raises(UsageError, match="a dimension is a whole number"):
        completed(function, {}, {"n": 2.5})
