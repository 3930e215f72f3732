"""Find the fastest candidate for each name under `tune`, and write it to SPEC.tuned.yaml.

Each candidate must pass its case before it is timed. Results stay in the build folder, so a search
that was interrupted resumes, and after an edit only what has changed is measured again.

Exits with 0 on success, 1 if no candidate passes or there is no device, and 2 for bad usage.
"""

import argparse
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import msgspec

from halbuild.cli import options
from halbuild.cli.progress import start_bar
from halbuild.errors import DeviceError, UsageError, counted, display_path, some
from halbuild.insight.survey import selected
from halbuild.options import natural, positive
from halbuild.spec.tuned_file import read_tuned, tuned_path
from halbuild.tuning.command import Choices, Tunings, merge
from halbuild.tuning.outcome import Outcome, duration
from halbuild.tuning.search import Budget

if TYPE_CHECKING:
    from rich.progress import Progress

EXAMPLE = "halbuild tune blas.yaml --only gemm --device cuda --budget 80"

_TIMEOUT = 60
_PLAIN_LINES = 10
_REASONS_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, number = parser.add_argument, options.flag_type(positive)
    add("specs", nargs="*", metavar="SPEC", help="default: halbuild.yaml, else pipelines/*.yaml")
    several: dict[str, Any] = {"action": "append", "default": []}
    add("--only", dest="names", **several, metavar="GLOB", help="only these tuned names")
    help = "such as cuda:1 (default: the first of each kind)"
    add("--device", dest="on", **several, metavar="NAME", help=help)
    add("--budget", type=number, metavar="N", help="the most candidates to try for each name")
    add("--seconds", type=number, metavar="S", help="end each search after about this long")
    help = "for the search's first guesses (default: 0)"
    add("--seed", dest="start", type=options.flag_type(natural), default=0, metavar="N", help=help)
    add("--again", action="store_true", help="measure even what has not changed")
    help = "tune nothing, and add the entries of another machine's tuned file"
    add("--merge", **several, metavar="FILE", help=help)
    add("--json", action="store_true", help="print every candidate's time, as one object")
    help = f"for one compilation or case (default: {_TIMEOUT})"
    add("--timeout", type=number, default=_TIMEOUT, metavar="SECONDS", help=help)
    building = "targets", "target_backends", "set", "output", "jobs", "cache", "cache_size"
    options.add_flags(parser.add_argument_group("building the candidates"), *building)


def run(arguments: argparse.Namespace) -> int:
    request, run_options = options.resolve(arguments)
    if arguments.merge:
        return _merge(request.specs, arguments.merge)
    libraries = selected(request._replace(test=True), run_options).libraries  # with their cases
    tunings = Tunings(request, run_options, Choices(arguments.names, arguments.on, arguments.again))
    budget, outcomes = Budget(arguments.budget, arguments.seconds, arguments.start), []
    with _Display(quiet=arguments.json) as display:
        for library, outcome in tunings.outcomes(libraries, budget, display.show):
            display.clear()
            outcomes.append(outcome)
            if not arguments.json:
                print(*_table(outcome), *_skips(outcome), sep="\n")
                path = display_path(tuned_path(library.spec))
                print(f"saved in {path}\n" if outcome.finals else "", flush=True)
    absent = [f"{device}: {reason}" for device, reason in tunings.absent.items()]
    if not outcomes:
        raise DeviceError("\n  ".join(["there is no device to tune on", *absent]))
    for line in absent:
        print(f"halbuild: not tuned on {line}", file=sys.stderr)
    if not arguments.json and any(outcome.finals for outcome in outcomes):
        print("next: `halbuild build` puts the winners in the package")
    problems = [problem for outcome in outcomes for problem in _problems(outcome)]
    ok = all(outcome.finals for outcome in outcomes)
    print(*problems, sep="", end="", file=sys.stderr)
    if arguments.json:
        print(msgspec.json.encode({"ok": ok, "tuned": outcomes, "absent": tunings.absent}).decode())
    return 0 if ok else 1


def _merge(specs: Sequence[str], files: Sequence[str]) -> int:
    if len(specs) > 1:
        raise UsageError("name the one spec that --merge is for")
    for path in files:
        if not os.path.exists(path):
            raise UsageError(f"there is no tuned file at {path}")
    # All are read before any is merged, so that a bad one changes nothing.
    for path, entries in [(path, read_tuned(os.path.abspath(path), {})) for path in files]:
        for name, device, fate in merge(specs[0], entries):
            print(f"{name} on {device}, from {path}: {fate}")
    return 0


def _table(outcome: Outcome) -> Iterator[str]:
    tried = f"{len(outcome.tried):,} of {counted(outcome.candidates, 'candidate')}"
    effort = f"{outcome.measured:,} measured in {outcome.seconds:.1f} s"
    yield f"{outcome.name} on {outcome.device}: tried {tried}, {effort}"
    rows = [("size", "candidate", "time", "gain", "")]
    for final in outcome.finals:
        for place, (name, seconds) in enumerate(final.times.items()):
            size = "" if place else f"{final.size:,}" if final.size else "all"
            gain = outcome.gain(final, name)
            notes = ["winner"] * (not place) + ["default"] * (name == outcome.default)
            rows.append(
                (size, name, duration(seconds), f"{gain:.2f}" if gain else "", ", ".join(notes))
            )
    a, b, c, d, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    for size, name, time, factor, note in rows if outcome.finals else ():
        yield f"  {size:>{a}}  {name:<{b}}  {time:>{c}}  {factor:>{d}}  {note}".rstrip()


def _skips(outcome: Outcome) -> Iterator[str]:
    """Reasons that begin alike are told once, in the words of the first."""
    groups = defaultdict(list)
    for each in (each for each in outcome.tried if each.skipped):
        groups[each.skipped.partition("\n")[0]].append(each)
    for first, *others in list(groups.values())[:_REASONS_SHOWN]:
        yield f"  {first.name} " + first.skipped.replace("\n", "\n    ")
        if others:
            yield f"    and likewise {some([each.name for each in others], 2)}"
    if hidden := sum(map(len, list(groups.values())[_REASONS_SHOWN:])):
        yield f"  and {hidden:,} more were skipped; --json has every reason"


def _problems(outcome: Outcome) -> Iterator[str]:
    subject = f"'{outcome.name}' on {outcome.device}"
    if not outcome.finals:
        yield f"halbuild: error: no candidate of {subject} counts\n"
    yield from (f"halbuild: warning: {subject}: {each}\n" for each in outcome.warnings)


class _Display(AbstractContextManager["_Display"]):
    """A bar on a terminal, and else a few plain lines."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._bar: Progress | None = None
        self._next_line = 1.0

    def show(self, done: int, total: int, text: str) -> None:
        if self._quiet:
            return
        if sys.stdout.isatty():
            # It is drawn only between two candidates, so that no thread competes with a kernel.
            self._bar = bar = self._bar or start_bar(auto_refresh=False)
            bar.update(bar.task_ids[0], total=total, completed=done, id=text, refresh=True)
        elif done >= self._next_line:
            self._next_line = done + max(1, total / _PLAIN_LINES)
            print(f"[{done}/{total}] {text}", flush=True)

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar, self._next_line = None, 1

    def __exit__(self, *_: object) -> None:
        self.clear()
