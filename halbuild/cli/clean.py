"""Remove what halbuild wrote in a build folder, and nothing else.

The cache is kept, so the next build is quick.
"""

import argparse

from halbuild.cli import options
from halbuild.engine.events import Console
from halbuild.engine.folder import BuildFolder
from halbuild.engine.outputs import clean
from halbuild.errors import counted, display_path
from halbuild.model.action import Owner
from halbuild.options import find_specs, run_options

EXAMPLE = "halbuild clean -o build -n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("specs", nargs="*", metavar="SPEC", help="only the outputs of these (default: all)")
    options.add_flags(parser, "output")
    add("-n", "--dry-run", action="store_true", help="list the files instead")


def run(arguments: argparse.Namespace) -> int:
    folder = BuildFolder(run_options(vars(arguments)).output)
    # The state knows each file's spec, so even a spec that no longer parses can be cleaned.
    owners = [Owner("", spec) for spec in find_specs(arguments.specs)] if arguments.specs else None
    removed = clean(folder, owners, Console().note, dry_run=arguments.dry_run)
    if arguments.dry_run:
        for path in removed:
            print(display_path(path))
    else:
        print(f"removed {counted(len(removed), 'file')}")
    return 0
