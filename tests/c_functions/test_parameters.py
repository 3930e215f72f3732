"""A C program gives a module its parameters from files or from memory."""

import random

import numpy as np
import pytest
import safetensors.numpy
import weight_files

from halbuild import runtime

TABLE = np.arange(24, dtype="i4").reshape(2, 12)
KEY = "layer.0/é"
Q8_0 = 8
BLOCKS = {"blocks": (Q8_0, [2, 32], bytes(range(68)))}


def weighed(module):
    """What c/scenarios.h prints."""
    return str((module.weighted() * np.arange(1, 33, dtype="u4")).sum(dtype="u4"))


@pytest.fixture(scope="module")
def total(build, weights):
    return weighed(runtime.load(build / "m.halpkg", "local", parameters=weights))


@pytest.fixture
def files(tmp_path):
    def write(*contents):
        for index, data in enumerate(contents):
            (tmp_path / str(index)).write_bytes(data)
        return [tmp_path / str(index) for index in range(len(contents))]

    return write


@pytest.mark.parametrize("way", ["cpu", "vulkan", "cuda"])
def test_parameters_come_from_one_file_or_from_several(program, way, weights, files, total):
    assert program(way).run("load", weights) == ["success", total]
    table = safetensors.numpy.save({"first": np.ones(3), KEY: TABLE}, {"format": "pt"})
    paths = files(table, weight_files.gguf(BLOCKS))
    assert program(way).run("load", *paths) == ["success", "success", total]


def test_a_name_may_be_escaped_and_gguf_may_have_outer_axes_of_length_one(program, files, total):
    escaped = weight_files.safetensors({"😀": TABLE, KEY: TABLE})
    blocks = weight_files.gguf({"blocks": (Q8_0, [1, 2, 32], bytes(range(68)))}, alignment=8)
    assert rb"\u00e9" in escaped
    assert program("cpu").run("load", *files(escaped, blocks)) == ["success", "success", total]


def test_a_wrong_file_is_refused_by_name_type_and_shape(program, files, tmp_path):
    paths = files(
        safetensors.numpy.save({KEY: TABLE.T.copy()}),
        safetensors.numpy.save({KEY: TABLE.astype("f4")}),
        weight_files.gguf({"blocks": np.ones((2, 32), "f2")}),
        safetensors.numpy.save({"table": TABLE}),
        safetensors.numpy.save({KEY: TABLE})[:-1],
        b"",
        weight_files.gguf(BLOCKS),
    )
    said = program("cpu").run("load", *paths, tmp_path / "absent")
    assert [line.replace(f"{tmp_path}/", "") for line in said] == [
        f"parameter: 0: '{KEY}' must be i32[2, 12], not i32[12, 2]",
        f"parameter: 1: '{KEY}' must be i32[2, 12], not f32[2, 12]",
        "parameter: 2: 'blocks' must be q8_0[2, 32], not f16[2, 32]",
        f"parameter: 3 has none of the parameters, such as '{KEY}'",
        "parameter: 4 is cut short or damaged, or is neither safetensors nor GGUF",
        "parameter: 5 is cut short or damaged, or is neither safetensors nor GGUF",
        "success",
        "parameter: cannot read absent: No such file or directory",
        "parameter: in weighted, the parameter 'table' has not been given",
    ]


def test_a_damaged_file_is_loaded_or_refused_without_a_fault(program, weights, files):
    rng, damaged = random.Random(0), []
    table = weight_files.safetensors({KEY: TABLE})
    for whole in weights.read_bytes(), table:
        damaged += (whole[:length] for length in range(0, len(whole) - 64, 3))
        for _ in range(300):
            data = bytearray(whole)
            for _ in range(rng.randint(1, 3)):
                data[rng.randrange(len(data) - 96)] = rng.choice(b'\0\1\x08\x09\x7f\xff"\\{}[],9u')
            damaged.append(data)
    said = program("cpu").run("load", *files(*damaged))
    cuts = said[: (weights.stat().st_size - 64) // 3]
    assert all(line.startswith("parameter: ") for line in cuts)
    assert {line.partition(":")[0] for line in said[:-1]} >= {"success", "parameter"}


@pytest.mark.parametrize("way", ["cpu", "vulkan", "cuda"])
def test_parameters_come_from_memory_and_may_be_replaced(program, way, build, files):
    words = np.arange(68, dtype="i4")
    totals = []
    for start in 0, 1:
        table = words[start:][:24].reshape(2, 12)
        blocks = Q8_0, [2, 32], words.tobytes()[:68]
        (path,) = files(weight_files.gguf({KEY: table, "blocks": blocks}))
        with runtime.load(build / "m.halpkg", "local", parameters=path) as module:
            totals.append(weighed(module))
    first, *rest = program(way).run("give")
    assert first.endswith("has not been given")
    assert rest == [
        "parameter: no function has a parameter 'nothing'",
        "parameter: the parameter 'table' has 96 bytes, not 4",
        *("success", "success", totals[0], "success", totals[1]),
    ]
