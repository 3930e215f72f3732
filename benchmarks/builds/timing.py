"""What a command costs, and what one rebuild costs a command that keeps running."""

import os
import re
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

_SAMPLE_SECONDS = 0.05
_PATIENCE_SECONDS = 120
_SUMMARY = re.compile(rb"(?m)^(?!\[).*\n")


class WrongBuild(Exception):
    """A time means nothing if the build failed, or did other work than it should have."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    """Of the whole process tree."""
    main_megabytes: float
    """The main process's peak until its last 50 ms; 0 if it lived no longer."""


def timed(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> tuple[Cost, str]:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=err)
        # What `wait4` says of memory is for the largest of the tree, and of this process too.
        with ThreadPoolExecutor(1) as waiter:
            ending = waiter.submit(os.waitid, os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            while wait([ending], _SAMPLE_SECONDS).not_done:
                peak = max(peak, _peak_megabytes(process.pid))
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise WrongBuild(f"{shlex.join(command)} failed:\n{err.read() or out.read()}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak), out.read()


class Watcher:
    """A running `halbuild watch`."""

    def __init__(self, command: Sequence[str], folder: Path, environment: Mapping[str, str]):
        self._process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, bufsize=0
        )

    def after(self, edit: Callable[[], None]) -> tuple[Cost, str]:
        """From the start of an edit to the summary of the build that it causes."""
        cpu, start = _tree_cpu(self._process.pid), time.perf_counter()
        edit()
        output, stdout = b"", self._process.stdout
        assert stdout
        while not _SUMMARY.search(output):
            ready = select.select([stdout], [], [], _PATIENCE_SECONDS)[0]
            if not (ready and (more := stdout.read(1 << 16))):
                raise WrongBuild("`halbuild watch` did not finish a build")
            output += more
        wall, pid = time.perf_counter() - start, self._process.pid
        return Cost(wall, _tree_cpu(pid) - cpu, _peak_megabytes(pid)), output.decode()

    def close(self) -> None:
        with self._process:
            self._process.terminate()


def _peak_megabytes(pid: int) -> float:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) / 1024 if peak else 0


def _tree_cpu(pid: int) -> float:
    """Of a live process and its children, to the clock's tick."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:  # it has ended
            continue
        if str(pid) in (path.parent.name, fields[1]):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
