"""Dry runs and scratch builds, whose tasks and records can be examined afterwards."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from halbuild.engine.diagnostics import BuildFailed
from halbuild.engine.events import Console, Listener, Result, TaskStatus
from halbuild.engine.executor import Executor
from halbuild.engine.folder import BuildFolder
from halbuild.engine.keys import Run
from halbuild.engine.state import State
from halbuild.errors import Diagnostic
from halbuild.model.action import Action, Digest
from halbuild.model.stage import TaskId
from halbuild.model.views import path_of
from halbuild.options import Request, RunOptions
from halbuild.plan.planners import answer_in
from halbuild.plan.selection import ParsedSpecs, Selection, select
from halbuild.session import Session


@dataclass(frozen=True)
class Survey:
    result: Result
    executor: Executor
    folder: BuildFolder

    @property
    def failure(self) -> BuildFailed | None:
        return None if self.result.ok else BuildFailed(self.result, self.executor.diagnostics)

    def dumps(self, task: str) -> dict[str, tuple[str, Digest]]:
        """The path and the digest of each of a task's intermediates, by extension."""
        if not (record := self.executor.records.get(dump := str(TaskId.parse(task).dump))):
            return {}
        prefix = self.folder / self.executor.graph[dump].dump_prefix
        return {kind: (f"{prefix}.{kind}", digest) for kind, digest in record.dumps.items()}


class WithoutDiagnostics(Listener):
    """For a second build of the same sources, whose warnings and errors the first has shown."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def note(self, text: str) -> None:
        self._listener.note(text)

    def scheduled(self, actions: Sequence[Action]) -> None:
        self._listener.scheduled(actions)

    def ended(self, action: Action, ending: TaskStatus, diagnostics: Sequence[Diagnostic]) -> None:
        self._listener.ended(action, ending, ())


@contextmanager
def dry_run(request: Request, options: RunOptions, listener: Listener) -> Iterator[Survey]:
    """Do what `build -n` does. The folder stays locked until the block ends."""
    with _survey(request, options._replace(dry_run=True), listener) as survey:
        yield survey


@contextmanager
def scratch_build(request: Request, options: RunOptions, listener: Listener) -> Iterator[Survey]:
    """Build in a temporary folder, through the cache. Raises BuildFailed, unless it keeps going."""
    request = request._replace(dump_intermediates_to=None, dump_binaries_to=None)
    with (
        tempfile.TemporaryDirectory(prefix="halbuild-") as scratch,
        _survey(request, options._replace(output=scratch), listener) as survey,
    ):
        if survey.failure and not options.keep_going:
            raise survey.failure
        yield survey


def selected(request: Request, options: RunOptions) -> Selection:
    """What a build would be of. Any probes are answered as in a dry run."""
    if not (specs := ParsedSpecs(request)).probes:
        return select(specs, {})
    dry = options._replace(dry_run=True)
    with Session(dry) as session, session.open(request, Console()) as build:
        build.plan(lambda planner: False)
        build.executor.load((), build.graph.early_tasks)
        records = [(probe, build.executor.records[probe.id]) for probe in specs.probes]
    files = (
        os.path.join(os.path.dirname(probe.owner.spec), path_of(name))
        for probe, record in records
        for name, digest in record.reads.items()
        if digest
    )
    answers = {probe.id: answer_in(record.products) for probe, record in records}
    return replace(select(specs, answers), probed_files=tuple(dict.fromkeys(files)))


def history(folder: BuildFolder, *, earlier: bool = False) -> dict[str, Run]:
    with closing(State(folder, read_only=True)) as state:
        return state.runs(earlier=earlier)


@contextmanager
def _survey(request: Request, options: RunOptions, listener: Listener) -> Iterator[Survey]:
    with Session(options) as session, session.open(request, listener) as build:
        result = session.run(build)
        build.state.commit()
        yield Survey(result, build.executor, session.folder)
