"""Build whatever is stale.

Exits with 0 on success, 1 when a task fails, and 2 for a bad spec or bad usage.
"""

import argparse
import sys

from halbuild import api
from halbuild.cli import options, receipt
from halbuild.cli.progress import Reporter, last_line
from halbuild.engine.folder import BuildFolder
from halbuild.model.request import Request, Result

EXAMPLE = "halbuild build imaging.yaml --only 'blur_*' --target 'vk-*' --dump-intermediates"

_MORE_THAN_A_LINE = ("depfile", "stamp", "stats", "substitute", "trace", "verify")
"""The flags that have an effect even when there is nothing to build, and so get no receipt."""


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
        result = _build(arguments, request := options.request(arguments))
        if result.ok and not arguments.dry_run:
            _follow_up(arguments, request, result)
        ok = result.ok
    finally:
        if arguments.json:
            print(_as_json(result, ok=ok))
    return 0 if ok else 1


def _build(arguments: argparse.Namespace, request: Request) -> Result:
    reporter = Reporter(quiet=arguments.json)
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


def _follow_up(arguments: argparse.Namespace, request: Request, result: Result) -> None:
    if arguments.verify:
        _verify(arguments, request)
    if arguments.stamp or arguments.depfile:
        _tell_outer_build(arguments, request, result)
    if not any(getattr(arguments, flag) for flag in _MORE_THAN_A_LINE):
        packages, folder = result.packages, BuildFolder(arguments.output)
        line = last_line(packages, partial=request.partial)
        answer = _as_json(Result(), ok=True) if arguments.json else line
        receipt.leave(arguments.command_line, folder, arguments.specs, request, packages, answer)


def _as_json(result: Result, *, ok: bool) -> str:
    import json

    tasks = {"ran": result.ran, "cached": result.cached, "failed": result.failed}
    return json.dumps({"ok": ok, **tasks})


def _tell_outer_build(arguments: argparse.Namespace, request: Request, result: Result) -> None:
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
        write_depfile(depfile, targets, request, BuildFolder(folder))


def _verify(arguments: argparse.Namespace, request: Request) -> None:
    reporter = Reporter(quiet=arguments.json)
    with reporter:
        folder = BuildFolder(arguments.output)
        api.verify(request, options.manner(arguments), folder, reporter)
    reporter.say("verified: a build from nothing gives the same bytes")
