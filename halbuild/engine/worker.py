"""A worker process. It answers requests, one at a time, for as long as its parent lives.

Compilers run inside it as libraries, so their set-up is paid once and a crash costs one task.
"""

import gc
import importlib
import os
import pickle
import queue
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, ClassVar, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from halbuild.cache.store import LostBlob, Store, write_whole
from halbuild.engine.job import Places, StepJob
from halbuild.engine.keys import KeyInputs, Span
from halbuild.errors import CompileError, Diagnostic, HalbuildError, WorkerSpoilt
from halbuild.host import machine, processes
from halbuild.host.files import Stamp, lock_byte, stamp_of
from halbuild.host.start_up import seconds_starting_up
from halbuild.model.action import Digest, Record, Step
from halbuild.model.views import Reads, observe

_LOG = 2  # The parent gives each worker a file as its standard error.
_HOLD_SECONDS = 0.5


class Failure(Struct, frozen=True):
    error: HalbuildError | LostBlob
    reads: Reads


class Busy(Struct, frozen=True):
    """Another worker is running a task with the same key."""

    key: Digest


class Reply(NamedTuple):
    outcome: Record | Failure | Busy | list[Stamp | None]
    span: Span | None = None
    """None if nothing ran."""

    @property
    def spoils_worker(self) -> bool:
        return isinstance(self.outcome, Failure) and isinstance(self.outcome.error, WorkerSpoilt)


Message = tuple[list[tuple[int, Reply]], bool]
"""Replies, each after the index of its request, and whether another message follows."""


class WorkItem(Struct, frozen=True):
    step: Step
    tools: Digest
    dumping: bool
    cached: bool
    last_key: Digest
    """The key of the task's last record, if it has one."""

    def key(self, inputs: Sequence[Sequence[Digest]]) -> Digest:
        return KeyInputs.of(self.step, self.tools, self.dumping, inputs).key()


class WorkRequest(Struct, frozen=True):
    """A chain of tasks, such as a variant's three stages. Each has the one before as its input.

    The worker finds each key, reuses a result from the store or runs the step, and replies for each
    task. It stops at a failure, and before a task whose key has not changed.
    """

    items: Sequence[WorkItem]
    inputs: Sequence[Sequence[Digest]]
    """Those of the first task."""
    target: str
    places: Places
    locks: str
    """The file in which the workers of one build lock the keys that they are running."""
    reuse: bool = True
    build: float = 0.0
    """When the build began."""

    @property
    def runs_kernels(self) -> bool:
        return getattr(self.items[0].step, "runs_kernels", False)

    def within(self, folder: str) -> "WorkRequest":
        """The same request, but all that it writes goes into this folder."""
        places = Places(self.places.root, folder, folder, {})
        return replace(self, places=places, locks=os.path.join(folder, "locks"))

    def replies(self) -> Iterator[Reply]:
        inputs = self.inputs
        key = self.items[0].key(inputs)
        with open(self.locks, "ab", buffering=0) as locks:
            for item, following in zip(self.items, [*self.items[1:], None], strict=True):
                if not lock_byte(locks.fileno(), offset := int(key[:12], 16)):
                    yield Reply(Busy(key))
                    return
                reply = self._reuse_or_run(item, key, inputs)
                lock_byte(locks.fileno(), offset, release=True)
                yield reply
                if not (following and isinstance(reply.outcome, Record)):
                    return
                if (key := following.key(inputs := [reply.outcome.products])) == following.last_key:
                    return

    def _reuse_or_run(
        self, item: WorkItem, key: Digest, inputs: Sequence[Sequence[Digest]]
    ) -> Reply:
        store, start = Store(self.places.store), time.time() - seconds_starting_up()

        def span() -> Span:
            name = f"{machine.name()}:{os.getpid()}"
            return Span(name, start + seconds_starting_up(), time.time())

        job = StepJob(self.places, key, item.tools, inputs, self.target, item.dumping)
        try:
            for record in store.records(key) if item.cached and self.reuse else ():
                if self._holds(record) and all(map(store.has, record.blobs())):
                    return Reply(record)
            outcome = job.run(item.step)
            if printed := _printed():
                warning = Diagnostic(printed, severity="warning")
                outcome = replace(outcome, warnings=(*outcome.warnings, warning))
            outcome = replace(outcome, timing=(ran := span()).timing(self.build))
            if item.cached:
                store.add_record(outcome)
        except Exception as error:
            _printed()
            return Reply(Failure(_reportable(error), job.reads), span())
        return Reply(outcome, ran)

    def _holds(self, record: Record) -> bool:
        reads = record.reads.items()
        return all(observe(os.path.join(self.places.root, name)) == d for name, d in reads)


class WriteRequest(Struct, frozen=True):
    """Copies blobs to their places as outputs. The reply has the stamp of each file."""

    files: dict[str, Digest]
    """By absolute path."""
    store: str
    scratch: str
    """The folder for unfinished files, on their own file system. If empty, they lie beside."""
    runs_kernels: ClassVar = False

    def replies(self) -> Iterator[Reply]:
        try:
            yield Reply([self._write(path, digest) for path, digest in self.files.items()])
        except (LostBlob, OSError) as error:
            yield Reply(Failure(_reportable(error), {}))

    def _write(self, path: str, digest: Digest) -> Stamp | None:
        write_whole(path, Store(self.store).chunks(digest), self.scratch or os.path.dirname(path))
        return stamp_of(path)


def _reportable(error: Exception) -> HalbuildError | LostBlob:
    if isinstance(error, HalbuildError | LostBlob):
        return error
    if isinstance(error, OSError):
        return CompileError.of_system(error)
    return CompileError(f"internal error\n{traceback.format_exc().rstrip()}")


def _printed() -> str:
    """What this process has printed since the last call."""
    if not (size := os.lseek(_LOG, 0, os.SEEK_CUR)):
        return ""
    os.lseek(_LOG, 0, os.SEEK_SET)
    text = os.read(_LOG, size)
    os.ftruncate(_LOG, os.lseek(_LOG, 0, os.SEEK_SET))
    return text.decode(errors="replace").strip()


def _answer(requests: Sequence[WorkRequest | WriteRequest]) -> Iterator[Message]:
    """A failure ends the work, since the build may be about to stop.

    Waking the parent costs it more than recording a task does. So replies to several requests go
    in few messages. Those to a single request go at once, and so show which task a crash was in.
    """
    held: list[tuple[int, Reply]] = []
    due = time.monotonic() + _HOLD_SECONDS
    for index, reply in ((i, reply) for i, each in enumerate(requests) for reply in each.replies()):
        held.append((index, reply))
        if isinstance(reply.outcome, Failure):
            break
        if len(requests) == 1 or time.monotonic() > due:
            yield held, True
            held, due = [], time.monotonic() + _HOLD_SECONDS
    yield held, False


def _answer_tests(requests: Sequence[WorkRequest]) -> Iterator[Message]:
    """Each request has one reply, which goes at once, so that the parent knows which test crashed.
    A failure ends the work only if it has left the process unfit."""
    for index, request in enumerate(requests):
        (reply,) = request.replies()
        more = index + 1 < len(requests) and not reply.spoils_worker
        yield [(index, reply)], more
        if not more:
            return


def _receive(pipe: IO[bytes], requests: "queue.SimpleQueue[bytes]") -> None:
    """When the parent goes, even a busy worker must end, along with any linker that it started."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(pipe))
    processes.kill_group(os.getpid())


def main(preload: Sequence[str]) -> None:
    """`preload` has each `module` to import, or `module:function` to call, before any work."""
    pipe, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(_LOG, 1)  # What a tool prints must not reach the pipe.
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=[pipe, requests], daemon=True).start()
    for module, _, function in (name.partition(":") for name in preload):
        loaded = importlib.import_module(module)
        if function and requests.empty():
            with suppress(HalbuildError):  # The task that needs the tool will report this.
                getattr(loaded, function)()
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    with suppress(BrokenPipeError):
        while True:
            batch = pickle.loads(requests.get())
            for message in _answer_tests(batch) if batch[0].runs_kernels else _answer(batch):
                pickle.dump(message, replies)
                replies.flush()
