"""python -m benchmarks.tuning run DEVICE RECORD    the exhaustive search, then some with a budget
python -m benchmarks.tuning replay RECORD        many seeds and other tuners, on those times

Each real search is one `halbuild tune` from nothing: it has empty caches, the drivers' included.
Its winner is then timed in turns with the exhaustive winner and the default.
"""

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.tuning import replay
from halbuild.insight.survey import selected
from halbuild.options import resolve
from halbuild.spec.library import read_library
from halbuild.tuning.command import Choices, Tunings

HERE = Path(__file__).parent
NO_DRIVER_CACHES = {"CUDA_CACHE_DISABLE": "1", "__GL_SHADER_DISK_CACHE": "0"}
NO_DRIVER_CACHES |= {"MESA_SHADER_CACHE_DISABLE": "true"}


def copied_spec(folder: str) -> str:
    """Tuning writes a file beside the spec."""
    for name in "gemm.yaml", "gemm.comp", "check.py":
        shutil.copy(HERE / name, folder)
    return os.path.join(folder, "gemm.yaml")


def tune(device: str, *flags: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "halbuild", "tune", copied_spec(folder), "--json"]
        command += "--device", device, "-o", f"{folder}/build", "--cache", f"{folder}/cache", *flags
        start = time.perf_counter()
        printed = subprocess.check_output(command, env=os.environ | NO_DRIVER_CACHES)
        seconds = time.perf_counter() - start
    (outcome,) = json.loads(printed)["tuned"]
    return outcome | {"seconds": seconds, "winner": outcome["finals"][0]["winner"]}


def in_turns(device: str, names: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        request, options = resolve(copied_spec(folder), {"output": f"{folder}/build"})
        (library,) = selected(request._replace(test=True), options).libraries
        by_name = {each.name: each for each in library.tunings[0].space.candidates()}
        tunings = Tunings(request, options, Choices(devices=[device]))
        finalists = [by_name[name] for name in dict.fromkeys(names)]
        (times,) = (tuner.final(finalists, 0).times for _, tuner in tunings.tuners([library]))
    return times


def run(arguments: argparse.Namespace) -> None:
    device, whole = arguments.device, tune(arguments.device)
    arguments.record.write_text(json.dumps(whole))
    passed = sum(not each["skipped"] for each in whole["tried"])
    print(f"{whole['device']}: {whole['candidates']} candidates, of which {passed} passed")
    print(f"exhaustive: {whole['seconds']:.1f} s, {whole['finals'][0]['times']}", flush=True)
    searches = {"exhaustive": whole}
    for seed in range(arguments.seeds):
        searches[f"seed {seed}"] = tune(device, f"--budget={arguments.budget}", f"--seed={seed}")
        print(f"seed {seed}: {searches[f'seed {seed}']['seconds']:.1f} s", flush=True)
    times = in_turns(device, [whole["default"], *(each["winner"] for each in searches.values())])
    default, best = times[whole["default"]], times[whole["winner"]]
    print(f"\nThe default takes {default * 1e6:,.1f} µs.\n")
    print("| Search | Tried | Seconds | Of exhaustive | Winner | µs | Of the best | Gain |")
    print("|---" * 8 + "|")
    for label, each in searches.items():
        own, share = times[each["winner"]], each["seconds"] / whole["seconds"]
        cells = label, len(each["tried"]), f"{each['seconds']:.1f}", f"{share:.2f}", each["winner"]
        cells += f"{own * 1e6:,.1f}", f"{own / best:.3f}", f"{default / own:.2f}"
        print("|", " | ".join(map(str, cells)), "|")


def replay_record(arguments: argparse.Namespace) -> None:
    (tuning,) = read_library(str(HERE / "gemm.yaml")).tunings
    by_name = {each.name: each for each in tuning.space.candidates()}
    tried = json.loads(arguments.record.read_text())["tried"]
    recorded = {by_name[each["name"]]: each["seconds"][0] for each in tried if each["seconds"]}
    searches = {f"halbuild -j {n}": partial(replay.halbuild_search, n) for n in (2, 16)}
    searches["random"] = replay.random_search
    if importlib.util.find_spec("kernel_tuner"):
        for strategy in replay.KERNEL_TUNER_STRATEGIES:
            search = partial(replay.kernel_tuner_search, strategy, tuning.space.require)
            searches[f"Kernel Tuner, {strategy}"] = search
    else:
        print("Kernel Tuner is left out: pip install kernel-tuner\n")
    best, seeds = min(recorded.values()), range(arguments.seeds)
    print("| Search | Seeds within 5% | Median | Worst |\n|---|---|---|---|")
    for label, search in searches.items():
        ratios = [search(recorded, arguments.budget, seed) / best for seed in seeds]
        within = f"{sum(ratio <= 1.05 for ratio in ratios)} of {len(ratios)}"
        print(f"| {label} | {within} | {statistics.median(ratios):.3f} | {max(ratios):.3f} |")


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    commands = parser.add_subparsers(required=True)
    for name, function, seeds in ("run", run, 3), ("replay", replay_record, 20):
        command = commands.add_parser(name)
        if function is run:
            command.add_argument("device", help="local, cuda or vulkan")
        command.add_argument("record", type=Path, help="the exhaustive search's times, as JSON")
        command.add_argument("--budget", type=int, default=48)
        command.add_argument("--seeds", type=int, default=seeds)
        command.set_defaults(function=function)
    arguments = parser.parse_args()
    arguments.function(arguments)


if __name__ == "__main__":
    main()
