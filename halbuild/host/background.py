"""Processes that may outlive the one that starts them."""

import subprocess
import sys
from collections.abc import Sequence
from typing import IO

from halbuild.host.fork import fork_lock

# Where there is `fork`, the first process ends at once, so that the caller leaves no zombie.
_DETACH = """
import os, sys
code, *sys.path = sys.argv[1:]
if hasattr(os, "fork"):
    if os.fork():
        os._exit(0)
    os.nice(19)
exec(code)
"""


def run_detached(code: str) -> None:
    """Run Python code in a process of its own, at the lowest priority, and do not wait for it."""
    command, null = [sys.executable, "-S", "-c", _DETACH, code, *sys.path], subprocess.DEVNULL
    if sys.platform == "win32":
        flags = subprocess.DETACHED_PROCESS | subprocess.IDLE_PRIORITY_CLASS
        subprocess.Popen(command, stdin=null, stdout=null, stderr=null, creationflags=flags)
    else:
        with fork_lock:  # A fork would keep the pipe on which `subprocess` learns of the start.
            subprocess.run(command, stdin=null, stdout=null, stderr=null, start_new_session=True)


def run_holding(
    lock: IO[bytes], command: Sequence[str], input: str
) -> subprocess.CompletedProcess[str]:
    """Run a command that keeps the lock even if this process is killed, except on Windows."""
    inherited = [] if sys.platform == "win32" else [lock.fileno()]
    return subprocess.run(command, input=input, capture_output=True, text=True, pass_fds=inherited)
