"""Times halbuild's kernels against their peers: python -m benchmarks.kernels [--gpu | --checked]"""

import argparse
import ctypes
import json
import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

import halbuild
from benchmarks.kernels import runners
from benchmarks.kernels.cases import CASES
from benchmarks.kernels.results import chart, table
from halbuild import runtime
from halbuild.engine.events import Listener
from halbuild.engine.keys import Span
from halbuild.errors import counted
from halbuild.model.action import Action
from halbuild.runtime.local import LocalDevice
from tests.devices import LAVAPIPE, VULKAN

CPU_SIDE, GPU_SIDE = 2048, 4096
GPU_LAUNCHES = 50
"""In one submission, so that the time to submit and to wait does not count."""
ROUNDS, RUNS = 5, 5
SETTLE_SECONDS = 0.02
"""After a peer's turn its threads spin for a while, on the cores that the next one needs."""


class Stopwatch(Listener):
    def __init__(self) -> None:
        self.translations: list[float] = []

    def worked(self, action: Action, span: Span) -> None:
        if action.id.startswith("translate:") and action.id.endswith("/cpu"):
            self.translations.append(1000 * span.seconds)


def build(folder: Path, targets: Sequence[str]) -> tuple[str, list[float]]:
    watch, spec = Stopwatch(), runners.HERE / "kernels.yaml"
    built = halbuild.build(
        spec, output=folder, targets=targets, jobs=1, cache=False, listener=watch
    )
    return built.packages[0], watch.translations


def on_cpu(package: str, folder: Path) -> tuple[str, dict[str, runners.Runner]]:
    threads = os.environ.setdefault("HALBUILD_THREADS", str(len(os.sched_getaffinity(0))))
    (loader, _), (driver,) = VULKAN.files(), LAVAPIPE.files()
    os.environ.update(LP_NUM_THREADS=threads, OMP_NUM_THREADS=threads, KMP_BLOCKTIME="10")
    os.environ["VK_DRIVER_FILES"] = str(driver)
    ctypes.CDLL(str(loader))
    ours = runtime.load(package, "local")
    return f"{ours.device.name}, {counted(int(threads), 'thread')}", {
        "halbuild": runners.packaged(ours, 1),
        "lavapipe": runners.packaged(runtime.load(package, "vulkan"), 1),
        "C": runners.openmp(ours.device, folder),
        "ISPC": runners.ispc(ours.device, folder),
    }


def checked_and_not(package: str, folder: Path) -> tuple[str, dict[str, runners.Runner]]:
    """The speed-up on `checked` is what checking costs. A checked dispatch has one thread."""
    ours = runtime.load(package, "local", target="cpu")
    assert isinstance(ours.device, LocalDevice)
    return f"{ours.device.name}, {counted(ours.device.threads, 'thread')}", {
        "halbuild": runners.packaged(ours, 1),
        "checked": runners.packaged(runtime.load(package, "local", target="checked"), 1),
    }


def on_gpu(package: str, folder: Path) -> tuple[str, dict[str, runners.Runner]]:
    ours = runtime.load(package, "cuda")
    return ours.device.name, {
        "halbuild": runners.packaged(ours, GPU_LAUNCHES),
        "nvcc": runners.nvcc(ours, GPU_LAUNCHES, folder),
        "Vulkan": runners.packaged(runtime.load(package, "vulkan:nvidia"), GPU_LAUNCHES),
    }


def measure(
    name: str,
    side: int,
    peers: Mapping[str, runners.Runner],
    rounds: int,
    clock: Callable[[], float],
) -> dict[str, float]:
    """The median time of each. They take turns, so that a busy moment harms all alike."""
    case = CASES[name](side)
    prepared = {peer: each for peer, prepare in peers.items() if (each := prepare(name, case))}
    for peer, each in prepared.items():
        if not case.accepts(each.result):
            raise SystemExit(f"{name} gives a wrong result with {peer}")
    times: dict[str, list[float]] = {peer: [] for peer in prepared}
    for _ in range(rounds):
        for peer, each in prepared.items():
            each.run()
            for _ in range(RUNS):
                start = clock()
                each.run()
                times[peer].append(1000 * (clock() - start) / each.launches)
            time.sleep(SETTLE_SECONDS)
    return {peer: median(samples) for peer, samples in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"of {', '.join(CASES)}; by default all")
    against = parser.add_mutually_exclusive_group()
    against.add_argument("--checked", action="store_true", help="compare with a checked target")
    against.add_argument("--gpu", action="store_true", help="compare with nvcc and NVIDIA's Vulkan")
    parser.add_argument(
        "--cpu-time", action="store_true", help="give each runner one thread, and time its CPU use"
    )
    parser.add_argument(
        "--rounds", type=int, default=ROUNDS, help="the turns that each runner takes"
    )
    parser.add_argument("--package", help="kernels.yaml as built elsewhere")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the times here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw them, as SVG")
    parser.add_argument("--side", type=int, help="use SIDE² elements; a multiple of 64")
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(CASES):
        parser.error(f"there is no kernel {', '.join(sorted(unknown))}")
    if options.cpu_time and options.gpu:
        parser.error("--cpu-time is not for a GPU")
    clock = time.process_time if options.cpu_time else time.perf_counter
    if options.cpu_time:
        os.environ["HALBUILD_THREADS"] = "1"

    with tempfile.TemporaryDirectory() as scratch:
        folder, targets, prepare = Path(scratch), ["cpu", "vulkan"], on_cpu
        if options.gpu:
            targets, prepare = ["cuda", "vulkan"], on_gpu
        elif options.checked:
            targets, prepare = ["cpu", "checked"], checked_and_not
        package, translations = (options.package, []) if options.package else build(folder, targets)
        hardware, peers = prepare(package, folder)
        side = options.side or (GPU_SIDE if options.gpu else CPU_SIDE)
        times = {
            name: measure(name, side, peers, options.rounds, clock)
            for name in options.kernels or CASES
        }

    print(hardware, table(times), sep="\n\n")
    if translations:
        print(
            f"\nTranslation: median {median(translations):.0f} ms, most {max(translations):.0f} ms"
        )
    if options.json:
        options.json.write_text(json.dumps({"hardware": hardware, "ms": times}, indent=1) + "\n")
    if options.chart:
        options.chart.write_text(chart(times, hardware))


if __name__ == "__main__":
    main()
