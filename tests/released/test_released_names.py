"""Commands, flags, keys and Python names stay, and each new one is listed.

`public.txt` has them all. Lines may be added to it, and never removed.
"""

import argparse
import inspect
from pathlib import Path

import halbuild
from halbuild import plugin, runtime, testing
from halbuild.backends.base import find_backend
from halbuild.cli.parser import parser_for
from halbuild.registry import BACKENDS
from halbuild.spec import schema, tuned_file
from halbuild.spec.decode import Keyed, keys_of

LISTED = set((Path(__file__).parent / "public.txt").read_text().splitlines())


def commands_and_flags():
    (commands,) = (a for a in parser_for("")._actions if isinstance(a, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        yield f"halbuild {name}"
        flags = (flag for action in command._actions for flag in action.option_strings)
        yield from (f"halbuild {name} {flag}" for flag in flags if flag not in ("-h", "--help"))


def keys():
    for name, kind in (vars(schema) | vars(tuned_file)).items():
        if inspect.isclass(kind) and issubclass(kind, Keyed):
            yield from (f"key {name}.{key}" for key in keys_of(kind))
    for name in BACKENDS.names():
        yield from (f"key {name}.{key}" for key in keys_of(find_backend(name).Options))


def python_names():
    for module in halbuild, plugin, runtime, testing:
        yield from (f"{module.__name__}:{name}" for name in module.__all__)
    described = [getattr(m, name) for m in (halbuild, runtime, testing) for name in m.__all__]
    for each in *described, plugin.Backend:
        members = vars(each) if inspect.isclass(each) else {each.__name__: each}
        for name, member in members.items():
            if name[0] != "_" and inspect.isfunction(member):
                yield from with_parameters(member)
            elif name[0] != "_" and isinstance(member, property):
                yield member.fget.__qualname__


def with_parameters(function):
    yield function.__qualname__
    parameters = (p for p in inspect.signature(function).parameters.values() if p.name != "self")
    for position, parameter in enumerate(parameters):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        yield f"{function.__qualname__}({place}: {parameter.name})"


def public_names():
    return {*commands_and_flags(), *keys(), *python_names()}


def test_no_public_name_has_gone():
    assert LISTED - public_names() == set()


def test_every_public_name_is_listed():
    assert public_names() - LISTED == set()
