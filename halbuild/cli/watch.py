"""Build, and build again whenever a file changes, until Ctrl-C.

The graph and the compilers stay in memory between builds. Other builds can use the folder
meanwhile.
"""

import argparse
import heapq
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import NoReturn

from halbuild import api
from halbuild.cli import options
from halbuild.cli.progress import Reporter
from halbuild.engine.folder import BuildFolder
from halbuild.engine.pool import Pool
from halbuild.engine.snapshot import Snapshot, Stamps, stamp_of
from halbuild.errors import HalbuildError
from halbuild.findings import BuildFailed

EXAMPLE = "halbuild watch --only 'blur_*' --dump-intermediates"

_SHORTEST_PAUSE = 0.005
_PAUSE_PER_LOOK = 40  # so that each poll takes a fortieth of a core at most
_RECENT_FILES = 8
_RETRY_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)


def run(arguments: argparse.Namespace) -> NoReturn:
    folder, last_error = BuildFolder(arguments.output), ""
    with closing(api.new_pool(options.manner(arguments))) as pool:
        while True:
            try:
                stamps, last_error = _build(arguments, folder, pool), ""
                specs = options.request(arguments).specs
                _wait(stamps, folder, lambda: options.request(arguments).specs != specs)  # noqa: B023
            except (HalbuildError, OSError) as error:
                # Which file will mend a bad spec is not known, but trying again costs little.
                if str(error) != last_error:
                    print(last_error := str(error), file=sys.stderr, flush=True)
                time.sleep(_RETRY_SECONDS)


def _build(arguments: argparse.Namespace, folder: BuildFolder, pool: Pool) -> Stamps | None:
    """The files that the outcome depends on, or None if some changed during the build."""
    request, reporter = options.request(arguments), Reporter(quiet=False)
    try:
        with reporter:
            result = api.run(request, options.manner(arguments), folder, reporter, pool)
        standing = Snapshot(folder, request).load()
        stamps = standing.stamps if standing else None
    except BuildFailed as failure:
        result, stamps = failure.result, failure.stamps
    reporter.conclude(result, partial=request.partial)
    return stamps


def _wait(stamps: Stamps | None, folder: BuildFolder, other_specs: Callable[[], bool]) -> None:
    """Polling works on every file system. The files that were edited last are the likeliest to be
    edited next, and are looked at most often. Outputs are many, and are looked at least."""
    if stamps is None:
        time.sleep(_RETRY_SECONDS)
        return
    outputs = {p: stamp for p, stamp in stamps.items() if p.startswith(f"{folder.path}/")}
    inputs = {p: stamp for p, stamp in stamps.items() if p not in outputs}
    recent = dict(heapq.nlargest(_RECENT_FILES, inputs.items(), key=lambda item: item[1] or ()))
    polls = [
        _Poll(lambda: _changed(recent), _SHORTEST_PAUSE),
        _Poll(lambda: _changed(inputs), _SHORTEST_PAUSE),
        _Poll(lambda: _changed(outputs) or other_specs(), 1, due=time.monotonic() + 1),
    ]
    while not any(poll.finds_change() for poll in polls):
        time.sleep(_SHORTEST_PAUSE)


@dataclass
class _Poll:
    look: Callable[[], bool]
    shortest_pause: float
    due: float = 0

    def finds_change(self) -> bool:
        if time.monotonic() < self.due:
            return False
        started = time.thread_time()
        found = self.look()
        pause = _PAUSE_PER_LOOK * (time.thread_time() - started)
        self.due = time.monotonic() + max(self.shortest_pause, pause)
        return found


def _changed(stamps: Stamps) -> bool:
    return any(stamp_of(path) != stamp for path, stamp in stamps.items())
