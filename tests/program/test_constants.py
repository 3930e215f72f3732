"""From files of arrays to pools."""

import io
import json
import pickle
import random
import zipfile

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.errors import CompileError, PackageError
from halbuild.model.program import Constant
from halbuild.package.archive import Package
from halbuild.program import arrays
from halbuild.program.pools import find_array, lay_out

GRID = np.arange(35, dtype=np.float32).reshape(5, 7)


def npy(array, **options):
    np.save(file := io.BytesIO(), array, **options)
    return file.getvalue()


def npz(save=np.savez, **named):
    save(file := io.BytesIO(), **named)
    return file.getvalue()


def safetensors(**named):
    """Each is a type's name and an array with the bytes."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for key, (dtype, array) in named.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def find(path, data, name="c", **keys):
    contents = arrays.read_contents(path, io.BytesIO(data))
    return find_array(name, Constant("c", path, **keys), contents)


def read(*where, **keys):
    array = find(*where, **keys)
    return array.type_name, array.shape, b"".join(array.chunks())


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK_BYTES", 64)


SOURCES = {
    "npy": ("a.npy", npy(GRID)),
    "column-major": ("a.npy", npy(np.asfortranarray(GRID))),
    "big-endian": ("a.NPY", npy(GRID.astype(">f4"))),
    "the only array": ("a.npz", npz(other=GRID)),
    "the array of its name": ("a.npz", npz(b=-GRID, c=GRID)),
    "compressed": ("a.npz", npz(np.savez_compressed, b=-GRID, c=np.asfortranarray(GRID))),
    "member": ("a.npz", npz(**{"x.y": GRID, "c": -GRID}), "c.x.y"),
    "safetensors": ("a.safetensors", safetensors(b=("U8", np.ones(3, "u1")), c=("F32", GRID))),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_every_source_gives_row_major_little_endian_bytes(source):
    assert read(*source) == ("f32", (5, 7), GRID.tobytes())


def test_constants_support_keys_conversions_and_types_that_numpy_lacks():
    assert read("a.npz", npz(c=-GRID, k=GRID), key="k")[2] == GRID.tobytes()
    assert read("a.npy", npy(GRID.T.astype(float)), dtype="f16")[2] == GRID.T.astype("f2").tobytes()
    assert read("a.npy", npy(np.array([1, 255])), dtype="u8") == ("u8", (2,), b"\1\xff")
    assert read("a.npy", npy(np.float32(2))) == ("f32", (), b"\0\0\0@")
    bits = np.array([0x3F80], np.uint16)
    assert read("a.safetensors", safetensors(c=("BF16", bits))) == ("bf16", (1,), b"\x80\x3f")


def test_bf16_converts_to_every_wider_float_and_back_exactly():
    bits = np.arange(1 << 16, dtype=np.uint16)
    bits = bits[bits & 0x7FFF <= 0x7F80][::37]
    numbers = (bits.astype("u4") << 16).view("f4")
    for dtype, wide in ("f32", numbers), ("f64", numbers.astype("f8")):
        assert (
            read("a.safetensors", safetensors(c=("BF16", bits)), dtype=dtype)[2] == wide.tobytes()
        )
        assert read("a.npy", npy(wide), dtype="bf16") == ("bf16", bits.shape, bits.tobytes())


@pytest.mark.parametrize(
    ("number", "bits"),
    [
        (np.float32(1 + 2**-8), 0x3F80),  # a tie, which goes down to the even neighbour
        (np.float32(1 + 3 * 2**-8), 0x3F82),  # a tie, which goes up
        (np.float64(1 + 2**-8 + 2**-40), 0x3F81),  # These four are ties only once they are f32.
        (np.float64(-1 - 3 * 2**-8 + 2**-40), 0xBF81),
        (np.int32(2**30 + 2**22 + 1), 0x4E81),
        (np.int64(2**62 + 2**54 + 1), 0x5E81),
        (np.float64(1e-300), 0),
        (np.float64(-0.0), 0x8000),
        (np.float16("-inf"), 0xFF80),
        (np.uint32(0xFFFFFFFF).view("f4"), 0x7FC0),
        (np.int16(3), 0x4040),
    ],
)
def test_a_constant_is_rounded_to_bf16_once(number, bits):
    assert read("a.npy", npy(number), dtype="bf16")[2] == bits.to_bytes(2, "little")


@pytest.mark.parametrize(
    ("dtype", "stored"), [(None, "uint8"), ("bool", "uint32"), ("f32", "float32")]
)
def test_booleans_are_bytes_unless_they_are_asked_for_as_glsl_has_them(dtype, stored):
    mask = np.array([True, False, True])
    expected = dtype or "u8", (3,), mask.astype(stored).tobytes()
    assert read("a.npy", npy(mask), dtype=dtype) == expected
    assert read("a.safetensors", safetensors(c=("BOOL", mask)), dtype=dtype) == expected


HUGE_BF16 = np.uint16([0x4780])
FAULTS = [
    ("a.npy", npy(np.array([{}]), allow_pickle=True), {}, "never unpickles"),
    ("a.npz", npz(c=np.array([{}])), {}, "never unpickles"),
    ("a.npy", pickle.dumps(GRID), {}, "not a valid .npy file"),
    ("a.npy", npy(np.array(["text"])), {}, "not numbers"),
    ("a.npy", npy(GRID)[:-1], {}, "ends before its data does"),
    ("a.npy", npy(GRID[:0]), {}, "'c' is empty"),
    ("a.npy", b"", {}, "not a valid .npy file"),
    ("a.npz", npy(GRID), {}, "not a valid .npz file"),
    ("a.npz", npz(a=GRID, b=GRID), {}, "has no array 'c'\n.*as in `c.a`"),
    ("a.npz", npz(weight=GRID), {"key": "wieght"}, "did you mean 'weight'"),
    ("a.safetensors", b"version https://git-lfs", {}, "not a valid .safetensors file"),
    ("a.safetensors", safetensors(c=("F32", GRID))[:-1], {}, "ends before its data does"),
    ("a.safetensors", safetensors(c=("F16", GRID)), {}, "do not fit its shape"),
    ("a.safetensors", safetensors(c=("F4", GRID)), {}, "unknown type F4"),
    ("a.npy", npy(GRID), {"dtype": "i32"}, "cannot convert f32 to i32"),
    ("a.npy", npy(np.array([3, -1])), {"dtype": "u32"}, "the value -1 does not fit in u32"),
    ("a.npy", npy(np.array([1e6])), {"dtype": "f16"}, "1000000.0 does not fit in f16"),
    ("a.npy", npy(np.uint16([0x3F80])), {"dtype": "bf16"}, "may hold numbers or bf16's bits"),
    ("a.npy", npy(np.float32([3.4e38])), {"dtype": "bf16"}, "does not fit in bf16"),
    ("a.safetensors", safetensors(c=("BF16", HUGE_BF16)), {"dtype": "f16"}, "65536.0 does not fit"),
    ("a.safetensors", safetensors(c=("BF16", HUGE_BF16)), {"dtype": "u16"}, "convert bf16 to u16"),
]


@pytest.mark.parametrize(("path", "data", "keys", "message"), FAULTS, ids=[f[3] for f in FAULTS])
def test_a_bad_array_file_is_a_compile_error(path, data, keys, message):
    with pytest.raises(CompileError, match=message):
        read(path, data, **keys)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["npy", "column-major", "compressed", "safetensors"])
def test_a_damaged_file_is_never_a_traceback(name):
    (path, data), generator, refused = SOURCES[name], random.Random(0), 0
    for _ in range(400):
        damaged = bytearray(data)
        damaged[generator.randrange(len(data))] = generator.choice(
            [*b"\0\xff-(9,'", generator.randrange(256)]
        )
        try:
            read(path, bytes(damaged))
        except CompileError:
            refused += 1
    assert refused > 50


def test_pools_are_aligned_split_and_hold_equal_bytes_once():
    given = {
        "a": np.full(300, 1, "u1"),
        "b": np.full(300, 2, "u1"),
        "huge": np.full(5000, 3, "u1"),
        "like_a": np.full(75, 0x01010101, "u4"),
        "c": np.full(300, 4, "u1"),
    }
    pools, constants = lay_out({n: find("x.npy", npy(a)) for n, a in given.items()}, limit=1024)
    places = {c.name: (c.pool, c.offset) for c in constants}
    assert places == {"a": (0, 0), "b": (0, 512), "huge": (1, 0), "like_a": (0, 0), "c": (2, 0)}
    contents = [b"".join(pool.chunks()) for pool in pools]
    assert [len(each) for each in contents] == [pool.nbytes for pool in pools] == [812, 5000, 300]
    for c in constants:
        assert contents[c.pool][c.offset :][: c.bytes] == given[c.name].tobytes()


SPEC = """
    executables: {add: add.comp}
    constants:
      unused: unused.npy
      net: "mes poids/réseau.safetensors"
    functions:
      total:
        outputs: {y: {dtype: f32, shape: [35]}}
        dispatches:
          - {export: add, bindings: [net.a, y], push: {n: 35}, workload: 35}
          - {export: add, bindings: [net.b, y], push: {n: 35}, workload: 35}
"""


@pytest.fixture
def weighted(project):
    project.write("add.comp", kernel("y[i] += x[i];"))
    project.write("unused.npy", b"never opened")
    members = {"a": ("F32", GRID), "b": ("F32", GRID * 2), "spare": ("F32", GRID * 3)}
    project.write("mes poids/réseau.safetensors", safetensors(**members))
    project.spec(SPEC, targets="{cpu: {backend: llvm-cpu}}")
    return project


def test_only_used_constants_are_packaged_and_the_cpu_maps_their_pool(weighted):
    weighted.build()
    binary = "binaries/m_constants_0.bin"
    assert weighted.manifest()["constant_pools"] == [{"binary": binary, "bytes": 256 + 140}]
    with Package("build/m.halpkg") as package:
        assert package.read(binary) == weighted.files()[binary]
    module = runtime.load("build/m.halpkg")
    assert (module.total() == 3 * GRID.ravel()).all()

    address = module._resources.constant("net.b").memory.address
    for line in open("/proc/self/maps"):  # noqa: SIM115
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        if start <= address < end:
            assert line.split()[1] == "r--s" and line.rstrip().endswith("build/m.halpkg")

    # A loaded module keeps its own weights when a build replaces the package.
    weighted.write("mes poids/réseau.safetensors", safetensors(a=("F32", GRID), b=("F32", GRID)))
    weighted.build()
    assert (module.total() == 3 * GRID.ravel()).all()
    assert (runtime.load("build/m.halpkg").total() == 2 * GRID.ravel()).all()
    assert weighted.manifest()["constant_pools"][0]["bytes"] == 140


def test_a_damaged_pool_is_refused_and_a_package_that_was_zipped_again_runs(weighted):
    weighted.build()
    good = (weighted / "build/m.halpkg").read_bytes()
    weighted.write("bad.halpkg", good.replace(GRID.tobytes(), (GRID + 1).tobytes()))
    with pytest.raises(PackageError, match="damaged"):
        runtime.load("bad.halpkg").total()
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with (
            zipfile.ZipFile(io.BytesIO(good)) as old,
            zipfile.ZipFile(f"{method}.zip", "w", method) as new,
        ):
            for name in old.namelist():
                new.writestr(name, old.read(name))
        assert (runtime.load(f"{method}.zip").total() == 3 * GRID.ravel()).all()


def test_errors_and_warnings_about_constants_point_at_the_spec(weighted):
    weighted.edit("halbuild.yaml", "net.b", "net.spar")
    error = weighted.error()
    assert "halbuild.yaml:10:" in error and "did you mean 'spare'?" in error
    weighted.edit("halbuild.yaml", "net.spar", "unused")
    weighted.write("unused.npy", npy(np.zeros(35)))
    assert (
        "halbuild.yaml:3:11: warning: the constant 'unused' is of type f64" in weighted.build().err
    )
