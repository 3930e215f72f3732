"""The build benchmark runs, on a few variants. Its times are not looked at."""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

from project import kernel

from benchmarks.builds.timing import Timed, in_turns

COMMAND = [sys.executable, "-m", "benchmarks.builds", "--repeat", "1", "-j", "2"]
REPOSITORY = Path(__file__).parents[1]


def test_every_row_on_the_generated_library(project):
    chart = project / "chart.svg"
    flags = "--scale", "0.001", "--ninja-once", "--chart", chart
    outcome = project.shell(*COMMAND, *flags, cwd=REPOSITORY)
    assert outcome.status == 0, outcome.err
    assert outcome.out.count("| equal |") == 9
    assert "Comment in the common header" in ElementTree.parse(chart).getroot().itertext()


def test_a_row_that_does_other_work_than_it_claims_is_refused(project):
    project.write("my kernels/k.comp", kernel())
    project.write("my kernels/unused.glsl", "")
    project.write("log", "glslc -O 'my kernels/k.comp' -o k.spv")
    folder = project / "my kernels"
    own = (
        "--log",
        project / "log",
        "--header",
        folder / "unused.glsl",
        "--kernel",
        folder / "k.comp",
    )
    outcome = project.shell(*COMMAND, *own, "--rows", "noop", "comment", cwd=REPOSITORY)
    assert (outcome.status, outcome.err.splitlines()[-1]) == (1, "no kernel includes the header")
    assert "| No-op |" in outcome.out


def test_commands_in_turns_never_run_together_and_nor_do_their_children(project):
    tick = "for n in $(seq 40); do printf $0 >> ticks; sleep 0.01; done"
    commands = [["sh", "-c", f"sh -c '{tick}' {name}; echo {name}"] for name in "ab"]
    first, second = (Timed(command, project.root, os.environ) for command in commands)
    first.turn(0.01)
    second.turn()
    in_turns({first: 0.01, second: 0.01})
    assert (first.output, second.output) == ("a\n", "b\n")
    assert re.fullmatch("a*b{40}a+", (project / "ticks").read_text())


def test_the_simulated_cluster_does_every_task(project):
    flags = "--workers", "1", "--seconds", "0.01", "--variants", "3"
    command = sys.executable, "-m", "benchmarks.teams.simulation"
    outcome = project.shell(*command, *flags, cwd=REPOSITORY)
    assert outcome.status == 0, outcome.err
    assert outcome.out.splitlines()[-1].startswith("| 1 | 0.01 s |")
