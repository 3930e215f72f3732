"""Weights from safetensors and GGUF files."""

import os
import random
import struct
from typing import get_args

import numpy as np
import pytest
from project import kernel
from weight_files import gguf, safetensors

from halbuild import runtime
from halbuild.errors import UsageError
from halbuild.model.gguf import GGUF_TYPES, Encoding
from halbuild.model.program import ParameterTensor
from halbuild.runtime.weights.parameters import map_parameters

W = np.arange(32, dtype="f4").reshape(2, 16)
PLAIN = {"fc.0.weight": W, "unused": np.int32([1, 2, 3, 4]), "fc.2.weight": 10 * W}
PACKED = {"blk.0.q": (8, (64,), np.arange(17, dtype="u4").tobytes()), "new": (999, (4,), b"")}
WANTED = [ParameterTensor("w", "f32", ("2", "16"), key="fc.0.weight")]


@pytest.fixture
def saved(tmp_path):
    def saved(*contents):
        paths = [tmp_path / f"poids {n} é" for n in range(len(contents))]
        for path, data in zip(paths, contents, strict=True):
            path.write_bytes(data)
        return paths

    return saved


@pytest.mark.parametrize(
    "files",
    [
        [gguf(PLAIN | PACKED, alignment=64)],
        [safetensors(PLAIN), gguf(PACKED)],
        [safetensors(PLAIN, misalign=13), gguf(PACKED, alignment=1)],
    ],
    ids=["gguf", "both", "misaligned"],
)
def test_functions_bind_parameters(models, device, saved, files):
    y, raw = runtime.load(models, device, parameters=saved(*files)).weigh()
    np.testing.assert_array_equal(y, 22 * W[1])
    np.testing.assert_array_equal(raw, np.arange(17))


def test_the_cpu_reads_aligned_parameters_from_the_file_itself(models, local, saved):
    paths = saved(safetensors(PLAIN), gguf(PACKED))
    module = runtime.load(models, local, parameters=paths)
    assert module.weigh()[0].any()
    with open(paths[0], "r+b") as file:
        file.write(safetensors({key: 0 * array for key, array in PLAIN.items()}))
    assert not module.weigh()[0].any()


def test_arrays_can_be_parameters_and_can_be_replaced(models, device):
    arrays = PLAIN | {"blk.0.q": np.zeros((1, 68), "u1")}
    module = runtime.load(models, device, parameters=arrays)
    np.testing.assert_array_equal(module.weigh()[0], 22 * W[1])
    module.functions["weigh"].load_parameters(arrays | {"fc.2.weight": np.asfortranarray(W)})
    with pytest.raises(UsageError, match=r"(?s)is f64\[2, 16\], and .*no array 'fc.2.weight'"):
        module.functions["weigh"].load_parameters({"fc.0.weight": W.astype(float)})
    np.testing.assert_array_equal(module.weigh()[0], 4 * W[1])


def test_a_test_case_gives_its_function_parameters(project):
    project.write("double.comp", kernel("y[i] = 2.0 * x[i];"))
    project.write("w.gguf", gguf({"w": W[0]}))
    project.write(
        "checks.py",
        "def check(case):\n    case.load_parameters('w.gguf')\n    assert case.call()[3] == 6\n",
    )
    spec = """
        executables: {double: double.comp}
        parameters: {w: {dtype: f32, shape: [16]}}
        tests: {f: "checks.py:check"}
        functions:
          f:
            outputs: {y: {dtype: f32, shape: [16]}}
            dispatches: [{export: double, bindings: [w, y], push: {n: 16}, workload: [16]}]
    """
    project.spec(spec, targets="[llvm-cpu]")
    assert (done := project.run("test")).status == 0, done.err
    project.write("w.gguf", gguf({"w": W[1]}))
    assert project.run("test").status == 1


def test_run_and_bench_take_parameters(models, project, saved):
    (path,) = saved(gguf(PLAIN | PACKED))
    words = models, "weigh", "--target", "cpu"
    assert "y: f32[16] [352. 374." in project.run("run", *words, "--parameters", path).out
    assert project.run("bench", *words, "--seconds", "0", "--parameters", path).status == 0
    assert "`--parameters`" in project.run("bench", *words).err


def test_loading_reports_every_parameter_that_does_not_fit(models, local, saved):
    wrong = {"fc.0.weight": W.T, "fc.2.weight": W.astype("f2"), "blk.0.k": W}
    with pytest.raises(UsageError) as caught:
        runtime.load(models, local, parameters=saved(gguf(wrong))[0])
    assert [(each.message, each.hint) for each in caught.value.diagnostics] == [
        ("'fc.0.weight' is f32[16, 2], and the package needs f32[2, 16]", ""),
        ("'fc.2.weight' is f16[2, 16], and the package needs f32[2, 16]", ""),
        ("there is no tensor 'blk.0.q' for 'packed'", "did you mean 'blk.0.k'?"),
    ]


def header(text):
    return struct.pack("<Q", len(text)) + text


def metadata(value):
    return b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1) + b"k" + value


def entry(shape, offsets):
    return header(
        b'{"fc.0.weight":{"dtype":"F32","shape":%b,"data_offsets":%b}}' % (shape, offsets)
    )


BAD_FILES = [
    ([b""], "not a valid safetensors or GGUF"),
    ([b"version https://git-lfs"], "its header would have"),
    ([safetensors(PLAIN)[:-200]], "ends before 'fc.0.weight' does"),
    ([safetensors(PLAIN), gguf(PLAIN)], "'fc.0.weight' is in"),
    ([header(b'{"a":' + b"[" * 100_000)], "not a valid"),
    ([header(b"{" + b'"":0,' * 2**20 + b'"":0}')], "more than 1,048,576 colons"),
    ([entry(b"[2,16]", b"[-128,0]")], "do not fit its shape"),
    ([entry(b"[2,16]", b"[0,4]")], "do not fit its shape"),
    ([entry(b"[" + b"999999999999," * 100_000 + b"1]", b"[0,4]")], "do not fit its shape"),
    ([b"GGUF" + struct.pack(">I", 3)], "only little-endian"),
    ([b"GGUF" + struct.pack("<IQQ", 3, 2**63, 0)], "tensors, and the limit is 65,536"),
    ([metadata(struct.pack("<IIQ", 9, 8, 2**40))], "more than 4,194,304 strings"),
    ([metadata(struct.pack("<IIQ", 9, 12, 2**63))], "ends inside its header"),
    ([metadata(struct.pack("<IIQ", 9, 9, 1))], "a value of the type 9"),
    ([gguf(PLAIN, alignment=48)], "not a power of two"),
    ([gguf({"fc.0.weight": (8, (2, 16), b"")})], "not whole blocks of q8_0"),
    ([gguf({"fc.0.weight": (4, (2, 16), b"")})], "unknown type 4"),
    ([gguf({"fc.0.weight": (0, (1,) * 5, b"")})], "5 axes"),
    ([gguf({"aa": W, "ab": W}).replace(b"ab", b"aa")], "has 'aa' twice"),
]


@pytest.mark.parametrize(("files", "message"), BAD_FILES, ids=[each[1] for each in BAD_FILES])
def test_a_bad_file_is_a_clear_error_that_names_it(saved, files, message):
    with pytest.raises(UsageError, match=f"poids . é: error: .*{message}"):
        map_parameters(WANTED, saved(*files))


def test_what_is_no_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for given in (tmp_path, tmp_path / "pipe", tmp_path / "none", [], 3, "a\0b"):
        with pytest.raises(UsageError, match="parameters"):
            map_parameters(WANTED, given)


@pytest.mark.parametrize("write", [safetensors, gguf])
def test_a_damaged_file_loads_or_is_refused(saved, write):
    generator, good, loaded = random.Random(0), write(PLAIN), 0
    pieces = [b"\xff" * 8, b"\0" * 4, b"-1", b"9" * 30, b'"', b"[", b"1e9", b"\x09", b"\x08"]
    for _ in range(600):
        data = bytearray(good[: generator.choice([None, None, generator.randrange(len(good))])])
        for _ in range(generator.randint(1, 3)):
            at, piece = (
                generator.randrange(320),
                generator.choice([*pieces, generator.randbytes(1)]),
            )
            data[at : at + generator.choice([0, 1, len(piece), len(piece)])] = piece
        try:
            assert map_parameters(WANTED, saved(data))["w"].nbytes == W.nbytes
            loaded += 1
        except UsageError:
            pass
    assert 5 < loaded < 400


def test_a_spec_can_name_every_block_type():
    assert set(get_args(Encoding)) == {name for name, t in GGUF_TYPES.items() if t.block > 1}
