"""doit as the scheduler. Its threads feed the worker processes; the executor keeps the state."""

import io
import queue
import threading
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

from doit.action import BaseAction
from doit.control import TaskDispatcher
from doit.dependency import Dependency
from doit.exceptions import TaskFailed, UnmetDependency
from doit.reporter import ZeroReporter
from doit.runner import JobHold, MThreadRunner
from doit.task import Task

from halbuild.engine.executor import Executor
from halbuild.engine.pool import Cancelled
from halbuild.errors import CompileError
from halbuild.model.action import Action

_ESCAPES = str.maketrans({char: f"%{ord(char):02X}" for char in "%=*"})


def doit_name(task: str) -> str:
    """doit rejects `=` in a name, and takes `*` for a pattern."""
    return task.translate(_ESCAPES)


class Call(BaseAction):  # type: ignore[misc]
    """Calls a function, which returns None or a failure.

    doit's `PythonAction` swaps `sys.stdout`, which threads would leave swapped.
    """

    out = err = result = None
    values: ClassVar[dict[str, Any]] = {}

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function

    def execute(self, out: object = None, err: object = None) -> object:
        return self._function()


class _Tasks(dict[str, Task]):
    """doit's tasks are large, so each is made when doit comes to it, and dropped when done."""

    _DONE = SimpleNamespace(run_status="successful")

    def __init__(self, names: list[str], make: Callable[[str], Task]) -> None:
        self._make = make
        self.dispatcher = TaskDispatcher(self, {}, names)

    def __missing__(self, name: str) -> Task:
        return self.setdefault(name, self._make(name))

    def done(self, task: Task) -> None:
        del self[task.name], task.actions[0].task  # a cycle would wait for the collector
        self.dispatcher.nodes[task.name] = self._DONE


class _NoState:
    """Stands in for doit's database."""

    def __init__(self, *_: object, **__: object) -> None:
        self.name = ""

    def get(self, *_: object) -> None:
        pass

    set = in_ = remove = remove_all = dump = get


class _Runner(MThreadRunner):  # type: ignore[misc]
    """After each task, doit looks for work for every idle thread, and wakes it to say that there is
    none. A cluster needs a thousand threads, so this looks once, and lets them sleep."""

    _hold = None

    class Queue(queue.SimpleQueue[object]):
        def put(self, item: object, block: bool = True, timeout: float | None = None) -> None:
            if type(item) is not JobHold:
                super().put(item)

    def get_next_job(self, completed: object) -> object:
        if self._hold and completed is None:
            self.free_proc += 1
            return self._hold
        job = super().get_next_job(completed)
        self._hold = job if type(job) is JobHold else None
        return job


def run_with_doit(actions: Sequence[Action], executor: Executor, *, keep_going: bool) -> None:
    by_name = {doit_name(action.id): action for action in actions}
    fatal: list[Exception] = []  # doit would rebuild these from their text alone
    asking = executor.remote.CONNECTIONS if executor.remote else 0
    threads = min(len(actions), executor.pool.prepare(actions, executor.note) + asking)
    at_work = threading.Semaphore(threads)

    def run(action: Action) -> object:
        try:
            with at_work:
                executor.run(action)
            return None
        except Cancelled:
            pass
        except CompileError as error:
            executor.report(action, "failed", error.diagnostics)
        except Exception as error:
            fatal.append(error)
        if fatal or not keep_going:
            executor.pool.stop()
        return TaskFailed(action.id)

    def task(name: str) -> Task:
        action = by_name[name]
        # Fan-in through `file_dep` is quadratic, and its checks trust mtimes.
        needs = [need for need in map(doit_name, action.needs) if need in by_name]
        check = [lambda: executor.settle(action)] if needs else [False]
        return Task(name, [Call(lambda: run(action))], task_dep=needs, uptodate=check)

    tasks = _Tasks(list(by_name), task)

    class Reporter(ZeroReporter):  # type: ignore[misc]
        add_success = skip_uptodate = tasks.done

        def add_failure(self, task: Task, fail: object) -> None:
            if isinstance(fail, UnmetDependency):
                executor.report(by_name[task.name], "skipped")

    runner = _Runner(
        Dependency(_NoState, ""),
        Reporter(io.StringIO(), {}),
        continue_=keep_going,
        num_process=threads,
    )
    try:
        runner.run_all(tasks.dispatcher)
    except BaseException:  # such as Ctrl-C, after which doit leaves its threads running
        executor.pool.close()
        for _ in range(threads):
            at_work.acquire()
        raise
    if fatal:
        raise fatal[0]
