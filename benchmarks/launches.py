"""The host's time to start one small kernel: python -m benchmarks.launches [DEVICE...]

The peer is PyTorch's `torch.add(x, 1, out=y)` on CUDA, if it is there. The ways take turns, round
after round, so that all of them meet the same conditions.
"""

import argparse
import importlib
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.programs import overhead
from halbuild import runtime

LENGTH = 1024
PUSH = {"n": LENGTH, "add": 1.0}


@dataclass
class Way:
    name: str
    call: Callable[[], object]
    wait: Callable[[], object]
    microseconds: list[float] = field(default_factory=list)

    def time(self, calls: int) -> None:
        """The clock stops after the wait, so work that a driver only queued is counted too."""
        call, start = self.call, time.perf_counter()
        for _ in range(calls):
            call()
        self.wait()
        self.microseconds.append((time.perf_counter() - start) * 1e6 / calls)


def cuda_torch() -> Any:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def peers(torch: Any) -> Iterator[Way]:
    x, y = torch.zeros(2, LENGTH, device="cuda")
    add, wait = torch.add, torch.cuda.synchronize
    yield Way("PyTorch: add", lambda: add(x, 1, out=y), wait)
    yield Way("PyTorch: add, then wait", lambda: (add(x, 1, out=y), wait()), wait)


def ways(module: runtime.Module, torch: Any) -> Iterator[Way]:
    device = module.device
    pair = [device.zeros(LENGTH), device.zeros(LENGTH)]
    step = module.prepare("step", workload=LENGTH, bindings=pair, push=PUSH)
    step.launch()
    if not np.array_equal(pair[1], np.ones(LENGTH)):
        raise SystemExit(f"{device} gives a wrong answer")
    numbers = itertools.count()
    calls: dict[str, Callable[[], object]] = {
        "prepared": step.launch,
        "prepared, new push constants": lambda: step.launch({"n": LENGTH, "add": next(numbers)}),
        "launch": lambda: module.launch("step", workload=LENGTH, bindings=pair, push=PUSH),
        "dispatch": lambda: module.dispatch("step", workload=LENGTH, bindings=pair, push=PUSH),
    }
    if torch and device.kind == "cuda":
        tensors = [*torch.zeros(2, LENGTH, device="cuda")]
        shared = module.prepare("step", workload=LENGTH, bindings=tensors, push=PUSH)
        calls["prepared, on tensors"] = shared.launch
        calls["launch, on tensors"] = lambda: module.launch(
            "step", workload=LENGTH, bindings=tensors, push=PUSH
        )
    return (Way(f"{device.kind}: {name}", call, device.wait) for name, call in calls.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", default=["cuda", "vulkan"])
    parser.add_argument("--calls", type=int, default=1000, help="in each round")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--chain", metavar="PKG", help="as kept by benchmarks.programs")
    options, torch = parser.parse_args(), cuda_torch()
    with tempfile.TemporaryDirectory() as scratch:
        package = options.chain or overhead.build(Path(scratch))
        modules = [runtime.load(package, name) for name in options.devices]
        timed = [*(peers(torch) if torch else ()), *(w for m in modules for w in ways(m, torch))]
        for _ in range(1 + options.rounds):
            for way in timed:
                way.time(options.calls)
    print(*(module.device for module in modules), sep="\n")
    print(f"µs for each call, and the ratio to '{timed[0].name}'")
    unit = median(timed[0].microseconds[1:])  # The first round warms up.
    for way in timed:
        cost = median(way.microseconds[1:])
        print(f"  {way.name:<40}{cost:8.1f}{cost / unit:8.2f}")


if __name__ == "__main__":
    main()
