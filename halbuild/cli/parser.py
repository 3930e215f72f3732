"""From the words of a command line to a command and its arguments.

Each command is a module with `add_arguments`, `run` and an `EXAMPLE`, and its docstring is its
help. Only the one that is asked for is imported.
"""

import argparse
import importlib
from typing import NoReturn

import halbuild

_COMMANDS = {
    "bench": "bench",
    "build": "build",
    "c-files": "c_files",
    "cache": "cache",
    "clean": "clean",
    "cmake-dir": "cmake_dir",
    "diff": "diff",
    "explain": "explain",
    "graph": "graph",
    "import": "import_",
    "init": "init",
    "inspect": "inspect",
    "report": "report",
    "run": "run",
    "schema": "schema",
    "show": "show",
    "targets": "targets",
    "toolchain": "toolchain",
    "watch": "watch",
}


class _Help(argparse.RawDescriptionHelpFormatter):
    """To find the terminal's width, argparse would import shutil even when it prints no help."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=80)


class _CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """After a misspelt flag, the message repeats its value, which may hold a password."""
        from halbuild.errors import redacted

        super().error(redacted(message))


def parse(words: list[str]) -> argparse.Namespace:
    asked = words[0] if words else ""
    arguments, left = (parser := parser_for(asked)).parse_known_args(words)
    if left and asked in _COMMANDS:  # as in `build a.yaml -k b.yaml`, or after a misspelt flag
        command: argparse.ArgumentParser = arguments.parser
        return command.parse_intermixed_args(words[1:])
    return parser.parse_args(words) if left else arguments


def parser_for(asked: str) -> argparse.ArgumentParser:
    parser = _CommandParser(
        prog="halbuild", description="Make for compute kernels.", formatter_class=_Help
    )
    parser.add_argument("--version", action="version", version=f"halbuild {halbuild.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        module = importlib.import_module(f"{__package__}.{_COMMANDS[name]}")
        description = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            epilog=f"example:\n  {module.EXAMPLE}",
            formatter_class=_Help,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser
