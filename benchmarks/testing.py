"""What `halbuild test` adds to each test of a large library: `python -m benchmarks.testing`.

The library is built first. A row is the whole command, from the start of Python to its exit. The
peers run the same case on the same package: one plain loop, and pytest with a test for each export.
The overhead is what a row takes beyond the loop, for each test.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

_KERNEL = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Y { uint y[]; };
void main() { y[gl_GlobalInvocationID.x] += N; }
"""
_SPEC = """
targets: {{only: {target}}}
executables:
  k0: {{source: edited.comp, defines: {{N: 0}}}}
  "k{{n}}": {{source: kernel.comp, defines: {{N: "{{n}}"}}, matrix: {{n: 1..{last}}}}}
tests:
  "k*": checks.py:adds
"""
_TARGETS = {"local": "{backend: llvm-cpu}", "vulkan": "{backend: vulkan-spirv}"}
_CHECKS = """import numpy as np

def adds(case):
    y = np.arange(64, dtype=np.uint32)
    case.dispatch(workgroups=1, bindings=[y])
    assert (y == np.arange(64) + int(case.name[1:])).all()
"""
_PEERS = """import checks
from halbuild import runtime
from halbuild.testing import Case

module = runtime.load("build/many.halpkg")
if __name__ == "__main__":
    for name in module.exports:
        checks.adds(Case(module, name, "only"))
else:
    import pytest

    @pytest.mark.parametrize("name", module.exports)
    def test_adds(name):
        checks.adds(Case(module, name, "only"))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    """Of the command and its workers."""
    output: str


def run(folder: Path, *words: str) -> Cost:
    def children() -> float:
        return os.times().children_user + os.times().children_system

    start, used = time.perf_counter(), children()
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr)
    return Cost(time.perf_counter() - start, children() - used, done.stdout)


def write_project(folder: Path, device: str, variants: int) -> None:
    (folder / "many.yaml").write_text(_SPEC.format(target=_TARGETS[device], last=variants - 1))
    for name in ("kernel.comp", "edited.comp"):
        (folder / name).write_text(_KERNEL)
    (folder / "checks.py").write_text(_CHECKS)
    (folder / "peers.py").write_text(_PEERS)


def measure(folder: Path, variants: int, runs: int, jobs: str) -> dict[str, tuple[int, list[Cost]]]:
    """Each row's count of tests that ran, and its costs. The rows take turns."""
    flags = "many.yaml", "--cache", "cache", "--json", "-j", jobs

    def test(expected: int) -> Cost:
        cost = run(folder, "-m", "halbuild", "test", *flags)
        tests = json.loads(cost.output)["tests"]
        assert [each["status"] for each in tests] == ["passed"] * variants
        assert sum(each["ran"] for each in tests) == expected
        return cost

    def after_edit(file: str, text: str, expected: int) -> Cost:
        (folder / file).write_text(text)
        return test(expected)

    def script_edited(turn: int) -> Cost:
        return after_edit("checks.py", f"{_CHECKS}# {turn}\n", variants)

    def first_run(turn: int) -> Cost:
        run(folder, "-m", "halbuild", "build", *flags)  # The tests must then be planned too.
        return script_edited(-1 - turn)

    def kernel_edited(turn: int) -> Cost:
        return after_edit("edited.comp", _KERNEL.replace("+= N", f"%= {64 + turn}"), 1)

    pytest = "-m", "pytest", "-q", "-p", "no:cacheprovider", "peers.py"
    rows: dict[str, tuple[int, Callable[[int], Cost]]] = {
        "`halbuild test` after `halbuild build`": (variants, first_run),
        "After an edit to the script": (variants, script_edited),
        "After an edit to one kernel": (1, kernel_edited),
        "Nothing changed": (0, lambda turn: test(0)),
        "A plain loop": (variants, lambda turn: run(folder, "peers.py")),
        "pytest": (variants, lambda turn: run(folder, *pytest)),
    }
    turns = [{name: row(turn) for name, (_, row) in rows.items()} for turn in range(runs)]
    return {name: (count, [turn[name] for turn in turns]) for name, (count, _) in rows.items()}


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--device", choices=list(_TARGETS), default="local")
    parser.add_argument("-j", "--jobs", default="2")
    arguments = parser.parse_args(words)
    with tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
        write_project(Path(scratch), arguments.device, arguments.variants)
        rows = measure(Path(scratch), arguments.variants, arguments.runs, arguments.jobs)
    loop = statistics.median(cost.cpu_seconds for cost in rows["A plain loop"][1])
    print(
        "| Run | Tests run | Time | CPU time | CPU overhead for each test |\n|---|---|---|---|---|"
    )
    for name, (count, costs) in rows.items():
        seconds = statistics.median(cost.seconds for cost in costs)
        cpu = statistics.median(cost.cpu_seconds for cost in costs)
        overhead = f"{1000 * (cpu - loop) / count:.2f} ms" if count > 1 and cpu != loop else ""
        print(f"| {name} | {count:,} | {seconds:.2f} s | {cpu:.2f} s | {overhead} |")


if __name__ == "__main__":
    main()
