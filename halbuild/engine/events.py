"""What a build tells its caller: events while it runs, and a result when it ends."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from halbuild.model.skipped import Skipped
from halbuild.model.verdicts import TestResult

if TYPE_CHECKING:  # A build with nothing to do needs none of these.
    from halbuild.engine.keys import Span
    from halbuild.errors import Diagnostic
    from halbuild.model.action import Action

TaskStatus = Literal["fresh", "cached", "ran", "failed", "skipped"]


class Cancelled(Exception):
    """The build is stopping, so the task was not run."""


class Result(NamedTuple):
    """Task ids: dumps first, then the rest in the graph's order. Fresh tasks are not listed."""

    ran: tuple[str, ...] = ()
    """In a dry run, the tasks that may have to run."""
    cached: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    """The absolute paths of the packages that are now up to date."""
    skipped: tuple[Skipped, ...] = ()
    """All the variants that `unsupported: skip` leaves out, whichever build found that out."""
    tests: tuple[TestResult, ...] = ()
    """Every test that was asked for, including those whose results were still valid."""

    @property
    def ok(self) -> bool:
        return not self.failed


class Listener:
    """Ignores everything. The engine calls it from one thread at a time."""

    def note(self, text: str) -> None:
        """Why the build is waiting, or what is wrong with a server."""

    def scheduled(self, actions: Sequence[Action]) -> None:
        """These tasks may have to run. Each of them will end, unless the build stops."""

    def worked(self, action: Action, span: Span) -> None:
        """A worker has run a task, with or without success. `ended` is called next."""

    def ended(self, action: Action, ending: TaskStatus, diagnostics: Sequence[Diagnostic]) -> None:
        pass


class Console(Listener):
    """Prints notes, and ignores the rest."""

    def note(self, text: str) -> None:
        print(f"halbuild: {text}", file=sys.stderr, flush=True)
