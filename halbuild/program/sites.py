"""Layout analysis: what the dispatch sites of an export say about its bindings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from halbuild.model.layout import Layout
from halbuild.model.program import Function
from halbuild.package.manifest import Site, Usage


def analyse(functions: Iterable[Function]) -> dict[str, Usage]:
    """Export -> its usage. A descriptor is indirect if any site binds it to a caller's tensor."""
    sites: dict[str, list[Site]] = defaultdict(list)
    indirect: dict[str, set[int]] = defaultdict(set)
    for function in functions:
        passed = {t.name for t in (*function.signature.inputs, *function.signature.outputs)}
        for index, dispatch in enumerate(function.dispatches):
            sites[dispatch.export].append(Site(function.name, index, dispatch.bindings))
            bound = enumerate(dispatch.bindings)
            indirect[dispatch.export] |= {position for position, name in bound if name in passed}
    return {
        name: Usage(tuple(sites[name]), tuple(sorted(indirect[name]))) for name in sorted(sites)
    }


def flagged(layout: Layout, indirect: Sequence[int]) -> Layout:
    """The layout, with the flag `indirect` on each binding that has an indirect descriptor."""
    slots = {layout.descriptors[position].slot for position in indirect}
    bindings = (
        replace(binding, flags=(*binding.flags, "indirect"))
        if binding.slot in slots and "indirect" not in binding.flags
        else binding
        for binding in layout.bindings
    )
    return replace(layout, bindings=tuple(bindings))
