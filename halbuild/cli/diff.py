"""Compare an executable's intermediates: for two targets, at two stages, or across the last build.

Values that were only renumbered count as equal. With --previous and no executable, it lists the
variants that the last build changed. The build folder is left as it is.
"""

import argparse
import sys
from collections.abc import Sequence

from halbuild.cli import options
from halbuild.cli.progress import ProgressDisplay
from halbuild.errors import UsageError
from halbuild.insight import highlight
from halbuild.insight.compare import unified
from halbuild.insight.listings import build_listings, choose, locate
from halbuild.insight.previous import Change, LastBuild
from halbuild.insight.survey import selected
from halbuild.model.stage import STAGES, VARIANT_STAGES

EXAMPLE = """halbuild diff imaging.yaml blur --target avx512 --target baseline
  halbuild diff imaging.yaml blur --target vk-mobile --stage configure --stage translate
  halbuild diff imaging.yaml blur --target vk-mobile --previous"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="[SPEC] EXECUTABLE")
    add("--target", action="append", metavar="TARGET", help="once, or twice to compare them")
    add("--stage", action="append", choices=STAGES, help="likewise (default: translate)")
    add("--previous", action="store_true", help="the last build against the one before")
    add("--exact", action="store_true", help="count renumbered values as differences")
    add("-U", "--context", type=_line_count, default=3, metavar="N", help="lines (default: 3)")
    options.add_listing_options(parser)


def run(arguments: argparse.Namespace) -> int:
    specs, name = options.specs_and_executable(arguments.words)
    targets, stages = arguments.target or [None], arguments.stage or ["translate"]
    sides = max(len(targets), len(stages))
    if sides != (1 if arguments.previous else 2):
        raise UsageError("give --target twice, or --stage twice, or else --previous")
    if arguments.previous and stages[0] not in VARIANT_STAGES:
        raise UsageError(f"--previous takes the stages {', '.join(VARIANT_STAGES)}")
    request, run_options = options.resolve(arguments, specs)
    if name is None:
        if not arguments.previous:
            raise UsageError("name the executable to compare")
        chosen = selected(
            request._replace(targets=tuple(arguments.target or ())), run_options
        ).libraries
        _print_changes(LastBuild(run_options).changes(chosen, stages[0]))
        return 0

    libraries = selected(request, run_options).libraries
    places = [locate(libraries, name, targets[end], stages[end]) for end in (0, -1)]
    if arguments.previous:
        listings = LastBuild(run_options).listings(places[0])
    else:
        listings = build_listings(places, request, run_options, ProgressDisplay(quiet=True))
    kind = choose(listings, arguments.kind)
    texts, titles = [each.texts[kind] for each in listings], [each.title for each in listings]
    lines = list(unified(texts, titles, kind, context=arguments.context, exact=arguments.exact))
    if lines:
        highlight.show("\n".join(lines) + "\n", "diff", arguments.color)
    else:
        but = "" if texts[0] == texts[1] else ", but for the numbering"
        print(f"halbuild: no difference in the {kind}{but}", file=sys.stderr)
    return 0


def _line_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of lines, found '{text}'")
    return int(text)


def _print_changes(changes: Sequence[Change]) -> None:
    width = max((len(change.variant) for change in changes), default=0)
    for change in changes:
        growth = "new" if change.before is None else f"{change.after - change.before:+,}"
        print(f"{change.variant:<{width}}  {change.after:>9,} bytes  {growth}")
    if not changes:
        print("halbuild: the last build changed no variant", file=sys.stderr)
