"""C gives what Python gives, and refuses what Python refuses."""

import math
import random
from pathlib import Path

import numpy as np
import pytest
from c_functions.replay import Call, call_one, replayed
from c_programs import cuda_include, vulkan_flags
from other_systems import LINKED, RUN, runs_x86

from halbuild import runtime

ON_GPUS = [
    pytest.param(f"{way} on a GPU", marks=pytest.mark.gpu)
    for way in ("vulkan", "commands", "cuda", "stream")
]
WAYS = ["cpu", "threads", "pool", "vulkan", "commands", "cuda", "stream", *ON_GPUS]

_EDGES = {
    "int": [0, -1, 2**63 - 1, -(2**63), 12345],
    "NULL": [0, 1, 2**64 - 1, 2**63, 77],
    "real": [0.0, -0.0, 0.1, -2.5, 65504.0, 65519.9, 65520.0, 3e-8, 2.9e-8, 1e-5, 2049.0, math.inf],
    "flag": [0, 1],
    "c": [1, 3, -1, 127, 128, -128, -129, 0],
    "half": [1.0, -0.5, 60000.0, 70000.0],
}


@pytest.fixture(scope="module")
def calls(functions):
    rng, choose = np.random.default_rng(0), random.Random(0).choice
    made = [Call.of(functions["reversed"], rng), Call.of(functions["weighted"], rng)]
    for _ in range(150):
        made.append(Call.of(functions["scalars"], rng, **{n: choose(v) for n, v in _EDGES.items()}))
    for function in (each for name, each in functions.items() if name.startswith("random")):
        for _ in range(6):
            n, m = choose([0, 1, 2, 7, 9, 33, 130]), choose([0, 1, 2, 3, 5, 8, 21])
            scalars = {"k": choose([0, 1, 1, 2, 2, 3]), "s": choose([-9, -1, 0, 5, 1000, 2**30])}
            made.append(Call.of(function, rng, n=n, m=m, **scalars))
    made.append(Call.of(functions["chain"], rng, n=50_000))  # Several threads zero its output.
    random.Random(0).shuffle(made)
    return made


@pytest.fixture(scope="module")
def expected(build, weights, calls):
    module = runtime.load(build / "m.halpkg", "local", parameters=weights)
    results = [call.in_python(module) for call in calls]
    for kind in "random", "scalars":
        own = [r for c, r in zip(calls, results, strict=True) if c.function.name.startswith(kind)]
        assert 0.2 < own.count(None) / len(own) < 0.8
    return results


@pytest.mark.parametrize("way", WAYS)
def test_random_calls_give_equal_results_from_c_and_python(program, way, weights, calls, expected):
    assert_equal(calls, program(way).replay(calls, weights), expected)


@pytest.mark.parametrize(
    "name", [pytest.param("windows", marks=runs_x86), "aarch64", "android", "macos", "ios"]
)
def test_random_calls_give_equal_results_on_other_systems(
    name, build, functions, weights, calls, expected, tmp_path
):
    """The drivers for GPUs are only compiled, and a program for Apple's systems is only linked."""
    system = (RUN | LINKED)[name]
    (tmp_path / "call_one.inc").write_text(call_one(functions.values()))
    flags = [
        "-I",
        build / "c",
        "-I",
        tmp_path,
        "-isystem",
        cuda_include(),
        *vulkan_flags(link=False),
    ]
    sources = [Path(__file__).parent / "c/on_cpu.c", *build.glob("c/*.c")]
    binary = system.link(sources, [build / f"c/libm_{system.archive}.a"], flags, tmp_path)
    if name in LINKED:
        assert b"m_mix$body" in binary.read_bytes()
        return
    results = replayed(
        calls, functions, tmp_path, lambda *paths: system.run(binary, *paths, weights)
    )
    assert_equal(calls, results, expected)


def assert_equal(calls, results, expected):
    for call, (found, message), wanted in zip(calls, results, expected, strict=True):
        assert found == wanted, f"{call.function.name} with {call.numbers}: {message}"
        assert message.startswith(f"in {call.function.name}, ") == (wanted is None)


@pytest.mark.parametrize("way", ["cpu", "vulkan", "cuda", *ON_GPUS[::2]])
def test_a_mistake_is_a_status_with_a_message_and_runs_nothing(program, way):
    assert program(way).run("mistakes") == [
        "argument: in chain, `n` is -1, and cannot be negative (n = -1)",
        "argument: in chain, 'x' needs 4100 bytes, and its span has 4096 (n = 1025)",
        "argument: in chain, u32[n] is too large for any device (n = 9223372036854775807)",
        "argument: in chain, 'x' is not in this device's memory (n = 8)",
        "argument: in chain, 'y' must start at a multiple of 16 bytes (n = 8)",
        "argument: in chain, 'y' shares memory with 'x' (n = 128)",
        "argument: in fixed, 'x' has 0 bytes, and 'gather' needs at least 4 (n = 0)",
        "unsupported: in painted, only Python can call this function, since 'paint' takes an "
        "image or a sampler",
        "argument: a span of 6 bytes cannot hold 7",
        "argument: the span is not this device's memory",
        "memory: 18446744073709551615 bytes are more than any device has",
        "success",
    ]


@pytest.mark.parametrize("way", ["cpu", "vulkan", "commands", "cuda"])
def test_a_tuned_name_stands_for_the_winner_for_the_device_and_the_size(program, way, functions):
    sizes = [16, 48, 32, 36] * 3
    calls = [Call.of(functions["marked"], np.random.default_rng(0), n=n) for n in sizes]
    marks = [11] * 12 if way == "cuda" else [14, 21, 14, 21] * 3  # CUDA has only the default.
    found = [arrays["y"] for arrays, _ in program(way).replay(calls)]
    assert found == [[mark] * n + [0] * 16 for mark, n in zip(marks, sizes, strict=True)]


def test_a_module_that_did_not_open_keeps_saying_why(program):
    assert program("vulkan", "no such").run("mistakes") == [
        "unsupported: there is no Vulkan device whose name has 'no such'"
    ]
    assert program("cuda", "1").run("mistakes") == [
        "unsupported: cuDeviceGet failed with CUDA_ERROR_INVALID_DEVICE"
    ]


def test_only_the_features_that_the_caller_enabled_are_used(program, functions):
    call = Call.of(functions["scalars"], np.random.default_rng(0), **dict.fromkeys(_EDGES, 1))
    with pytest.raises(AssertionError, match=r"in scalars, 'echo' needs what llvmpipe.* lacks: "):
        program("featureless").replay([call])


@pytest.mark.parametrize("way", ["vulkan", "commands"])
def test_descriptors_that_do_not_change_are_written_once_and_layouts_are_shared(program, way):
    """Of `chain`'s 9 descriptors, 2 are the caller's, 2 are constants and 5 are in the arena.

    The first three calls have one length. The fourth has a shorter one, and the fifth a longer one,
    for which the arena moves.
    """
    assert program(way).run("writes") == ["9", "2", "2", "7", "9", "2", "1 layout"]


@pytest.mark.parametrize("way", ["pool", "vulkan", "commands", "cuda", "stream"])
def test_nothing_leaks_whichever_allocation_fails(program, way, weights):
    # Making a Vulkan device is slow, and after that its module does what one with "commands" does.
    (failures,) = program(way).run("starve", *[weights] * (way != "vulkan"))
    assert int(failures) > 15


def test_the_sanitizer_and_the_layers_would_report_a_leak(program):
    with pytest.raises(AssertionError, match=r"(?s)has not been destroyed.*LeakSanitizer"):
        program("commands").run("leak")
