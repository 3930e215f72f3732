"""Build whatever is stale.

Exits with 0 on success, 1 when a task fails, and 2 for a bad spec or bad usage.
"""

import argparse
import sys

from halbuild import api
from halbuild.cli import options
from halbuild.cli.progress import Reporter
from halbuild.engine.folder import BuildFolder
from halbuild.model.request import Result

EXAMPLE = "halbuild build imaging.yaml --only 'blur_*' --target 'vk-*' --dump-intermediates"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    parser.add_argument("--json", action="store_true", help="print only task ids, as one object")
    parser.add_argument("--depfile", metavar="FILE", help="list what was read, for Make or Ninja")
    parser.add_argument("--stamp", metavar="FILE", help="touch on success; the depfile's target")
    parser.add_argument("--trace", metavar="FILE", help="write a Chrome trace of the build")
    parser.add_argument(
        "--stats", action="store_true", help="print the critical path, slow kernels and cache hits"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("-n", "--dry-run", action="store_true", help="list the tasks that may have to run")
    add("--verify", action="store_true", help="then build again from nothing, and compare")


def run(arguments: argparse.Namespace) -> int:
    result, ok = Result(), False
    try:
        result = _build(arguments)
        if result.ok and arguments.verify:
            _verify(arguments)
        if result.ok and (arguments.stamp or arguments.depfile) and not arguments.dry_run:
            _tell_outer_build(arguments, result)
        ok = result.ok
    finally:
        if arguments.json:
            import json

            tasks = {"ran": result.ran, "cached": result.cached, "failed": result.failed}
            print(json.dumps({"ok": ok, **tasks}))
    return 0 if ok else 1


def _build(arguments: argparse.Namespace) -> Result:
    request, reporter = options.request(arguments), Reporter(quiet=arguments.json)
    manner = options.manner(arguments)._replace(dry_run=arguments.dry_run)
    recorder = None
    if arguments.trace or arguments.stats:
        from halbuild.insight import timing

        recorder = timing.Recorder(reporter)
    try:
        with reporter:
            result = api.run(request, manner, BuildFolder(arguments.output), recorder or reporter)
    except Exception as error:
        from halbuild.findings import BuildFailed

        if not isinstance(error, BuildFailed):
            raise
        result = error.result
    if arguments.dry_run:
        reporter.foresee(result)
    else:
        reporter.conclude(result, partial=request.partial)
    if request.substitutes and result.packages and not arguments.dry_run:
        reporter.note("the package holds edited code; the next plain build restores it")
    if recorder and arguments.trace:
        timing.write_trace(recorder, arguments.trace)
    if recorder and arguments.stats:
        print(*timing.statistics(recorder), sep="\n", file=sys.stderr if arguments.json else None)
    return result


def _tell_outer_build(arguments: argparse.Namespace, result: Result) -> None:
    from pathlib import Path

    from halbuild.engine.depfile import write_depfile

    if stamp := arguments.stamp:
        Path(stamp).parent.mkdir(parents=True, exist_ok=True)
        Path(stamp).touch()
    if depfile := arguments.depfile:
        # Make and Ninja know a file by how their own rules spell it.
        folder = Path(arguments.output)
        packages = [str(folder / Path(path).name) for path in result.packages]
        targets = [stamp] if stamp else packages or [depfile]
        write_depfile(depfile, targets, options.request(arguments), BuildFolder(folder))


def _verify(arguments: argparse.Namespace) -> None:
    reporter = Reporter(quiet=arguments.json)
    with reporter:
        folder = BuildFolder(arguments.output)
        api.verify(options.request(arguments), options.manner(arguments), folder, reporter)
    reporter.say("verified: a build from nothing gives the same bytes")
