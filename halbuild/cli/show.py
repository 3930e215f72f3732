"""Print what one stage makes of one executable, for one target.

It builds only what that takes, through the cache, and leaves the build folder as it is.
"""

import argparse

from halbuild.cli import options
from halbuild.cli.progress import ProgressDisplay
from halbuild.errors import UsageError
from halbuild.insight import highlight
from halbuild.insight.listings import build_listings, choose, locate
from halbuild.model.stage import STAGES
from halbuild.plan.selection import select

EXAMPLE = "halbuild show imaging.yaml blur --target avx512 --stage translate --as s"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("specs", nargs="*", metavar="SPEC", help="default: halbuild.yaml, else pipelines/*.yaml")
    add("executable", metavar="EXECUTABLE")
    add("--target", metavar="TARGET", help="needed if the executable has several")
    add("--stage", choices=STAGES, default="translate", help="default: translate")
    options.add_listing_options(parser)


def run(arguments: argparse.Namespace) -> int:
    specs, name = options.specs_and_executable([*arguments.specs, arguments.executable])
    if name is None:
        raise UsageError("name the executable to show")
    request, run_options = options.resolve(arguments, specs)
    libraries = select(request).libraries
    place = locate(libraries, name, arguments.target, arguments.stage)
    listings = build_listings([place], request, run_options, ProgressDisplay(quiet=True))
    kind = choose(listings, arguments.kind)
    highlight.show(listings[0].texts[kind], kind, arguments.color)
    return 0
