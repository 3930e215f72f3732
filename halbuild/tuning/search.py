"""Choosing which candidates to try, when the budget does not allow all of them.

This is Bayesian optimisation over a list. A Gaussian process is fitted to the times so far, and the
next candidates are those whose times it thinks may be lowest. Since it only ever ranks the list, it
never proposes a candidate twice, nor one that `require` rules out.

The same times give the same choices. So a search that starts again takes the same path, finds each
of its measurements stored, and thereby resumes.
"""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import UsageError
from halbuild.model.tuning import Candidate, number_in

Times = Mapping[Candidate, Sequence[float]]
"""For each candidate that was tried, a time for each size; or none if it was skipped."""

_EXHAUSTIVE_BATCH = 64
_ROUNDS = 8
_SMALLEST_BATCH = 4
_OPTIMISM = 1.0
"""A candidate is ranked by its expected time less this many standard deviations."""
_MOST_FITTED = 400
"""Fitting takes cubic time, so a longer history is cut to its fastest candidates."""
_MOST_LABELS = 32


class Search:
    def __init__(
        self, candidates: Sequence[Candidate], budget: int | None, seed: int, *, is_timed: bool
    ) -> None:
        """The first candidate is tried first. A search that `is_timed` may end at any moment, so it
        takes the most promising candidates first, whatever its budget."""
        self._candidates = candidates
        self.budget = min(budget or len(candidates), len(candidates))
        self._rng = np.random.default_rng(seed)
        self._is_timed = is_timed
        is_exhaustive = self.budget == len(candidates) and not is_timed
        self._features = None if is_exhaustive else _features(candidates)

    def next_batch(self, times: Times) -> list[Candidate]:
        """The candidates to build together and then try. There are none when the search is over."""
        untried = [index for index, each in enumerate(self._candidates) if each not in times]
        count = min(self.budget - len(times), _EXHAUSTIVE_BATCH)
        if self._features is None or not count:
            return [self._candidates[index] for index in untried[:count]]
        horizon = min(self.budget, 2 * len(times)) if self._is_timed else self.budget
        count = min(count, max(_SMALLEST_BATCH, math.ceil(horizon / _ROUNDS)))
        if sum(map(bool, times.values())) < _SMALLEST_BATCH:
            chosen = [*untried[: not times], *self._rng.permutation(untried[not times :])]
        else:
            rankings = [*self._rankings(self._features, times, untried)]
            chosen = [index for row in zip(*rankings, strict=True) for index in row]
        return [self._candidates[index] for index in islice(dict.fromkeys(chosen), count)]

    def _rankings(
        self, features: NDArray[np.float64], times: Times, untried: Sequence[int]
    ) -> Iterator[NDArray[np.intp]]:
        """For each size, the untried candidates with the most promising first."""
        tried = np.array([n for n, each in enumerate(self._candidates) if each in times])
        rows = [times[self._candidates[index]] for index in tried]
        for size in range(max(map(len, rows))):
            costs = np.array([math.log(row[size]) if row else np.inf for row in rows])
            # Just how slow the slow ones are says little about where the fast ones lie.
            costs = np.minimum(costs, np.quantile(costs[np.isfinite(costs)], 0.9))
            kept = np.argsort(costs, kind="stable")[:_MOST_FITTED]
            bounds = _lower_bounds(features[tried[kept]], costs[kept], features[untried])
            yield np.array(untried)[np.argsort(bounds, kind="stable")]


def _lower_bounds(
    known: NDArray[np.float64], costs: NDArray[np.float64], asked: NDArray[np.float64]
) -> NDArray[np.float64]:
    try:
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
    except ImportError:
        message = "a search with a budget needs the Python package `scikit-learn`"
        raise UsageError(message, hint="pip install 'halbuild[tune]'") from None
    shape = Matern(np.ones(known.shape[1]), (0.2, 20), nu=2.5)
    kernel = ConstantKernel(1, (0.1, 100)) * shape + WhiteKernel(0.01, (1e-3, 0.3))
    with warnings.catch_warnings(action="ignore"):  # An axis with no effect ends at its bound.
        model = GaussianProcessRegressor(kernel, normalize_y=True).fit(known, costs)
        mean, deviation = model.predict(asked, return_std=True)
    return np.asarray(mean - _OPTIMISM * deviation)


def _features(candidates: Sequence[Candidate]) -> NDArray[np.float64]:
    """A row of numbers from 0 to 1 for each candidate. A number stands for its rank among its
    axis's values, which makes 8, 16, 32 evenly spaced. Any other label gets a column of its own."""
    rows = [each.values if each.axes else {"": each.export, **each.values} for each in candidates]
    columns: list[list[float]] = []
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = [row.get(name, "") for row in rows]
        labels = list(dict.fromkeys(texts))
        if all(number_in(label) is not None for label in labels if label):
            labels.sort(key=lambda label: (bool(label), number_in(label) or 0))
        elif 2 < len(labels) <= _MOST_LABELS:
            columns += ([float(text == label) for text in texts] for label in labels)
            continue
        ranks = {label: index / max(1, len(labels) - 1) for index, label in enumerate(labels)}
        columns.append([ranks[text] for text in texts])
    return np.array(columns).T
