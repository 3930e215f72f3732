"""The key `generate`, with its placeholders filled in."""

import os
from collections.abc import Iterator, Mapping, Sequence

from halbuild.errors import SpecError
from halbuild.model.generator import DEPFILE, OUTPUT, Generator
from halbuild.model.source import Source
from halbuild.spec.names import Paths
from halbuild.spec.nodes import Text
from halbuild.spec.placeholders import fill, fill_in_place
from halbuild.spec.schema import GenerateKeys

_OWN = ("source", "output", "depfile", "define", "include_dir")


def generator(
    given: Sequence[Text] | GenerateKeys, source: Source, values: Mapping[str, str], paths: Paths
) -> Generator | None:
    """`values` has the axes, the variables and the target. An empty list means no command."""
    keys = given if isinstance(given, GenerateKeys) else GenerateKeys(tuple(given))
    if not keys.command:
        return None
    settings = {name: value for name, value in keys.env.items() if value is not None}
    _check_command(keys.command, settings, values, paths)

    first, *others = keys.command
    arguments = [_program(fill_in_place(first, values), paths)]
    inputs = [source.path, *(paths.existing(fill_in_place(each, values)) for each in keys.inputs)]
    for typed in others:
        for argument in _expanded(typed, source, values):
            # Forgetting to declare the script is the easiest way to a stale build.
            own = "{source}" in typed or OUTPUT in argument or DEPFILE in argument
            if not own and (file := paths.find(typed.changed(argument))):
                argument = _as_argument(file)
                inputs.append(argument)
            arguments.append(argument)
    return Generator(
        tuple(map(str, arguments)),
        tuple(dict.fromkeys(inputs)),
        source.include_dirs if any(DEPFILE in argument for argument in arguments) else (),
        tuple(sorted((str(k), fill(v, values, strict=False)) for k, v in settings.items())),
    )


def _check_command(
    command: Sequence[Text], settings: Mapping[Text, Text], values: Mapping[str, str], paths: Paths
) -> None:
    first, *others = command
    if not others and " " in first and not paths.find(first):
        hint = "no shell is involved: write it as [program, argument, ...]"
        raise SpecError("the command must be a list of arguments", first.where, hint=hint)
    for text in (*command, *settings, *settings.values()):
        if "\0" in text:
            raise SpecError(f"a program cannot be given {text!r}", text.where)
    for variable in settings:
        if "=" in variable:
            raise SpecError(f"a program cannot be given {variable!r}", variable.where)
    for name in _OWN:
        if name in values and any(f"{{{name}}}" in argument for argument in others):
            message = f"{{{name}}} has a meaning of its own in a command: rename the axis"
            raise SpecError(message, first.where)


def _program(typed: Text, paths: Paths) -> str:
    """A bare name is looked for on the PATH, so a file must keep a slash in its path."""
    return os.path.join(".", paths.existing(typed)) if "/" in typed else typed


def _expanded(typed: Text, source: Source, values: Mapping[str, str]) -> Iterator[str]:
    """An argument with `{define}` or `{include_dir}` stands once for each."""
    own = {"source": _as_argument(source.path), "output": OUTPUT, "depfile": DEPFILE}
    defines = [f"{name}={value}" for name, value in source.defines] if "{define}" in typed else [""]
    for define in defines:
        for folder in source.include_dirs if "{include_dir}" in typed else [""]:
            each = {"define": define, "include_dir": folder}
            yield fill(typed, {**values, **own, **each}, strict=False)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path
