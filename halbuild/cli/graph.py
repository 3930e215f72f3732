"""Print the graph of tasks, with those that are stale marked. Nothing is built.

Buckets are known once their kernels are translated. Until then they are a guess. Dump tasks are
drawn only with a flag that asks for them.
"""

import argparse

from halbuild.cli import options
from halbuild.engine.events import Console
from halbuild.insight.graphs import FORMATS, GraphView, sources_of
from halbuild.insight.survey import dry_run, selected

EXAMPLE = "halbuild graph imaging.yaml --collapse | dot -Tsvg -o graph.svg"

_MOST_TO_DRAW = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    options.add_test_options(parser)
    add = parser.add_argument_group("what to show").add_argument
    add("--format", choices=FORMATS, default="dot", help="default: dot")
    add(
        "--through",
        action="append",
        metavar="GLOB",
        help="only the tasks with such ids, what they need, and what needs them",
    )
    add("--stage", action="append", metavar="STAGE", help="only the tasks of these stages")
    add("--stale", action="store_true", help="only the tasks that are not up to date")
    add("--collapse", action="store_true", help="one node for each stage and target")
    add("--by-source", action="store_true", help="collapse, with one node for each source file")


def run(arguments: argparse.Namespace) -> int:
    request, run_options = options.resolve(arguments)
    with dry_run(request, run_options, console := Console()) as survey:
        view = GraphView(survey)
    if not (request.dump_intermediates or request.dump_intermediates_to or arguments.stage):
        view.without_dumps()
    if arguments.through:
        view.through(arguments.through)
    if arguments.stage:
        view.stages(arguments.stage)
    if arguments.stale:
        view.stale()
    if arguments.by_source:
        view.collapse(sources_of(selected(request, run_options).libraries))
    elif arguments.collapse:
        view.collapse({})
    elif len(view.nodes) > _MOST_TO_DRAW and arguments.format != "json":
        console.note(f"{len(view.nodes):,} nodes; --collapse draws fewer")
    print(*FORMATS[arguments.format](view), sep="\n")
    return 0
