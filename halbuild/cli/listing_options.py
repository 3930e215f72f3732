"""The flags of the commands that print intermediates."""

import argparse

from halbuild import api
from halbuild.cli import options
from halbuild.model.request import Request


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


def request(arguments: argparse.Namespace, specs: list[str]) -> Request:
    return Request(
        api.find_specs(specs),
        target_backends=tuple(dict.fromkeys(arguments.target_backends)),
        link=not arguments.no_link,
        debug_level=arguments.debug_level,
    )
