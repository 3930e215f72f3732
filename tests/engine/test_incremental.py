"""What an edit rebuilds, and what it does not."""

import hashlib
import shutil

import pytest
from project import kernel


@pytest.fixture
def built(project):
    project.write("common.glsl", "const float GAIN = 2.0;\n")
    project.write("scale.comp", kernel("y[i] *= GAIN * K;", before='#include "common.glsl"'))
    project.write("copy.comp", kernel("y[i] = x[i];"))
    project.spec("""
        executables:
          copy: copy.comp
          "scale_{k}": {source: scale.comp, defines: {K: "{k}"}, matrix: {k: [3, 4]}}
        """)
    assert project.build().stage("translate") == ["copy/vk", "scale_3/vk", "scale_4/vk"]
    return project


def test_a_second_build_does_nothing(built):
    lists = '"ran": [], "cached": [], "failed": [], "skipped": [], "diagnostics": []'
    assert built.build().out == f'{{"ok": true, {lists}}}\n'


def test_saving_a_file_unchanged_does_nothing(built):
    for path in ("common.glsl", "copy.comp", "halbuild.yaml"):
        built.write(path, (built / path).read_bytes())
    assert built.build().did_nothing


def test_an_include_rebuilds_only_its_users(built):
    before = built.binary("scale_3")
    built.edit("common.glsl", "2.0", "5.0")
    assert built.build().stage("translate") == ["scale_3/vk", "scale_4/vk"]
    assert built.binary("scale_3") != before


def test_an_edit_that_changes_no_code_stops_at_materialize(built):
    built.edit("common.glsl", "const", "float unused(float v) { return v; }\nconst")
    assert built.build().ran == ["materialize:m/scale_3/vk", "materialize:m/scale_4/vk"]


def test_a_new_variant_translates_only_itself(built):
    built.edit("halbuild.yaml", "[3, 4]", "[3, 4, 5]")
    assert built.build().stage("translate") == ["scale_5/vk"]


def test_a_removed_variant_leaves_no_file(built):
    built.edit("halbuild.yaml", "[3, 4]", "[3]")
    assert built.build().stage("translate") == []
    assert list(built.files()) == [
        "binaries/m_copy_vk.spv",
        "binaries/m_scale_3_vk.spv",
        "m.halpkg",
    ]


def test_a_renamed_executable_comes_from_the_cache(built):
    built.edit("halbuild.yaml", "copy:", "move:")
    outcome = built.build()
    assert outcome.stage("translate") == []
    assert "translate:m/move/vk" in outcome.cached


def test_a_renamed_module_takes_its_old_files_away(built):
    built.edit("halbuild.yaml", "module: m", "module: n")
    built.build()
    assert not [path for path in built.files() if "m_" in path or path == "m.halpkg"]


def test_going_back_compiles_nothing(built):
    before = built.files()
    built.edit("common.glsl", "2.0", "5.0")
    built.build()
    built.edit("common.glsl", "5.0", "2.0")
    assert built.build().ran == ["package:m"]
    assert built.files() == before


def test_another_checkout_shares_the_cache_and_gets_the_same_bytes(built, monkeypatch):
    other = built.root.with_name("an other chéckout")
    shutil.copytree(built.root, other, ignore=shutil.ignore_patterns("build"))
    monkeypatch.chdir(other)
    assert built.build().ran == ["package:m"]
    assert built.files(other / "build") == built.files()


def test_no_cache_neither_reads_nor_writes_it(built):
    cache = built.files("../cache")
    assert len(built.build("-o", "fresh", "--no-cache", "-j", "3").stage("translate")) == 3
    assert built.files("fresh") == built.files()
    built.edit("copy.comp", "x[i]", "-x[i]")
    assert built.build("-o", "fresh", "--no-cache").stage("translate") == ["copy/vk"]
    assert built.files("../cache") == cache


def test_the_cache_flag_outranks_the_environment(built):
    assert len(built.build("-o", "a", "--cache", "own").stage("translate")) == 3
    assert built.build("-o", "b", "--cache", "own").ran == ["package:m"]


def test_equal_work_is_done_once(project):
    project.write("k.comp", kernel())
    project.spec("""
        executables:
          "k{n}": {source: k.comp, defines: {UNUSED: "{n}"}, matrix: {n: 1..6}}
        """)
    outcome = project.build("--no-cache", "-j", "2")
    assert len(outcome.stage("materialize")) == 6
    assert len(outcome.stage("configure")) == len(outcome.stage("translate")) == 1
    assert len(project.files()) == 7


def test_unchanged_outputs_keep_their_times(built):
    untouched = built / "build/binaries/m_copy_vk.spv"
    before = untouched.stat().st_mtime_ns
    built.edit("common.glsl", "2.0", "5.0")
    built.build()
    assert untouched.stat().st_mtime_ns == before


def test_a_new_package_takes_unchanged_binaries_from_the_last(built, tmp_path):
    digest = hashlib.sha256(built.binary("copy")).hexdigest()
    (blob,) = (tmp_path / "cache").rglob(digest)
    blob.unlink()
    built.edit("common.glsl", "2.0", "5.0")
    assert built.build().stage("translate") == ["scale_3/vk", "scale_4/vk"]
    assert not blob.exists()
    built.build("--verify")
