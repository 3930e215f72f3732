"""Write one HTML page: sizes, times and requirements, buckets, the timeline, and every stage.

It builds what it needs through the cache, and adds nothing else to the build folder. Variants that
fail are on the page with their errors, and make it exit with 1.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

from halbuild.cli import options
from halbuild.cli.progress import ProgressDisplay
from halbuild.engine.folder import BuildFolder
from halbuild.errors import UsageError, display_path
from halbuild.insight.origins import LINES
from halbuild.insight.page_listings import PageListings
from halbuild.insight.report import ReportBuilder, write_page
from halbuild.insight.survey import WithoutDiagnostics, history, scratch_build, selected
from halbuild.tuning.outcome import saved_outcomes

EXAMPLE = "halbuild report imaging.yaml --file imaging.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    add = parser.add_argument_group("the page").add_argument
    add("--file", metavar="FILE", help="default: report.html in the build folder")
    add("--no-listings", action="store_true", help="leave out the stages' text, for a small page")
    help = "below debug level 2, do not compile a second time to find source lines"
    add("--no-lines", action="store_true", help=help)


def run(arguments: argparse.Namespace) -> int:
    request, run_options = options.resolve(arguments)
    if request.compile_to != "package":
        raise UsageError("a report is of every stage, and takes no --compile-to")
    listings, folder = not arguments.no_listings, BuildFolder(run_options.output)
    path = Path(arguments.file or folder / "report.html")
    request = request._replace(compile_to="serialize", dump_intermediates=listings)
    selection, run_options = selected(request, run_options), run_options._replace(keep_going=True)
    with ExitStack() as stack:
        with ProgressDisplay(quiet=False) as display:
            built = stack.enter_context(scratch_build(request, run_options, display))
        lender = None
        lacks_lines = any(library.debug_level < LINES for library in selection.libraries)
        if listings and lacks_lines and not arguments.no_lines:
            again = request._replace(compile_to="translate", debug_level=LINES)
            with ProgressDisplay(quiet=False) as display:
                display.say(f"again at debug level {LINES}, for source lines (--no-lines skips it)")
                lender = stack.enter_context(
                    scratch_build(again, run_options, WithoutDiagnostics(display))
                )
        texts = PageListings(built, lender) if listings else None
        report = ReportBuilder(built, history(folder), texts).report(
            selection, saved_outcomes(folder)
        )
        write_page(path, report, texts.packer.packs() if texts else [])
    print(f"{display_path(str(path))}: {path.stat().st_size / 1e6:.1f} MB")
    return 0 if built.result.ok else 1
