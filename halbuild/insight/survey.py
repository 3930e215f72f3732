"""Running the pipeline for what it learns, not for what it leaves."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from halbuild import api
from halbuild.engine.events import Listener
from halbuild.engine.executor import Executor
from halbuild.engine.folder import BuildFolder
from halbuild.engine.history import Run
from halbuild.engine.state import State
from halbuild.findings import BuildFailed
from halbuild.model.request import Manner, Request, Result
from halbuild.pipeline import Pipeline


@dataclass(frozen=True)
class Survey:
    result: Result
    executor: Executor
    folder: BuildFolder
    failure: BuildFailed | None
    """Of a build that kept going."""

    def dumps(self, task: str) -> dict[str, str]:
        """The path of each of a task's intermediates, by extension."""
        record, prefix = self.executor.records.get(task), self.executor.graph[task].dump_prefix
        return {kind: self.folder / f"{prefix}.{kind}" for kind in (record.dumps if record else ())}


@contextmanager
def dry_run(
    request: Request, manner: Manner, folder: BuildFolder, listener: Listener
) -> Iterator[Survey]:
    """What `build -n` finds. The folder stays locked meanwhile."""
    with ExitStack() as stack:
        if os.path.isdir(folder.private):
            stack.enter_context(folder.locked(listener.note))
        yield _surveyed(stack, request, manner._replace(dry_run=True), folder, listener)


@contextmanager
def scratch_build(request: Request, manner: Manner, listener: Listener) -> Iterator[Survey]:
    """It shares only the cache with other builds. Raises BuildFailed, unless it keeps going."""
    with ExitStack() as stack:
        folder = BuildFolder(stack.enter_context(tempfile.TemporaryDirectory(prefix="halbuild-")))
        os.makedirs(folder.private)
        yield _surveyed(stack, request, manner, folder, listener)


def history(folder: BuildFolder, *, earlier: bool = False) -> dict[str, Run]:
    with closing(State(folder, read_only=True)) as state:
        return state.runs(earlier=earlier)


def _surveyed(
    stack: ExitStack, request: Request, manner: Manner, folder: BuildFolder, listener: Listener
) -> Survey:
    pool = stack.enter_context(closing(api.new_pool(manner)))
    remote = api.open_caches(manner, listener, stack)
    pipeline = Pipeline(request, manner, folder, listener, pool, remote)
    try:
        result, failure = pipeline.from_specs(), None
    except BuildFailed as error:
        if not manner.keep_going:
            raise
        result, failure = error.result, error
    assert pipeline.executor
    stack.callback(pipeline.executor.state.close)
    return Survey(result, pipeline.executor, folder, failure)
