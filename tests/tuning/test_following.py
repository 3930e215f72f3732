"""Builds, the runtime and functions follow a tuned file."""

import json
import random
import time

import numpy as np
import pytest
from project import kernel
from tuned_marks import FUNCTION, MARK, SPEC, TUNED

import halbuild
from halbuild import runtime
from halbuild.errors import DeviceError, SpecError
from halbuild.runtime.commands import Launch
from halbuild.spec.library import read_library
from halbuild.spec.tuned_file import read_tuned, tuned_text

CPU = "{cpu: {backend: llvm-cpu}}"


def ran(module, size):
    """The mark that a dispatch leaves. It must cover the workload, and no more."""
    module.dispatch("mark", workload=size, bindings=[y := np.zeros(4 * size, np.uint32)])
    assert (y[:size] == y[0]).all() and not y[size:].any()
    return y[0]


def test_a_dispatch_and_a_function_take_the_winner_for_their_device_and_size(marks, device):
    backend = {"local": "llvm-cpu", "vulkan": "vulkan-spirv", "cuda": "cuda"}[device.kind]
    marks.spec(SPEC + FUNCTION, f"{{t: {{backend: {backend}}}}}")
    marks.write("halbuild.tuned.yaml", TUNED.format(device=f"{device.kind}/another"))
    marks.build()
    with runtime.load("build/m.halpkg", device) as module:
        assert [ran(module, 16), ran(module, 64), module.marked(16)[0]] == [21, 21, 21]

    marks.edit("halbuild.tuned.yaml", "another", device.name)
    assert marks.build().stage("translate") == []
    with runtime.load("build/m.halpkg", device, target="t") as module:
        assert [ran(module, size) for size in (16, 48, 32, 64)] == [14, 32, 14, 32]
        for size, mark in (32, 14), (48, 32), (16, 14):
            assert module.marked(size).tolist() == [mark] * size + [0] * 16
        assert "mark" in module.exports
        assert module.export("mark").axes == {"way": "3", "PER": "2"}
        assert module.export("mark", size=1).name == "mark_1@PER=4"
    assert marks.manifest()["format_version"] == 2


def test_bench_takes_patterns_and_times_a_tuned_names_winner(marks, local):
    marks.spec(SPEC + FUNCTION, CPU)
    marks.build()

    def timed(*words):
        done = marks.run("bench", "build/m.halpkg", *words, "--seconds", "0", "--json")
        return [each["name"] for each in done.timings], list(done.skipped)

    alone = "--workload", "16", "--input", "u32[16]", "--on-device"
    assert timed("mark_*", *alone) == (["mark_1", "mark_2", "mark_3"], [])
    assert timed("*@*", "mark", *alone) == (["mark", "mark_2@PER=1"], [])
    assert timed("mark*") == (["mark", "marked"], ["mark_1", "mark_2", "mark_3"])
    assert "no function or export 'z*'" in marks.run("bench", "build/m.halpkg", "z*").err


def test_a_package_whose_functions_name_no_tuned_export_keeps_format_1(marks):
    marks.build()
    assert marks.manifest()["format_version"] == 1
    assert "vulkan (default): mark_2@PER=1" in marks.run("inspect", "build/m.halpkg").out


def test_strip_losers_builds_each_pick_only_for_its_kind_of_device(marks):
    marks.spec(
        SPEC + "    strip_losers: true", "{vk: {backend: vulkan-spirv}, cu: {backend: cuda}}"
    )
    marks.write("halbuild.tuned.yaml", TUNED.format(device="vulkan/V"))
    built = {f"{v.executable}/{v.target.name}" for v in read_library("halbuild.yaml").variants}
    assert built == {"mark_1@PER=4/vk", "mark_3@PER=2/vk", "mark_2@PER=1/vk", "mark_2@PER=1/cu"}


def test_only_and_strip_unused_keep_what_a_tuned_name_stands_for(marks):
    assert marks.build("--only", "mark").stage("translate") == ["mark_2@PER=1/vk"]
    marks.spec(SPEC + FUNCTION + "strip_unused: true")
    marks.build()
    assert list(marks.buckets()) == ["mark_2@PER=1"]


def test_a_matrix_tunes_several_names(marks):
    tune = 'tune: {"best_{w}": {among: "mark_{w}", case: "checks.py:f", matrix: {w: 1..2}}}'
    marks.spec(SPEC.partition("tune:")[0] + tune)
    tunings = read_library("halbuild.yaml").tunings
    assert [(t.name, t.picks[0].export) for t in tunings] == [
        ("best_1", "mark_1"),
        ("best_2", "mark_2"),
    ]


def test_a_winner_that_is_no_candidate_any_more_gives_way_to_the_default(marks, local):
    marks.spec(SPEC.replace("[1, 2, 4]", "[1, 2]"), CPU)
    marks.write("halbuild.tuned.yaml", TUNED.format(device=f"local/{local.name}"))
    (warning,) = marks.build().diagnostics
    assert (warning["file"], warning["line"]) == ("halbuild.tuned.yaml", 4)
    assert "no longer a candidate" in warning["message"]
    with runtime.load("build/m.halpkg", local) as module:
        assert [ran(module, 16), ran(module, 64)] == [21, 32]


def test_an_entry_that_no_name_or_device_can_use_gets_a_warning(marks):
    marks.write("halbuild.tuned.yaml", TUNED.format(device="cpu/Mine") + "renamed: {}\n")
    assert [(each["line"], each["message"]) for each in marks.build().diagnostics] == [
        (2, "stale: 'cpu' is not a kind of device (cuda, vulkan, local)"),
        (6, "stale: the spec tunes no name 'renamed'"),
    ]


def test_a_tuned_name_says_which_devices_it_was_built_for(marks, local):
    marks.edit("halbuild.yaml", "source: mark.comp,", "source: mark.comp, targets: [vk],")
    marks.edit("halbuild.yaml", "executables:", "executables:\n  other: {source: o.comp}")
    marks.edit("halbuild.yaml", "targets: {", "targets: {cpu: {backend: llvm-cpu}, ")
    marks.write("o.comp", MARK.replace("WAY", "1"))
    marks.build()
    with pytest.raises(DeviceError, match="'mark' was not built for local, only vk"):
        runtime.load("build/m.halpkg", local).export("mark")


def test_a_pattern_for_specs_passes_over_tuned_files(marks):
    marks.write("halbuild.tuned.yaml", "")
    assert halbuild.build("*.yaml", jobs=1).ok
    assert "is a tuned file" in marks.error("halbuild.tuned.yaml", status=2)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ('"mark_*"', '"marc_*"', 5, "no export matches 'marc_*'"),
        ("  mark:", "  mark_1:", 4, "there is already an export 'mark_1'"),
        ("[1, 2, 4]", "[1, two]", 7, "'PER' has the value 'two', which is no number"),
        ("{PER: [1, 2, 4]}", "{way: [1]}", 7, "'way' is already an axis"),
        ("[1, 2, 4]", "1..40000", 4, "a name may have 100,000 candidates"),
        ("way + PER < 7", "wya < 7", 8, "there is no axis or constant 'wya'"),
        ("way + PER < 7", "way +", 8, "expected a number or a name"),
        ("way + PER < 7", "way > 7", 4, "has no candidate that meets `require`"),
        ("way + PER < 7", "1 / (way - 1)", 4, "divides by zero for way = 1"),
        ("4 * PER", "PER - 1", 4, "must be whole and above 0"),
        ("{way: 2}", "{way: 3, PER: 4}", 10, "no candidate is this default"),
        ("{way: 2}", "mark_9", 10, "no candidate matches 'mark_9'"),
        ("default: {way: 2}", "budget: 0", 10, "`budget` must be at least 1"),
        ("default: {way: 2}", "matrix: {a: 1..2000}", 4, "may tune 1,000 names at most"),
        ("source:", "specialize: {PER: 2}, source:", 7, "has fixed the constant 'PER' at 2"),
    ],
)
def test_a_mistake_in_tune_names_its_line(marks, old, new, line, message):
    marks.edit("halbuild.yaml", old, new)
    with pytest.raises(SpecError) as caught:
        read_library("halbuild.yaml")
    assert message in caught.value.message
    assert caught.value.diagnostics[0].where.line == line


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("vulkan/V", "V", 2, "does not name a device"),
        ("up_to: 32, ", "", 5, "no size is left for this winner"),
        ("up_to: 32", "up_to: -1", 4, "expected a whole number"),
        ("export: mark_3", "exprot: mark_3", 5, "unknown key 'exprot'"),
        ("    winners:", "<<<<<<< HEAD\n    winners:", 3, "conflict in a merge"),
        ("    winners:", "    date: 1/2/2026\n    winners:", 3, "expected a date such as"),
        ("      - {export", "      - {export: x}\n" * 63 + "      - {export", 2, "1 to 64 winners"),
        ("mark:", "#" * 2**22, 0, "may have 4 MiB at most"),
    ],
    ids=range(8),
)
def test_a_mistake_in_a_tuned_file_names_its_line(marks, old, new, line, message):
    marks.write("halbuild.tuned.yaml", TUNED.format(device="vulkan/V").replace(old, new))
    with pytest.raises(SpecError) as caught:
        read_library("halbuild.yaml")
    where = caught.value.diagnostics[0].where
    assert message in caught.value.message
    assert (where.path, where.line) == (str(marks / "halbuild.tuned.yaml"), line)


@pytest.mark.parametrize("name", ["Intel(R) Xeon(R) @ 2.20GHz", 'a: "b" # é, {c} \\', "x  y/ "])
def test_a_tuned_file_keeps_any_name_however_it_is_saved(marks, name):
    text = TUNED.format(device=json.dumps(f"vulkan/{name}"))
    marks.write("halbuild.tuned.yaml", text.replace("\n", "\r\n").encode("utf-8-sig"))
    marks.write("halbuild.tuned.yaml", tuned_text(read_tuned("halbuild.tuned.yaml", {})))
    (tuning,) = read_library("halbuild.yaml").tunings
    assert [pick.device_name for pick in tuning.picks] == [name, name, ""]


def test_a_damaged_tuned_file_is_read_or_cleanly_refused(marks):
    rng, whole, outcomes = random.Random(19), TUNED.format(device="vulkan/V").encode(), set()
    pieces = [
        b"",
        b"0",
        b"9" * 30,
        b"null",
        b"[]",
        b"{}",
        b"\xff",
        b"\0",
        b": ",
        b"\n",
        b"*a",
        b"/",
    ]
    for _ in range(300):
        start = rng.randrange(len(whole))
        data = whole[:start] + rng.choice(pieces) + whole[start + rng.randrange(8) :]
        marks.write("halbuild.tuned.yaml", data)
        try:
            picks = read_library("halbuild.yaml").tunings[0].picks
        except SpecError as error:
            assert error.diagnostics[0].where.path.endswith("halbuild.tuned.yaml"), data
            outcomes.add("refused")
        else:
            marks.write("halbuild.tuned.yaml", tuned_text(read_tuned("halbuild.tuned.yaml", {})))
            assert read_library("halbuild.yaml").tunings[0].picks == picks, data
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def test_a_recording_is_timed_in_proportion_to_its_work(project, device):
    """The least of several times is compared, with a wide margin, so load cannot fail it."""
    backend = {"local": "llvm-cpu", "vulkan": "vulkan-spirv", "cuda": "cuda"}[device.kind]
    project.write("k.comp", kernel("for (uint k = 0; k < n; ++k) y[i] = sin(y[i]);"))
    project.spec("executables: {k: k.comp}", f"{{t: {{backend: {backend}}}}}")
    project.build()
    module, y = runtime.load("build/m.halpkg", device), device.zeros(64)

    def least(n):
        launch = Launch(module.kernel("k"), (1, 1, 1), (0, 0), np.uint32(n).tobytes())
        recording = device.record([[launch]])
        recording.run([y.region])
        start = time.perf_counter()
        times = [recording.time([y.region]) for _ in range(5)]
        assert 0 < sum(times) <= time.perf_counter() - start
        return min(times)

    assert least(60_000) > 3 * least(1)
