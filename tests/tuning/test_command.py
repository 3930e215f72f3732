"""`halbuild tune`. The kernels' work differs so much that load cannot change a winner."""

import json
import shutil

import pytest
from devices import DEVICES

from halbuild import runtime
from halbuild.engine import workers
from halbuild.spec import limits
from halbuild.spec.tuned_file import read_tuned

KERNEL = """#version 450
layout(local_size_x = 4) in;
layout(constant_id = 0) const uint PER = 1;
layout(binding = 0) buffer Y { uint y[]; };
layout(push_constant) uniform Push { uint n; };
void main() {
  uint first = gl_GlobalInvocationID.x * PER, waste = n;
  for (uint i = 0; i < (SPINS) / n * PER; ++i) waste = waste * waste + i;
  for (uint i = first; i < first + PER; ++i) y[i] = waste == 1234567u ? 0 : y[i] + ADD;
}
"""
CASE = """
import numpy as np

def add(case):
    for n in 8, 128:
        y = np.arange(4096, dtype="u4")
        case.dispatch(workload=n, bindings=[y], push={"n": n})
        np.testing.assert_array_equal(y - np.arange(4096), np.arange(4096) < n)
"""
SPEC = """
executables:
  "add_{way}":
    source: add.comp
    defines: {ADD: 1, SPINS: 0}
    matrix:
      way:
        slow: {defines: {SPINS: 60000 * n}}
        small: {defines: {SPINS: "n > 8 ? 60000 * n : 0"}}
        large: {defines: {SPINS: "n > 8 ? 0 : 60000 * n"}}
tune:
  add:
    among: "add_*"
    case: checks.py:add
    constants: {PER: [2]}
    tile: [4 * PER]
    strip_losers: true
"""
CPU = "{cpu: {backend: llvm-cpu}}"


@pytest.fixture
def adds(project, monkeypatch):
    monkeypatch.setenv("HALBUILD_THREADS", "1")
    project.write("add.comp", KERNEL)
    project.write("checks.py", CASE)
    project.spec(SPEC, CPU)
    return project


def tune(project, *flags, status=0):
    done = project.run("tune", "--json", "-j", "1", *flags)
    assert done.status == status, done.err
    (outcome,) = json.loads(done.out)["tuned"]
    return outcome


def with_ways(project, ways):
    project.edit("halbuild.yaml", "tune:", "".join(f"        {way}\n" for way in ways) + "tune:")


def test_each_range_of_sizes_gets_a_winner_and_only_what_changed_is_measured_again(adds, local):
    shown = adds.run("tune", "-j", "1").out
    assert f"add on local/{local.name}: tried 3 of 3 candidates, 3 measured" in shown
    assert shown.endswith("`halbuild build` puts the winners in the package\n")
    assert [line.split()[:2] for line in shown.splitlines() if line.endswith("winner")] == [
        ["8", "add_small@PER=2"],
        ["128", "add_large@PER=2"],
    ]
    assert adds.build().diagnostics == []
    with runtime.load("build/m.halpkg") as module:
        assert [module.export("add", size=n).axes["way"] for n in (32, 33)] == ["small", "large"]

    written = (adds / "halbuild.tuned.yaml").read_bytes()
    assert b'date: "2' in written
    adds.write("add.comp", "// A comment changes no code.\n" + KERNEL)
    assert tune(adds)["measured"] == 0
    assert (adds / "halbuild.tuned.yaml").read_bytes() == written
    assert adds.build().diagnostics == []

    adds.edit("halbuild.yaml", "0 : 60000", "0 : 60001")
    (warning,) = adds.build().diagnostics
    assert warning["message"] == "stale: 'add_large@PER=2' has changed since it won"
    assert "export: add_large" in written.decode().split("\n")[warning["line"] - 1]
    assert tune(adds)["measured"] == 1
    assert adds.build().diagnostics == []

    with_ways(adds, ["new: {defines: {SPINS: 60002 * n}}"])
    assert "candidates of 'add' have changed" in adds.build().diagnostics[0]["message"]
    assert tune(adds)["measured"] == 1
    assert tune(adds, "--again")["measured"] == 4
    adds.write("checks.py", CASE + "# An edit\n")
    assert tune(adds)["measured"] == 4


def test_a_candidate_that_is_wrong_or_broken_is_skipped_with_the_reason(adds):
    adds.write("wild.comp", KERNEL.replace("y[i] =", "y[i + 0x3FFFFFF0u / n * n] ="))
    adds.write("endless.comp", KERNEL.replace("i < (SPINS) / n * PER", "y[i % 2] < n"))
    ways = "wrong: {defines: {ADD: 2}}", "broken: {defines: {ADD: oops}}"
    with_ways(adds, [*ways, "wild: {source: wild.comp}", "endless: {source: endless.comp}"])
    adds.edit("halbuild.yaml", "    strip_losers", "    default: add_wrong\n    strip_losers")
    done = adds.run("tune", "-j", "1", "--timeout", "8")
    assert done.status == 0, done.err
    assert "add_wrong@PER=2 fails its case: checks.py:add raised AssertionError" in done.out
    assert "add_broken@PER=2 does not build: add.comp:9" in done.out
    assert "add_wild@PER=2 does not run: the test crashed" in done.out
    assert "add_endless@PER=2 does not run: the test was stopped after 8 s" in done.out
    assert "the default, add_wrong@PER=2, fails its case" in done.err
    (entry,) = read_tuned("halbuild.tuned.yaml", {})["add"].values()
    assert [winner.export for winner in entry.winners] == ["add_small", "add_large"]


@pytest.mark.parametrize("device", DEVICES[1:], indirect=True)
def test_a_gpu_skips_what_does_not_fit_and_keeps_other_devices_entries(
    adds, device, vulkan_environment, monkeypatch
):
    for name, value in vulkan_environment.items():
        monkeypatch.setenv(name, value)
    backend = {"vulkan": "vulkan-spirv", "cuda": "cuda"}[device.kind]
    adds.spec(SPEC, f"{{t: {{backend: {backend}, unsupported: skip}}}}")
    adds.write(
        "wide.comp", KERNEL.replace("local_size_x = 4", "local_size_x = 64, local_size_y = 64")
    )
    with_ways(adds, ["wide: {source: wide.comp}"])
    adds.write("halbuild.tuned.yaml", "add: {cuda/Other: {winners: [{export: add_slow}]}}")
    outcome = tune(adds, "--device", f"{device.kind}:{device.name}")
    assert [(each["size"], each["target"]) for each in outcome["finals"]] == [(8, "t"), (128, "t")]
    assert "invocations in a workgroup" in outcome["tried"][3]["skipped"]
    devices = read_tuned("halbuild.tuned.yaml", {})["add"]
    assert set(devices) == {"cuda/Other", f"{device.kind}/{device.name}"}


def test_a_case_may_count_its_own_workgroups_and_ask_that_the_candidates_agree(adds):
    case = """
    import numpy as np

    def add(case):
        y, groups = np.zeros(8, "u4"), 2 // int(case.axes["PER"])
        case.dispatch(workgroups=groups, bindings=[y], push={"n": 8})
        case.agree(y)
    """
    adds.write("checks.py", case)
    with_ways(adds, ["wrong: {defines: {ADD: 2}}"])
    adds.edit("halbuild.yaml", '"add_*"', "[add_slow, add_wrong]")
    adds.edit("halbuild.yaml", "[2]", "[1, 2]")
    outcome = tune(adds)
    assert [each["skipped"][:9] for each in outcome["tried"]] == ["", "", "disagrees", "disagrees"]
    assert [final["size"] for final in outcome["finals"]] == [0]
    (warning,) = outcome["warnings"]
    assert warning.startswith("2 of 4 candidates disagree with add_slow@PER=1, which is taken")


def test_a_failure_is_not_kept_and_a_candidate_with_less_work_gets_a_warning(adds):
    # The case fails once, for a cause that is none of its inputs.
    once = """
    if case.axes["way"] == "large" and not os.system("mkdir failed 2>/dev/null"):
        raise MemoryError
    for n in (8,) if case.axes["way"] == "small" else (8, 128):
"""
    adds.write("checks.py", "import os" + CASE.replace("\n    for n in 8, 128:\n", once))
    assert "MemoryError" in tune(adds)["tried"][2]["skipped"]
    outcome = tune(adds)
    assert (outcome["measured"], outcome["tried"][2]["skipped"]) == (1, "")
    assert "gives 1 size to add_small@PER=2 and 2 to add_slow@PER=2" in outcome["warnings"][0]


def test_an_interrupted_search_resumes_where_it_was(adds, monkeypatch):
    from halbuild.tuning.tuner import Tuner

    adds.edit("halbuild.yaml", "[2]", "[1, 2]")
    real, calls = Tuner._try, iter(range(9))

    def interrupting(self, entrant):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return real(self, entrant)

    monkeypatch.setattr(Tuner, "_try", interrupting)
    assert adds.run("tune", "-j", "1", "--budget", "5").status == 130
    assert not (adds / "halbuild.tuned.yaml").exists()
    outcome = tune(adds, "--budget", "5")
    assert (len(outcome["tried"]), outcome["measured"]) == (5, 2)
    assert adds.run("clean").status == 0
    assert not (adds / "build/.halbuild/tune").exists()


def test_if_no_candidate_passes_the_tuned_file_is_left_alone_and_a_broken_case_ends_it_early(adds):
    adds.write("checks.py", "def add(case): pass")
    adds.edit("halbuild.yaml", '"add_*"', "add_slow")
    assert tune(adds, status=1)["tried"][0]["skipped"] == "is not dispatched by its case"
    adds.write("checks.py", "def add(case): case.dispatch(1, export='add_small')")
    assert "another export, 'add_small'" in tune(adds, status=1)["tried"][0]["skipped"]
    adds.write("checks.py", "def add(case): misspelt()")
    adds.edit("halbuild.yaml", "[2]", "1..100")
    tried = tune(adds, "--seconds", "600", status=1)["tried"]
    assert (len(tried), "NameError" in tried[-1]["skipped"]) == (8, True)
    assert not (adds / "halbuild.tuned.yaml").exists()


def test_merge_adds_another_machines_entries_and_replaces_their_older_ones(adds):
    def entry(device, way):
        return f"  {device}: {{winners: [{{export: add_{way}}}]}}\n"

    adds.write("halbuild.tuned.yaml", "add:\n" + entry("cuda/A", "slow") + entry("cuda/B", "slow"))
    adds.write("their é.yaml", "add:\n" + entry("cuda/B", "large") + entry("cuda/C", "small"))
    adds.write("bad.yaml", "add: [")
    shutil.copy(adds / "halbuild.tuned.yaml", adds / "before")
    assert adds.run("tune", "--merge", "their é.yaml", "--merge", "bad.yaml").status == 2
    assert (adds / "halbuild.tuned.yaml").read_text() == (adds / "before").read_text()
    assert adds.run("tune", "--merge", "their é.yaml").status == 0
    devices = read_tuned("halbuild.tuned.yaml", {})["add"]
    winners = {device: each.winners[0].export for device, each in devices.items()}
    assert winners == {"cuda/A": "add_slow", "cuda/B": "add_large", "cuda/C": "add_small"}


def test_merge_keeps_our_entry_if_theirs_is_an_old_copy(adds):
    def text(way, **dates):
        entry = "  cuda/{}: {{date: {}, winners: [{{export: add_{}}}]}}\n"
        return "add:\n" + "".join(entry.format(*each, way) for each in dates.items())

    adds.write("halbuild.tuned.yaml", text("small", A="2026-03-01 10:00:00", B="2026-01-01"))
    adds.write("theirs.yaml", text("large", A="2026-03-01T11:00+02:00", B="2026-01-01 00:00:01"))
    assert adds.run("tune", "--merge", "theirs.yaml").out.splitlines() == [
        "add on cuda/A, from theirs.yaml: passed over, since ours is later",
        "add on cuda/B, from theirs.yaml: replaced ours",
    ]
    a, b = read_tuned("halbuild.tuned.yaml", {})["add"].values()
    assert (a.winners[0].export, a.date) == ("add_small", "2026-03-01 10:00:00")
    assert (b.winners[0].export, b.date) == ("add_large", "2026-01-01 00:00:01")


def test_no_tuned_file_is_written_that_is_too_large_to_read(adds, monkeypatch):
    adds.write("theirs.yaml", text := "add: {cuda/A: {winners: [{export: add_slow}]}}")
    monkeypatch.setattr(limits, "TUNED_BYTES", len(text) + 1)
    assert "at most" in adds.run("tune", "--merge", "theirs.yaml").err
    assert not (adds / "halbuild.tuned.yaml").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--only ad", "did you mean 'add'?"),
        ("--device cuda", "no candidate is built for --device cuda"),
        ("--budget 0", "expected a number above 0"),
        ("--merge nothing.yaml", "there is no tuned file at nothing.yaml"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_built(adds, flags, message):
    done = adds.run("tune", *flags.split())
    assert (done.status, message in done.err) == (2, True), done.err


def test_only_tuning_needs_the_cases_script(adds):
    (adds / "checks.py").unlink()
    assert adds.build("-n").ok
    assert "halbuild.yaml:13:11: error: there is no file 'checks.py'" in adds.run("tune").err


@pytest.mark.new_workers
def test_one_process_opens_the_device_and_times_every_candidate(adds, monkeypatch):
    on_device, exchange = set(), workers._Process.exchange

    def watched(process, *arguments):
        on_device.update([process] * process.runs_kernels)
        return exchange(process, *arguments)

    monkeypatch.setattr(workers._Process, "exchange", watched)
    assert (tune(adds)["measured"], len(on_device)) == (3, 1)
