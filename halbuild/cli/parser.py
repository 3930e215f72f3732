"""From the words of a command line to a command and its arguments.

Each command is a module with `run`, an `EXAMPLE` and usually `add_arguments`. The module's
docstring is the command's help. Only the command that is asked for is imported.
"""

import argparse
import importlib
from functools import partial
from typing import NoReturn

import halbuild

_COMMANDS = (
    *("bench", "build", "c-files", "cache", "clean", "cmake-dir", "diff", "explain", "graph"),
    *("import", "init", "inspect", "report", "run", "schema", "show", "targets", "test"),
    *("toolchain", "tune", "watch"),
)

# Without a width, argparse would import shutil to find the terminal's, even if it prints no help.
_HELP = partial(argparse.RawDescriptionHelpFormatter, width=80)
# halbuild speaks only English. Searching the disk for argparse's translations takes 2 ms.
vars(argparse)["_"] = str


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
        prog="halbuild", description="Make for compute kernels.", formatter_class=_HELP
    )
    parser.add_argument("--version", action="version", version=f"halbuild {halbuild.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        file = "import_" if name == "import" else name.replace("-", "_")
        module = importlib.import_module(f"{__package__}.{file}")
        description = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            epilog=f"example:\n  {module.EXAMPLE}",
            formatter_class=_HELP,
            allow_abbrev=False,
        )
        if hasattr(module, "add_arguments"):
            module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser
