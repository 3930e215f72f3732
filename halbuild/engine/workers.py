"""The pool of long-lived worker processes. It imports little, so a worker can start at once."""

from __future__ import annotations

import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from halbuild.engine.events import Cancelled
from halbuild.host import processes
from halbuild.host.files import closed_in_forks
from halbuild.host.fork import fork_lock
from halbuild.host.memory import memory_file

if TYPE_CHECKING:
    from halbuild.engine.worker import Message, Reply, WorkRequest, WriteRequest
    from halbuild.errors import CompileError
    from halbuild.model.action import Action
    from halbuild.model.tool import Tool

_BOOTSTRAP = """
import gc, sys
gc.disable()
preload, *sys.path = sys.argv[1:]
from halbuild.engine.worker import main
main(preload.split())
"""
_FILES_PER_WORKER = 8
_SPARE_FILES = 16
_WORTH_A_PROCESS = 48  # With this many tasks for each worker, another allocator repays a restart.
_WATCH_SECONDS = 0.25


class WorkerDied(Exception):
    """The worker crashed, or hung and was killed."""

    may_be_inherited = False
    """Whether an earlier task may have done the harm."""

    def error(self, step: object) -> CompileError:
        """What to tell the user, with any way out that the running step knows of."""
        from halbuild.errors import CompileError

        return CompileError(str(self), hint=getattr(step, "crash_hint", ""))


class WorkerPool:
    """Lends each calling thread a process of its own, so that a crash spoils no other task.

    A pool can serve one build after another. A kernel can overwrite any of its process's memory,
    so a process that has run one never compiles again.
    """

    def __init__(self, size: int, preload: Sequence[str] = ()) -> None:
        most = (processes.open_file_limit() - _SPARE_FILES) // _FILES_PER_WORKER
        self.size = max(1, min(size, most))
        self._preload = preload
        self._allocator = ""
        self._slots = threading.Semaphore(self.size)
        self._lock = threading.Lock()
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._versions: dict[Tool, object] = {}
        self._has_worked = False
        self._watchdog: threading.Thread | None = None
        self._stopping = False

    def open(self, *, warm: bool = True) -> None:
        """Begin a build. If `warm`, one worker starts now, to be ready when it is needed."""
        with self._lock:
            self._stopping = False
            if warm and all(each.runs_kernels for each in self._idle):
                self._idle.append(self._new_process())

    def expect(self, versions: Mapping[Tool, object]) -> None:
        """Replace the workers that may have loaded other versions of these tools."""
        with self._lock:
            is_old = self._has_worked or self._versions  # A worker loads tools before any work.
            if is_old and any(self._versions.get(tool) != v for tool, v in versions.items()):
                self._close_idle()
            self._versions.update(versions)

    def prepare(self, actions: Sequence[Action], note: Callable[[str], None]) -> int:
        """Get ready for these tasks, and say how many of them can run at once."""
        if not self._allocator and len(actions) > _WORTH_A_PROCESS * self.size:
            steps: list[Any] = [each.step for each in actions if hasattr(each.step, "allocator")]
            asked = {step.backend: step for step in steps}.values()  # A backend has one answer.
            with self._lock:
                self._allocator = next(filter(None, (step.allocator() for step in asked)), "")
                if self._allocator:
                    self._close_idle()
        return self.size

    def run(
        self, requests: Sequence[WorkRequest | WriteRequest], timeout: float
    ) -> Generator[tuple[int, Reply], None, None]:
        """One worker's replies, each after the index of its request. It may leave some requests
        unanswered. `timeout` is for each task. Raises Cancelled, or WorkerDied unless the requests
        run kernels: then a crash or a hang is the failure of the request that was running."""
        if requests[0].runs_kernels:
            yield from self._run_kernels(requests, timeout)
            return
        with self._lent(runs_kernels=False) as worker:
            replies, more = worker.exchange(_message(requests), timeout)
            while more:
                yield from replies
                replies, more = worker.exchange(b"", timeout)
        yield from replies

    def check(self) -> None:
        if self._stopping:
            raise Cancelled

    def stop(self) -> None:
        """Let running tasks finish, and start no other."""
        self._stopping = True

    def close(self) -> None:
        """End every process now."""
        with self._lock:
            self._stopping = True
            while self._busy:
                self._busy.pop().kill()  # Its thread closes it.
            self._close_idle()

    def _run_kernels(
        self, requests: Sequence[Any], timeout: float, *, new: bool = False
    ) -> Iterator[tuple[int, Reply]]:
        """The worker answers each request before it begins the next, so the first that is
        unanswered was running. A crash counts only if it happens in a new process too."""
        running = 0
        try:
            with self._lent(runs_kernels=True, new=new) as worker:
                replies, more = worker.exchange(_message(requests), timeout)
                while more:
                    yield from replies
                    running += len(replies)
                    self.check()
                    replies, more = worker.exchange(b"", timeout)
                if any(reply.spoils_worker for _, reply in replies):
                    worker.close()
        except WorkerDied as death:
            from halbuild.engine.worker import Failure, Reply

            if death.may_be_inherited:
                again = self._run_kernels([requests[running]], timeout, new=True)
                replies = [(running, reply) for _, reply in again]
            else:
                error = death.error(requests[running].items[0].step)
                replies = [(running, Reply(Failure(error, {})))]
        yield from replies

    @contextmanager
    def _lent(self, *, runs_kernels: bool, new: bool = False) -> Iterator[_Process]:
        with self._slots:
            worker = self._borrow(runs_kernels, new)
            try:
                yield worker
            except BaseException as error:
                with self._lock:
                    killed = worker not in self._busy
                    self._busy.discard(worker)
                worker.close()
                if killed and isinstance(error, WorkerDied):
                    raise Cancelled from None
                raise
            with self._lock:
                self._busy.discard(worker)
                self._idle.append(worker)

    def _take_idle(self, runs_kernels: bool) -> _Process | None:
        """The one that worked last. For kernels, one that has run some is better still."""
        fitting = [each for each in self._idle if runs_kernels or not each.runs_kernels]
        for worker in sorted(fitting, key=lambda each: each.runs_kernels)[::-1]:
            self._idle.remove(worker)
            if worker.alive():
                return worker
            worker.close()
        return None

    def _borrow(self, runs_kernels: bool, new: bool) -> _Process:
        with self._lock:
            self.check()
            worker = (None if new else self._take_idle(runs_kernels)) or self._new_process()
            worker.runs_kernels = runs_kernels
            self._busy.add(worker)
            self._has_worked = True
            if not self._watchdog:
                with processes.starting_workers():
                    (watchdog := threading.Thread(target=self._watch, daemon=True)).start()
                self._watchdog = watchdog
        return worker

    def _new_process(self) -> _Process:
        return _Process(self._preload, self._allocator)

    def _watch(self) -> None:
        """Kill the workers that are late, for as long as any is busy."""
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                for worker in self._busy:
                    worker.kill_if_late()
                if not self._busy:
                    self._watchdog = None
                    return

    def _close_idle(self) -> None:
        workers, self._idle = self._idle, []
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.close()


def _message(requests: Sequence[WorkRequest | WriteRequest]) -> bytes:
    """The worker's reading thread gets plain bytes, and so imports nothing."""
    return pickle.dumps(pickle.dumps(requests))


class _Process:
    """The parent's end of one worker."""

    def __init__(self, preload: Sequence[str], allocator: str) -> None:
        command = [sys.executable, "-u", "-c", _BOOTSTRAP, " ".join(preload), *sys.path]
        # A fork that kept the worker's ends of the pipes would hide its start and its death.
        with fork_lock, processes.starting_workers(), ExitStack() as stack:
            self._log = stack.enter_context(memory_file())
            self._process = stack.enter_context(processes.start(command, self._log, allocator))
            assert self._process.stdin
            stack.enter_context(closed_in_forks(self._process.stdin.fileno()))
            self._resources = stack.pop_all()
        self._deadline = float("inf")
        self._late = False
        self._has_worked = False
        self.runs_kernels = False

    def exchange(self, message: bytes, timeout: float) -> Message:
        """Send a message, which may be empty, and wait for the next one from the worker."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        self._deadline = time.monotonic() + timeout
        try:
            requests.write(message)
            requests.flush()
            answer: Message = pickle.load(replies)
            self._has_worked = True
            return answer
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            death = WorkerDied(self._cause_of_death(timeout))
            death.may_be_inherited = self._has_worked and not self._late
            raise death from None
        finally:
            self._deadline = float("inf")

    def alive(self) -> bool:
        return self._process.poll() is None

    def kill_if_late(self) -> None:
        if time.monotonic() > self._deadline:
            self._late = True
            self.kill()

    def kill(self) -> None:
        if self._process.returncode is None:
            processes.kill_group(self._process.pid)

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError):
            self._resources.close()
        self._process.wait()

    def _cause_of_death(self, timeout: float) -> str:
        what = "the test" if self.runs_kernels else "the compiler"
        if self._late:
            return f"{what} was stopped after {timeout:g} s (--timeout sets the limit)"
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # A process closes its pipes a moment before it has a status.
        self.kill()
        cause = processes.describe_exit(self._process.wait())
        self._log.seek(0)
        printed = self._log.readall().decode(errors="replace").strip()
        return f"{what} crashed ({cause})\n{printed}".strip()
