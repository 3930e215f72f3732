"""Write a spec from the shader compilers' commands in an existing build.

FILE is a build log, a script or a compile_commands.json. It may run glslc, glslangValidator,
dxc, slangc and spirv-opt. Lines that make no shader are passed over.
"""

import argparse
import os
import sys
from pathlib import Path

from halbuild.errors import Location, UsageError, counted

EXAMPLE = "halbuild import commands.txt -o halbuild.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="the commands; - is standard input")
    add("-o", "--output", metavar="SPEC", help="the file to write (default: standard output)")
    add("-f", "--force", action="store_true", help="replace SPEC if it exists")
    add("-C", "--directory", metavar="DIR", help="the folder in which the commands ran")
    help = "leave out the commands that a spec cannot express"
    add("-k", "--keep-going", action="store_true", help=help)
    help = "drop a compiler flag that a spec has no equivalent of, as in --ignore=-flimit"
    add("--ignore", metavar="FLAG", action="append", default=[], help=help)
    help = "have the spec run dxc and slangc, even where halbuild can compile the source itself"
    add("--keep-compilers", action="store_true", help=help)


def run(arguments: argparse.Namespace) -> int:
    from halbuild.importer.convert import import_commands

    piped, output = arguments.file == "-", arguments.output
    try:
        data = sys.stdin.buffer.read() if piped else Path(arguments.file).read_bytes()
    except OSError as error:
        message = f"cannot read the commands: {error.strerror}"
        raise UsageError(message, Location(arguments.file)) from None
    imported = import_commands(
        data,
        "<stdin>" if piped else arguments.file,
        spec_folder=os.path.dirname(output or "") or ".",
        ran_in=arguments.directory,
        ignored_flags=arguments.ignore,
        keep_going=arguments.keep_going,
        keep_compilers=arguments.keep_compilers,
    )
    for warning in imported.warnings:
        print(warning, file=sys.stderr)
    if output:
        _write(Path(output), imported.spec, arguments.force)
        executables = counted(len(imported.compilations), "executable")
        print(f"wrote {output}: {executables}", file=sys.stderr)
    else:
        sys.stdout.buffer.write(imported.spec.encode())
    return 0


def _write(path: Path, spec: str, replace: bool) -> None:
    if path.exists() and not replace:
        raise UsageError("the file exists", Location(str(path)), hint="--force replaces it")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(spec, "utf-8")
    except OSError as error:
        raise UsageError(f"cannot write the spec: {error.strerror}", Location(str(path))) from None
