"""What a build shows: a bar or plain lines, and then diagnostics and a summary."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

from halbuild.engine.events import Console, Result, TaskStatus
from halbuild.model import skipped

if TYPE_CHECKING:  # A build with nothing to do needs none of these.
    from rich.progress import Progress

    from halbuild.engine.diagnostics import Diagnostics
    from halbuild.errors import Diagnostic
    from halbuild.model.action import Action
    from halbuild.options import Request, RunOptions

_MAX_PLAIN_LINES = 100


class ProgressDisplay(Console, AbstractContextManager["ProgressDisplay"]):
    """Diagnostics go to stderr. The rest goes to stdout, unless the display is `quiet`."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._started = time.monotonic()
        self._waiting: set[str] = set()
        self._total = 0
        self._next_line = 0.0
        self._bar: Progress | None = None
        self._has_diagnostics = False

    @cached_property
    def diagnostics(self) -> Diagnostics:
        from halbuild.engine.diagnostics import Diagnostics

        return Diagnostics()

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
        if self._has_diagnostics:
            sys.stdout.flush()
            print(self.diagnostics, file=sys.stderr)

    def scheduled(self, actions: Sequence[Action]) -> None:
        self._waiting.update(action.id for action in actions)
        self._total += len(actions)
        if not (self._quiet or self._bar) and sys.stdout.isatty():
            self._bar = start_bar()

    def ended(self, action: Action, ending: TaskStatus, diagnostics: Sequence[Diagnostic]) -> None:
        if diagnostics:
            self._has_diagnostics = True
            self.diagnostics.add(action.id, diagnostics)
        if action.id not in self._waiting:
            return
        self._waiting.remove(action.id)
        done = self._total - len(self._waiting)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], total=self._total, completed=done, id=action.id)
        elif ending in ("ran", "failed") and done >= self._next_line:
            self._next_line = done + self._total / _MAX_PLAIN_LINES
            self.say(f"[{done}/{self._total}] {action.id}{' failed' * (ending == 'failed')}")

    def show_dry_run(self, result: Result) -> None:
        for task in result.ran:
            self.say(task)
        if result.ran or result.cached:
            self.say(f"up to {len(result.ran):,} to run, {len(result.cached):,} in the cache")
        else:
            self.say("up to date")

    def show_summary(self, result: Result, *, partial: bool) -> None:
        for line in skipped.summary(result.skipped):
            self.say(line)
        counts = {"failed": result.failed, "ran": result.ran, "cached": result.cached}
        summary = ", ".join(f"{len(tasks):,} {word}" for word, tasks in counts.items() if tasks)
        summary = summary and f"{summary} in {time.monotonic() - self._started:.1f} s"
        if result.failed and self._waiting:
            summary += f"; {len(self._waiting):,} not started (-k keeps going)"
        names = ", ".join(map(os.path.relpath, result.packages))
        if partial and names:
            names += " (the selection only)"
        self.say(": ".join(filter(None, [names, summary or "up to date"])))

    def show_tests(self, result: Result, request: Request, options: RunOptions) -> None:
        """Raises UsageError if there were none."""
        from halbuild.cli import verdicts

        verdicts.check_any(result, request)
        for line in verdicts.summary(result, request, options):
            self.say(line)

    def say(self, line: str) -> None:
        if not self._quiet:
            print(line, flush=True)


def start_bar(*, auto_refresh: bool = True) -> Progress:
    from rich import progress
    from rich.table import Column

    last_task = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    bar = progress.Progress(
        progress.BarColumn(bar_width=24),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(compact=True),
        "left",
        progress.TextColumn("{task.fields[id]}", "dim", markup=False, table_column=last_task),
        transient=True,
        expand=True,
        auto_refresh=auto_refresh,
        refresh_per_second=5,
    )
    bar.add_task("", total=None, id="")
    bar.start()
    return bar
