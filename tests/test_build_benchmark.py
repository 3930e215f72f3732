"""The build benchmark runs, on a few variants. Its times are not looked at."""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from project import kernel

from benchmarks.builds.timing import Timed, in_turns, timed

COMMAND = [sys.executable, "-m", "benchmarks.builds", "--repeat", "1", "-j", "2"]
REPOSITORY = Path(__file__).parents[1]


def test_every_row_on_the_generated_library(project):
    chart = project / "chart.svg"
    flags = "--scale", "0.001", "--ninja-once", "--chart", chart
    outcome = project.shell(*COMMAND, *flags, cwd=REPOSITORY)
    assert outcome.status == 0, outcome.err
    assert outcome.out.count("| equal |") == 10
    for peer in ("the command", "as many empty tasks", "one empty task", "halbuild's cold build"):
        assert f"| {peer} |" in outcome.out
    assert 0 < float(re.search(r"main process took (\S+)%", outcome.out)[1]) < 100
    assert "Comment in the common header" in ElementTree.parse(chart).getroot().itertext()


@pytest.fixture
def own(project):
    """The flags for a library of one kernel, with a header that it does not include."""
    project.write("my kernels/k.comp", kernel())
    project.write("my kernels/unused.glsl", "")
    project.write("log", "glslc -O 'my kernels/k.comp' -o k.spv")
    folder = project / "my kernels"
    return (
        "--log",
        project / "log",
        "--header",
        folder / "unused.glsl",
        "--kernel",
        folder / "k.comp",
    )


def test_a_row_that_does_other_work_than_it_claims_is_refused(project, own):
    rows = "noop", "variant", "comment"
    outcome = project.shell(*COMMAND, *own, "--rows", *rows, cwd=REPOSITORY)
    assert (outcome.status, outcome.err.splitlines()[-1]) == (1, "no kernel includes the header")
    assert "| No-op |" in outcome.out
    assert "| One variant added to the spec |" in outcome.out


def test_main_cpu_time_counts_threads_and_not_children(project):
    project.write(
        "spin.py",
        """
        import os, threading, time

        def spin(seconds):
            while time.thread_time() < seconds:
                pass

        if not os.fork():
            spin(0.5)
            os._exit(0)
        threading.Thread(target=spin, args=[0.2]).start()
        os.wait()
        """,
    )
    cost, _ = timed([sys.executable, "spin.py"], project.root, os.environ)
    assert 0.18 <= cost.main_cpu <= cost.cpu - 0.45


def test_commands_in_turns_never_run_together_and_nor_do_their_children(project):
    tick = "for n in $(seq 40); do printf $0 >> ticks; sleep 0.01; done"
    tick += "; until grep -q b ticks; do sleep 0.01; done; printf $0 >> ticks"
    commands = [["sh", "-c", f"sh -c '{tick}' {name}; echo {name}"] for name in "ab"]
    first, second = (Timed(command, project.root, os.environ) for command in commands)
    first.turn(0.01)
    second.turn()
    in_turns({first: 0.01, second: 0.01})
    assert (first.output, second.output) == ("a\n", "b\n")
    assert re.fullmatch("a*b{41}a+", (project / "ticks").read_text())


def test_the_simulated_cluster_does_every_task(project):
    flags = "--workers", "1", "--seconds", "0.01", "--variants", "3"
    command = sys.executable, "-m", "benchmarks.teams.simulation"
    outcome = project.shell(*command, *flags, cwd=REPOSITORY)
    assert outcome.status == 0, outcome.err
    assert outcome.out.splitlines()[-1].startswith("| 1 | 0.01 s |")


def test_the_replay_gives_the_recorded_outputs(project):
    project.write("k.comp", kernel("y[i] *= N;"))
    project.spec('executables: {"k{n}": {source: k.comp, defines: {N: "{n}"}, matrix: {n: 1..4}}}')
    command = sys.executable, "-m", "benchmarks.builds.replay", project / "halbuild.yaml"
    outcome = project.shell(*command, "--workers", "3", "--repeat", "1", cwd=REPOSITORY)
    assert outcome.status == 0, outcome.err
    assert outcome.out.startswith("15 tasks") and outcome.out.splitlines()[-1].startswith("| 3 | ")
