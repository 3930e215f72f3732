"""Stacking layers of keys. What does not depend on a combination is worked out once a layer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from halbuild.errors import Location, SpecError
from halbuild.spec.defines import is_macro, is_one_line
from halbuild.spec.nodes import Text, Unquoted
from halbuild.spec.placeholders import fill, fill_in_place
from halbuild.spec.schema import Layer, Values

Pair = tuple[str, str]


class _Pairs:
    """A layer's `defines` or `specialize`. A name that it takes away has None for a pair."""

    def __init__(self, typed: Values, *, macros: bool) -> None:
        self._macros = macros
        self.literal: dict[str, Pair | None] = {}
        self.templates: list[tuple[Text, Text | None]] = []
        for name, value in typed.items():
            if "{" in name or (value and "{" in value):
                self.templates.append((name, value))
            else:
                self.literal[str(name)] = self.pair(name, str(name), value, {})

    def pair(
        self, typed: Text, name: str, value: Text | None, values: Mapping[str, str]
    ) -> Pair | None:
        if value is None:
            return None
        text = fill(value, values, strict=False).strip()
        if self._macros:
            _check_define(typed, name, value, text)
        return name, text


class Prepared:
    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self.keys = {str(key): getattr(layer, key) for key in layer.node}
        self.origins = {str(key): key.where for key in layer.node}
        self.defines = _Pairs(layer.defines, macros=True)
        self.specialize = _Pairs(layer.specialize, macros=False) if layer.specialize else _NO_PAIRS


_NO_PAIRS = _Pairs({}, macros=False)


class Preparer(dict[int, Prepared]):
    """By the layer's id, which stays its own because `Prepared` keeps it."""

    def __call__(self, layers: Iterable[Layer]) -> list[Prepared]:
        return [self.get(id(layer)) or self._new(layer) for layer in layers]

    def _new(self, layer: Layer) -> Prepared:
        return self.setdefault(id(layer), Prepared(layer))


def variables(layers: Iterable[Layer], axes: Mapping[str, str]) -> Mapping[str, str]:
    """What placeholders stand for: the axes, then `vars`, each of which may use those before."""
    merged: Values = {}
    for layer in layers:
        if layer.vars:
            merged |= layer.vars
    values = dict(axes)
    for name, text in merged.items():
        if name in axes:
            raise SpecError(f"'{name}' is already an axis", name.where)
        if text is not None:
            values[name] = fill(text, values, strict=False)
    return values


def target_filter(layers: Sequence[Layer], axes: Mapping[str, str]) -> Sequence[Text] | None:
    """`targets` by itself, so that a target that it leaves out costs no more."""
    for layer in reversed(layers):
        if "targets" in layer.node:
            if layer.targets and "{" in "".join(layer.targets):
                return [fill_in_place(each, variables(layers, axes)) for each in layer.targets]
            return layer.targets
    return None


def highest(layers: Sequence[Prepared]) -> tuple[dict[str, Any], dict[str, Location]]:
    """Each key as the highest layer that sets it has it, and where it does so."""
    keys: dict[str, Any] = {}
    origins: dict[str, Location] = {}
    for layer in layers:
        keys |= layer.keys
        origins |= layer.origins
    return keys, origins


def merged_pairs(layers: Iterable[_Pairs], values: Mapping[str, str]) -> tuple[Pair, ...]:
    """Sorted, so that the order in the spec is not part of any task's key."""
    pairs: dict[str, Pair | None] = {}
    for layer in layers:
        for typed, value in layer.templates:
            name = fill(typed, values)
            pairs[name] = layer.pair(typed, name, value, values)
        pairs |= layer.literal
    return tuple(filter(None, map(pairs.get, sorted(pairs))))


def _check_define(typed: Text, name: str, value: Text, text: str) -> None:
    if not is_macro(name):
        hint = "inside { }, a value with a comma must be put in quotes" if ")" in name else ""
        if "=" in name:
            hint = f"write {name.replace('=', ': ', 1)}"
        raise SpecError(f"'{name}' is not the name of a macro", typed.where, hint=hint)
    if not is_one_line(text):
        hint = "to wrap a long one, start it with `>-`"
        raise SpecError("a define is one line, and cannot end in \\", value.where, hint=hint)
    if value == "~" and isinstance(value, Unquoted):
        hint = 'write null to leave it undefined, or "~" for the operator'
        raise SpecError("~ is ambiguous as a define", value.where, hint=hint)
