"""The key `generate`, resolved for one variant."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from halbuild.errors import SpecError
from halbuild.model.source import DEPFILE, OUTPUT, Call, FunctionName, Generator, Source
from halbuild.spec.names import Paths
from halbuild.spec.nodes import Table, Text
from halbuild.spec.parameters import literals
from halbuild.spec.placeholders import fill, fill_in_place
from halbuild.spec.schema import GenerateKeys

_COMMAND_PLACEHOLDERS = ("source", "output", "depfile", "define", "include_dir")
_FUNCTION = re.compile(r"(.+\.py):([^\W\d]\w*)", re.DOTALL)


def generator_for(
    given: Sequence[Text] | GenerateKeys,
    source: Source,
    values: Mapping[str, str],
    axes: Sequence[str],
    paths: Paths,
) -> Generator | None:
    """`values` has the axes, the variables and the target. An empty list means no command."""
    keys = given if isinstance(given, GenerateKeys) else GenerateKeys(tuple(given))
    _check_keys(keys)
    if not (keys.command or keys.python):
        return None
    settings = {name: value for name, value in keys.env.items() if value is not None}
    _check_texts(keys.command, settings)
    env = tuple(sorted((str(k), fill(v, values, strict=False)) for k, v in settings.items()))
    inputs = [source.path, *(paths.existing(fill_in_place(each, values)) for each in keys.inputs)]
    if keys.python:
        call = _call(keys, source, values, axes, paths)
        return Generator((), tuple(dict.fromkeys(inputs)), (), env, call)

    _check_command(keys.command, values, paths)
    first, *others = keys.command
    arguments = [_program_path(fill_in_place(first, values), paths)]
    for typed in others:
        for argument in _expanded_argument(typed, source, values):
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
        env,
    )


def function_name(typed: Text, paths: Paths) -> FunctionName:
    """Reads `FILE.py:FUNCTION`."""
    if not (found := _FUNCTION.fullmatch(typed)):
        raise SpecError(f"expected FILE.py:FUNCTION, found '{typed}'", typed.where)
    return FunctionName(paths.existing(typed.changed(found[1])), found[2])


def _call(
    keys: GenerateKeys, source: Source, values: Mapping[str, str], axes: Sequence[str], paths: Paths
) -> Call:
    assert keys.python
    if keys.includes and source.language not in ("glsl", "hlsl"):
        message = f"the includes of GLSL and HLSL can be generated, not those of {source.language}"
        raise SpecError(message, keys.node.key("includes").where)
    parameters = keys.parameters
    if parameters is None:
        parameters = Table({keys.python.changed(a): keys.python.changed(f"{{{a}}}") for a in axes})
    return Call(
        function_name(fill_in_place(keys.python, values), paths),
        literals(parameters, {"source": source.path, **values}),
        tuple(fill(pattern, values) for pattern in keys.includes),
    )


def _check_keys(keys: GenerateKeys) -> None:
    if not keys.node:
        return
    if keys.python is None and "command" not in keys.node:
        raise SpecError("the key 'command' is missing, or else 'python'", keys.node.where)
    if keys.python is not None and (keys.command or not keys.python):
        raise SpecError("a generator has either a `command` or a `python`", keys.python.where)
    for key in keys.node:
        if key in ("parameters", "includes") and not keys.python:
            raise SpecError(f"`{key}` is for a `python` function, not for a command", key.where)


def _check_texts(command: Sequence[Text], settings: Mapping[Text, Text]) -> None:
    for text in (*command, *settings, *settings.values()):
        if "\0" in text:
            raise SpecError(f"a program cannot be given {text!r}", text.where)
    for variable in settings:
        if "=" in variable or not variable:
            raise SpecError(f"a program cannot be given {variable!r}", variable.where)


def _check_command(command: Sequence[Text], values: Mapping[str, str], paths: Paths) -> None:
    first, *others = command
    if not others and " " in first and not paths.find(first):
        hint = "no shell is involved: write it as [program, argument, ...]"
        raise SpecError("the command must be a list of arguments", first.where, hint=hint)
    if _FUNCTION.fullmatch(first):
        hint = f"write {{python: {first}}}"
        raise SpecError("this names a function, and not a program", first.where, hint=hint)
    for name in _COMMAND_PLACEHOLDERS:
        if name in values and any(f"{{{name}}}" in argument for argument in others):
            message = f"{{{name}}} has a meaning of its own in a command: rename the axis"
            raise SpecError(message, first.where)


def _program_path(typed: Text, paths: Paths) -> str:
    """A bare name is looked for on the PATH, so a file must keep a slash in its path."""
    return os.path.join(".", paths.existing(typed)) if "/" in typed else typed


def _expanded_argument(typed: Text, source: Source, values: Mapping[str, str]) -> Iterator[str]:
    """An argument with `{define}` or `{include_dir}` is repeated for each define or folder."""
    own = {"source": _as_argument(source.path), "output": OUTPUT, "depfile": DEPFILE}
    defines = [f"{name}={value}" for name, value in source.defines] if "{define}" in typed else [""]
    for define in defines:
        for folder in source.include_dirs if "{include_dir}" in typed else [""]:
            each = {"define": define, "include_dir": folder}
            yield fill(typed, {**values, **own, **each}, strict=False)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path
