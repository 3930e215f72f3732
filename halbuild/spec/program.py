"""Reading a spec's `sizes`, `constants`, `parameters` and `functions`."""

from collections.abc import Mapping, Sequence

from halbuild.errors import Location, SpecError
from halbuild.model.library import VariantSpec
from halbuild.model.program import Origin, Program
from halbuild.spec.functions.budget import Budget
from halbuild.spec.functions.reader import FunctionReader, check_function
from halbuild.spec.functions.scope import Scope
from halbuild.spec.functions.weights import Weights
from halbuild.spec.names import Paths
from halbuild.spec.nodes import Text
from halbuild.spec.schema import Root


def read_program(root: Root, paths: Paths, options: Mapping[str, str]) -> Program:
    origins: dict[Origin, Location] = {}
    weights = Weights(root, paths, origins)
    top = Scope(weights, options)
    top.define_sizes(root.sizes)
    for name, parameter in root.parameters.items():  # A mistake counts even if nothing binds it.
        weights.parameter(name, parameter, {}, top.fixed_count)
    budget, functions, inlined_inputs = Budget(root.functions, top), [], {}
    for name, keys in root.functions.items():
        check_function(name, keys)
    for name, keys in root.functions.items():
        if not keys.private:
            reader = FunctionReader(name, top, budget, origins)
            functions.append(reader.read())
            inlined_inputs.update(reader.inlined_inputs)
    if root.strip_unused and not functions:
        message = "`strip_unused` would leave nothing, since the spec has no `functions`"
        raise SpecError(message, root.node.key("strip_unused").where)
    if not root.max_pool_bytes:
        raise SpecError("`max_pool_bytes` must be above 0", root.node[Text("max_pool_bytes")].where)
    return Program(
        tuple(functions),
        tuple(weights.constants.values()),
        root.max_pool_bytes,
        root.strip_unused,
        origins,
        inlined_inputs,
    )


def needed_variants(program: Program, variants: Sequence[VariantSpec]) -> tuple[VariantSpec, ...]:
    """The variants that `strip_unused` keeps, including any whose exports are not yet known."""
    if not program.functions:
        return tuple(variants)
    known = [_known_exports(variant) for variant in variants]
    used = program.exports()
    if all(known):  # Then a misspelt export is found before anything is compiled.
        program.check_exports({name for names in known for name in names})
    kept = (v for v, names in zip(variants, known, strict=True) if not names or used & set(names))
    return tuple(kept if program.strip_unused else variants)


def _known_exports(variant: VariantSpec) -> tuple[str, ...]:
    single = variant.source.language in ("glsl", "hlsl") or variant.source.entry_point
    return variant.exports or ((variant.executable,) if single else ())
