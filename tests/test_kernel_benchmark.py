"""The kernel benchmark works, at a size too small to say anything of speed."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.kernels.cases import CASES
from benchmarks.kernels.results import MEAN, speed_ups


def test_every_kernel_and_peer_gives_numpys_answer(tmp_path):
    times, chart = tmp_path / "times.json", tmp_path / "chart.svg"
    command = ["-m", "benchmarks.kernels", "--side", "192", "--json", times, "--chart", chart]
    subprocess.run([sys.executable, *command], cwd=Path(__file__).parents[1], check=True)
    measured = json.loads(times.read_text())["ms"]
    assert list(measured) == list(CASES)
    assert {tuple(row) for row in measured.values()} == {("halbuild", "lavapipe", "C")}
    assert set(CASES) < set(ElementTree.parse(chart).getroot().itertext())


def test_checked_code_is_timed_beside_unchecked_code(tmp_path):
    times = tmp_path / "times.json"
    command = ["-m", "benchmarks.kernels", "scan", "--checked", "--side", "64", "--json", times]
    subprocess.run([sys.executable, *command], cwd=Path(__file__).parents[1], check=True)
    assert list(json.loads(times.read_text())["ms"]["scan"]) == ["halbuild", "checked"]


@pytest.mark.parametrize("name", CASES)
def test_the_benchmark_refuses_a_wrong_answer(name):
    case = CASES[name](128)
    wrong = case.expected.copy()
    wrong.flat[:8] += 1
    assert case.accepts(case.expected)
    assert not case.accepts(wrong)


def test_the_mean_speed_up_is_geometric():
    times = {"a": {"ours": 1, "peer": 8}, "b": {"ours": 4, "peer": 2}}
    assert speed_ups(times) == {"a": [8], "b": [0.5], MEAN: [pytest.approx(2)]}
