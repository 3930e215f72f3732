"""A C program gives a module its parameters from files or from memory."""

import random
import struct

import numpy as np
import pytest
import safetensors.numpy
import weight_files

from halbuild import runtime
from halbuild.errors import UsageError
from halbuild.runtime.weights.parameters import map_parameters

TABLE = np.arange(24, dtype="i4").reshape(2, 12)
KEY = "layer.0/é"
Q8_0 = 8
BLOCKS = {"blocks": (Q8_0, [2, 32], bytes(range(68)))}
WRITERS = weight_files.safetensors, weight_files.gguf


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
    said = program("cpu").run("load", *paths, tmp_path / "absent", "/")
    assert [line.replace(f"{tmp_path}/", "") for line in said] == [
        f"parameter: 0: '{KEY}' must be i32[2, 12], not i32[12, 2]",
        f"parameter: 1: '{KEY}' must be i32[2, 12], not f32[2, 12]",
        "parameter: 2: 'blocks' must be q8_0[2, 32], not f16[2, 32]",
        "parameter: 3 has none of the parameters, such as 'blocks'",
        f"parameter: 4 ends before '{KEY}' does",
        "parameter: 5 is not a valid safetensors or GGUF file: it is cut short",
        "success",
        "parameter: cannot read absent: No such file or directory",
        "parameter: cannot read /: Is a directory",
        "parameter: in weighted, the parameter 'table' has not been given",
    ]


def test_a_file_that_is_cut_short_changes_no_parameter(program, weights, files, total):
    other = weight_files.gguf({KEY: 2 * TABLE, **BLOCKS}, alignment=4)
    (path,) = files(other[:-1])
    refusal = f"parameter: {path} ends before 'blocks' does"
    assert program("cpu").run("load", weights, path) == ["success", refusal, total]


def gguf_header(tensors, items, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, items) + rest


def metadata(*value):
    return gguf_header(0, 1, struct.pack("<QcIIQ", 1, b"k", *value))


def test_a_file_beyond_a_limit_is_refused_from_the_number_alone(program, files):
    table = weight_files.safetensors({KEY: TABLE})
    twice = weight_files.gguf({"blockz": BLOCKS["blocks"], **BLOCKS}).replace(b"ckz", b"cks")
    problems = {
        "it has 104857601 bytes in its header, and the limit is 104857600": (
            struct.pack("<Q", (100 << 20) + 1)
        ),
        "it has 65537 tensors, and the limit is 65536": gguf_header(65537, 0),
        "it has 65537 items of metadata, and the limit is 65536": gguf_header(0, 65537),
        "it has 65536 bytes in a name, and the limit is 65535": (
            gguf_header(1, 0, struct.pack("<Q", 65536))
        ),
        "it has 5 axes in a tensor, and the limit is 4": weight_files.gguf(
            {"a": (0, [1] * 5, b"")}
        ),
        "its metadata has more than 4194304 strings": metadata(9, 8, (1 << 22) + 1),
        "its metadata has a value of an unknown type": metadata(9, 9, 1),
        "it is cut short": metadata(9, 12, 2**61),
        "its alignment is not a power of two": weight_files.gguf(BLOCKS, alignment=48),
        "only little-endian versions 2 and 3 are read": b"GGUF" + struct.pack(">IQQ", 3, 0, 0),
        "it has a parameter twice": twice,
        "its header is malformed": table.replace(b"[0, 96]", b"[-0,96]"),
        "a parameter's offsets do not fit its shape": table.replace(b"[0, 96]", b"[0, 92]"),
    }
    said = program("cpu").run("load", *files(*problems.values()))
    assert [line.partition(" file: ")[2] for line in said[:-1]] == [*problems]


def test_a_key_does_not_end_at_a_zero(program, files):
    paths = files(*(write({KEY + "\0": TABLE}) for write in WRITERS))
    assert all("has none of the" in line for line in program("cpu").run("load", *paths)[:2])


@pytest.mark.parametrize("write", WRITERS)
def test_c_loads_every_damaged_file_that_python_loads_to_the_same_effect(
    program, build, functions, weights, files, write
):
    """C may load more: it takes a file that has only some parameters, and parses less JSON."""
    rng, whole = random.Random(0), write({"unused": TABLE[:1], KEY: TABLE + 1})
    damaged = [whole[:length] for length in range(0, len(whole), 5)]
    for _ in range(400):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 2)):
            data[rng.randrange(len(data))] = rng.choice(b'\0\1\x08\x09\x7f\xff"\\{}[],9u ')
        damaged.append(data)
    paths = files(*damaged)
    wanted = [each for each in functions["weighted"].parameters if each.key == KEY]
    module, loaded = runtime.load(build / "m.halpkg", "local"), 0
    blocks = np.arange(68, dtype="u1").reshape(2, 34)
    for path, said in zip(paths, program("cpu").run("weigh", weights, *paths), strict=True):
        try:
            table = map_parameters(wanted, path)["table"].view("i4").reshape(TABLE.shape)
        except UsageError:
            assert said.startswith("parameter: ") or write is weight_files.safetensors, path
            continue
        module.functions["weighted"].load_parameters({KEY: table, "blocks": blocks})
        assert said == weighed(module), path
        loaded += 1
    assert 50 < loaded < 350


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
        "parameter: in weighted, the parameter 'blocks' has not been given",
    ]
