"""The host's time for each dispatch of a long function."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np

import halbuild
from halbuild import runtime

DISPATCHES, LENGTH, CALLS = 100, 64, 200


def build(folder: Path) -> str:
    """A chain in which each dispatch waits for the one before. `vary` pushes a scalar to all."""
    vector = {"dtype": "f32", "shape": ["n"]}
    names = ["x", *(f"t{i}" for i in range(DISPATCHES - 1)), "y"]

    def function(add: str, scalars: dict[str, str]) -> dict[str, object]:
        return {
            "inputs": {"x": vector, **scalars},
            "outputs": {"y": vector},
            "transients": dict.fromkeys(names[1:-1], vector),
            "dispatches": [
                {
                    "export": "step",
                    "bindings": pair,
                    "push": {"n": "n", "add": f"{add} + {i}"},
                    "workload": "n",
                }
                for i, pair in enumerate(itertools.pairwise(names))
            ],
        }

    spec = {
        "embed": "c",
        "targets": {
            "cuda": {"backend": "cuda"},
            "vulkan": {"backend": "vulkan-spirv"},
            "cpu": {"backend": "llvm-cpu", "formats": ["static"]},
        },
        "executables": {"step": str(Path(__file__).with_name("step.comp"))},
        "functions": {"chain": function("1", {}), "vary": function("add", {"add": "f32"})},
    }
    (folder / "chain.yaml").write_text(json.dumps(spec))
    return halbuild.build(folder / "chain.yaml", output=folder).packages[0]


def measure(module: runtime.Module) -> Iterator[tuple[str, float, float]]:
    """For each way of calling: microseconds per dispatch on this thread's CPU clock, and in all."""
    x = np.zeros(LENGTH, np.float32)
    ramp = sum(range(DISPATCHES))
    if {*module.chain(x)} != {ramp + DISPATCHES} or {*module.vary(x, 2)} != {ramp + 2 * DISPATCHES}:
        raise SystemExit(f"{module.device} gives a wrong answer")
    pairs = [(module.device.upload(x), module.device.upload(x)) for _ in range(2)]
    ways: dict[str, Callable[[int], object]] = {
        "NumPy arrays": lambda i: module.chain(x),
        "other device buffers in each call": lambda i: module.chain(
            pairs[i % 2][0], y=pairs[i % 2][1]
        ),
        "another scalar in each call": lambda i: module.vary(x, i),
        "another shape in each call": lambda i: module.chain(x[: 1 + i % LENGTH]),
    }
    for way, call in ways.items():
        samples = []
        for i in range(CALLS):
            start = time.thread_time(), time.perf_counter()
            call(i)
            samples.append((time.thread_time() - start[0], time.perf_counter() - start[1]))
        host, wall = (1e6 * median(column) / DISPATCHES for column in zip(*samples, strict=True))
        yield way, host, wall
