"""The search with a budget, on times that a formula gives."""

import math
import sys
from itertools import product

import pytest

from halbuild.errors import UsageError
from halbuild.model.tuning import Candidate
from halbuild.tuning.search import Budget, Search

POWERS = [str(2**n) for n in range(8)]
CANDIDATES = [
    Candidate(f"k_{layout}", (("layout", layout),), (("X", x), ("Y", y)))
    for layout, x, y in product(["row", "column", "tiled"], POWERS, POWERS)
    if int(x) * int(y) <= 2048
]


def times_of(candidate):
    """Two sizes, whose best candidates lie far apart. Wide workgroups are skipped."""
    x, y = (math.log2(candidate.numbers[name]) for name in "XY")
    cost = 1 + 2 * (candidate.values["layout"] != "tiled")
    return () if x == 7 else (cost + abs(x - 1) + abs(y - 2), cost + abs(x - 5) + abs(y - 5))


def batches(budget, jobs):
    search, times = Search(CANDIDATES, budget, jobs), {}
    while batch := search.next_batch(times):
        yield batch
        times |= {candidate: times_of(candidate) for candidate in batch}


def searched(budget):
    return [candidate for batch in batches(budget, jobs=1) for candidate in batch]


def test_a_budget_goes_on_distinct_candidates_and_finds_the_best_for_each_size():
    found = 0
    for seed in range(4):
        order = searched(Budget(48, seed=seed))
        assert (order[0], len(order), len(set(order))) == (CANDIDATES[0], 48, 48)
        found += sum(
            min(column) == 1 for column in zip(*filter(None, map(times_of, order)), strict=True)
        )
    assert found >= 6  # Of the 8, chance would find 2.
    assert searched(Budget(48, seed=seed)) == order


def test_only_a_budget_below_the_whole_space_needs_optuna(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert searched(Budget()) == searched(Budget(1000)) == CANDIDATES
    with pytest.raises(UsageError, match="needs the Python package `optuna`"):
        searched(Budget(10))


def test_a_search_with_only_a_limit_in_seconds_can_reach_every_candidate():
    search, times = Search(CANDIDATES[:20], Budget(seconds=60), jobs=1), {}
    while batch := search.next_batch(times):
        times |= {candidate: times_of(candidate) for candidate in batch}
    assert times.keys() == set(CANDIDATES[:20])


@pytest.mark.parametrize(("jobs", "sizes"), [(1, [6] * 8), (8, [8] * 6), (64, [12] * 4)])
def test_more_jobs_get_larger_batches_but_the_search_still_learns_between_them(jobs, sizes):
    assert list(map(len, batches(Budget(48), jobs))) == sizes
