"""Choosing which candidates to try, when the budget does not allow all of them.

Optuna's TPE sampler proposes points from the times so far. It knows neither `require` nor which
combinations a matrix has, and it may propose a point twice. So each proposal is moved to the
nearest candidate that has not been tried, and none of the budget is wasted. The last batch goes to
the neighbours of the fastest, since the best candidate often stands out from all around it.

The same times give the same choices. So a search that starts again takes the same path, finds each
of its measurements stored, and thereby resumes.
"""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import UsageError
from halbuild.model.tuning import Candidate, number_in

Times = Mapping[Candidate, Sequence[float]]
"""For each candidate that was tried, a time for each size; or none if it was skipped."""

_LARGEST_BATCH, _SMALLEST_BATCH = 64, 4
_MOST_ROUNDS, _FEWEST_ROUNDS = 8, 4
"""Small batches let the search learn sooner, and large ones keep more compilers busy."""
_LEADERS = 4
_FADING = 1.5
"""With each step away from one of the leaders, a candidate's promise falls by this power of e."""


@dataclass(frozen=True)
class Budget:
    candidates: int | None = None
    seconds: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class _Axis:
    labels: int
    is_ordered: bool
    ranks: NDArray[np.int64]
    """Each candidate's label. Numbers are ranked, which makes 8, 16 and 32 evenly spaced."""

    def parameter(self, candidate: int) -> float:
        rank = int(self.ranks[candidate])
        return rank / (self.labels - 1) if self.is_ordered else rank

    def distances(self, parameter: float) -> NDArray[Any]:
        if self.is_ordered:
            return np.square(self.ranks / (self.labels - 1) - parameter)
        return np.not_equal(self.ranks, parameter)

    def steps_from(self, candidate: int) -> NDArray[np.int64]:
        steps = np.abs(self.ranks - int(self.ranks[candidate]))
        return steps if self.is_ordered else np.minimum(steps, 1)


class Search:
    def __init__(self, candidates: Sequence[Candidate], budget: Budget, jobs: int) -> None:
        """The first candidate is tried first. A search with a limit in seconds may end at any
        moment, so it takes the most promising candidates first even if it may try them all."""
        self.length = min(budget.candidates or len(candidates), len(candidates))
        self._candidates, self._jobs, self._is_timed = candidates, jobs, bool(budget.seconds)
        self._rng = np.random.default_rng(budget.seed)
        self._axes = _axes(candidates) if self._is_timed or self.length < len(candidates) else {}
        self._optuna = _imported_optuna() if self._axes else None

    def next_batch(self, times: Times) -> list[Candidate]:
        """The candidates to build together and then try. There are none when the search is over."""
        untried = [index for index, each in enumerate(self._candidates) if each not in times]
        count = min(self.length - len(times), self._batch(len(times)))
        if not self._axes:
            chosen: Iterator[int] = iter(untried)
        elif sum(map(bool, times.values())) < _SMALLEST_BATCH:
            chosen = iter([*untried[: not times], *self._rng.permutation(untried[not times :])])
        else:
            tried = {n: times[each] for n, each in enumerate(self._candidates) if each in times}
            is_last = len(times) + count == self.length
            chosen = self._neighbours(tried) if is_last else self._proposals(tried)
        return [self._candidates[index] for index in islice(chosen, count)]

    def _batch(self, tried: int) -> int:
        if not self._axes:
            return _LARGEST_BATCH
        horizon = (
            min(self.length, max(2 * tried, _FEWEST_ROUNDS * self._jobs))
            if self._is_timed
            else self.length
        )
        busy = min(self._jobs, math.ceil(horizon / _FEWEST_ROUNDS))
        return min(_LARGEST_BATCH, max(_SMALLEST_BATCH, busy, math.ceil(horizon / _MOST_ROUNDS)))

    def _neighbours(self, tried: Mapping[int, Sequence[float]]) -> Iterator[int]:
        """For each size in turn, the untried candidate that lies nearest to its leaders."""
        passed, rankings = [index for index, own in tried.items() if own], []
        for times in zip(*(tried[index] for index in passed), strict=True):
            promise = np.zeros(len(self._candidates))
            for place, row in enumerate(np.argsort(times, kind="stable")[:_LEADERS], 1):
                steps = sum(axis.steps_from(passed[row]) for axis in self._axes.values())
                promise += np.exp(-_FADING * steps) / math.sqrt(place)
            rankings.append(np.argsort(-promise, kind="stable").tolist())
        in_turn = dict.fromkeys(chain.from_iterable(zip(*rankings, strict=True)))
        return (index for index in in_turn if index not in tried)

    def _proposals(self, tried: Mapping[int, Sequence[float]]) -> Iterator[int]:
        """Each size has a study of its own, and they propose in turn."""
        taken = list(tried)
        sizes = range(max(map(len, tried.values())))
        for points in cycle([self._points(tried, size) for size in sizes]):
            point = next(points)
            distances = np.zeros(len(self._candidates))
            for name, axis in self._axes.items():
                distances += axis.distances(point[name])
            distances[taken] = np.inf
            taken.append(int(distances.argmin()))
            yield taken[-1]

    def _points(
        self, tried: Mapping[int, Sequence[float]], size: int
    ) -> Iterator[dict[str, float]]:
        optuna: Any = self._optuna
        space = {
            name: optuna.distributions.FloatDistribution(0, 1)
            if axis.is_ordered
            else optuna.distributions.CategoricalDistribution(range(axis.labels))
            for name, axis in self._axes.items()
        }
        options = {"n_startup_trials": 0, "multivariate": True, "constant_liar": False}
        with warnings.catch_warnings(action="ignore"):  # Some versions call these experimental.
            sampler = optuna.samplers.TPESampler(seed=int(self._rng.integers(2**32)), **options)
        study = optuna.create_study(sampler=sampler)
        for index, own in tried.items():
            point = {name: axis.parameter(index) for name, axis in self._axes.items()}
            cost = own[size] if own else math.inf
            study.add_trial(optuna.create_trial(params=point, distributions=space, value=cost))
        while True:
            yield study.ask(space).params


def _imported_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        message = "a search with a budget needs the Python package `optuna`"
        raise UsageError(message, hint="pip install 'halbuild[tune]'") from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _axes(candidates: Sequence[Candidate]) -> dict[str, _Axis]:
    """Those that have several values. Exports with no axes differ by their names."""
    rows = [each.values if each.axes else {"": each.export, **each.values} for each in candidates]
    axes = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = [row.get(name, "") for row in rows]
        labels = list(dict.fromkeys(texts))
        if is_ordered := all(number_in(label) is not None for label in labels):
            labels.sort(key=lambda label: number_in(label) or 0)
        if len(labels) > 1:
            ranks = {label: rank for rank, label in enumerate(labels)}
            axes[name] = _Axis(len(labels), is_ordered, np.array([ranks[text] for text in texts]))
    return axes
