"""Write one HTML page: sizes, times and requirements, buckets, the timeline, and every stage.

It builds what it needs through the cache, and adds nothing else to the build folder. Variants that
fail are on the page with their errors, and make it exit with 1.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

from halbuild.cli import options
from halbuild.cli.progress import Reporter
from halbuild.engine.folder import BuildFolder
from halbuild.errors import UsageError, display_path
from halbuild.insight.page import write_page
from halbuild.insight.report import Gatherer
from halbuild.insight.survey import history, scratch_build
from halbuild.insight.timing import Recorder
from halbuild.plan.names import FileNames
from halbuild.plan.selection import read_libraries

EXAMPLE = "halbuild report imaging.yaml --file imaging.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    add = parser.add_argument_group("the page").add_argument
    add("--file", metavar="FILE", help="default: report.html in the build folder")
    add("--no-listings", action="store_true", help="leave out the stages' text, for a small page")


def run(arguments: argparse.Namespace) -> int:
    request, folder = options.request(arguments), BuildFolder(arguments.output)
    if request.compile_to != "package":
        raise UsageError("a report is of every stage, and takes no --compile-to")
    manner = options.manner(arguments)._replace(keep_going=True)
    libraries = read_libraries(request, FileNames())
    path = Path(arguments.file or folder / "report.html")
    reporter = Reporter(quiet=False)
    recorder = Recorder(reporter)
    with reporter, ExitStack() as stack:
        unpackaged = request._replace(compile_to="serialize")
        built = stack.enter_context(scratch_build(unpackaged, manner, recorder))
        dumped = None
        if not arguments.no_listings:
            dumping = request._replace(compile_to="translate")
            dumped = stack.enter_context(scratch_build(dumping, manner, reporter))
        gatherer = Gatherer(built, recorder, dumped, history(folder))
        write_page(path, gatherer.report(libraries), gatherer.paths, manner.jobs)
    print(f"{display_path(str(path))}: {path.stat().st_size / 1e6:.1f} MB")
    return 0 if built.result.ok else 1
