"""Launches on the CPU, which a thread of their own runs in order."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue

from halbuild.host.fork import PerProcess
from halbuild.host.thread_pool import STACK_BYTES
from halbuild.runtime.commands import Argument, Recording
from halbuild.runtime.in_flight import MOST_IN_FLIGHT


class _Job:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work: Callable[[], None] | None = work
        """It is dropped when it is over, and the arguments with it."""
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    def wait(self) -> None:
        while self.work:  # A signal handler's own wait may have taken the lock.
            self.unfinished.acquire(timeout=0.05)


class LaunchQueue:
    """Callers hold the device's lock. The thread never takes it, so they can wait for it.

    An executor of `concurrent.futures` would not do. Its locks deadlock a signal handler that
    waits, and importing it while another thread forks breaks that fork.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._latest: deque[_Job] = deque(maxlen=MOST_IN_FLIGHT)
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._serve, name="halbuild", daemon=True)

    def start(self, work: Callable[[], None]) -> None:
        if not self._thread.ident:
            # Kernels run on its stack. The default is only 2 MB under `ulimit -s unlimited`.
            before = threading.stack_size(STACK_BYTES)
            try:
                self._thread.start()
            finally:
                threading.stack_size(before)
        if len(self._latest) == MOST_IN_FLIGHT:
            self._latest[0].wait()
        job = _Job(work)
        try:
            self._jobs.put(job)
        finally:  # Ctrl-C may come as `put` returns, and the next wait must still cover the job.
            self._latest.append(job)

    def _serve(self) -> None:
        while job := self._jobs.get():
            try:
                # After a failure, a launch would read what the failed one left undone.
                if job.work and not self._failure:
                    job.work()
            except Exception as failure:
                self._failure = failure
            job.work = None
            job.unfinished.release()

    def wait(self) -> None:
        if self._latest:
            self._latest[-1].wait()
        if failure := self._failure:
            self._failure = None
            raise failure


class QueuedRecording(Recording):
    def __init__(self, inner: Recording, queue: PerProcess[LaunchQueue]) -> None:
        self._inner, self._queue = inner, queue

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        self._queue.get().wait()
        self._inner.run(arguments, constants)

    def start(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        self._queue.get().start(partial(self._inner.run, arguments, constants))
