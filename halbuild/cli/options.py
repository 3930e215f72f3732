"""Flags for the options in `halbuild.options`, and the options that parsed flags give."""

import argparse
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

from halbuild import options
from halbuild.model.stage import STAGES
from halbuild.options import Request, RunOptions

_COMMON = options.RUN, options.COMPILE, options.CACHE, options.CLUSTER


def add_build_options(parser: argparse.ArgumentParser) -> None:
    help = "default: halbuild.yaml, else pipelines/*.yaml"
    parser.add_argument("specs", nargs="*", metavar="SPEC", help=help)
    _add_groups(parser, (options.WHAT, *_COMMON))


def add_test_options(parser: argparse.ArgumentParser, *, always: bool = False) -> None:
    """A command that `always` runs the tests has no --test."""
    names = [name for name, _, option in options.declared() if option.group == options.TESTS]
    if always:
        names.remove("test")
        parser.set_defaults(test=True)
    add_flags(parser.add_argument_group(options.TESTS), *names)


def add_listing_options(parser: argparse.ArgumentParser) -> None:
    """Add the flags of a command that prints intermediates, and chooses what to build."""
    add = parser.add_argument
    help = "which of a stage's intermediates: glsl, spvasm, ll, s, ptx, layout, ..."
    add("--as", dest="kind", metavar="KIND", help=help)
    add("--color", choices=("auto", "always", "never"), default="auto", help="default: auto")
    _add_groups(parser, _COMMON)


def add_flags(parser: "argparse._ActionsContainer", *names: str, off: bool = True) -> None:
    for name, default, option in options.declared():
        if name not in names:
            continue
        long = f"--{name.replace('_', '-')}"
        flags = [option.flag] if option.flag.startswith("--") else [option.flag, long]
        keys: dict[str, Any] = {"action": "store_true"}
        if default is not False:
            keys = {
                "type": flag_type(option.parse, default),
                "metavar": option.metavar or None,
                "choices": option.choices or None,
                "action": "extend" if default == () else None,
            }
        both = off and option.off and option.help
        add = (parser.add_mutually_exclusive_group() if both else parser).add_argument
        if option.help:
            add(*filter(None, flags), dest=name, default=None, help=option.help, **keys)
        if off and option.off:
            add(f"--no-{long[2:]}", dest=name, default=None, action="store_false", help=option.off)


def resolve(
    arguments: argparse.Namespace, specs: Sequence[str] | None = None
) -> tuple[Request, RunOptions]:
    return options.resolve(arguments.specs if specs is None else specs, vars(arguments))


def specs_and_executable(words: Sequence[str]) -> tuple[list[str], str | None]:
    """The last word is the executable, even if a file has that name, unless it ends in .yaml."""
    import shlex

    from halbuild.errors import UsageError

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


def _add_groups(parser: argparse.ArgumentParser, groups: Collection[str]) -> None:
    for group in groups:
        names = [name for name, _, option in options.declared() if option.group == group]
        add_flags(parser.add_argument_group(group), *names)


def flag_type(parse: Callable[[str], Any], default: object = None) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            value = parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return [value] if default == () and not isinstance(value, list) else value

    return read
