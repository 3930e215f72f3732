"""halbuild's tasks as ordinary tasks in a user's `dodo.py`.

doit orders and runs them, in one process or in several. Whether each is up to date is for
halbuild's own state to say, which the `halbuild` command shares. Buckets are not known while doit
loads its tasks, so link and serialize run inside `package:<module>`.
"""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from doit.exceptions import InvalidDodoFile, TaskFailed
from doit.task import Task

from halbuild.engine.doit_runner import Call, doit_name
from halbuild.engine.events import Ending, Listener
from halbuild.engine.executor import Executor
from halbuild.engine.folder import BuildFolder
from halbuild.engine.outputs import clean
from halbuild.engine.pool import Pool
from halbuild.errors import CompileError, Diagnostic, HalbuildError, display_path
from halbuild.model.action import Action, Owner
from halbuild.model.graph import Graph
from halbuild.model.library import Library
from halbuild.model.request import Manner, Request, Result
from halbuild.plan.names import FileNames, package_id, package_path
from halbuild.plan.selection import read_libraries
from halbuild.plan.variants import variant_actions
from halbuild.words import note

Build = Callable[[Request, Manner, BuildFolder, Listener], Result]


@contextmanager
def as_doit_errors() -> Iterator[None]:
    """doit shows any other exception as a traceback."""
    try:
        yield
    except HalbuildError as error:
        raise InvalidDodoFile(f"\n{error}") from None


class _Warnings(Listener):
    def __init__(self) -> None:
        self._shown: set[Diagnostic] = set()

    def note(self, text: str) -> None:
        note(text)

    def ended(self, action: Action, ending: Ending, diagnostics: Sequence[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            if diagnostic.severity == "warning" and diagnostic not in self._shown:
                self._shown.add(diagnostic)
                print(diagnostic, file=sys.stderr)


class Bridge:
    def __init__(self, request: Request, manner: Manner, output: str, build: Build) -> None:
        self._request = request
        self._manner = manner
        self._output = output
        self._build = build
        self._folder = BuildFolder(output)
        self._listener = _Warnings()
        self._libraries = read_libraries(request, FileNames())
        self._graph = Graph()
        self._actions = [self._graph.add(variant_actions(each)) for each in self._libraries]
        self._lock = threading.Lock()
        self._executors: dict[tuple[int, bool], Executor] = {}
        self._wholes: dict[str, TaskFailed | None] = {}

    def tasks(self, first: list[str]) -> Iterator[Any]:
        """The group that the user named, then the tasks, under the ids that they have anywhere."""
        tasks: list[Task] = []
        for library, actions in zip(self._libraries, self._actions, strict=True):
            own = [self._task(action, first) for action in actions]
            tasks += [*own, self._package_task(library, [task.name for task in own])]
        group = {"name": None, "task_dep": [task.name for task in tasks]}
        yield group  # doit fills in the name
        for task in tasks:
            task.subtask_of = group["name"]
            yield task

    def _task(self, action: Action, first: list[str]) -> Task:
        return Task(
            doit_name(action.id),
            [Call(partial(self._run, action))],
            task_dep=[doit_name(need) for need in action.needs] or first,
            uptodate=[lambda: self._is_fresh(action)],
        )

    def _package_task(self, library: Library, needs: list[str]) -> Task:
        request = self._request._replace(specs=(library.spec,))

        def is_fresh() -> bool:
            with as_doit_errors():
                dry_run = self._manner._replace(dry_run=True)
                result = self._build(request, dry_run, self._folder, Listener())
            return not (result.ran or result.cached)

        def run() -> TaskFailed | None:
            try:
                self._build(request, self._manner, self._folder, self._listener)
            except HalbuildError as error:
                return TaskFailed(str(error))
            return None

        def remove_outputs(dryrun: bool) -> None:
            if os.path.isdir(self._folder.private):
                with self._locked(shared=False):
                    owner = Owner(library.module, library.spec)
                    for path in clean(self._folder, [owner], dry_run=dryrun):
                        print(f"{package_id(library)} - removing file '{display_path(path)}'")

        return Task(
            doit_name(package_id(library)),
            [Call(run)],
            task_dep=needs,
            # doit compares paths as text, and this is how a user's `file_dep` will spell it.
            targets=[os.path.normpath(os.path.join(self._output, package_path(library)))],
            uptodate=[is_fresh],
            clean=[remove_outputs],
        )

    def _is_fresh(self, action: Action) -> bool:
        if not os.path.exists(self._folder.state):
            return False
        executor = self._executor(dry_run=True)
        steps = self._graph.leading_to(action.id)
        return all(step.id in executor.products or executor.is_fresh(step) for step in steps)

    def _run(self, action: Action) -> TaskFailed | None:
        """Under `doit -n`, this process need not be the one that ran the tasks before."""
        if self._manner.scheduler is not None or (self._manner.remote and self._manner.cache):
            return self._run_whole(action.owner.spec)
        with self._locked(shared=True):
            executor = self._executor(dry_run=False)
            for step in self._graph.leading_to(action.id):
                try:
                    if step.id not in executor.products and not executor.settle(step):
                        executor.run(step)
                except CompileError as error:
                    return TaskFailed("\n".join(map(str, step.located(error.diagnostics))))
                except HalbuildError as error:
                    return TaskFailed(str(error))
            executor.state.commit()
        return None

    def _run_whole(self, spec: str) -> TaskFailed | None:
        """A server or a cluster needs many tasks at once, so a spec's first builds them all."""
        with self._lock:
            if spec not in self._wholes:
                try:
                    request = self._request._replace(specs=(spec,))
                    self._build(request, self._manner, self._folder, self._listener)
                    self._wholes[spec] = None
                except HalbuildError as error:
                    self._wholes[spec] = TaskFailed(str(error))
            return self._wholes[spec]

    def _locked(self, *, shared: bool) -> Any:
        return self._folder.locked(self._listener.note, shared=shared)

    def _executor(self, *, dry_run: bool) -> Executor:
        """Each process has its own: neither workers nor SQLite connections survive a fork."""
        with self._lock:
            if (key := (os.getpid(), dry_run)) not in self._executors:
                manner = self._manner._replace(dry_run=dry_run)
                pool = Pool(manner.jobs)
                executor = Executor(self._graph, self._folder, self._listener, manner, pool)
                self._executors[key] = executor
                os.register_at_fork(before=executor.state.close)
                weakref.finalize(self, executor.state.close)
                weakref.finalize(self, pool.close)
            return self._executors[key]
