"""Long-lived worker processes, started as they are needed."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace

from halbuild.engine.worker import Reply, Request
from halbuild.errors import CompileError, Diagnostic
from halbuild.model.action import Record

_BOOTSTRAP = """
import sys
sys.path = sys.argv[2:]
from halbuild.engine.worker import main
main(int(sys.argv[1]))
"""
# The compilers allocate and free megabytes for each kernel, which glibc would hand back each time.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(1 << 28), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}


class Cancelled(Exception):
    """The build is stopping, so the task was not run."""


class _Worker:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        theirs, self._lifeline = os.pipe()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOTSTRAP, str(theirs), *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                pass_fds=[theirs],
                env=os.environ | _MALLOC,
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        finally:
            os.close(theirs)

    def run(self, request: Request) -> Reply:
        """Raises CompileError if the process dies."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            requests.write(pickle.dumps(request))
            requests.flush()
            reply: Reply = pickle.load(replies)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.kill()
            status = self._process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise CompileError(f"the compiler crashed ({cause})\n{self._said()}".strip()) from None
        if (said := self._said()) and isinstance(reply, Record):
            return replace(reply, warnings=(*reply.warnings, Diagnostic(said, severity="warning")))
        return reply

    def _said(self) -> str:
        """What the process has printed since the last call."""
        if not self._log.tell():
            return ""
        self._log.seek(0)
        said = self._log.read()
        self._log.seek(self._log.truncate(0))
        return said.decode(errors="replace").strip()

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._log, self._process:
            os.close(self._lifeline)


class Pool:
    """Lends each calling thread a process of its own, so that a crash spoils no other task."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._slots = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._stopping = False

    def run(self, request: Request) -> Reply:
        with self._slots:
            with self._lock:
                self.check()
                worker = self._idle.pop() if self._idle else _Worker()
                self._busy.add(worker)
            try:
                reply = worker.run(request)
            except BaseException:
                worker.close()
                raise
            finally:
                with self._lock:
                    self._busy.discard(worker)
            with self._lock:
                self._idle.append(worker)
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
            for worker in self._busy:
                worker.kill()  # its thread closes it
            while self._idle:
                self._idle.pop().close()
