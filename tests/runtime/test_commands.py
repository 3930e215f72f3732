"""`halbuild run` and `halbuild bench`."""

import json

import numpy as np
import pytest

from halbuild.runtime.commands import Launch, Region
from halbuild.runtime.local.recording import LocalRecording

A = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def halbuild(project, programs, lavapipe):
    np.save("a.npy", A)
    np.save("b.npy", -A)
    return lambda command, words, package=programs: project.run(command, package, *words.split())


@pytest.mark.parametrize(("device", "variant"), [("local", "cpu"), ("vulkan:llvmpipe", "vk")])
def test_run_saves_an_output_and_says_which_variant_ran(halbuild, device, variant):
    done = halbuild("run", f"blend --device {device} --input a.npy --input b.npy --output out")
    assert (done.status, done.err) == (0, "")
    assert f"variant {variant}\nout: f32[2, 3] saved as out\n" in done.out
    assert np.array_equal(np.load("out"), A / 2)


def test_run_compares_outputs_with_expected_arrays(halbuild):
    words = "blend --target cpu --input weight=-1 b=b.npy a.npy --expect want.npy"
    np.save("want.npy", 3.0 * A.astype(float))
    assert (done := halbuild("run", words)).status == 0 and "as expected" in done.out
    np.save("want.npy", 3 * A + np.eye(2, 3, 1) / 8)
    assert (done := halbuild("run", words)).status == 1
    assert "DIFFERS in 2 of 6 elements: at [0, 1] it is 3.0, not 3.125" in done.out
    assert halbuild("run", f"{words} --tolerance 0.1").status == 0
    for wrong in (3 * A.ravel(), np.full((2, 3), np.nan)):
        np.save("want.npy", wrong)
        assert halbuild("run", words).status == 1


def test_run_saves_named_outputs_and_prints_the_others(halbuild):
    done = halbuild("run", "spin --device local --input u32[1,32] 3 --output near=near.npy")
    assert "far: u32[1, 32] [5 5 5 ... 5 5 5]" in done.out and (np.load("near.npy") == 2).all()


@pytest.mark.parametrize(
    ("command", "words", "message"),
    [
        ("run", "blnd", "did you mean 'blend'?"),
        ("run", "blend --input a.npy", "needs an --input for 'b'"),
        ("run", "blend --input a.npy b.npy 1 2", "--input 2 is one too many"),
        ("run", "blend --input a=a.npy a=b.npy", "gives 'a' twice"),
        ("run", "blend --input a.npy b.npy weight=1 weight=1", "gives 'weight' twice"),
        ("run", "blend --input a.npy b.npy wieght=1", "did you mean 'weight'?"),
        ("run", "blend --input a.npy b.npy heavy", "expected a number, found 'heavy'"),
        ("run", "blend --input a.npy b.npy a.npy", "'weight' is a scalar, and this is not one"),
        ("bench", "blend --dim h=0x10000000000 w=0x10000000000", "too large for any device"),
        ("run", "blend --input a.npy c.npy", "c.npy: error: cannot read the array"),
        ("run", "blend --input a.npy objects.npy", "not a .npy file of numbers"),
        ("run", "blend --input a.npy f32[9,9]", "'b' of blend must be f32[h, w], not f32[9, 9]"),
        ("bench", "saxby", "did you mean 'saxpy'?"),
        ("bench", "blend --dim q=1", "there is no 'q'"),
        ("bench", "blend --repeat 0", "at least 1"),
        ("bench", "--input a.npy", "name the function"),
        ("bench", "blend --workload 4", "for dispatching an export alone"),
        ("bench", "saxpy --workload 4 --input a.npy", "takes 2 bindings, not 1"),
        ("bench", "saxpy --workload 4 --input a.npy b.npy --push n=4", "needs a value for 'a'"),
    ],
)
def test_misuse_of_a_command_is_a_clear_error(halbuild, command, words, message):
    np.save("objects.npy", np.array([{}]))
    done = halbuild(command, f"{words} --device local")
    assert done.status == 2 and message in done.err


def test_bench_times_every_function_on_each_variant_that_can_run(halbuild):
    done = halbuild("bench", "--seconds 0 --dim h=4 w=4 rows=2 --json")
    timings = json.loads(done.out)["timings"]
    names = ("accumulate", "blend", "mark", "pairs", "pushes", "spin", "table_sum")
    timed = {(each["name"], *each["targets"]) for each in timings}
    assert timed >= {(name, target) for name in names for target in ("vk", "cpu")}
    assert ("blend", "sm") in timed or "sm" in json.loads(done.out)["skipped"]
    assert all(0 < each["min_us"] <= each["median_us"] for each in timings)


@pytest.mark.parametrize(
    ("words", "waves"),
    [
        ("blend --input a.npy", [[]] * 3 + [["saxpy"]] * 6),
        ("rotate", [["rotate"]] * 3),
        ("saxpy --workload 6 --input a.npy f32[6] --push a=1.5 n=6", [["saxpy"]] * 3),
    ],
)
def test_repeat_puts_a_barrier_after_each_repetition(halbuild, local, monkeypatch, words, waves):
    recorded, record = [], local.record
    monkeypatch.setattr(local, "record", lambda waves: (recorded.append(waves), record(waves))[1])
    done = halbuild("bench", f"{words} --device local --repeat 3 --seconds 0")
    launched = [[c.kernel.export.name for c in wave if type(c) is Launch] for wave in recorded[-1]]
    assert launched == waves
    _, row = done.out.splitlines()
    assert row.split()[:2] == [words.split()[0], "cpu"] and "µs" in row


def test_bench_warms_the_device_up_before_each_timed_run(halbuild, local, monkeypatch):
    warmed = []
    monkeypatch.setattr("halbuild.cli.bench.warm_up", warmed.append)
    done = halbuild("bench", "blend --target cpu --seconds 0 --json")
    (timing,) = json.loads(done.out)["timings"]
    assert warmed == [local] * timing["runs"]


@pytest.mark.parametrize("function", ["blend", "pairs", "table_sum"])
def test_bench_does_not_time_copies_from_the_host(halbuild, monkeypatch, function):
    """Nor of a scalar that is bound, nor of the outputs of a function that takes no array."""
    kinds = set()
    monkeypatch.setattr(LocalRecording, "run", lambda _, given, __: kinds.update(map(type, given)))
    assert halbuild("bench", f"{function} --device local --seconds 0").status == 0
    assert kinds == {Region}


def test_bench_needs_dispatch_arguments_for_an_export_that_no_function_calls(halbuild, package):
    assert "has no functions, so name an export" in halbuild("bench", "", package).err
    assert "no function dispatches 'saxpy'" in halbuild("bench", "saxpy", package).err
