"""The flags of every command that builds."""

import argparse
import os

from halbuild import api
from halbuild.model.request import Manner, Request
from halbuild.model.stage import STAGES
from halbuild.spec.find import find_specs

CACHE_HELP = "default: $HALBUILD_CACHE, else ~/.cache/halbuild/cache"


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", default="build", metavar="DIR", help="the build folder (default: build)"
    )


def add_build_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("specs", nargs="*", metavar="SPEC", help="default: halbuild.yaml, else pipelines/*.yaml")

    add = parser.add_argument_group("what to build").add_argument
    add("--only", action="append", default=[], metavar="GLOB", help="only these executables")
    add("--target", action="append", default=[], metavar="GLOB", help="only these targets")
    add(
        "--compile-to",
        choices=STAGES,
        default="package",
        metavar="STAGE",
        help=f"stop after this stage, and dump its intermediates: {', '.join(STAGES)}",
    )
    add("--dump-intermediates", action="store_true", help="write every stage's output as text")
    add(
        "--substitute",
        action="append",
        default=[],
        type=_substitute,
        metavar="EXECUTABLE/TARGET=FILE",
        help="use an edited dump in place of its stage's output, for this build only",
    )
    add_common_options(parser)


def add_common_options(parser: argparse.ArgumentParser) -> None:
    """Those that remain for a command that chooses for itself what to build."""
    add = parser.add_argument
    add_folder(parser)
    add("-j", "--jobs", type=positive, metavar="N", help="workers (default: one for each core)")
    add("-k", "--keep-going", action="store_true", help="build all that can be, despite failures")
    add("--timeout", type=positive, metavar="SECONDS", help="for one task (default: 600)")

    add = parser.add_argument_group("how to compile").add_argument
    add(
        "--target-backends",
        action="extend",
        default=[],
        type=lambda text: text.replace(",", " ").split(),
        metavar="A,B",
        help="backends to build for, if the spec has no `targets`",
    )
    add("--no-link", action="store_true", help="leave every executable on its own")
    add(
        "--debug-level",
        type=int,
        choices=range(4),
        metavar="N",
        help="0: strip all; 1: as glslc does (default); 2: names and lines; 3: the source too",
    )

    cache = parser.add_argument_group("cache")
    add = cache.add_mutually_exclusive_group().add_argument
    add("--cache", metavar="DIR", help=CACHE_HELP)
    add("--no-cache", action="store_true", help="neither read nor write any cache")
    add_cache_size(cache)
    add = cache.add_argument
    add("--remote-cache", metavar="URL", help="a team's (default: $HALBUILD_REMOTE_CACHE)")
    add("--remote-read-only", action="store_true", help="upload nothing to it")
    add("--remote-timeout", type=positive, metavar="SECONDS", help="in all (default: 10)")

    add = parser.add_argument_group("cluster").add_argument
    add("--executor", choices=("local", "dask"), help="where to compile (default: local)")
    add("--scheduler", metavar="ADDRESS", help="Dask's (default: a cluster on this machine)")


def add_cache_size(parser: "argparse._ActionsContainer") -> None:
    text = "the local cache's limit (default: $HALBUILD_CACHE_SIZE, else 5G)"
    parser.add_argument("--cache-size", metavar="SIZE", help=text)


def request(arguments: argparse.Namespace) -> Request:
    return Request(
        find_specs(arguments.specs),
        tuple(arguments.only),
        tuple(arguments.target),
        tuple(dict.fromkeys(arguments.target_backends)),
        arguments.compile_to,
        not arguments.no_link,
        arguments.debug_level,
        arguments.dump_intermediates,
        tuple(arguments.substitute),
    )


def manner(arguments: argparse.Namespace) -> Manner:
    cache = arguments.cache or not arguments.no_cache
    alone = api.manner_of(arguments.jobs, cache, arguments.keep_going, arguments.timeout)
    remote = arguments.remote_cache, arguments.remote_read_only, arguments.remote_timeout
    cluster = arguments.executor, arguments.scheduler
    return api.for_team(alone, arguments.cache_size, *remote, *cluster)


def _substitute(text: str) -> tuple[str, str]:
    """An executable's name may have a `=`, and so may a file's."""
    executable, slash, rest = text.partition("/")
    target, _, path = rest.partition("=")
    if not (executable and target and path):
        raise argparse.ArgumentTypeError(f"expected EXECUTABLE/TARGET=FILE, found '{text}'")
    return executable + slash + target, os.path.abspath(path)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a number above 0, found '{text}'")
    return int(text)
