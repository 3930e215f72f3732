"""The `halbuild` command.

Each command is a module with `add_arguments`, `run` and an `EXAMPLE`, and its docstring is its
help. Only the one that is asked for is imported.
"""

import argparse
import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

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


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parse(words)
    gc.set_threshold(200_000)  # a plan is many small objects, and next to no garbage
    atexit.register(gc.freeze)  # or Python would search them for it on its way out
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("halbuild: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `halbuild inspect | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"halbuild: error: {error}", file=sys.stderr)
        return 1
    except Exception as error:
        from halbuild.errors import HalbuildError

        if not isinstance(error, HalbuildError):
            raise
        print(error, file=sys.stderr)
        return error.exit_status


def _parse(words: list[str]) -> argparse.Namespace:
    asked = words[0] if words else ""
    arguments, left = (parser := _parser(asked)).parse_known_args(words)
    if left and asked in _COMMANDS:  # as in `build a.yaml -k b.yaml`, or after a misspelt flag
        command: argparse.ArgumentParser = arguments.parser
        return command.parse_intermixed_args(words[1:])
    return parser.parse_args(words) if left else arguments


def _parser(asked: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="halbuild", description="Make for compute kernels.", formatter_class=_Help
    )
    parser.add_argument("--version", action="version", version=f"halbuild {halbuild.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        module = importlib.import_module(f"{__name__}.{_COMMANDS[name]}")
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
