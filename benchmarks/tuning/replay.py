"""Searches over recorded times, so that many seeds and several tuners meet the very same space."""

import json
import random
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from halbuild.model.tuning import Candidate
from halbuild.tuning.search import Budget, Search

Recorded = Mapping[Candidate, float]
"""The seconds of each candidate that passed. The default is first."""

KERNEL_TUNER_STRATEGIES = "bayes_opt", "genetic_algorithm", "dual_annealing", "pso", "greedy_ils"


def halbuild_search(jobs: int, recorded: Recorded, budget: int, seed: int) -> float:
    search, times = Search(list(recorded), Budget(budget, seed=seed), jobs), {}
    while batch := search.next_batch(times):
        times |= {candidate: (recorded[candidate],) for candidate in batch}
    return min(times.values())[0]


def random_search(recorded: Recorded, budget: int, seed: int) -> float:
    return min(random.Random(seed).sample(list(recorded.values()), budget))


def kernel_tuner_search(
    strategy: str, require: Sequence[str], recorded: Recorded, budget: int, seed: int
) -> float:
    """Kernel Tuner in its simulation mode, which reads each time from a cache file."""
    import kernel_tuner

    names = list(next(iter(recorded)).numbers)
    rows = {tuple(each.numbers.values()): seconds for each, seconds in recorded.items()}
    space = {name: sorted({row[n] for row in rows}) for n, name in enumerate(names)}
    overheads = dict.fromkeys(("compile_time", "verification_time", "benchmark_time"), 0)
    cache = {
        ",".join(map(str, row)): dict(zip(names, row, strict=True)) | overheads | {"time": 1e3 * s}
        for row, s in rows.items()
    }
    header = {"device_name": "recorded", "kernel_name": "gemm", "problem_size": 1}
    header |= {"tune_params_keys": names, "tune_params": space, "objective": "time"}
    random.seed(seed)
    np.random.seed(seed)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "cache.json")
        path.write_text(json.dumps(header | {"cache": cache}, indent=0))
        results, _ = kernel_tuner.tune_kernel(
            "gemm",
            "__global__ void gemm() {}",
            1,
            [],
            space,
            restrictions=list(require),
            strategy=strategy,
            strategy_options={"max_fevals": budget},
            cache=str(path),
            simulation_mode=True,
            quiet=True,
        )
    return min(each["time"] for each in results if each) / 1e3
