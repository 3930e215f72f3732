"""Tuning one name on one device: build a batch, try each in turn, and end with a final."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from halbuild.errors import CompileError, HalbuildError, ToolchainError, counted
from halbuild.model.tuning import Candidate, Tuning
from halbuild.spec import limits
from halbuild.tuning.outcome import Final, Outcome, Tried
from halbuild.tuning.search import Budget, Search
from halbuild.tuning.steps import (
    DISAGREES,
    FAILS,
    Circumstances,
    Entrant,
    Race,
    RunFinal,
    Trial,
    TryCandidate,
    Unfit,
)
from halbuild.tuning.trials import Builder, Runner

_FINALISTS = 8
_WITHIN_REACH = 1.5
"""A candidate whose time is more than this many times the best is no finalist."""
_SAME_FAULTS = 8
_FINAL_PATIENCE = 3
"""A finalist runs up to about this many times as long as it did when it was tried."""

Progress = Callable[[int, int, str], None]
"""It is given how many candidates have been tried, how many will be, and a word on the last."""


class Tuner:
    def __init__(self, module: str, tuning: Tuning, builder: Builder, runner: Runner) -> None:
        self._module, self._tuning, self._builder, self._runner = module, tuning, builder, runner
        assert tuning.case
        self._case, self._kind = tuning.case, runner.device.partition(":")[0]
        self._default = tuning.defaults[self._kind]
        self._trials: dict[Candidate, dict[int, float]] = {}
        """Each candidate that was tried, with its seconds by size unless it was skipped."""
        self._skipped: dict[Candidate, str] = {}
        self._given = Circumstances("")
        self._measured = 0

    def run(self, budget: Budget, progress: Progress) -> Outcome:
        start, space = time.monotonic(), self._tuning.space
        every = dict.fromkeys([self._default, *space.candidates()])
        candidates = [each for each in every if self._builder.has_target_for(space, each)]
        budget = dataclasses.replace(budget, candidates=budget.candidates or self._tuning.budget)
        search = Search(candidates, budget, self._builder.jobs)

        def is_over() -> bool:
            is_late = bool(budget.seconds and time.monotonic() - start > budget.seconds)
            return bool(self._trials) and (is_late or self._is_case_broken())

        while not is_over() and (batch := search.next_batch(self._times())):
            progress(len(self._trials), search.length, "building")
            built = self._builder.build(space, batch)
            self._given = replace(self._given, package=built.package)
            for candidate in batch:
                found = built.skipped.get(candidate) or self._try(built.entrants[candidate])
                if isinstance(found, str):
                    self._trials[candidate], self._skipped[candidate] = {}, found
                else:
                    self._trials[candidate] = found.seconds
                progress(len(self._trials), search.length, candidate.name)
                if is_over():
                    break
        tried = (
            Tried(each.name, each.values, seconds, self._skipped.get(each, ""))
            for each, seconds in self._times().items()
        )
        finals = [self.final(self._finalists(n), size) for n, size in enumerate(self._sizes())]
        device_name = self._runner.identity.name.removeprefix(f"{self._kind} (").removesuffix(")")
        return Outcome(
            self._module,
            self._tuning.name,
            f"{self._kind}/{device_name}",
            space.digest,
            len(candidates),
            self._default.name,
            tuple(tried),
            tuple(finals),
            self._measured,
            time.monotonic() - start,
            tuple(self._warnings()) if finals else (),
        )

    def final(self, finalists: Sequence[Candidate], size: int) -> Final:
        """Time these in turns. Each has passed its case, and the first wins a tie."""
        space = self._tuning.space
        built = self._builder.build(space, finalists)
        for candidate, reason in built.skipped.items():  # A file was edited during the search.
            raise CompileError(f"'{candidate.name}' was built once, and now {reason}")
        entrants = tuple(built.entrants[each] for each in finalists)
        step = RunFinal(entrants, self._case, self._runner.device, size)
        given = replace(self._given, package=built.package)
        race, _ = self._runner.run(step, given, Race, patience=_FINAL_PATIENCE * len(entrants))
        ranked = sorted(range(len(finalists)), key=race.seconds.__getitem__)
        winner, target = finalists[ranked[0]], race.targets[ranked[0]]
        return Final(
            size,
            {finalists[index].name: race.seconds[index] for index in ranked},
            winner.name,
            winner.export,
            dict(winner.constants),
            target,
            built.sources[winner, target],
            race.date,
        )

    def _try(self, entrant: Entrant) -> Trial | str:
        """The trial, or the reason why the candidate does not count."""
        given = self._given
        step = TryCandidate(entrant, self._case, self._runner.device)
        try:
            trial, ran = self._runner.run(step, given, Trial)
        except ToolchainError:
            raise
        except HalbuildError as error:
            return error.message if isinstance(error, Unfit) else f"does not run: {error.message}"
        self._measured += ran
        best = {n: min(s, given.to_beat.get(n, s)) for n, s in trial.seconds.items()}
        reference = given.reference or (entrant.name, trial.shared)
        self._given = replace(given, to_beat=given.to_beat | best, reference=reference)
        return trial

    def _warnings(self) -> Iterator[str]:
        """What makes the winners doubtful, and only the user can judge."""
        if reason := self._skipped.get(self._default):
            yield f"the default, {self._default.name}, {reason.splitlines()[0]}"
        passed = {each.name: len(seconds) for each, seconds in self._trials.items() if seconds}
        against = sum(reason.startswith(DISAGREES) for reason in self._skipped.values())
        if against >= len(passed):
            yield (
                f"{against} of {against + len(passed)} candidates disagree with "
                f"{next(iter(passed))}, which is taken to be right; `default` can name another"
            )
        fewest, most = min(passed, key=passed.__getitem__), max(passed, key=passed.__getitem__)
        if passed[fewest] < passed[most]:
            yield (
                f"the case gives {counted(passed[fewest], 'size')} to {fewest} and {passed[most]} "
                f"to {most}, and their total times are compared; if a candidate cannot do all of "
                "the work, call `case.skip`"
            )

    def _is_case_broken(self) -> bool:
        """If the first candidates all meet the very same exception, and it is no assertion, the
        fault is in the script. Building the rest would only keep its author waiting."""
        if len(self._trials) != _SAME_FAULTS:
            return False
        reason, *others = {self._skipped.get(each, "") for each in self._trials}
        return not others and reason.startswith(FAILS) and "AssertionError" not in reason

    def _sizes(self) -> list[int]:
        """The sizes that get a winner each. If the case gives each candidate other sizes, as when
        it counts their workgroups itself, no caller could choose by them, and there is just 0."""
        found = {tuple(seconds) for seconds in self._trials.values() if seconds}
        if len(found) > 1 or any(len(sizes) > limits.TUNED_SIZES for sizes in found):
            return [0]
        return list(*found)

    def _times(self) -> dict[Candidate, tuple[float, ...]]:
        is_summed = self._sizes() == [0]
        return {
            candidate: (sum(own.values()),) if own and is_summed else tuple(own.values())
            for candidate, own in self._trials.items()
        }

    def _finalists(self, index: int) -> list[Candidate]:
        """The fastest few for one size, after the default, against which a gain is measured."""
        times = {candidate: own[index] for candidate, own in self._times().items() if own}
        fastest = sorted(times, key=times.__getitem__)[:_FINALISTS]
        near = [each for each in fastest if times[each] <= times[fastest[0]] * _WITHIN_REACH]
        return list(dict.fromkeys([self._default] * (self._default in times) + near))
