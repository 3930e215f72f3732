"""The kernel benchmark works, at a size too small to say anything of speed."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.kernels.cases import CASES
from benchmarks.kernels.results import MEAN, speed_ups
from halbuild.host.cpu import host_cpu


def test_every_kernel_and_peer_gives_numpys_answer(tmp_path):
    times, chart = tmp_path / "times.json", tmp_path / "chart.svg"
    command = ["-m", "benchmarks.kernels", "--side", "192", "--json", times, "--chart", chart]
    subprocess.run([sys.executable, *command], cwd=Path(__file__).parents[1], check=True)
    measured = json.loads(times.read_text())["ms"]
    assert list(measured) == list(CASES)
    assert all({"halbuild", "lavapipe"} <= set(row) for row in measured.values())
    peers = ("halbuild", "lavapipe", "C", *["ISPC"] * host_cpu().has("avx2"))
    assert sum(tuple(row) == peers for row in measured.values()) >= 13
    assert set(CASES) < set(ElementTree.parse(chart).getroot().itertext())


def test_cpu_time_is_that_of_one_thread(tmp_path):
    times = tmp_path / "times.json"
    command = ["-m", "benchmarks.kernels", "scan", "--cpu-time", "--side", "64", "--json", times]
    subprocess.run(
        [sys.executable, *command, "--rounds=1"], cwd=Path(__file__).parents[1], check=True
    )
    measured = json.loads(times.read_text())
    assert measured["hardware"].endswith(", 1 thread") and measured["ms"]["scan"]["halbuild"] > 0


def test_checked_code_is_timed_beside_unchecked_code(tmp_path):
    times = tmp_path / "times.json"
    command = ["-m", "benchmarks.kernels", "scan", "--checked", "--side", "64", "--json", times]
    subprocess.run([sys.executable, *command], cwd=Path(__file__).parents[1], check=True)
    assert list(json.loads(times.read_text())["ms"]["scan"]) == ["halbuild", "checked"]


@pytest.mark.parametrize("name", CASES)
def test_the_benchmark_refuses_a_wrong_answer(name):
    case = CASES[name](128)
    wrong = case.expected.copy()
    wrong.flat[:8] += 8 if name.startswith("image") else 1
    assert case.accepts(case.expected)
    assert not case.accepts(wrong)


def test_the_mean_speed_up_is_geometric_and_of_the_kernels_that_have_every_peer():
    times = {"a": {"ours": 1, "p": 8, "q": 3}, "b": {"ours": 4, "p": 2, "q": 12}}
    ratios = speed_ups({"c": {"ours": 1, "q": 100}, **times})
    assert (ratios["b"], ratios["c"]) == ({"p": 0.5, "q": 3}, {"q": 100})
    assert ratios[MEAN] == pytest.approx({"p": 2, "q": 3})
