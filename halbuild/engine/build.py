"""One build: the loop that looks at every dirty task, and at no other.

    changed = the indexed files whose stamps differ, and then their digests
    dirty   = the tasks that read or wrote those files, and their descendants
    for each dirty task, in order: make its key, and then reuse a result or run it

A planning task is dirty, fresh or run by the same rules. When one runs, the tasks that it gives
anew become dirty too.
"""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from msgspec.structs import replace

from halbuild.engine import stamps
from halbuild.engine.diagnostics import BuildFailed
from halbuild.engine.events import Cancelled, Listener, Result
from halbuild.engine.executor import Executor
from halbuild.engine.files import Files
from halbuild.engine.folder import BuildFolder
from halbuild.engine.graph import TaskGraph
from halbuild.engine.keys import ToolVersions
from halbuild.engine.stamps import HALBUILD_FOLDER, UNKNOWN, Finished, StampFile
from halbuild.engine.state import State
from halbuild.engine.workers import WorkerPool
from halbuild.model.action import Action, Digest, Record
from halbuild.model.skipped import Skipped
from halbuild.model.stage import TaskId
from halbuild.model.views import Reads
from halbuild.options import RunOptions

if TYPE_CHECKING:
    from halbuild.cache.remote import RemoteCache

T = TypeVar("T")

_BATCHES_PER_WORKER = 8
_LARGEST_BATCH = 32

Runner = Callable[[Sequence[Sequence[Action]], Executor], None]
"""Gives every chain to the executor, after the chains that it needs."""


class Build:
    """The folder must stay locked until `close`."""

    def __init__(
        self,
        root: Action,
        folder: BuildFolder,
        index: StampFile | None,
        options: RunOptions,
        listener: Listener,
        pool: WorkerPool,
        remote: "RemoteCache | None",
    ) -> None:
        changed = list(stamps.changed(index.files)) if index else []
        if any(name.startswith(HALBUILD_FOLDER) for name in changed):
            index = None  # Another halbuild may keep its index differently.
        self.state = state = State(folder, read_only=options.dry_run)
        self.files = Files(state, index.files if index else {})
        self.graph = graph = TaskGraph(state, root, indexed=index is not None)
        self.executor = Executor(graph, state, self.files, options, listener, pool, remote)
        self._listener = listener
        self._finished = index.finished if index else {}
        self._shared: dict[Hashable, object] = {}
        self._planning = threading.Lock()
        self._loaded: set[str] = set()
        self._has_run_one = False
        if index:
            for name in changed:
                self.files.digest(name)
            graph.mark_dirty(state.dirty() | self._users_of_changed_files())
        else:
            state.clear_index()
        self.executor.load([root.id], ())
        last = self.executor.last.get(root.id)
        if not (last and graph.has_plan(root.id) and last.key == self._plan_key(root)[0]):
            graph.mark_dirty([root.id])

    def run(self, runner: Runner, module: str | None = None) -> None:
        """Bring every task up to date, or those of one module. Failures go to the listener."""
        executor = self.executor
        while executor.options.keep_going or "failed" not in executor.statuses.values():
            self.plan(lambda planner: module in (None, TaskId.parse(planner).module))
            # The next planners' inputs are loaded now too, while the first worker is starting.
            wave = self._load([task for task in self.pending() if self._is_defined(task)])
            actions = [a for a in wave if module in (None, a.owner.module)]
            actions = [a for a in actions if not self._plans(a.id)]
            if not actions:
                return
            if not (stale := self._reuse(actions)):
                continue
            if executor.options.dry_run:
                executor.statuses.update((action.id, "ran") for action in stale)
            else:
                executor.pool.check()  # A runner whose pool has stopped ends no task.
                self._listener.scheduled(stale)
                runner(_chains(stale, executor.pool.size), executor)

    def plan(self, is_wanted: Callable[[str], bool] = lambda planner: True) -> None:
        """Bring up to date the early tasks, and each wanted planner whose needs have all ended.
        Raises BuildFailed if an early task fails."""
        with self._planning:
            while ready := self._ready_planners(is_wanted):
                new: list[list[str] | None] = []
                try:
                    new.extend(map(self._plan, self._load(ready)))
                finally:  # If one planner fails, the plans before it are in the state already.
                    if any(tasks is not None for tasks in new):
                        self._adopt([task for tasks in new for task in tasks or ()])

    def pending(self, *, planning: bool = False) -> list[str]:
        """The dirty tasks that have not ended, in order."""
        dirty, ended = self.graph.dirty, self.executor.statuses
        tasks = self.graph.planning_tasks if planning else self.graph.nodes
        return [task for task in tasks if task in dirty and task not in ended]

    def is_fresh(self, task: str) -> bool:
        """For a scheduler that takes one task at a time. It runs nothing but planners, and only
        those that decide this task, since another's mistake is no fault of this one."""
        self.plan(lambda planner: planner in (task, self.graph.planners.get(task)))
        if task in self.executor.records or task not in self.graph.dirty:
            return True
        if self._plans(task) or not all(map(self.is_fresh, self.graph.nodes[task].needs)):
            return False
        (action,) = self._load([task])
        return self.executor.try_fresh(action, self.executor.key_inputs(action).key())

    def run_one(self, task: str) -> None:
        """Likewise, bring one task up to date, after any that it still needs."""
        if not self.is_fresh(task) and task not in self.executor.statuses:
            with self._planning:
                if not self._has_run_one:
                    self._has_run_one = True
                    self.executor.pool.prepare(
                        self.graph.actions(self.pending()), self.executor.note
                    )
            for need in self.graph.nodes[task].needs:
                self.run_one(need)
            if self._plans(task):
                self.plan(lambda planner: planner == task)
            else:
                self.executor.run([self._load([task])])

    def result(self, packages: tuple[str, ...] = ()) -> Result:
        statuses = self.executor.statuses
        ended = [task for task in self.graph.nodes if task in statuses and not self._plans(task)]
        ended.sort(key=lambda task: not self.graph[task].dump_prefix)
        ran, cached, failed = (
            tuple(task for task in ended if statuses[task] == status)
            for status in ("ran", "cached", "failed")
        )
        return Result(ran, cached, failed, packages, self.skipped())

    def skipped(self) -> tuple[Skipped, ...]:
        """What the planners that are up to date have left out."""
        planners, records = self.graph.planning_tasks, self.executor.records
        self.executor.load((), [task for task in planners if task not in self.graph.dirty])
        return tuple(each for task in planners if task in records for each in records[task].skipped)

    def is_done(self) -> bool:
        return not self._unfinished()

    def sweep(self, module: str | None = None, spared: Collection[str] = ()) -> None:
        """Remove the old outputs of this module, or of each one, if its tasks are up to date. The
        tasks of the `spared` stages keep their records."""

        def is_kept(task: str) -> bool:
            return task in self.graph.nodes or TaskId.parse(task).stage in spared

        if self.graph.root not in (unfinished := self._unfinished()):
            busy = {TaskId.parse(task).module for task in unfinished}
            owners = [each for each in self.graph.owners if each.module not in busy]
            owners = [each for each in owners if module in (None, each.module)]
            self.executor.outputs.sweep(owners, is_kept)

    def close(self, finished: Finished | None) -> StampFile:
        """Complete the index. If the build `is_done`, `finished` goes into the file of stamps."""
        state, graph, executor = self.state, self.graph, self.executor
        self.files.look_again()
        state.commit()
        dirty = graph.dirty - executor.records.keys()
        dirty |= executor.outdated | self._users_of_changed_files()
        state.set_dirty(dirty)
        files = {name: self.files.stamps.get(name, UNKNOWN) for name in state.used_files()}
        state.close()
        # A dirty task that is not in this graph is in that of some other root.
        roots = self._finished if dirty <= graph.nodes.keys() else {}
        roots.pop(graph.root, None)
        if finished and dirty.isdisjoint(graph.nodes):
            roots[graph.root] = finished
        index = StampFile(files, roots)
        if not state.was_damaged:
            index.save(state.folder)
        return index

    def _ready_planners(self, is_wanted: Callable[[str], bool]) -> list[str]:
        graph, executor = self.graph, self.executor
        due = [t for t in graph.early_tasks if not self._has_ended(t) and self._is_defined(t)]
        if due and (stale := self._reuse(self._load(due))):
            self._listener.scheduled(stale)
            with suppress(Cancelled):  # The first failure stops the others.
                executor.run([action] for action in stale)
            if not any(executor.statuses.get(task) == "failed" for task in due):
                executor.pool.check()
        if any(executor.statuses.get(task) == "failed" for task in graph.early_tasks):
            raise BuildFailed(self.result(), executor.diagnostics)
        return [
            task
            for task in self.pending(planning=True)
            if (graph.nodes[task].early or is_wanted(task)) and self._can_plan(task)
        ]

    def _unfinished(self) -> set[str]:
        return (self.graph.dirty - self.executor.records.keys()) & self.graph.nodes.keys()

    def _adopt(self, new: list[str]) -> None:
        """Take up new plans. To remake a lost blob, the executor may have loaded or run tasks that
        were clean under the last plans, and are not now."""
        self.graph.update()
        for task in self.graph.mark_dirty(new) & self.executor.records.keys():
            del self.executor.records[task]
            self.executor.statuses.pop(task, None)

    def _users_of_changed_files(self) -> set[str]:
        changed, self.files.changed = self.files.changed, {}
        return {task for name, task in self.state.users(changed) if task != changed[name]}

    def _plans(self, task: str) -> bool:
        return self.graph.nodes[task].plans

    def _has_ended(self, task: str) -> bool:
        return task not in self.graph.dirty or task in self.executor.statuses

    def _is_defined(self, task: str) -> bool:
        """A task may change or go until every planner above it has ended."""
        planner = self.graph.planners[task]
        return not planner or (self._has_ended(planner) and self._is_defined(planner))

    def _can_plan(self, task: str) -> bool:
        needs = self.graph.nodes[task].needs
        # The last of the needs is the likeliest to be unfinished.
        return self._is_defined(task) and all(map(self._has_ended, reversed(needs)))

    def _load(self, tasks: Collection[str]) -> list[Action]:
        new = [task for task in tasks if task not in self._loaded]
        needs = {need for task in new for need in self.graph.nodes[task].needs}
        self.executor.load(new, needs - self.graph.dirty)
        if self.state.was_damaged and self.graph.indexed:
            self.state.abandon_index()
        self._loaded.update(new)
        return self.graph.actions(tasks)

    def _reuse(self, actions: list[Action]) -> list[Action]:
        """End every task that needs no worker, and return the rest. Some of those will prove fresh,
        when a task before them gives the same products as last time."""
        executor = self.executor
        while True:
            actions = [a for a in actions if not (executor.has_key(a) and executor.try_reuse(a))]
            if not executor.query_remote(filter(executor.has_key, actions)):
                return actions

    def _plan_key(self, action: Action) -> tuple[Digest, Sequence[Sequence[Digest]]]:
        executor = self.executor
        whole = executor.key_inputs(action)
        inputs = whole.inputs
        if executor.options.dry_run:
            last = map(executor.last.get, action.needs)
            inputs = [now or (r.products if r else ()) for now, r in zip(inputs, last, strict=True)]
        observed = action.step.observe(inputs)
        return replace(whole, inputs=observed).key(), observed

    def _plan(self, action: Action) -> list[str] | None:
        """The tasks that are new or different, or None if the planner did not have to run."""
        executor, graph = self.executor, self.graph
        key, inputs = self._plan_key(action)
        if graph.has_plan(action.id) and executor.try_fresh(action, key):
            return None
        job = _PlanJob(inputs, executor.options.dry_run, executor.load_all, self._shared)
        actions = list(action.step.plan(job))
        tools = ToolVersions(lambda path: job.reads.setdefault(path, self.files.digest(path)))
        if action.id == graph.root and graph.evict_rivals({each.owner for each in actions}):
            self._finished = {}
        new = graph.set_plan(action.id, actions, tools)
        self.state.put_all("tools", tools.descriptions.items())
        if graph.nodes[action.id].early:
            executor.pool.expect(tools.versions)
        record = Record(key, job.reads, (), {}, {}, (), skipped=tuple(job.skipped))
        executor.accept(action, record, None)
        executor.report(action, "ran")
        return new


@dataclass
class _PlanJob:
    inputs: Sequence[Sequence[Digest]]
    guessing: bool
    load_all: Callable[[Iterable[Digest]], Mapping[Digest, bytes]]
    values: dict[Hashable, Any]
    reads: Reads = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.values:
            self.values[key] = compute()
        return cast(T, self.values[key])


def _chains(actions: Sequence[Action], workers: int) -> list[list[Action]]:
    """Group tasks so that each, but for the first of its chain, needs only the one before it.

    A test takes less time than handing it to a worker does. So tests that wait for the same tasks,
    and have the same time limit, form chains too, although none of them needs another.
    """
    stale, tests_left = {action.id for action in actions}, sum(a.runs_kernels for a in actions)
    batches: dict[Hashable, list[Action]] = {}
    chains: list[list[Action]] = []
    by_last: dict[tuple[str, ...], list[Action]] = {}
    for action in actions:
        if action.runs_kernels:
            alike = frozenset(stale.intersection(action.needs)), getattr(action.step, "timeout", 0)
            if not (batch := batches.setdefault(alike, [])):
                chains.append(batch)
            batch.append(action)
            tests_left -= 1
            # The batches shrink towards the end, so that the workers finish together.
            if len(batch) >= min(tests_left // (_BATCHES_PER_WORKER * workers), _LARGEST_BATCH):
                del batches[alike]
            continue
        joins = action.cached and not action.dump_prefix
        chain = by_last.pop(action.needs, []) if joins else []
        if not chain:
            chains.append(chain)
        chain.append(action)
        if joins:
            by_last[action.id,] = chain
    return chains
