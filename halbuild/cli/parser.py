"""From the words of a command line to a command and its arguments.

Each command is a module with `run`, an `EXAMPLE` and usually `add_arguments`. The module's
docstring is the command's help. Only the command that is asked for is imported.
"""

import argparse
import importlib
from functools import partial
from types import ModuleType
from typing import NoReturn

import halbuild

_GROUPS = {
    "Start a project": ("init", "import", "schema"),
    "Build": ("build", "watch", "clean"),
    "Test and run": ("test", "tune", "run", "bench"),
    "Look inside": ("explain", "show", "diff", "graph", "report", "inspect"),
    "Use from C": ("cmake-dir", "c-files"),
    "Manage this machine": ("targets", "toolchain", "cache"),
}
_COMMANDS = [name for names in _GROUPS.values() for name in names]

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
        prog="halbuild",
        description="Make for compute kernels.",
        epilog=None if asked in _COMMANDS else _overview(),
        formatter_class=_HELP,
    )
    parser.add_argument("--version", action="version", version=f"halbuild {halbuild.__version__}")
    commands = parser.add_subparsers(
        metavar="COMMAND", required=True, help="one of those below; each has its own --help"
    )
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        module = _module(name)
        command = commands.add_parser(
            name,
            description=module.__doc__,
            epilog=f"example:\n  {module.EXAMPLE}",
            formatter_class=_HELP,
            allow_abbrev=False,
        )
        if hasattr(module, "add_arguments"):
            module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser


def _module(command: str) -> ModuleType:
    file = "import_" if command == "import" else command.replace("-", "_")
    return importlib.import_module(f"{__package__}.{file}")


def _overview() -> str:
    """Lists the commands under their jobs, which argparse cannot do."""
    import textwrap

    lines = []
    for job, commands in _GROUPS.items():
        lines += ["", f"{job}:"]
        for name in commands:
            summary = (_module(name).__doc__ or "").partition("\n")[0]
            head = f"  {name:<12}"
            lines += textwrap.wrap(
                summary, 80, initial_indent=head, subsequent_indent=" " * len(head)
            )
    return "\n".join(lines[1:])
