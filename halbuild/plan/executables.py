"""Translated variants, gathered into executables with named exports and merged variants."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.errors import SpecError
from halbuild.frontends import find_frontend
from halbuild.model.bucket import Candidate, Flavour
from halbuild.model.library import VariantSpec
from halbuild.model.module import Interface


class Translated(Struct, frozen=True):
    variant: VariantSpec
    code: Hashable
    """Two variants of an executable have equal values if and only if their code is equal."""
    interface: Interface
    source_names: tuple[str, ...] = ()
    """The source's names for the entry points, if there are several. `translate` renames them."""

    @property
    def exports(self) -> tuple[str, ...]:
        return self.variant.exports or self.source_names or (self.variant.executable,)

    @property
    def is_jit(self) -> bool:
        target, language = self.variant.target, self.variant.source.language
        has_jit = find_backend(target.backend).has_jit(target.options)
        return has_jit and find_frontend(language).format == "spirv"


class ExecutableVariants(Struct, frozen=True, dict=True):
    """An executable's variants for one backend, in order of preference."""

    name: str
    variants: tuple[Translated, ...]

    @cached_property
    def merged(self) -> list[tuple[Translated, Flavour]]:
        """Of variants that a device could not tell apart, the first serves all of their targets."""
        alike: dict[object, list[Translated]] = defaultdict(list)
        for each in self.variants:
            variant = each.variant
            named = each.exports, variant.metadata
            key = each.code, named, variant.objects, variant.target.device, variant.condition
            # Code that is equal with the default constants may differ with others.
            alike[variant.target.name if each.is_jit else key].append(each)
        return [(same[0], flavour_of(same)) for same in alike.values()]

    @property
    def prebuilt(self) -> bool:
        return any(each.variant.prebuilt for each in self.variants)

    def candidate(self) -> Candidate:
        count = max(len(each.exports) for each in self.variants)
        return Candidate(self.name, count, tuple(flavour for _, flavour in self.merged))


def flavour_of(same: Sequence[Translated]) -> Flavour:
    targets = tuple(each.variant.target.name for each in same)
    interface, variant = same[0].interface, same[0].variant
    needs = find_backend(variant.target.backend).needs(interface, variant.condition)
    return Flavour(targets, interface.architecture, interface.requires, needs, variant.condition)


def by_backend(translated: Iterable[Translated]) -> dict[str, list[ExecutableVariants]]:
    """Each backend's executables, sorted by name."""
    found: dict[str, dict[str, list[Translated]]] = defaultdict(lambda: defaultdict(list))
    for each in translated:
        found[each.variant.target.backend][each.variant.executable].append(each)
    return {
        backend: [ExecutableVariants(name, tuple(variants[name])) for name in sorted(variants)]
        for backend, variants in sorted(found.items())
    }


def check_exports(translated: Iterable[Translated]) -> None:
    """On a device, an export has one executable, and all of its variants have that export."""
    first_variant: dict[tuple[str, str], Translated] = {}
    first_anywhere: dict[str, Translated] = {}
    exporter: dict[tuple[str, str], VariantSpec] = {}
    for each in translated:
        variant, device = each.variant, each.variant.target.device
        first = first_variant.setdefault((device, variant.executable), each)
        if set(first.exports) != set(each.exports):
            raise SpecError(
                f"'{variant.executable}' exports {', '.join(first.exports)} for "
                f"'{first.variant.target.name}' but {', '.join(each.exports)} for "
                f"'{variant.target.name}'",
                variant.origins[""],
                hint="the variants that one device can load must have the same exports",
            )
        _check_same_layouts(first_anywhere.setdefault(variant.executable, each), each)
        for name in each.exports:
            other = exporter.setdefault((device, name), variant)
            if other.executable != variant.executable:
                raise SpecError(
                    f"'{variant.executable}' and '{other.executable}' both export '{name}'",
                    variant.origins.get("exports") or variant.origins[""],
                    hint=f'name them apart, as in `exports: {{"{name}_{{axis}}": {name}}}`',
                )


def _check_same_layouts(first: Translated, second: Translated) -> None:
    """A source that replaces another for some targets is dispatched by the same code."""
    if first.variant.source.path == second.variant.source.path:
        return
    ours, theirs = _signatures(first), _signatures(second)
    for name in sorted(ours.keys() & theirs.keys()):
        if ours[name] != theirs[name]:
            raise SpecError(
                f"'{name}' takes {ours[name]} in {first.variant.source.path}, but {theirs[name]} "
                f"in {second.variant.source.path}",
                second.variant.origins["source"],
                hint="the sources of one executable must have the same layout",
            )


def _signatures(translated: Translated) -> dict[str, str]:
    pairs = zip(translated.exports, translated.interface.entry_points, strict=False)
    return {
        name: ", ".join([*map(str, layout.bindings), f"{layout.constant_count} push words"])
        for name, entry in pairs
        if (layout := entry.layout)
    }
