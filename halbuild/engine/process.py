"""The parent's end of one worker process. It is light, so that a worker can be started at once."""

import os
import pickle
import select
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from halbuild.host.memory import memory_file

if TYPE_CHECKING:
    from halbuild.engine.worker import Order, Reply

_BOOTSTRAP = """
import sys
lifeline, preload, *sys.path = sys.argv[1:]
from halbuild.engine.worker import main
main(int(lifeline), preload.split())
"""
# The compilers allocate and free megabytes for each kernel, in small pieces. By default glibc would
# hand that back each time, and keep the pieces in bins that scatter the next kernel over the heap.
_MALLOC = {"trim_threshold": 1 << 28, "mmap_threshold": 1 << 25, "mxfast": 0, "hugetlb": 1}
_TUNING = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{k}={v}" for k, v in _MALLOC.items())}
_LONGEST_POLL = 2**31 - 1  # milliseconds


class Died(Exception):
    """The worker crashed, or hung and was killed."""


class WorkerProcess:
    def __init__(self, preload: Sequence[str], allocator: str = "") -> None:
        """`preload` has a `module` to import, or a `module:function` to call, for each thing that
        is best done while the parent is still planning. An `allocator` replaces glibc's."""
        tuning = {"LD_PRELOAD": allocator} if allocator else _TUNING
        with ExitStack() as own, ExitStack() as lent:
            self._log = own.enter_context(memory_file())
            theirs, ours = os.pipe()
            lent.callback(os.close, theirs)
            own.callback(os.close, ours)
            arguments = [str(theirs), " ".join(preload), *sys.path]
            self._process = own.enter_context(
                subprocess.Popen(
                    [sys.executable, "-u", "-c", _BOOTSTRAP, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._log,
                    pass_fds=[theirs],
                    env=tuning | os.environ,
                    start_new_session=True,  # Ctrl-C is for the parent to handle
                )
            )
            self._resources = own.pop_all()

    def ask(self, order: "Order", timeout: float) -> "Reply":
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        waiting = select.poll()
        waiting.register(replies, select.POLLIN)
        try:
            requests.write(pickle.dumps(order))
            requests.flush()
            if waiting.poll(min(1000 * timeout, _LONGEST_POLL)):
                reply: Reply = pickle.load(replies)
                return reply._replace(said=self._said())
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # it closes the pipe a moment before it has a status
            self.kill()
            status = self._process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise Died(f"the compiler crashed ({cause})\n{self._said()}".strip()) from None
        raise Died(f"the compiler was stopped after {timeout:g} s (--timeout sets the limit)")

    def alive(self) -> bool:
        return self._process.poll() is None

    def _said(self) -> str:
        """What the process has printed since the last call."""
        if not self._log.tell():
            return ""
        self._log.seek(0)
        said = self._log.readall()
        self._log.seek(self._log.truncate(0))
        return said.decode(errors="replace").strip()

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError):
            self._resources.close()
        self._process.wait()
