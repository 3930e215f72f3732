"""Long-lived worker processes, started as they are needed."""

import resource
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from halbuild.engine.process import WorkerProcess

if TYPE_CHECKING:
    from halbuild.engine.worker import Order, Reply
    from halbuild.model.action import Action

# A thread also waits for twins and writes outputs. With some to spare, no worker waits for one.
_THREADS_PER_WORKER = 4
_FILES_PER_WORKER = 16  # the pipes and logs of two processes, and what its threads have open
_SPARE_FILES = 16
_WORTH_A_PROCESS = 16  # orders for each worker, before any gets a process with its allocator


class Cancelled(Exception):
    """The build is stopping, so the task was not run."""


class Pool:
    """Lends each calling thread a process of its own, so that a crash spoils no other task.

    It can serve one build after another.
    """

    def __init__(self, size: int, preload: Sequence[str] = ()) -> None:
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.size = size = max(1, min(size, (open_files - _SPARE_FILES) // _FILES_PER_WORKER))
        self._preload = preload
        self._slots = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: dict[str, list[WorkerProcess]] = defaultdict(list)
        """By allocator. Only `size` processes work at a time, however many there are."""
        self._asked_for: Counter[str] = Counter()
        self._busy: set[WorkerProcess] = set()
        self._versions: dict[str, object] = {}
        self._stopping = False

    def open(self) -> None:
        """Begin a build. One worker starts now, and is ready by the time that it is needed."""
        with self._lock:
            self._stopping = False
            self._asked_for.clear()
            self._idle[""] = self._idle[""] or [WorkerProcess(self._preload)]

    def expect(self, tool: str, version: object) -> None:
        """Replace the workers if they may have loaded another version of a tool."""
        with self._lock:
            if self._versions.setdefault(tool, version) != version:
                self._versions = {tool: version}
                self._close_idle()

    def prepare(self, actions: "Sequence[Action]", note: Callable[[str], None]) -> int:
        """Get ready for these, and say how many callers it takes to keep the workers busy."""
        return self.size * _THREADS_PER_WORKER

    def run(self, order: "Order", timeout: float) -> "Reply":
        """Raises Cancelled or Died."""
        with self._slots:
            with self._lock:
                self.check()
                idle = self._idle[allocator := self._allocator_for(order)]
                while idle and not idle[-1].alive():
                    idle.pop().close()
                worker = idle.pop() if idle else WorkerProcess(self._preload, allocator)
                self._busy.add(worker)
            try:
                reply = worker.ask(order, timeout)
            except BaseException:
                with self._lock:
                    killed = worker not in self._busy
                    self._busy.discard(worker)
                worker.close()
                if killed:
                    raise Cancelled from None
                raise
            with self._lock:
                self._busy.discard(worker)
                self._idle[allocator].append(worker)
            return reply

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
                self._busy.pop().kill()  # its thread closes it
            self._close_idle()

    def _allocator_for(self, order: "Order") -> str:
        allocator: str = getattr(order.step, "allocator", lambda: "")()
        self._asked_for[allocator] += 1
        return allocator if self._asked_for[allocator] > _WORTH_A_PROCESS * self.size else ""

    def _close_idle(self) -> None:
        workers = [worker for idle in self._idle.values() for worker in idle]
        self._idle.clear()
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.close()
