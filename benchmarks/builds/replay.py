"""A simulation of a cold build on more cores than this machine has.

It builds a spec once, and records how long each task took. Then it builds again from nothing, with
workers that sleep for each task's recorded time and give its recorded result. The command's own
process is the real one, from its start to its exit, and the outputs are really written.

example:
  python -m benchmarks.builds.replay library.yaml --workers 16 32 64
"""

import argparse
import filecmp
import importlib
import mmap
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.builds.results import duration
from benchmarks.builds.timing import WrongBuild, timed
from halbuild import session
from halbuild.engine import worker
from halbuild.engine.folder import BuildFolder
from halbuild.engine.keys import Span
from halbuild.engine.state import State
from halbuild.model.action import Digest, Record

# The command, with a connection to a sleeping worker wherever it would start a process.
_COMMAND = """
import socket, sys
from halbuild import cli
from halbuild.host import processes

class Sleeper:
    returncode = None
    def __init__(self, *_):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(sys.argv[1])
            self.stdin, self.stdout = connection.makefile("wb"), connection.makefile("rb")
        self.pid = self
    def __enter__(self): return self
    def __exit__(self, *_): self.stdin.close(), self.stdout.close()
    def poll(self): return None
    def wait(self, *_): return 0

processes.start, processes.kill_group = Sleeper, lambda process: None
sys.exit(cli.main(sys.argv[2:]))
"""


class Recording:
    """A real cold build."""

    def __init__(self, spec: str, home: Path) -> None:
        self.home = home
        timed([sys.executable, "-m", "halbuild", *_flags(spec, home)], Path(), os.environ)
        with closing(State(BuildFolder(home / "build"), read_only=True)) as state:
            spans = {task: run.span for task, run in state.runs().items() if run.span}
            records = state.records(spans)
        self.results = {records[t].key: (records[t], span.seconds) for t, span in spans.items()}
        self.seconds = sum(span.seconds for span in spans.values())
        """The work of all the tasks."""
        self.start_seconds = min(_worker_start() for _ in range(3))

    def has_outputs(self, home: Path) -> bool:
        ours = [p for p in (self.home / "build").rglob("*.*") if ".halbuild" not in p.parts]
        return all(filecmp.cmp(p, home / p.relative_to(self.home), shallow=False) for p in ours)


def _flags(spec: str, home: Path) -> list[str]:
    return ["build", spec, "--json", "-o", str(home / "build"), "--cache", str(home / "cache")]


def _worker_start() -> float:
    """How long a real worker takes to load its code and its compiler, which no task's time has."""
    names = (name.partition(":") for name in (worker.__name__, *session.PRELOAD))
    lines = (f"import {module}; {call and f'{module}.{call}()'}" for module, _, call in names)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True)
    return time.perf_counter() - start


def _sleep_instead(results: dict[Digest, tuple[Record, float]]) -> None:
    """As in a real build, a key takes its time only once, whichever worker meets it first."""
    numbers = {key: number for number, key in enumerate(results)}
    done, really_run = mmap.mmap(-1, len(results)), worker.WorkRequest._reuse_or_run

    def reuse_or_sleep(request, item, key, inputs) -> worker.Reply:
        if not item.cached:  # The package is not in the cache, so it has to be made.
            return really_run(request, item, key, inputs)
        record, seconds = results[key]
        if done[numbers[key]]:
            return worker.Reply(record)
        start = time.time()
        time.sleep(seconds)
        done[numbers[key]] = True
        return worker.Reply(record, Span(f"sleeper:{os.getpid()}", start, time.time()))

    worker.WorkRequest._reuse_or_run = reuse_or_sleep


def _serve(listener: socket.socket, recording: Recording) -> None:
    """Each connection gets a worker. It is forked, since 64 could not start at once on 2 cores."""
    _sleep_instead(recording.results)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for name in session.PRELOAD:
        importlib.import_module(name.partition(":")[0])
    while True:
        with listener.accept()[0] as connection, tempfile.TemporaryFile() as log:
            if not os.fork():
                os.setsid()
                for source, number in (connection, 0), (connection, 1), (log, 2):
                    os.dup2(source.fileno(), number)
                time.sleep(recording.start_seconds)
                with suppress(OSError):
                    worker.main(())
                os._exit(0)


def replay(spec: str, recording: Recording, workers: int, home: Path) -> float:
    """The wall time. The cache has the recorded blobs, but no entry that leads to one."""

    shutil.copytree(recording.home / "cache/blobs", home / "cache/blobs", copy_function=os.link)
    os.sync()
    with socket.create_server(str(home / "socket"), family=socket.AF_UNIX) as listener:
        server = multiprocessing.get_context("fork").Process(
            target=_serve, args=(listener, recording)
        )
        server.start()
        try:
            time.sleep(0.5)  # The server imports the workers' code.
            command = sys.executable, "-c", _COMMAND, str(home / "socket"), *_flags(spec, home)
            cost, _ = timed([*command, "-j", str(workers)], Path(), os.environ)
        finally:
            server.kill()
    if not recording.has_outputs(home):
        raise WrongBuild("the replay gave other outputs than the recorded build")
    return cost.wall


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.builds.replay",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("spec")
    parser.add_argument("--workers", nargs="+", type=int, default=[16, 32, 64])
    parser.add_argument("--repeat", type=int, default=3, help="for a median (default: 3)")
    arguments = parser.parse_args(words)
    with tempfile.TemporaryDirectory(prefix="halbuild-benchmark-") as scratch:
        recording = Recording(arguments.spec, Path(scratch, "recorded"))
        print(f"{len(recording.results):,} tasks took {duration(recording.seconds)} in all.\n")
        print("| Workers | Ideal | Simulated | Share of the ideal |\n|--:|--:|--:|--:|")
        for workers in arguments.workers:
            homes = (Path(scratch, f"{workers}-{n}") for n in range(arguments.repeat))
            walls = sorted(replay(arguments.spec, recording, workers, home) for home in homes)
            wall, ideal = walls[len(walls) // 2], recording.seconds / workers
            print(f"| {workers} | {ideal:.2f} s | {wall:.2f} s | {ideal / wall:.0%} |", flush=True)


if __name__ == "__main__":
    main()
