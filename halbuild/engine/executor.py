"""Bringing one task up to date, once those that it needs are."""

import os
import threading
from collections.abc import Iterable, Sequence

import msgspec

from halbuild.cache.store import LostBlob, Store
from halbuild.engine.events import Ending, Listener
from halbuild.engine.files import Files
from halbuild.engine.folder import BuildFolder
from halbuild.engine.outputs import Outputs
from halbuild.engine.pool import Pool
from halbuild.engine.state import State
from halbuild.engine.worker import Request
from halbuild.errors import CompileError, Diagnostic, HalbuildError, Location
from halbuild.model.action import Action, Digest, Record, digest_of
from halbuild.model.graph import Graph
from halbuild.model.request import Manner
from halbuild.model.tool import Tool


class Executor:
    """Safe for threads.

    A task is *fresh* if the record of its last run still holds and its outputs are whole. Failing
    that it is *cached* if any record for its key holds: from the cache, or from a twin in this
    build. Otherwise it runs.
    """

    def __init__(
        self, graph: Graph, folder: BuildFolder, listener: Listener, manner: Manner
    ) -> None:
        self.graph = graph
        self.state = State(folder, read_only=manner.dry_run)
        self.files = Files(self.state)
        self.pool = Pool(manner.jobs)
        self.records: dict[str, Record] = {}
        """By task, for those that are up to date."""
        self._folder = folder
        self._listener = listener
        self._dry_run = manner.dry_run
        self._store = Store(manner.cache or folder.store)
        self._uses_cache = manner.cache is not None
        self.outputs = Outputs(folder, self.state, self.files, self._store)
        self._by_key: dict[Digest, Record] = {}
        self._key_locks: dict[Digest, threading.Lock] = {}
        self._tool_files: dict[Tool, dict[str, Digest | None]] = {}
        self._tool_digests: dict[tuple[Tool, ...], Digest] = {}
        self._installed: set[Tool] = set()
        self._install_lock = threading.Lock()
        self._listener_lock = threading.Lock()

    def is_fresh(self, action: Action) -> bool:
        return self._is_fresh(action, self._key(action))

    def settle(self, action: Action) -> bool:
        """Bring a task up to date, if that can be done without running it."""
        key = self._key(action)
        if self._is_fresh(action, key):
            self.report(action, "fresh")
            return True
        cached = self._store.records(key) if self._uses_cache and action.cached else []
        return self._restore(action, [self._by_key.get(key), *cached])

    def run(self, action: Action, *, again: bool = False) -> None:
        """Raises CompileError if the task fails."""
        remade: set[Digest] = set()
        while True:
            key = self._key(action)
            try:
                with self._key_locks.setdefault(key, threading.Lock()):
                    if again or not self._restore(action, [self._by_key.get(key)]):
                        self._compute(action, key)
                    return
            except LostBlob as lost:
                if lost.digest in remade:
                    message = "the cache keeps losing what is written to it"
                    raise CompileError(message, Location(self._store.folder)) from None
                remade.add(lost.digest)
                # The first to have it made it. Later ones only passed it on.
                for earlier in self.graph.leading_to(action.id)[:-1]:
                    if lost.digest in self.records[earlier.id].products:
                        self.run(earlier, again=True)
                        break
            except OSError as error:
                where = Location(
                    os.fsdecode(error.filename2 or error.filename or self._folder.path)
                )
                raise CompileError(error.strerror or str(error), where) from error

    def last_record(self, task: str) -> Record | None:
        """An up-to-date task's record. In a dry run, failing that, the one that it last left."""
        return self.records.get(task) or (self.state.record(task) if self._dry_run else None)

    def load(self, task: str, product: Digest) -> bytes:
        """One of a task's products, made again if the store has lost it."""
        try:
            return self._store.load(product)
        except LostBlob:
            if self._dry_run:
                raise
            self.run(self.graph[task], again=True)
            return self._store.load(product)

    def footprint(self, actions: Iterable[Action]) -> dict[str, Digest | None] | None:
        """Every file that these up-to-date tasks depend on or made; None if they disagree."""
        expected: set[tuple[str, Digest | None]] = set()
        tools: set[Tool] = set()
        for action in actions:
            record = self.records[action.id]
            expected.update(self._reads(action, record))
            expected.update((self._folder / p, d) for p, d in record.outputs(action).items())
            tools.update(action.tools)
        for tool in tools:
            expected.update(self._tool_files[tool].items())
        files = dict(expected)
        return files if len(files) == len(expected) else None

    def report(self, action: Action, ending: Ending, notes: Sequence[Diagnostic] = ()) -> None:
        with self._listener_lock:
            self._listener.ended(action, ending, action.located(notes))

    def announce(self, actions: Sequence[Action]) -> None:
        with self._listener_lock:
            self._listener.scheduled(actions)

    def close(self) -> None:
        self.pool.close()
        self.state.close()

    def _key(self, action: Action) -> Digest:
        step, tools = action.step, self._tools(action.tools)
        parts = type(step).__name__, step, tools, bool(action.dump_prefix), self._inputs(action)
        return digest_of(msgspec.json.encode(parts, order="deterministic"))

    def _inputs(self, action: Action) -> list[tuple[Digest, ...]]:
        return [self.records[need].products for need in action.needs]

    def _tools(self, tools: tuple[Tool, ...]) -> Digest:
        if not (digest := self._tool_digests.get(tools)):
            parts = []
            for tool in tools:
                identity = tool.identity()
                files = self._tool_files[tool] = {p: self.files.digest(p) for p in identity.files}
                parts.append((tool.name, identity.version, list(files.values())))
            digest = self._tool_digests[tools] = digest_of(msgspec.json.encode(parts))
        return digest

    def _reads(self, action: Action, record: Record) -> list[tuple[str, Digest | None]]:
        root = os.path.dirname(action.owner.spec) if record.reads else ""
        return [(os.path.join(root, path), digest) for path, digest in record.reads.items()]

    def _holds(self, action: Action, record: Record) -> bool:
        return all(self.files.digest(path) == d for path, d in self._reads(action, record))

    def _is_fresh(self, action: Action, key: Digest) -> bool:
        record = self.state.record(action.id)
        if not record or record.key != key or not self._holds(action, record):
            return False
        if self.outputs.wrong(action, record):
            return False
        self.records[action.id] = self._by_key[key] = record
        return True

    def _restore(self, action: Action, candidates: Iterable[Record | None]) -> bool:
        for record in candidates:
            if record and self._holds(action, record):
                try:
                    self._accept(action, record)
                except LostBlob:
                    continue
                self.report(action, "cached", record.warnings)
                return True
        return False

    def _accept(self, action: Action, record: Record) -> None:
        if not self._dry_run:
            self.outputs.publish(action, record)
            self.state.set_record(action.id, action.owner, record)
        self.records[action.id] = self._by_key[record.key] = record

    def _compute(self, action: Action, key: Digest) -> None:
        self._install(action.tools)
        reply = self.pool.run(
            Request(
                key,
                self._tools(action.tools),
                action.step,
                self._inputs(action),
                root=os.path.dirname(action.owner.spec),
                target=action.target,
                dumping=bool(action.dump_prefix),
                store=self._store.folder,
                file_store=self._store.folder if action.cached else self._folder.store,
            )
        )
        if isinstance(reply, LostBlob | HalbuildError):
            raise reply
        if self._uses_cache and action.cached:
            self._store.add_record(reply)
        self._accept(action, reply)
        self.state.commit()
        self.report(action, "ran", reply.warnings)

    def _install(self, tools: Iterable[Tool]) -> None:
        with self._install_lock:
            for tool in set(tools) - self._installed:
                self.pool.check()
                if not tool.installed():
                    with self._listener_lock:
                        self._listener.note(f"installing {tool.name} (once)")
                    try:
                        tool.install()
                    except HalbuildError:
                        self.pool.stop()  # or every waiting thread would try in its turn
                        raise
                self._installed.add(tool)
