"""Bringing one task up to date, once the tasks that it needs are."""

import os
import threading
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain
from shutil import copyfileobj
from typing import TYPE_CHECKING

from halbuild.cache.store import LostBlob, Store
from halbuild.cache.upkeep import explain
from halbuild.engine.diagnostics import Diagnostics
from halbuild.engine.events import Listener, TaskStatus
from halbuild.engine.files import Files
from halbuild.engine.graph import TaskGraph
from halbuild.engine.job import Places
from halbuild.engine.keys import KeyInputs, Run, Span, StaleReason, encode
from halbuild.engine.outputs import Outputs, Write
from halbuild.engine.state import State
from halbuild.engine.worker import Busy, Failure, Reply, WorkItem, WorkRequest, WriteRequest
from halbuild.engine.workers import WorkerDied, WorkerPool
from halbuild.errors import CompileError, Diagnostic, HalbuildError, Location
from halbuild.model.action import Action, Digest, Record
from halbuild.model.tool import Tool
from halbuild.options import RunOptions

if TYPE_CHECKING:
    from halbuild.cache.remote import RemoteCache

_BUSY_SECONDS = 0.5  # An equal task's end is announced, unless that task fails.


class Executor:
    """Safe for threads.

    A task is *fresh* if the record of its last run still holds and its outputs are whole. Failing
    that, it is *cached* if any record for its key holds, from the cache or from an equal task in
    this build. Otherwise it runs.
    """

    def __init__(
        self,
        graph: TaskGraph,
        state: State,
        files: Files,
        options: RunOptions,
        listener: Listener,
        pool: WorkerPool,
        remote: "RemoteCache | None",
    ) -> None:
        self.graph, self.state, self.files = graph, state, files
        self.options, self.pool, self.remote = options, pool, remote
        self.store = Store(options.cache_folder or state.folder.store)
        self.outputs = Outputs(state, files, self.store)
        self.records: dict[str, Record] = {}
        """Those of the tasks that are up to date, as far as they have been loaded."""
        self.last: dict[str, Record] = {}
        """The records that the dirty tasks had before this build."""
        self.statuses: dict[str, TaskStatus] = {}
        self.outdated: set[str] = set()
        """The tasks that read a file which was edited during this build."""
        self.diagnostics = Diagnostics()
        self._began = time.time()
        self._listener = listener
        self._by_key: dict[Digest, Record] = {}
        self._installed: set[Tool] = set()
        self._install_lock = threading.Lock()
        self._listener_lock = threading.Lock()
        self._awaited: dict[Digest, threading.Event] = {}

    def load(self, dirty: Collection[str], clean: Collection[str]) -> None:
        """Read the records of tasks that are to be looked at, and of tasks that need not be."""
        self.last |= self.state.records(dirty)
        records = self.state.records(wanted := [t for t in clean if t not in self.records])
        if len(records) < len(wanted):
            self.state.abandon_index()
        self.records |= records

    def is_ready(self, action: Action) -> bool:
        return all(map(self.records.__contains__, action.needs))

    def has_key(self, action: Action) -> bool:
        """Such a task can be reused, even if it is not ready to run."""
        keyed = action.needs[: getattr(action.step, "keyed_inputs", None)]
        return all(map(self.records.__contains__, keyed))

    def inputs(self, action: Action) -> list[Sequence[Digest]]:
        """A task that is not up to date counts as having no products."""
        return [record.products if record else () for record in map(self.records.get, action.needs)]

    def key_inputs(self, action: Action) -> KeyInputs:
        tools = self.graph.nodes[action.id].tools
        return KeyInputs.of(action.step, tools, bool(action.dump_prefix), self.inputs(action))

    def stale_reasons(self, action: Action, key: Digest) -> Iterator[StaleReason]:
        """A task is fresh if there is none. A build asks for the first, and `explain` for all."""
        if not (record := self.last.get(action.id)):
            yield StaleReason("no record")
            return
        if record.key != key:
            yield StaleReason("key")
        if not self._holds(action, record):
            now = self.files.digests(_root(action), record.reads)
            yield from (StaleReason("read", n) for n, d in record.reads.items() if now[n] != d)
        if record.files or record.dumps:
            yield from (StaleReason("output", path) for path in self.outputs.wrong(action, record))

    def try_fresh(self, action: Action, key: Digest) -> bool:
        if any(self.stale_reasons(action, key)):
            return False
        self._remember(action, self.last[action.id])
        self.report(action, "fresh")
        return True

    def try_reuse(self, action: Action) -> bool:
        """Bring a task up to date, if that can be done without running it."""
        key = self.key_inputs(action).key()
        if self.try_fresh(action, key) or self._restore(action, [self._by_key.get(key)]):
            return True
        return action.cached and self._restore(action, self.store.records(key))

    def query_remote(self, actions: Iterable[Action]) -> bool:
        """Ask the remote cache about tasks that are ready. Returns whether it had any result."""
        if not self.remote:
            return False
        found = self.remote.find(
            (action, self.key_inputs(action).key(), partial(self.files.digests, _root(action)))
            for action in actions
            if action.cached
        )
        self._by_key.update((record.key, record) for record in found)
        return bool(found)

    def run(self, chains: Iterable[Sequence[Action]], *, again: bool = False) -> None:
        """End every task of these chains. Raises Cancelled if the build is stopping."""
        left: list[deque[Action]] = []
        for each in chains:  # The tests in a chain do not need one another.
            left += (deque([test]) for test in each) if each[0].runs_kernels else [deque(each)]
        remade: set[tuple[str, Digest]] = set()
        while left := [each for each in left if self._skip_to_work(each, again)]:
            try:
                interrupted = self._send(left, again)
            except WorkerDied as death:
                if len(left) == 1:
                    action = left[0].popleft()
                    self._fail(action, death.error(action.step))
                else:  # Only a chain that is sent alone shows which task was running.
                    for each in left:
                        self.run([each], again=again)
                    return
            else:
                for actions, cause in interrupted:
                    self._recover(actions, cause, remade)

    def ensure_blobs(self, blobs: Iterable[Digest], holders: Iterable[str] = ()) -> None:
        """Have these blobs in the store. They come from the remote cache, from the outputs of the
        tasks that are their `holders`, or from running tasks again."""
        self._prefetch(wanted := set(blobs))
        lost = {digest for digest in wanted if not self.store.is_whole(digest)}
        if not lost or self.options.dry_run:
            return
        for task in holders:
            for path, digest in self.records[task].files.items():
                with suppress(OSError, LostBlob):
                    if digest in lost:
                        self._store_output(path, digest)
                        lost.remove(digest)
        pool = ThreadPoolExecutor(self.pool.size)
        try:
            list(pool.map(lambda action: self.run([[action]], again=True), self._makers(lost)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def load_all(self, blobs: Iterable[Digest]) -> dict[Digest, bytes]:
        """Any that the cache has lost are made again, or in a dry run left out."""
        self._prefetch(wanted := set(blobs))
        found = {}
        for digest in wanted:
            with suppress(LostBlob):
                found[digest] = self.store.load(digest)
        if (lost := wanted - found.keys()) and not self.options.dry_run:
            self.ensure_blobs(lost)
            found |= {digest: self.store.load(digest) for digest in lost}
        return found

    def accept(self, action: Action, record: Record, run: Run | None) -> None:
        """Make a record the task's own. Its outputs must be in place."""
        self.state.set_record(action.id, action.owner, record, run)
        self._remember(action, record)
        self.last[action.id] = record

    def report(self, action: Action, status: TaskStatus, notes: Sequence[Diagnostic] = ()) -> None:
        if notes:
            if not self.options.dry_run:
                notes = list(self.outputs.in_templates(_root(action), notes))
            notes = self.graph.with_origins(action).located(notes)
        with self._listener_lock:
            self.statuses[action.id] = status
            self.diagnostics.add(action.id, notes)
            if not self.graph.nodes[action.id].plans:
                self._listener.ended(action, status, notes)

    def note(self, text: str) -> None:
        with self._listener_lock:
            self._listener.note(text)

    def _skip_to_work(self, actions: deque[Action], again: bool) -> bool:
        """End the tasks at the front of a chain that need no worker. Returns if any is left."""
        while actions:
            self.pool.check()
            action = actions[0]
            if not self.is_ready(action):
                self.report(action, "skipped")
            elif again or not (
                self.try_reuse(action) or (self.query_remote([action]) and self.try_reuse(action))
            ):
                return True
            actions.popleft()
        return False

    def _send(
        self, chains: Sequence[deque[Action]], again: bool
    ) -> list[tuple[deque[Action], Busy | LostBlob]]:
        """Have a worker run the chains, and return those that it could not go on with."""
        interrupted: list[tuple[deque[Action], Busy | LostBlob]] = []
        with ExitStack() as stack:
            requests = [self._request(actions, again) for actions in chains]
            if self.options.dry_run:  # Its early tasks run, but must leave nothing behind.
                from tempfile import TemporaryDirectory

                scratch = stack.enter_context(TemporaryDirectory(prefix="halbuild-"))
                requests = [request.within(scratch) for request in requests]
            timeout = getattr(chains[0][0].step, "timeout", None) or self.options.timeout
            stream = stack.enter_context(closing(self.pool.run(requests, timeout)))
            replies: Iterator[tuple[int, Reply]] = stream
            while answer := next(replies, None):
                actions, (outcome, span) = chains[answer[0]], answer[1]
                if not self.is_ready(actions[0]) or any(actions is each for each, _ in interrupted):
                    continue  # The worker went on after a task whose outputs could not be written.
                if isinstance(outcome, Record) and (outcome.files or outcome.dumps):
                    replies = iter(list(replies))  # Writing them takes a worker, so free this one.
                if cause := self._take(actions[0], outcome, span):
                    interrupted.append((actions, cause))
                else:
                    actions.popleft()
        self.state.commit_soon()
        return interrupted

    def _recover(
        self, actions: deque[Action], cause: Busy | LostBlob, remade: set[tuple[str, Digest]]
    ) -> None:
        action = actions[0]
        if isinstance(cause, Busy):
            ended = self._awaited.setdefault(cause.key, threading.Event())
            if cause.key not in self._by_key:
                ended.wait(_BUSY_SECONDS)
        elif (action.id, cause.digest) in remade:
            message = "the cache keeps losing what is written to it"
            self._fail(actions.popleft(), CompileError(message, Location(self.store.folder)))
        else:
            remade.add((action.id, cause.digest))
            self.ensure_blobs(chain(*self.inputs(action)), holders=action.needs)

    def _request(self, actions: Sequence[Action], again: bool) -> WorkRequest:
        first = actions[0]
        if self.remote:  # It may have the next task's result, and a worker cannot ask it.
            actions = [first]
        items = []
        for action in actions:
            self._install(action.tools)
            tools, last = self.graph.nodes[action.id].tools, self.last.get(action.id)
            dumping, last_key = bool(action.dump_prefix), last.key if last else ""
            items.append(WorkItem(action.step, tools, dumping, action.cached, last_key))
        inputs = getattr(first.step, "narrowed", list)(self.inputs(first))
        self._prefetch(chain(*inputs))
        folder, store = self.state.folder, self.store.folder
        if first.cached or first.dump_prefix:
            places = Places(_root(first), store, store, {})
        else:
            untouched = self.outputs.untouched(self.last.get(first.id))
            places = Places(_root(first), store, folder.store, untouched)
        return WorkRequest(
            items, inputs, first.target, places, folder.key_locks, not again, self._began
        )

    def _take(self, action: Action, outcome: object, span: Span | None) -> Busy | LostBlob | None:
        """End a task with a worker's reply, or return what prevents that."""
        if isinstance(outcome, Busy):
            return outcome
        if span:
            with self._listener_lock:
                self._listener.worked(action, span)
        try:
            if isinstance(outcome, Failure):
                # It stopped early, and the cause may be in a file that it read last time.
                before = last.reads if (last := self.last.get(action.id)) else {}
                now = self.files.digests(_root(action), before)
                self._index(action, {name: now[name] for name in before} | outcome.reads)
                raise outcome.error
            assert isinstance(outcome, Record)
            self._publish(action, outcome, span, self._write_in_worker)
        except LostBlob as lost:
            return lost
        except CompileError as error:
            self._fail(action, error)
        except OSError as error:
            self._fail(action, CompileError.of_system(error))
        return None

    def _write_in_worker(self, request: WriteRequest) -> list[Reply]:
        return [reply for _, reply in self.pool.run([request], self.options.timeout)]

    def _fail(self, action: Action, error: HalbuildError) -> None:
        self.records.pop(action.id, None)
        cache = self.options.cache_folder
        self.report(action, "failed", [explain(each, cache) for each in error.diagnostics])
        if not self.options.keep_going:
            self.pool.stop()

    def _holds(self, action: Action, record: Record) -> bool:
        reads = record.reads
        return not reads or reads.items() <= self.files.digests(_root(action), reads).items()

    def _restore(self, action: Action, candidates: Iterable[Record | None]) -> bool:
        for record in candidates:
            if record and self._holds(action, record):
                try:
                    self._publish(action, record, None, WriteRequest.replies)
                except (LostBlob, OSError, CompileError):
                    continue  # Running the task will mend a lost blob, or report a full disk.
                return True
        return False

    def _publish(self, action: Action, record: Record, span: Span | None, write: Write) -> None:
        warnings = list(record.warnings)
        if self.options.dry_run:
            self._remember(action, record)
        else:
            if record.files or record.dumps:
                warnings += self.outputs.publish(action, record, self.last.get(action.id), write)
            key_inputs = encode(self.key_inputs(action))
            self.accept(action, record, Run(self._began, key_inputs, record.products, span))
            if self.remote and action.cached:
                self.remote.offer(action, record, new=span is not None)
        self.report(action, "ran" if span else "cached", warnings)

    def _remember(self, action: Action, record: Record) -> None:
        self._index(action, record.reads, record.outputs(action))
        self.records[action.id] = self._by_key[record.key] = record
        if ended := self._awaited.pop(record.key, None):
            ended.set()

    def _index(
        self, action: Action, reads: dict[str, Digest | None], outputs: Collection[str] = ()
    ) -> None:
        """Note the files whose change must make this task dirty."""
        last = self.last.get(action.id)
        if reads or outputs or (last and (last.reads or last.files or last.dumps)):
            if not self.files.confirm(root := _root(action), reads):
                self.outdated.add(action.id)
            written = (self.state.folder / path for path in outputs)
            self.state.set_uses(action.id, (*self.files.absolute(root, reads), *written))

    def _install(self, tools: tuple[Tool, ...]) -> None:
        if self._installed.issuperset(tools):
            return
        with self._install_lock:
            for tool in set(tools) - self._installed:
                self.pool.check()
                if not tool.installed():
                    self.note(f"installing {tool.name} (once)")
                    try:
                        tool.install()
                    except HalbuildError:
                        self.pool.stop()  # Otherwise every waiting thread would try in its turn.
                        raise
                self._installed.add(tool)

    def _prefetch(self, blobs: Iterable[Digest]) -> None:
        """A result from the remote cache comes without its products, which few tasks will need."""
        if self.remote:
            self.remote.fetch(blobs)

    def _store_output(self, path: str, digest: Digest) -> None:
        with open(self.state.folder / path, "rb") as output, self.store.receiving(digest) as blob:
            copyfileobj(output, blob)

    def _makers(self, lost: set[Digest]) -> list[Action]:
        """The first task that has a blob made it, and later ones only passed it on."""
        if not lost:
            return []
        nodes, left, makers = self.graph.nodes, set(lost), []
        self.load((), [task for task in nodes if task not in self.graph.dirty])
        for task in nodes:
            if (record := self.records.get(task)) and not left.isdisjoint(record.products):
                makers.append(task)
                left.difference_update(record.products)
        self.last |= {task: self.records[task] for task in makers}
        return self.graph.actions(makers)


def _root(action: Action) -> str:
    return os.path.dirname(action.owner.spec)
