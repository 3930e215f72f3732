"""The flags of the commands that print intermediates."""

import argparse
import os
import shlex
from collections.abc import Sequence

from halbuild.cli import options
from halbuild.errors import UsageError
from halbuild.model.request import Request
from halbuild.model.stage import STAGES
from halbuild.spec.find import find_specs


def add_listing_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--as",
        dest="kind",
        metavar="KIND",
        help="which of a stage's intermediates: glsl, spvasm, ll, s, ptx, layout, ...",
    )
    add("--color", choices=("auto", "always", "never"), default="auto", help="default: auto")
    options.add_common_options(parser)


def specs_and_executable(words: Sequence[str]) -> tuple[list[str], str | None]:
    """The last word is the executable even if a file has its name, unless that is a spec's."""
    files = [word for word in words[:-1] if os.path.isfile(word) or "*" in word]
    specs = [word for word in words if word.endswith((".yaml", ".yml")) or word in files]
    names = [word for word in words if word not in specs]
    if len(names) > 1:
        executable, *others = map(shlex.quote, names)
        flags = [f"--stage {word}" if word in STAGES else f"--target {word}" for word in others]
        raise UsageError(
            f"expected one executable, found {' and '.join(map(repr, names))}",
            hint=f"targets and stages go after a flag, as in `{executable} {' '.join(flags)}`",
        )
    return specs, names[0] if names else None


def request(arguments: argparse.Namespace, specs: list[str]) -> Request:
    return Request(
        find_specs(specs),
        target_backends=tuple(dict.fromkeys(arguments.target_backends)),
        link=not arguments.no_link,
        debug_level=arguments.debug_level,
    )
