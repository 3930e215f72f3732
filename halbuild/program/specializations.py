"""Checking the constants that a function's dispatches set in each call."""

from collections.abc import Collection, Mapping, Sequence

from halbuild.errors import Location, SpecError, suggest
from halbuild.model.expression import parse
from halbuild.model.layout import SpecConstant
from halbuild.model.program import Dispatch, FunctionSpec, Program
from halbuild.program.check import mismatch

OpenConstants = Mapping[str, Mapping[str, Sequence[SpecConstant]]]
"""Export -> target -> the constants that the runtime can set."""


def check_specializations(program: Program, function: FunctionSpec, known: OpenConstants) -> None:
    fractional = function.signature.fractional
    for index, dispatch in enumerate(function.dispatches):
        origin = "functions", function.name, "dispatches", index, "specialize"
        places = {key: program.origins[*origin, key] for key in dispatch.specialize}
        for target, constants in known[dispatch.export].items() if places else ():
            if not constants and not dispatch.is_late:
                raise SpecError(
                    f"to build '{dispatch.export}' with these values, the spec must say which "
                    "executable has it",
                    program.origins[origin],
                    hint="list the source's entry points under that executable's `exports`",
                )
            if not constants:
                raise SpecError(
                    f"these values are set in each call, and '{dispatch.export}' has no open "
                    f"specialisation constant on the target '{target}'",
                    program.origins[origin],
                    hint="only Vulkan and the shaders of a target with `jit: true` leave constants "
                    "open; any target takes values that name no dimension or input",
                )
            _check_values(dispatch, constants, fractional, places)


def _check_values(
    dispatch: Dispatch,
    constants: Sequence[SpecConstant],
    fractional: Collection[str],
    places: Mapping[str, Location],
) -> None:
    by_key = {c.name: c for c in constants if c.name} | {str(c.id): c for c in constants}
    done = set()
    for key, text in dispatch.specialize.items():
        if not (constant := by_key.get(key)):
            message = f"'{dispatch.export}' has no open specialisation constant '{key}'"
            raise SpecError(message, places[key], hint=suggest(key, by_key))
        subject = f"the specialisation constant '{constant.name or key}' of '{dispatch.export}'"
        if constant.id in done:
            raise SpecError(f"{subject} is set twice", places[key])
        done.add(constant.id)
        if problem := mismatch(constant.dtype, parse(text), fractional):
            message = f"{subject} is of type {constant.dtype} and cannot be {text}"
            raise SpecError(message, places[key], hint=problem)
