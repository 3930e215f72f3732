"""What a command costs, and what one rebuild costs a command that keeps running."""

import math
import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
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
    main_cpu: float = 0
    """The main process's part of `cpu`, to the clock's tick; 0 if it was not measured."""

    def then(self, other: "Cost") -> "Cost":
        peak = max(self.main_megabytes, other.main_megabytes)
        return Cost(
            self.wall + other.wall, self.cpu + other.cpu, peak, self.main_cpu + other.main_cpu
        )


class Timed:
    """A command that runs only during its turns, and is timed only then."""

    def __init__(self, command: Sequence[str], folder: Path, environment: Mapping[str, str]):
        self._start = partial(subprocess.Popen, command, cwd=folder, env=environment)
        self._command = shlex.join(command)
        self._process: subprocess.Popen[bytes] | None = None
        self._out, self._err = tempfile.TemporaryFile("w+"), tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._wall = self._peak = 0.0
        self.cost: Cost | None = None
        """Once it has ended."""
        self.output = ""

    def turn(self, seconds: float = math.inf) -> None:
        start = time.perf_counter()
        if self._process:
            _signal_tree(self._process.pid, signal.SIGCONT)
        else:
            self._process = self._start(stdout=self._out, stderr=self._err)
            self._waiter = ThreadPoolExecutor(1)
            pid = self._process.pid
            self._ending = self._waiter.submit(os.waitid, os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        # What `wait4` says of memory is for the largest of the tree, and of this process too.
        while wait([self._ending], _SAMPLE_SECONDS).not_done:
            self._peak = max(self._peak, _peak_megabytes(self._process.pid))
            if time.perf_counter() - start > seconds:
                _signal_tree(self._process.pid, signal.SIGSTOP)
                self._wall += time.perf_counter() - start
                return
        self._wall += time.perf_counter() - start
        main_cpu = _own_cpu(self._process.pid)
        _, self._process.returncode, usage = os.wait4(self._process.pid, 0)
        self.cost = Cost(self._wall, usage.ru_utime + usage.ru_stime, self._peak, main_cpu)
        with self._out, self._err:
            self._out.seek(0)
            self._err.seek(0)
            self.output = self._out.read()
            if self._process.returncode:
                raise WrongBuild(f"{self._command} failed:\n{self._err.read() or self.output}")

    def abandon(self) -> None:
        if self._process and not self.cost:
            _signal_tree(self._process.pid, signal.SIGKILL)


def in_turns(seconds: Mapping[Timed, float]) -> None:
    """Each runs for so long, while the others are stopped, until all have ended.

    A shared machine's speed drifts from minute to minute. This way all have the same minutes.
    """
    try:
        while running := [each for each in seconds if not each.cost]:
            for each in running:
                each.turn(seconds[each] if len(running) > 1 else math.inf)
    finally:
        for each in seconds:
            each.abandon()


def timed(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> tuple[Cost, str]:
    in_turns({(alone := Timed(command, folder, environment)): math.inf})
    assert alone.cost
    return alone.cost, alone.output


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


def _signal_tree(pid: int, number: int) -> None:
    """A parent is stopped before its children are listed, so that it starts no more."""
    with suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGSTOP)
        for path in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):  # the thread has ended
                for child in path.read_text().split():
                    _signal_tree(int(child), number)
        os.kill(pid, number)


def _peak_megabytes(pid: int) -> float:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) / 1024 if peak else 0


def _own_cpu(pid: int) -> float:
    """All threads count, and no children. A process can be asked until it is reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK")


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
