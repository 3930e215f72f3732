"""Build whatever is stale.

Exits with 0 on success, 1 when a task fails, and 2 for a bad spec or bad usage.
"""

import argparse
import sys

from halbuild.cli import options
from halbuild.cli.progress import ProgressDisplay
from halbuild.engine.events import Result
from halbuild.model import skipped
from halbuild.options import Request, RunOptions
from halbuild.session import Session

EXAMPLE = "halbuild build imaging.yaml --only 'blur_*' --target 'vk-*' --dump-intermediates"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_build_arguments(parser)
    options.add_test_options(parser)
    parser.set_defaults(junit=None)


def add_build_arguments(parser: argparse.ArgumentParser) -> None:
    """`halbuild test` has these too."""
    options.add_build_options(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print task ids and diagnostics, as one object")
    add("--depfile", metavar="FILE", help="list what was read, for Make or Ninja")
    add("--stamp", metavar="FILE", help="touch on success; the depfile's target")
    add("--trace", metavar="FILE", help="write a Chrome trace of the build")
    add("--stats", action="store_true", help="print the critical path, slow kernels and cache hits")
    either = parser.add_mutually_exclusive_group()
    options.add_flags(either, "dry_run")
    help = "then build again from nothing, and compare"
    either.add_argument("--verify", action="store_true", help=help)


def run(arguments: argparse.Namespace) -> int:
    display, result, ok = ProgressDisplay(quiet=arguments.json), Result(), False
    request, run_options = Request(()), RunOptions()
    try:
        request, run_options = options.resolve(arguments)
        with Session(run_options) as session:
            result = _build(arguments, session, request, display)
            if request.test and not run_options.dry_run:
                display.show_tests(result, request, run_options)
            if result.ok and not run_options.dry_run:
                _follow_up(arguments, session, request, result)
        ok = result.ok
    except Exception as error:
        if diagnostics := getattr(error, "diagnostics", None):  # such as those of a bad spec
            display.diagnostics.add("", diagnostics)
        raise
    finally:
        tests = {}
        if arguments.test:
            tests["tests"] = _report_tests(arguments, result, display, request, run_options)
        if arguments.json:
            print(_as_json(result, display, tests, ok=ok))
    return 0 if ok else 1


def _build(
    arguments: argparse.Namespace, session: Session, request: Request, display: ProgressDisplay
) -> Result:
    recorder = None
    if arguments.trace or arguments.stats:
        from halbuild.insight import timing

        recorder = timing.Recorder(display)
    with display:
        result = session.try_build(request, recorder or display)
    if session.options.dry_run:
        display.show_dry_run(result)
    else:
        display.show_summary(result, partial=request.partial)
    if request.substitutes and result.packages and not session.options.dry_run:
        display.note("the package holds edited code; the next plain build restores it")
    if recorder and arguments.trace:
        timing.write_trace(recorder, arguments.trace)
    if recorder and arguments.stats:
        print(*timing.statistics(recorder), sep="\n", file=sys.stderr if arguments.json else None)
    return result


def _follow_up(
    arguments: argparse.Namespace, session: Session, request: Request, result: Result
) -> None:
    if arguments.verify:
        with ProgressDisplay(quiet=arguments.json) as display:
            session.verify(request, display)
        display.say("verified: a build from nothing gives the same bytes")
    if not (arguments.stamp or arguments.depfile):
        return
    from pathlib import Path

    from halbuild.engine.depfile import write_depfile

    if stamp := arguments.stamp:
        Path(stamp).parent.mkdir(parents=True, exist_ok=True)
        Path(stamp).touch()
    if depfile := arguments.depfile:
        # Make and Ninja compare paths as text, so these must be spelt as their rules spell them.
        packages = [str(Path(session.options.output, Path(p).name)) for p in result.packages]
        targets = [stamp] if stamp else packages or [depfile]
        write_depfile(depfile, targets, session.inputs(request), session.folder)


def _report_tests(
    arguments: argparse.Namespace,
    result: Result,
    display: ProgressDisplay,
    request: Request,
    run_options: RunOptions,
) -> object:
    """Write any JUnit file, and return the tests as JSON."""
    from halbuild.cli import verdicts

    def command(task: str) -> str:
        return verdicts.command(task, request, run_options)

    if arguments.junit and not run_options.dry_run:
        from halbuild.cli.junit import write_junit

        write_junit(arguments.junit, result, display.diagnostics, command)
    return verdicts.as_json(result, command) if arguments.json else None


def _as_json(
    result: Result, display: ProgressDisplay, tests: dict[str, object], *, ok: bool
) -> str:
    import json

    tasks = {"ran": result.ran, "cached": result.cached, "failed": result.failed}
    notes = {
        "skipped": skipped.as_json(result.skipped),
        "diagnostics": display.diagnostics.as_json(),
    }
    return json.dumps({"ok": ok, **tasks, **notes, **tests})
