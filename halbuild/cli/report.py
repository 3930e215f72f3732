"""Write one HTML page: sizes, times and requirements, buckets, the timeline, and every stage.

It builds what it needs through the cache, and adds nothing else to the build folder. Variants that
fail are on the page with their errors, and make it exit with 1.
"""

import argparse
from pathlib import Path

from halbuild.cli import options
from halbuild.cli.progress import ProgressDisplay
from halbuild.engine.folder import BuildFolder
from halbuild.errors import UsageError, display_path
from halbuild.insight.report import ReportBuilder, write_page
from halbuild.insight.survey import history, scratch_build
from halbuild.insight.timing import Recorder
from halbuild.plan.selection import select

EXAMPLE = "halbuild report imaging.yaml --file imaging.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    add = parser.add_argument_group("the page").add_argument
    add("--file", metavar="FILE", help="default: report.html in the build folder")
    add("--no-listings", action="store_true", help="leave out the stages' text, for a small page")


def run(arguments: argparse.Namespace) -> int:
    request, run_options = options.resolve(arguments)
    if request.compile_to != "package":
        raise UsageError("a report is of every stage, and takes no --compile-to")
    libraries, folder = select(request).libraries, BuildFolder(run_options.output)
    path = Path(arguments.file or folder / "report.html")
    recorder = Recorder(display := ProgressDisplay(quiet=False))
    listings = not arguments.no_listings
    request = request._replace(compile_to="serialize", dump_intermediates=listings)
    with display, scratch_build(request, run_options._replace(keep_going=True), recorder) as built:
        builder = ReportBuilder(built, recorder, history(folder), listings=listings)
        write_page(path, builder.report(libraries), builder.paths, run_options.workers)
    print(f"{display_path(str(path))}: {path.stat().st_size / 1e6:.1f} MB")
    return 0 if built.result.ok else 1
