"""The factory of doit tasks, and the command's use of doit to run the stale ones.

doit only orders and starts tasks. halbuild's own state says whether each is up to date, because
doit trusts mtimes, checks no output, and saves its state only when it exits.
"""

from __future__ import annotations

import io
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from doit import Globals
from doit.action import BaseAction, CmdAction, PythonAction
from doit.cmd_base import TaskLoader2
from doit.cmd_run import Run
from doit.exceptions import TaskFailed
from doit.task import Task

from halbuild.engine.events import Cancelled

if TYPE_CHECKING:
    from halbuild.engine.executor import Executor
    from halbuild.model.action import Action

_ESCAPES = str.maketrans({char: f"%{ord(char):02X}" for char in "%=*"})
# A thread also records results and waits for equal tasks. With spare threads, no worker is idle.
_SPARE_THREADS_PER_WORKER = 2
_GROUPS_PER_WORKER = 8
_LARGEST_GROUP = 32


def doit_name(task: str) -> str:
    """doit rejects `=` in a name, and takes `*` for a pattern."""
    return task.translate(_ESCAPES)


def doit_task(
    name: str,
    needs: Iterable[str],
    run: Callable[[], str | None],
    is_up_to_date: Callable[[], bool] | None = None,
    **keys: Any,
) -> Task:
    """`run` returns the text of a failure, or None. The names are doit's.

    Edges are in `task_dep`, since the cost of `file_dep` grows with the square of the fan-in.
    """
    checks = [is_up_to_date] if is_up_to_date else []
    return PortableTask(name, [_Call(run)], task_dep=list(needs), uptodate=checks, **keys)


class PortableTask(Task):  # type: ignore[misc]
    """Where Python does not fork by default, as from 3.14 on, `doit -n` pickles every task. This
    leaves out the parts that hold a session, which only doit's main process uses."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "clean_actions": (), "loader": None}


class _Call(BaseAction):  # type: ignore[misc]
    """doit's `PythonAction` swaps `sys.stdout`, which threads would leave swapped."""

    out = err = result = None
    values: ClassVar[dict[str, Any]] = {}

    def __init__(self, function: Callable[[], str | None]) -> None:
        self._function = function

    def execute(self, out: object = None, err: object = None) -> object:
        failure = self._function()
        return None if failure is None else TaskFailed(failure)


def run_chains(chains: Sequence[Sequence[Action]], executor: Executor) -> None:
    """Run chains of stale tasks on doit's threads, each of which feeds a worker process."""
    from halbuild.host.processes import starting_workers

    pool = executor.pool
    workers = pool.prepare([action for chain in chains for action in chain], executor.note)
    groups = _groups(chains, workers)
    asking = executor.remote.CONNECTIONS if executor.remote else 0
    spare = _SPARE_THREADS_PER_WORKER * workers if workers > 1 else 0  # `-j 1` keeps the order.
    threads = min(len(groups), workers + spare + asking)
    at_work = threading.Semaphore(threads)
    fatal: list[Exception] = []  # doit would keep only the text of these.

    def run(group: list[Sequence[Action]]) -> str | None:
        try:
            with at_work:
                executor.run(group)
            return None
        except Cancelled:
            pass
        except Exception as error:
            fatal.append(error)
            pool.stop()
        return "the build is stopping"

    names = {a.id: doit_name(group[0][0].id) for group in groups for each in group for a in each}
    tasks = []
    for group in groups:
        needs = dict.fromkeys(names[n] for chain in group for n in chain[0].needs if n in names)
        tasks.append(doit_task(names[group[0][0].id], needs, partial(run, group)))
    try:
        with starting_workers():
            _run_on_threads(tasks, threads)
    except BaseException:  # After Ctrl-C, doit leaves its threads running.
        pool.close()
        for _ in range(threads):
            at_work.acquire()
        raise
    if fatal:
        raise fatal[0]


def _groups(chains: Sequence[Sequence[Action]], workers: int) -> list[list[Sequence[Action]]]:
    """Chains that are ready now share a doit task, and a message to a worker. The groups shrink
    towards the end, so that the workers finish together."""
    stale = {action.id for chain in chains for action in chain}

    def can_share(chain: Sequence[Action]) -> bool:
        """After a crash or a hang, all of a group is sent again, so no kernel runs in one."""
        return stale.isdisjoint(chain[0].needs) and not chain[0].runs_kernels

    ready = list(filter(can_share, chains))
    groups = []
    while ready:
        size = max(1, min(len(ready) // (_GROUPS_PER_WORKER * workers), _LARGEST_GROUP))
        groups.append(ready[:size])
        del ready[:size]
    return groups + [[chain] for chain in chains if not can_share(chain)]


def _run_on_threads(tasks: list[Task], threads: int) -> None:
    # This build may itself be a task of the user's doit, whose global settings must survive.
    outer = Globals.dep_manager
    config = {
        "num_process": threads,
        "par_type": "thread",
        "backend": "sqlite3",
        "dep_file": ":memory:",
        "reporter": "zero",
        "outfile": io.StringIO(),
        "action_string_formatting": CmdAction.STRING_FORMAT,
        "pdb": PythonAction.pm_pdb,
    }

    class Loader(TaskLoader2):  # type: ignore[misc]
        def load_doit_config(self) -> dict[str, object]:
            return config

        def load_tasks(self, cmd: object, pos_args: object) -> list[Task]:
            return tasks

    try:
        Run(task_loader=Loader(), config={}).parse_execute([])
    finally:
        Globals.dep_manager = outer
