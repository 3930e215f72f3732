"""Build whatever is stale.

Exits with 0 on success, 1 when a task fails, and 2 for a bad spec or bad usage.
"""

import argparse

from halbuild import api
from halbuild.cli.progress import Reporter
from halbuild.model.request import Result
from halbuild.model.stage import STAGES

EXAMPLE = "halbuild build imaging.yaml --only 'blur_*' --target 'vk-*' --dump-intermediates"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("specs", nargs="*", metavar="SPEC", help="default: halbuild.yaml, else pipelines/*.yaml")
    add("-o", "--output", default="build", metavar="DIR", help="the build folder (default: build)")
    add("-j", "--jobs", type=_positive, metavar="N", help="workers (default: one for each core)")
    add("-k", "--keep-going", action="store_true", help="build all that can be, despite failures")
    add("-n", "--dry-run", action="store_true", help="list the tasks that may have to run")
    add("--json", action="store_true", help="print only the task ids: ran, cached, failed")

    add = parser.add_argument_group("what to build").add_argument
    add("--only", action="append", default=[], metavar="GLOB", help="only these executables")
    add("--target", action="append", default=[], metavar="GLOB", help="only these targets")
    add(
        "--target-backends",
        action="extend",
        default=[],
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B",
        help="backends to build for, if the spec has no `targets`",
    )
    add(
        "--compile-to",
        choices=STAGES,
        default="package",
        metavar="STAGE",
        help=f"stop after this stage, and dump its intermediates: {', '.join(STAGES)}",
    )
    add("--no-link", action="store_true", help="leave every executable on its own")
    add(
        "--debug-level",
        type=int,
        choices=range(4),
        metavar="N",
        help="0: strip all; 1: as glslc does (default); 2: names and lines; 3: the source too",
    )
    add("--dump-intermediates", action="store_true", help="write every stage's output as text")

    add = parser.add_argument_group("cache").add_mutually_exclusive_group().add_argument
    add("--cache", metavar="DIR", help="default: $HALBUILD_CACHE, else ~/.cache/halbuild/cache")
    add("--no-cache", action="store_true", help="neither read nor write the cache")


def run(arguments: argparse.Namespace) -> int:
    reporter = Reporter(quiet=arguments.json)
    result, ok = Result(), False
    try:
        with reporter:
            result, ok = _build(arguments, reporter), True
    except Exception as error:
        from halbuild.findings import BuildFailed

        if not isinstance(error, BuildFailed):
            raise
        result = error.result
    finally:
        if arguments.json:
            import json

            tasks = {"ran": result.ran, "cached": result.cached, "failed": result.failed}
            print(json.dumps({"ok": ok, **tasks}))
    if arguments.dry_run:
        reporter.foresee(result)
    else:
        reporter.conclude(result, partial=bool(arguments.only or arguments.target))
    return 0 if ok else 1


def _build(arguments: argparse.Namespace, reporter: Reporter) -> Result:
    return api.build(
        arguments.specs,
        output=arguments.output,
        jobs=arguments.jobs,
        keep_going=arguments.keep_going,
        dry_run=arguments.dry_run,
        only=arguments.only,
        targets=arguments.target,
        target_backends=arguments.target_backends,
        compile_to=arguments.compile_to,
        link=not arguments.no_link,
        debug_level=arguments.debug_level,
        dump_intermediates=arguments.dump_intermediates,
        cache=arguments.cache or not arguments.no_cache,
        listener=reporter,
    )


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a number above 0, found '{text}'")
    return int(text)
