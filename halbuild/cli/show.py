"""Print what one stage makes of one executable, for one target.

It builds only what that takes, through the cache, and leaves the build folder as it is.
"""

import argparse
import sys

from halbuild.cli import options
from halbuild.cli.progress import ProgressDisplay
from halbuild.errors import UsageError
from halbuild.insight import highlight
from halbuild.insight.listings import build_listings, choose, locate
from halbuild.insight.origins import LINES, FileLine, borrowed, can_borrow, origins
from halbuild.insight.sources import interleaved
from halbuild.insight.survey import selected
from halbuild.model.stage import STAGES, VARIANT_STAGES

EXAMPLE = "halbuild show imaging.yaml blur --target avx512 --stage translate --as s"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("specs", nargs="*", metavar="SPEC", help="default: halbuild.yaml, else pipelines/*.yaml")
    add("executable", metavar="EXECUTABLE")
    add("--target", metavar="TARGET", help="needed if the executable has several")
    add("--stage", choices=STAGES, default="translate", help="default: translate")
    add("--source", action="store_true", help="put each source line above the code it gave")
    options.add_listing_options(parser)


def run(arguments: argparse.Namespace) -> int:
    specs, name = options.specs_and_executable([*arguments.specs, arguments.executable])
    if name is None:
        raise UsageError("name the executable to show")
    request, run_options = options.resolve(arguments, specs)
    libraries = selected(request, run_options).libraries
    place = locate(libraries, name, arguments.target, arguments.stage)
    if arguments.source and place.stage not in VARIANT_STAGES:
        raise UsageError(f"--source takes the stages {', '.join(VARIANT_STAGES)}")
    (listings,) = build_listings([place], request, run_options, ProgressDisplay(quiet=True))
    kind = choose([listings], arguments.kind)
    text = listings.texts[kind]
    if arguments.source:
        found = origins(text, kind)
        if place.library.debug_level < LINES and can_borrow(found, kind):
            again = request._replace(debug_level=LINES)
            (lender,) = build_listings([place], again, run_options, ProgressDisplay(quiet=True))
            found = borrowed(text, found, lender.texts[kind], kind)
        if FileLine not in map(type, found):
            print(f"halbuild: no line of this {kind} has a source line", file=sys.stderr)
        assert listings.sources
        text = "\n".join(interleaved(text, found, kind, listings.sources))
    highlight.show(text, kind, arguments.color)
    return 0
