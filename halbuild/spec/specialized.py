"""Variants for the dispatches that specialise their export with values that the build knows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from halbuild.errors import Location, SpecError
from halbuild.model.expression import parse
from halbuild.model.library import Cell, VariantSpec
from halbuild.model.program import Dispatch, Origin, Program
from halbuild.model.tuning import specialized_name
from halbuild.spec.layers import Pair


def with_specialized(
    program: Program, variants: Sequence[VariantSpec]
) -> tuple[Program, list[VariantSpec]]:
    """Each such dispatch becomes a plain one of a new executable, such as `gemm@K=4,TILE=16`.

    So it needs nothing of the runtime, and is built, cached and shown like any other.
    """
    if not any(d.specialize for function in program.functions for d in function.dispatches):
        return program, list(variants)
    by_export = defaultdict(list)
    for variant in variants:
        for export in variant.exports or (variant.executable,):
            by_export[export].append(variant)
    added: dict[str, list[VariantSpec]] = {}

    def resolved(dispatch: Dispatch, origin: Origin) -> Dispatch:
        if dispatch.is_late or not dispatch.specialize or dispatch.export not in by_export:
            return dispatch
        places = {key: program.origins[*origin, "specialize", key] for key in dispatch.specialize}
        values = sorted((k, _value(text, places[k])) for k, text in dispatch.specialize.items())
        if (name := specialized_name(dispatch.export, tuple(values))) not in added:
            for variant in by_export[dispatch.export]:
                check_open(variant, places)
            where = program.origins[*origin, "specialize"]
            added[name] = [
                specialized_variant(variant, dispatch.export, values, where)
                for variant in by_export[dispatch.export]
            ]
        return replace(dispatch, export=name, specialize={})

    functions = []
    for function in program.functions:
        dispatches = (
            resolved(dispatch, ("functions", function.name, "dispatches", index))
            for index, dispatch in enumerate(function.dispatches)
        )
        functions.append(replace(function, dispatches=tuple(dispatches)))
    new = (variant for each in added.values() for variant in each)
    return replace(program, functions=tuple(functions)), [*variants, *new]


def _value(text: str, where: Location) -> str:
    """The constant's type is not known yet, so a division must mean the same for any type."""
    if (expression := parse(text)).truncates(()):
        hint = "write `1.0 * a / b`, or `a // b` if you mean it"
        raise SpecError("`/` rounds whole numbers down", where, hint=hint)
    return str(expression.evaluate({}))


def check_open(variant: VariantSpec, places: dict[str, Location]) -> None:
    for key, text in variant.configuration.specialize:
        if key in places:
            message = f"'{variant.executable}' has fixed the constant '{key}' at {text}"
            hint = "give it under `specialize_defaults` there, which leaves it open"
            raise SpecError(message, places[key], hint=hint)


def specialized_variant(
    base: VariantSpec, export: str, values: Sequence[Pair], where: Location
) -> VariantSpec:
    name, configuration = specialized_name(export, tuple(values)), base.configuration
    index = base.exports.index(export) if base.exports else 0
    return replace(
        base,
        executable=name,
        exports=(name,) if base.exports else (),
        configuration=replace(
            configuration,
            declared=(configuration.declared[index],),
            siblings=tuple(
                each
                for n, each in enumerate(configuration.declared)
                if n != index and (each.workgroup_size or each.default_workgroup_size)
            ),
            specialize=tuple(sorted([*configuration.specialize, *values])),
        ),
        origins={**base.origins, "": where, "specialize": where, "workgroup_size": where},
        # A program that looks for a kernel by its axes or metadata must find only the original.
        cell=Cell(name),
        metadata=(),
        original=base,
    )
