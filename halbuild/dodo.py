"""halbuild's tasks as ordinary tasks in a user's `dodo.py`.

However doit runs them, one session in doit's main process does the work. Under `doit -n`, a task
that doit has given to another process only passes its name back to that session.

doit gives a task to its first process before it has forked the others. If a thread of the session
were then importing a module, or starting a worker, the new process would inherit a lock or a pipe
that it never releases. So each task has an empty setup task, which doit sees the end of only when
it has forked all of its processes.
"""

from __future__ import annotations

import atexit
import os
import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from doit.exceptions import InvalidCommand, InvalidDodoFile
from doit.task import DelayedLoader, Task

from halbuild.doit.calls import serve
from halbuild.doit.tasks import PortableTask, doit_name, doit_task
from halbuild.engine.events import Cancelled, Console, TaskStatus
from halbuild.errors import Diagnostic, HalbuildError, UsageError, display_path
from halbuild.model import skipped
from halbuild.model.stage import TaskId
from halbuild.options import Request, RunOptions, Spec, resolve
from halbuild.plan.names import PACKAGE_SUFFIX, package_id, package_path
from halbuild.session import Session

if TYPE_CHECKING:
    from halbuild.engine.build import Build
    from halbuild.model.action import Action

_IDLE_SECONDS = 0.25


def create_tasks(
    specs: Sequence[Spec], options: Mapping[str, Any], first: list[str], detail: str
) -> Iterator[Any]:
    """The group that the user named, and then its tasks, under the ids that they have anywhere."""
    with _as_doit_errors():
        if detail not in ("task", "package"):
            raise UsageError(f"the detail is task or package, not '{detail}'")
        kind = _EveryTask if detail == "task" else _PackageTasks
        tasks = list(kind(*resolve(specs, _with_asked_tests(options)), first).tasks())
    names = [task.name for task in tasks]
    group: dict[str, Any] = {"name": None, "doc": "Build the compute kernels", "task_dep": names}
    yield group  # doit fills in the name.
    for task in tasks:
        task.subtask_of = group["name"]
        yield task


def _with_asked_tests(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Tests are among the tasks if the options say so, or if the command line names any."""
    asked = [unquote(word) for word in sys.argv[1:] if word.startswith("test:")]
    if options.get("test") or not asked:
        return options
    return {**options, "test": True, "filter": [*asked, *(f"{word}/*" for word in asked)]}


@contextmanager
def _as_doit_errors() -> Iterator[None]:
    """doit shows any other exception as a traceback."""
    try:
        yield
    except (HalbuildError, OSError) as error:
        raise InvalidDodoFile(f"\n{error}") from None


class _Warnings(Console):
    def __init__(self) -> None:
        self._shown: set[Diagnostic] = set()

    def ended(self, action: Action, ending: TaskStatus, diagnostics: Sequence[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            if diagnostic.severity == "warning" and diagnostic not in self._shown:
                self._shown.add(diagnostic)
                print(diagnostic, file=sys.stderr)


def _show_skipped(variants: Iterable[skipped.Skipped], module: str) -> None:
    for line in skipped.summary(each for each in variants if each.module == module):
        print(line, file=sys.stderr)


class _PackageTasks:
    """One doit task for each package."""

    def __init__(self, request: Request, options: RunOptions, first: list[str]) -> None:
        self._request, self._first = request, first
        self._session = Session(options)
        self._listener = _Warnings()
        self._whole_builds = threading.Lock()
        self._caller = serve(self._run_guarded)
        atexit.register(self._session.__exit__)

    def tasks(self) -> Iterator[Task]:
        if packages := self._session.up_to_date(self._request):
            modules = [os.path.basename(path).removesuffix(PACKAGE_SUFFIX) for path in packages]
        else:
            self._session.pool.open()  # A worker starts while the specs are looked at.
            with self._dry_run() as build:
                build.plan()
                modules = [owner.module for owner in build.graph.owners]
        yield from _setup_tasks(modules)
        for module in modules:
            yield from self._module_tasks(module, self._first)

    def _module_tasks(self, module: str, needs: Sequence[str]) -> Iterator[Task]:
        """The package's task ends only when all of the module's other tasks have, tests too."""
        yield (package := self._package_task(module, needs))
        if self._request.test:
            if (name := doit_name(str(TaskId("test", module)))) in sys.argv[1:]:
                self._check_has_tests(module)
            yield Task(name, None, task_dep=[package.name])

    def _check_has_tests(self, module: str) -> None:
        """A run that tests nothing must not look like one that passed."""
        with self._dry_run() as build:
            build.plan()
            tests = [task for task in build.graph.nodes if task.startswith("test:")]
        if not _in_module(tests, module):
            hint = 'add one, such as `tests: {"gemm_*": checks.py:gemm}`'
            raise UsageError(f"the module '{module}' has no tests", hint=hint)

    def _package_task(self, module: str, needs: Sequence[str]) -> Task:
        def remove_outputs(dryrun: bool) -> None:
            self._clean(module, dryrun)

        remove_outputs.__qualname__ = remove_outputs.__name__  # doit prints it.
        task, options = package_id(module), self._session.options
        return self._served_task(
            task,
            needs,
            lambda: self._is_built(module),
            # doit compares paths as text, and this is how a user's `file_dep` will spell it.
            targets=[os.path.normpath(os.path.join(options.output, package_path(module)))],
            clean=[remove_outputs],
        )

    def _served_task(
        self,
        task: str,
        needs: Sequence[str],
        is_up_to_date: Callable[[], bool],
        name: str | None = None,
        **keys: Any,
    ) -> Task:
        """A doit task that the session runs."""
        run, setup = partial(self._caller, task), [_setup_name(TaskId.parse(task).module)]
        return doit_task(name or doit_name(task), needs, run, is_up_to_date, setup=setup, **keys)

    def _is_built(self, module: str) -> bool:
        return self._session.up_to_date(self._request) is not None

    def _run_guarded(self, task: str) -> str | None:
        try:
            return self._run(task)
        except (HalbuildError, OSError, Cancelled) as error:
            return str(error) or "the build has stopped, after an earlier error"

    def _run(self, task: str) -> str | None:
        module = TaskId.parse(task).module
        with self._whole_builds:
            result = self._session.build(self._request, self._listener, module)
        _show_skipped(result.skipped, module)
        return None

    @contextmanager
    def _dry_run(self) -> Iterator[Build]:
        options = self._session.options._replace(dry_run=True)
        with Session(options) as session, session.open(self._request, Console()) as build:
            yield build

    def _clean(self, module: str, dryrun: bool) -> None:
        from halbuild.engine.outputs import clean
        from halbuild.model.action import Owner

        with self._dry_run() as build:
            build.plan()
            owners: list[Owner] = [each for each in build.graph.owners if each.module == module]
        for path in clean(self._session.folder, owners, self._listener.note, dry_run=dryrun):
            print(f"{package_id(module)} - removing file '{display_path(path)}'")


class _FolderTurns(threading.Condition):
    """Several calls of `doit_tasks` may share a build folder, and one at a time has it open."""

    holder: _EveryTask | None = None


_turns: dict[str, _FolderTurns] = defaultdict(_FolderTurns)


class _EveryTask(_PackageTasks):
    """A doit task for each of halbuild's. A planner's tasks are created once it has run.

    The build stays open while doit asks about its tasks, and is closed when doit turns to others.
    So a user's own task can build in the same folder, and another build need not wait for it.
    """

    def __init__(self, request: Request, options: RunOptions, first: list[str]) -> None:
        # It is for doit to say whether one failure stops the other tasks.
        super().__init__(request, options._replace(keep_going=True), first)
        self._turns = _turns[self._session.folder.path]
        self._build: Build | None = None
        self._closer = ExitStack()
        self._users, self._last_use, self._unchanged = 0, 0.0, False
        atexit.register(self._close)

    def tasks(self) -> Iterator[Task]:
        with self._dry_run() as build:
            build.plan()
            graph = self._foreseen = build.graph
        early = {task for task in graph.planning_tasks if graph.nodes[task].early}
        own = [node for node in graph.nodes.values() if graph.planners[node.id] in early]
        names: dict[str, list[str]] = {owner.module: [] for owner in graph.owners}
        yield from _setup_tasks(names)
        for node in (node for node in own if not node.plans):
            yield (task := self._task(node.id, node.needs))
            names[TaskId.parse(node.id).module].append(task.name)
        for planner in (node.id for node in own if node.plans and not node.early):
            module, group = TaskId.parse(planner).module, _group_name(planner)
            yield from self._module_tasks(module, [group])
            asked = [name for name in _asked_for(module) if name not in names[module]]
            loader = DelayedLoader(partial(self._planned, planner, asked), _hidden_name(planner))
            loader.basename = group
            # With their names known, tests can be listed, and be selected by a pattern.
            planned = (task for task, parent in graph.planners.items() if parent == planner)
            tests = [doit_name(task) for task in planned if task.startswith("test:")]
            for name in dict.fromkeys([*asked, *tests, group]):
                yield PortableTask(name, None, loader=loader)
            yield self._served_task(
                planner,
                [_setup_name(module), *(names[module] or self._first)],
                lambda planner=planner: self._is_fresh(planner),  # type: ignore[misc]
                name=_hidden_name(planner),
            )

    def _task(self, task: str, needs: Sequence[str]) -> Task:
        names = list(dict.fromkeys(map(doit_name, needs))) or self._first
        return self._served_task(task, names, lambda: self._is_fresh(task))

    def _planned(self, planner: str, asked: list[str]) -> Iterator[Task]:
        """The package's task exists already, and itself runs whatever else is left."""
        module, graph = TaskId.parse(planner).module, self._foreseen
        if not self._has_nothing_to_do():
            with _as_doit_errors(), self._opened() as build:
                _is_fresh(build, planner)
                graph = build.graph
        last = graph.descendants([package_id(module)])
        own = [t for t in graph.nodes if graph.planners[t] == planner and t not in last]
        tasks = [self._task(task, graph.nodes[task].needs) for task in own]
        for name in set(asked) - {task.name for task in tasks}:
            raise InvalidCommand(not_found=name)
        yield from tasks
        yield Task(_group_name(planner), None, task_dep=[task.name for task in tasks])

    def _has_nothing_to_do(self) -> bool:
        """The stamps are looked at again whenever doit has turned to other tasks."""
        if self._build:
            return False
        if not self._unchanged or time.monotonic() - self._last_use > _IDLE_SECONDS:
            self._unchanged = self._session.up_to_date(self._request) is not None
        self._last_use = time.monotonic()
        return self._unchanged

    def _is_fresh(self, task: str) -> bool:
        if self._has_nothing_to_do():
            return True
        if not (self._build or os.path.exists(self._session.folder.state)):
            return False  # `doit list --status` must not make a build folder.
        with _as_doit_errors(), self._opened() as build:
            return _is_fresh(build, task)

    def _is_built(self, module: str) -> bool:
        if not self._is_fresh(package_id(module)):
            return False
        if self._has_nothing_to_do():
            return True
        with _as_doit_errors(), self._opened() as build:
            while rest := _pending(build, module):  # A planner among them gives more.
                if not all(_is_fresh(build, task) for task in rest):
                    return False
            self._sweep(build, module)
        return True

    def _sweep(self, build: Build, module: str) -> None:
        """A user's task that follows the package must not see the files of removed variants."""
        if self._request.whole:
            build.sweep(module, self._request.spared_stages)

    def _run(self, task: str) -> str | None:
        id, options = TaskId.parse(task), self._session.options
        with self._opened() as build:
            if options.uses_dask or options.uses_remote_cache:
                # A server or a cluster needs many tasks at once, so the first builds them all.
                with self._whole_builds:
                    self._session.run(build, id.module)
            build.run_one(task)
            if id.stage == "package":
                while rest := _pending(build, id.module):  # A planner among them gives more.
                    for each in rest:
                        build.run_one(each)
                self._sweep(build, id.module)
                _show_skipped(build.skipped(), id.module)
            failed = build.executor.statuses.get(task) in ("failed", "skipped")
            if not (failed or id.stage == "package"):
                return None
            errors = [
                str(diagnostic)
                for diagnostic, tasks in list(build.executor.diagnostics.tasks.items())
                if diagnostic.severity == "error"
                if task in tasks or (task not in _failed(build) and _in_module(tasks, id.module))
            ]
        return "\n".join(errors) or None

    @contextmanager
    def _opened(self) -> Iterator[Build]:
        with (turns := self._turns):
            turns.wait_for(lambda: self._build or not turns.holder or turns.holder._close())
            if not self._build:
                opening = self._session.open(self._request, self._listener)
                self._build, turns.holder = self._closer.enter_context(opening), self
                threading.Thread(target=self._close_when_idle, daemon=True).start()
            self._users += 1
        try:
            yield self._build
        except KeyboardInterrupt:  # The index may be half changed, so no stamps must vouch for it.
            self._build.state.was_damaged = True
            raise
        finally:
            with turns:
                self._users, self._last_use = self._users - 1, time.monotonic()
                turns.notify_all()

    def _close_when_idle(self) -> None:
        while not self._close(idle_seconds=_IDLE_SECONDS):
            time.sleep(_IDLE_SECONDS / 2)

    def _close(self, idle_seconds: float = 0) -> bool:
        with self._turns:
            if self._users or time.monotonic() - self._last_use < idle_seconds:
                return False
            self._build = None
            self._closer.close()
        return True


def _is_fresh(build: Build, task: str) -> bool:
    """If a planner finds a mistake, running the task reports it, and doit can go on with others."""
    with suppress(HalbuildError):
        return build.is_fresh(task)
    return False


def _pending(build: Build, module: str) -> list[str]:
    return [task for task in build.pending() if _in_module([task], module)]


def _failed(build: Build) -> list[str]:
    return [task for task, status in list(build.executor.statuses.items()) if status == "failed"]


def _in_module(tasks: Sequence[str], module: str) -> bool:
    return any(TaskId.parse(task).module == module for task in tasks)


def _hidden_name(planner: str) -> str:
    """doit neither lists nor reports a task whose name begins with an underscore."""
    return f"_{doit_name(planner)}"


def _setup_tasks(modules: Iterable[str]) -> Iterator[Task]:
    """These come first in any list of tasks, since doit wakes those that wait in a random order."""
    return (Task(_setup_name(module), None) for module in modules)


def _setup_name(module: str) -> str:
    return f"_start:{doit_name(module)}"


def _group_name(planner: str) -> str:
    return f"_after_{doit_name(planner)}"


def _asked_for(module: str) -> list[str]:
    """The planned tasks that the command line names. doit checks names before any task has run."""
    own = re.escape(doit_name(module))
    pattern = rf"(link|serialize|retain|combine|schedule|pack|resolve|dump|copy|render):{own}/.+"
    pattern += rf"|test:{own}/[^*]+"
    pattern += rf"|(analyse|pool|embed|host|constants):{own}"
    return [word for word in dict.fromkeys(sys.argv[1:]) if re.fullmatch(pattern, word)]
