"""Packages with `compress: true`."""

import json
import lzma
import random
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.errors import PackageError
from halbuild.package import blocks
from halbuild.package.archive import Package

SPEC = """
compress: true
executables:
  "k{n}": {source: k.comp, matrix: {n: 1..6}, defines: {F: "{n}"}}
  twin: {source: k.comp, defines: {F: 1}}
  other: other.comp
"""
PACKAGE = "build/m.halpkg"


@pytest.fixture
def built(project):
    project.write("k.comp", kernel("y[i] *= F;"))
    project.write("other.comp", kernel("y[i] += 1;"))
    project.spec(SPEC)
    project.build()
    return project


def members(path=PACKAGE):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_members(changed):
    with zipfile.ZipFile("changed.halpkg", "w") as archive:
        for name, data in (members() | changed).items():
            if data is not None:
                archive.writestr(name, data)
    return "changed.halpkg"


def read_all(path):
    with Package(path) as package:
        return {name: package.read(name) for name in package.manifest.binaries()}


def test_it_holds_what_a_plain_package_does_in_a_quarter_of_the_size(built):
    small, shown = (built / PACKAGE).read_bytes(), built.run("inspect", "--json", PACKAGE).out
    files = read_all(PACKAGE)
    built.edit("halbuild.yaml", "compress: true", "compress: false")
    assert built.build().ran == ["package:m"]
    assert len(small) < (built / PACKAGE).stat().st_size / 4
    assert json.loads(shown) == built.manifest() | {"format_version": 2}
    assert files == read_all(PACKAGE) and len(files) == 8


def test_an_older_reader_finds_a_version_that_it_refuses(built):
    assert built.manifest() == {"format_version": 2, "compressed": True}


def test_equal_binaries_are_stored_once(built):
    stored = (data for name, data in members().items() if name.endswith(".xz"))
    spirv = [file for data in stored for file in blocks.unpack(data) if file[:2] == b"\3\2"]
    assert len(spirv) == len(set(spirv)) == 7


def test_a_rebuild_gives_the_bytes_of_a_clean_build(built):
    for old, new in [("+= 1", "+= 2"), ("y[i] += 2", "y[i] *= 1"), ("*= 1", "= x[i]")]:
        built.edit("other.comp", old, new)
        built.build()
    built.build("-o", "clean", "--no-cache")
    assert (built / "clean/m.halpkg").read_bytes() == (built / PACKAGE).read_bytes()


def test_a_block_is_unpacked_when_it_is_first_used(built, monkeypatch):
    unpacked, unpack = [], blocks.unpack
    monkeypatch.setattr(blocks, "unpack", lambda data: unpacked.append(data) or unpack(data))
    with Package(PACKAGE) as package:
        assert len(unpacked) == 2  # These are the index and the manifest.
        assert package.read("binaries/m_k1_vk.spv") == package.map("binaries/m_twin_vk.spv")
        assert len(unpacked) == 3


def test_constants_stay_mapped_and_jit_finds_its_spirv(project):
    project.write(
        "k.comp", kernel("y[i] = x[i] * F;", before="layout(constant_id=0) const int F=2;")
    )
    np.save(project / "w.npy", np.arange(64, dtype=np.float32))
    project.spec(
        """
        compress: true
        executables: {k: k.comp}
        constants: {w: w.npy}
        functions:
          f:
            outputs: {y: {dtype: f32, shape: [64]}}
            dispatches:
              - {export: k, bindings: [w, y], push: {n: 64}, workload: [64], specialize: {F: 3}}
        """,
        "{cpu: {backend: llvm-cpu, jit: true}}",
    )
    project.build()
    with runtime.load(PACKAGE, "local") as module:
        assert module.manifest.constant_pools[0].binary in members()
        np.testing.assert_array_equal(module.f(), 3 * np.arange(64))


def test_adding_a_file_changes_one_block():
    paths = [f"binaries/m_k{n}_vk.spv" for n in range(1000)]
    before, after = (
        set(map(tuple, blocks.grouped(p))) for p in (paths, [*paths, "binaries/m_k5.spv"])
    )
    assert len(before - after) <= 2 and len(before) > 20


def test_damage_inside_a_block_is_an_error_and_never_other_code(built):
    rng, good, whole = random.Random(0), read_all(PACKAGE), members()
    packed = [name for name in whole if name.endswith(".xz")]
    for name in packed:
        with pytest.raises(PackageError, match="damaged"):
            read_all(with_members({name: None}))
    for name in rng.choices(packed, k=150):
        data, at = whole[name], rng.randrange(len(whole[name]))
        flipped = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        with pytest.raises(PackageError, match="damaged"):
            read_all(with_members({name: rng.choice([flipped, data[:at]])}))
    assert read_all(with_members({})) == good


@pytest.mark.parametrize(
    "lengths", [(1, 10), (1, 0xFFFFFFFF), (0xFFFFFFFF,), (0,), (2, 1 << 30, 1 << 30)]
)
def test_a_block_that_misstates_its_size_is_refused_before_it_is_unpacked(lengths):
    block = lzma.compress(struct.pack(f"<{len(lengths)}I", *lengths) + bytes(8 << 20), preset=0)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="a block"):
            blocks.unpack(block)
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "files", [[], [b"[]"], [b"{}"], [b'{"blocks/0.xz": [[], ["manifest.json"]]}']]
)
def test_a_wrong_index_is_damage(built, files):
    with pytest.raises(PackageError, match="damaged"):
        read_all(with_members({blocks.INDEX: blocks.pack(files)}))
