"""Bringing one task up to date, once those that it needs are."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from halbuild.cache.store import LostBlob, Store
from halbuild.engine.events import Ending, Listener
from halbuild.engine.exhibits import exhibited
from halbuild.engine.files import Files
from halbuild.engine.folder import BuildFolder
from halbuild.engine.history import Objection, Recipe, Run, Span
from halbuild.engine.outputs import Outputs
from halbuild.engine.pool import Pool
from halbuild.engine.process import Died
from halbuild.engine.state import State
from halbuild.engine.toolbox import Toolbox
from halbuild.engine.worker import Failure, Order
from halbuild.errors import CompileError, Diagnostic, Location
from halbuild.model.action import Action, Digest, Record, digest_of
from halbuild.model.graph import Graph
from halbuild.model.request import Manner

if TYPE_CHECKING:
    from halbuild.cache.remote import RemoteCache


class Footprint(Struct, frozen=True):
    """The files that some up-to-date tasks depend on or made, by absolute path."""

    digests: dict[str, Digest | None]
    tasks: dict[str, list[str]]


class Executor:
    """Safe for threads.

    A task is *fresh* if the record of its last run still holds and its outputs are whole. Failing
    that it is *cached* if any record for its key holds: from the cache, or from a twin in this
    build. Otherwise it runs.
    """

    def __init__(
        self,
        graph: Graph,
        folder: BuildFolder,
        listener: Listener,
        manner: Manner,
        pool: Pool,
        remote: "RemoteCache | None" = None,
    ) -> None:
        self.graph = graph
        self.pool = pool
        self.remote = remote
        self.began = time.time()
        """What tells this build from others in the history."""
        self.state = State(folder, read_only=manner.dry_run)
        self.files = Files(self.state)
        self.tools = Toolbox(self.files, self.state, pool, self.note)
        self.products: dict[str, tuple[Digest, ...]] = {}
        """By task, for those that are up to date."""
        self.records: dict[str, Record] = {}
        """For those among them that this build has looked at."""
        self._folder = folder
        self._listener = listener
        self._manner = manner
        self._store = Store(manner.cache or folder.store)
        self.outputs = Outputs(folder, self.state, self.files, self._store)
        self._by_key: dict[Digest, Record] = {}
        self._key_locks: dict[Digest, threading.Lock] = {}
        self._sources: dict[str, _Sources] = {}
        self._listener_lock = threading.Lock()

    def is_fresh(self, action: Action) -> bool:
        return self._is_fresh(action, self._key(action))

    def settle(self, action: Action) -> bool:
        """Bring a task up to date, if that can be done without running it."""
        key = self._key(action)
        if self._is_fresh(action, key):
            self.report(action, "fresh")
            return True
        if self._restore(action, [self._by_key.get(key)]):
            return True
        return self._is_cached(action) and self._restore(action, self._store.records(key))

    def consult(self, actions: Iterable[Action]) -> bool:
        """Ask the remote cache about tasks whose inputs are known. True if it had any result."""
        if not self.remote:
            return False
        queries = ((a, self._key(a), self._sources_of(a).digests) for a in actions if a.cached)
        found = self.remote.find(queries)
        self._by_key.update((record.key, record) for record in found)
        return bool(found)

    def provide(self, products: Iterable[Digest], holders: Iterable[str] = ()) -> None:
        """Have these in the store: from the remote cache, from the outputs of the tasks that are
        their `holders`, or by running tasks again."""
        self._prefetch(wanted := set(products))
        if not self._manner.dry_run and (
            lost := {d for d in wanted if not self._store.is_whole(d)}
        ):
            from halbuild.engine import recovery

            records = (self.records.get(task) or self.state.record(task) for task in holders)
            files = {d: self._folder / p for r in records if r for p, d in r.files.items()}
            recovery.salvage(self._store, lost, files)
            again = recovery.makers(self.graph, self.products, lost)
            recovery.side_by_side(partial(self.run, again=True), again, self.pool.size)

    def run(self, action: Action, *, again: bool = False) -> None:
        """Raises CompileError if the task fails."""
        remade: set[Digest] = set()
        while True:
            key = self._key(action)
            try:
                with self._key_locks.setdefault(key, threading.Lock()):
                    if self.remote and not again:
                        self.consult([action])
                    if again or not self._restore(action, [self._by_key.get(key)]):
                        self._compute(action, key)
                    return
            except LostBlob as lost:
                if lost.digest in remade:
                    message = "the cache keeps losing what is written to it"
                    raise CompileError(message, Location(self._store.folder)) from None
                remade.add(lost.digest)
            except OSError as error:
                path = os.fsdecode(error.filename2 or error.filename or self._folder.path)
                raise CompileError(error.strerror or str(error), Location(path)) from error
            self.provide(chain(*self._inputs(action)), holders=action.needs)

    def last_products(self, task: str) -> tuple[Digest, ...] | None:
        """An up-to-date task's. In a dry run, failing that, those that it last made."""
        if task in self.products or not self._manner.dry_run:
            return self.products.get(task)
        return record.products if (record := self.state.record(task)) else None

    def load(self, product: Digest) -> bytes:
        """Raises LostBlob."""
        self._prefetch([product])
        return self._store.load(product)

    def load_all(self, products: Iterable[Digest]) -> dict[Digest, bytes]:
        """Any that the cache has lost are made again, or in a dry run left out."""
        self._prefetch(wanted := set(products))
        found = {}
        for product in wanted:
            with suppress(LostBlob):
                found[product] = self._store.load(product)
        if (lost := wanted - found.keys()) and not self._manner.dry_run:
            self.provide(lost)
            found |= {product: self._store.load(product) for product in lost}
        return found

    def footprint(self) -> Footprint | None:
        """Of the tasks that this build looked at. None if they saw one file with two contents."""
        digests: dict[str, Digest | None] = {}
        tasks: dict[str, list[str]] = defaultdict(list)
        for task, record in self.records.items():
            action = self.graph[task]
            if record.reads:
                sources = self._sources_of(action)
                if not record.reads.items() <= sources.digests(record.reads).items():
                    return None
                for path in record.reads:
                    tasks[sources.paths[path]].append(action.id)
            for path, digest in record.outputs(action).items():
                digests[self._folder / path] = digest
                tasks[self._folder / path].append(action.id)
        digests |= {path: self.files.digest(path) for path in tasks if path not in digests}
        return Footprint(digests, dict(tasks))

    def report(self, action: Action, ending: Ending, notes: Sequence[Diagnostic] = ()) -> None:
        if notes and not self._manner.dry_run:
            notes = [exhibited(note, self._store, self._folder) for note in notes]
        with self._listener_lock:
            self._listener.ended(action, ending, notes and action.located(notes))

    def note(self, text: str) -> None:
        with self._listener_lock:
            self._listener.note(text)

    def announce(self, actions: Sequence[Action]) -> None:
        with self._listener_lock:
            self._listener.scheduled(actions)

    def recipe(self, action: Action, inputs: Sequence[Sequence[Digest]]) -> bytes:
        """What a key is the digest of. The history keeps it, to say why a key has changed."""
        step, tools = action.step, self.tools.digest(action.tools)
        return Recipe(type(step).__name__, step, tools, bool(action.dump_prefix), inputs).encode()

    def objections(self, action: Action, record: Record | None, key: Digest) -> Iterator[Objection]:
        """A task is fresh if there is none. A build asks for the first, and `explain` for all."""
        if not record:
            yield Objection("absence")
            return
        if record.key != key:
            yield Objection("key")
        if not self._holds(action, record):
            now = self._sources_of(action).digests(record.reads)
            yield from (Objection("read", p) for p, d in record.reads.items() if now[p] != d)
        if record.files or record.dumps:
            yield from (Objection("output", path) for path in self.outputs.wrong(action, record))

    def _key(self, action: Action) -> Digest:
        return digest_of(self.recipe(action, self._inputs(action)))

    def _inputs(self, action: Action) -> list[tuple[Digest, ...]]:
        return [self.products[need] for need in action.needs]

    def _is_cached(self, action: Action) -> bool:
        return action.cached and self._manner.cache is not None

    def _sources_of(self, action: Action) -> "_Sources":
        spec = action.owner.spec
        return self._sources.get(spec) or self._sources.setdefault(spec, _Sources(spec, self.files))

    def _holds(self, action: Action, record: Record) -> bool:
        reads = record.reads
        return not reads or reads.items() <= self._sources_of(action).digests(reads).items()

    def _is_fresh(self, action: Action, key: Digest) -> bool:
        record = self.state.record(action.id)
        if any(self.objections(action, record, key)):
            return False
        assert record
        self._remember(action, record)
        return True

    def _restore(self, action: Action, candidates: Iterable[Record | None]) -> bool:
        for record in candidates:
            if record and self._holds(action, record):
                try:
                    self._accept(action, record)
                except (LostBlob, OSError):
                    continue  # running the task will mend the one, and report the other
                self.report(action, "cached", record.warnings)
                return True
        return False

    def _accept(self, action: Action, record: Record, span: Span | None = None) -> None:
        if not self._manner.dry_run:
            self.outputs.publish(action, record)
            self.state.set_record(action.id, action.owner, record)
            recipe = self.recipe(action, self._inputs(action))
            self.state.add_run(action.id, Run(self.began, recipe, record.products, span))
            if self.remote and action.cached:
                self.remote.offer(action, record, new=span is not None)
        self._remember(action, record)

    def _remember(self, action: Action, record: Record) -> None:
        self.records[action.id] = self._by_key[record.key] = record
        self.products[action.id] = record.products

    def _prefetch(self, products: Iterable[Digest]) -> None:
        """A result from the remote cache comes without its products, which few tasks will need."""
        if self.remote:
            self.remote.fetch(products)

    def _compute(self, action: Action, key: Digest) -> None:
        self.tools.install(action.tools)
        self._prefetch(chain(*self._inputs(action)))
        order = Order(
            key,
            self.tools.digest(action.tools),
            action.step,
            self._inputs(action),
            root=os.path.dirname(action.owner.spec),
            target=action.target,
            dumping=bool(action.dump_prefix),
            store=self._store.folder,
            file_store=self._store.folder if action.cached else self._folder.store,
            last_files={} if action.cached else self.outputs.last_files(action),
        )
        try:
            reply, span, said = self.pool.run(order, self._manner.timeout)
        except Died as death:
            raise CompileError(str(death)) from None
        with self._listener_lock:
            self._listener.worked(action, span)
        if isinstance(reply, Failure):
            for path, digest in reply.reads.items():
                self.files.was_read(os.path.join(order.root, path), digest)
            raise reply.error
        if said:
            reply = replace(reply, warnings=(*reply.warnings, Diagnostic(said, severity="warning")))
        if self._is_cached(action):
            self._store.add_record(reply)
        self._accept(action, reply, span)
        self.state.commit_soon()
        self.report(action, "ran", reply.warnings)


class _Sources:
    """What is in the files that one spec's tasks read, by their paths from its folder."""

    def __init__(self, spec: str, files: Files) -> None:
        self._root = os.path.dirname(spec)
        self._files = files
        self._digests: dict[str, Digest | None] = {}
        self.paths: dict[str, str] = {}

    def digests(self, wanted: Collection[str]) -> dict[str, Digest | None]:
        """All that are known, these among them."""
        if not all(map(self._digests.__contains__, wanted)):
            for path in wanted:
                absolute = self.paths[path] = os.path.join(self._root, path)
                self._digests[path] = self._files.digest(absolute)
        return self._digests
