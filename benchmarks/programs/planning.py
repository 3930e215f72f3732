"""How the time to plan a function grows: python -m benchmarks.programs.planning"""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

from halbuild.program.check import Checked
from halbuild.program.schedule import lifetimes, pack, schedule
from halbuild.spec.library import read_library

SPEC = """
executables: {step: step.comp}
functions:
  model:
    inouts: {x: {dtype: f32, shape: [n]}}
    dispatches:
      - for: {i: 1..LAYERS}
        dispatches: [{call: layer, arguments: [i, x]}]
  layer:
    private: true
    inputs: {i: u32}
    inouts: {x: {dtype: f32, shape: [n]}}
    transients: {t: {dtype: f32, shape: [n * (1 + i % 7)]}}
    dispatches:
      - {export: step, bindings: [x, t], workload: [n]}
      - {export: step, bindings: [t, x], workload: [n]}
"""


def measure(folder: Path, count: int) -> list[float]:
    """CPU seconds to unroll and to schedule, and to pack short lifetimes and nested ones."""
    (folder / "step.comp").touch()
    (folder / "m.yaml").write_text(SPEC.replace("LAYERS", str(count)))
    times = [time.process_time()]
    (function,) = read_library(str(folder / "m.yaml"), ["vulkan-spirv"]).program.functions
    times.append(time.process_time())
    short = lifetimes(schedule(Checked(function, ((False, True),) * len(function.dispatches))))
    times.append(time.process_time())
    # A backward pass keeps every activation of the forward pass.
    nested = {tensor.name: (n, 2 * count - n) for n, tensor in enumerate(function.transients)}
    for lives in (short, nested):
        pack(function.transients, lives)
        times.append(time.process_time())
    return [after - before for before, after in pairwise(times)]


def main() -> None:
    print("µs of CPU for each transient: unroll, schedule, pack short lives, pack nested lives")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), 10)  # This imports the backend.
        for count in (1_000, 4_000, 16_000):
            figures = (f"{seconds / count * 1e6:8.0f}" for seconds in measure(Path(scratch), count))
            print(f"{count:>7,}", *figures)


if __name__ == "__main__":
    main()
