"""List the headers, sources and archives that `build` would write for C programs.

It builds nothing. A build system that must declare them beforehand passes the flags of its build.
"""

import argparse
import json
import os

from halbuild.cli import options
from halbuild.embed.catalogue import prefix_of
from halbuild.insight.survey import selected
from halbuild.plan.c_files import c_files, rendered_files
from halbuild.plan.names import package_path

EXAMPLE = "halbuild c-files imaging.yaml -o out"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    parser.add_argument("--json", action="store_true", help="print an object for each module")


def run(arguments: argparse.Namespace) -> int:
    modules, (request, run_options) = [], options.resolve(arguments)
    for library in (selection := selected(request, run_options)).libraries:
        files = [os.path.join(run_options.output, path) for path in c_files(library)]
        if files and not arguments.json:
            print(*files, sep="\n")
        modules.append(
            {
                "prefix": prefix_of(library.module),
                "specs": [*library.files, *selection.probed_files],
                "package": os.path.join(run_options.output, package_path(library.module)),
                "files": files,
                "rendered": [os.path.join(run_options.output, p) for p in rendered_files(library)],
                "options": dict(library.options),
            }
        )
    if arguments.json:
        print(json.dumps(modules))
    return 0
