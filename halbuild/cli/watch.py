"""Build, and build again whenever a file changes, until Ctrl-C.

The compilers stay in memory between builds. Other builds can use the folder
meanwhile.
"""

import argparse
import heapq
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from halbuild.cli import options
from halbuild.cli.progress import ProgressDisplay
from halbuild.engine.folder import BuildFolder
from halbuild.engine.stamps import Stamps, changed
from halbuild.errors import HalbuildError
from halbuild.options import run_options
from halbuild.session import Session

EXAMPLE = "halbuild watch --only 'blur_*' --dump-intermediates"

_SHORTEST_PAUSE = 0.005
_PAUSE_PER_LOOK = 40  # Each poll then takes at most a fortieth of a core.
_RECENT_FILES = 8
_RETRY_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    options.add_test_options(parser)


def run(arguments: argparse.Namespace) -> NoReturn:
    last_error = ""
    with Session(run_options(vars(arguments))) as session:
        while True:
            try:
                _build_and_wait(arguments, session)
                last_error = ""
            except (HalbuildError, OSError) as error:
                # An edit to any file might fix a bad spec, and trying again costs little.
                if str(error) != last_error:
                    print(last_error := str(error), file=sys.stderr, flush=True)
                time.sleep(_RETRY_SECONDS)


def _build_and_wait(arguments: argparse.Namespace, session: Session) -> None:
    request, _ = options.resolve(arguments)
    with ProgressDisplay(quiet=False) as display:
        result = session.try_build(request, display)
    display.show_summary(result, partial=request.partial)
    if request.test:
        display.show_tests(result, request, session.options)
    _wait(session.stamps, session.folder, lambda: options.resolve(arguments)[0] != request)


def _wait(stamps: Stamps, folder: BuildFolder, other_specs: Callable[[], bool]) -> None:
    """Polling works on every file system. The files that were edited last are the likeliest to be
    edited next, and are looked at most often. Outputs are many, and are looked at least."""
    outputs = {p: stamp for p, stamp in stamps.items() if p.startswith(f"{folder.path}/")}
    inputs = {p: stamp for p, stamp in stamps.items() if p not in outputs}
    recent = dict(heapq.nlargest(_RECENT_FILES, inputs.items(), key=lambda item: item[1] or ()))
    polls = [
        _Poll(lambda: any(changed(recent)), _SHORTEST_PAUSE),
        _Poll(lambda: any(changed(inputs)), _SHORTEST_PAUSE),
        _Poll(lambda: any(changed(outputs)) or other_specs(), 1, due=time.monotonic() + 1),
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
