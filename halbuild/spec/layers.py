"""Stacking layers of keys. What does not depend on an axis's value is worked out only once."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from halbuild.errors import Location, SpecError
from halbuild.spec.nodes import Text, Texts, Unquoted
from halbuild.spec.placeholders import fill, fill_in_place
from halbuild.spec.schema import Layer, Values

Pair = tuple[str, str]

_ONLY_DEFINES = {"defines", "match"}
"""The keys of a label or a rule that sets nothing else."""
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?", re.ASCII)


class Layers(NamedTuple):
    """The layers of one executable, lowest first. The target's layer goes between the two."""

    shared: tuple[Layer, ...]
    """The defaults, and their rules."""
    own: tuple[Layer, ...]
    """The executable, its labels, and their rules."""


class Pairs:
    """A layer's `defines` or `specialize`. A name that the layer removes maps to None."""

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


class Defines(Pairs):
    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.defines, macros=True)
        self.origins = {"defines": layer.node.key("defines").where} if layer.node else {}


class Stack:
    """An executable's keys other than its defines, merged from its layers."""

    def __init__(self, below: tuple[Layer, ...], above: tuple[Layer, ...]) -> None:
        self._below = below
        self._above = above
        self.keys: dict[str, Any] = {}
        """Each key's value in the highest layer that sets it."""
        self.origins: dict[str, Location] = {}
        self.specialize: list[Pairs] = []
        self.specialize_defaults: list[Pairs] = []
        self.metadata: Values = {}
        self.preamble: Texts = ()
        self._vars: Values = {}
        for layer in (*below, *above):
            for key in layer.node:
                self.keys[str(key)] = getattr(layer, key)
                self.origins[str(key)] = key.where
            if layer.specialize:
                self.specialize.append(Pairs(layer.specialize, macros=False))
            if layer.specialize_defaults:
                self.specialize_defaults.append(Pairs(layer.specialize_defaults, macros=False))
            if "preamble" in layer.node:
                self.preamble = () if layer.preamble is None else self.preamble + layer.preamble
            self.metadata |= layer.metadata
            self._vars |= layer.vars

    def include_dirs(self, target: Layer) -> list[Text]:
        """The include folders, in search order."""
        layers = (*self._below, target, *self._above)
        return [folder for layer in reversed(layers) for folder in layer.include_dirs]

    def values(self, axes: Mapping[str, str], options: Mapping[str, str]) -> Mapping[str, str]:
        """The values of placeholders. Each of `vars` may use the others before it."""
        if not (self._vars or options):
            return axes
        values = {**options, **axes}
        for name, text in self._vars.items():
            if name in axes or name in options:
                kind = "axis" if name in axes else "option"
                raise SpecError(f"'{name}' is already an {kind}", name.where)
            if text is not None:
                values[name] = fill(text, values, strict=False)
        return values

    def variables(self, values: Mapping[str, str]) -> tuple[Pair, ...]:
        """Those of `values` that are `vars`."""
        return tuple((str(name), values[name]) for name in self._vars if name in values)

    def target_patterns(self, values: Mapping[str, str]) -> Texts | None:
        patterns: Texts | None = self.keys.get("targets")
        if patterns and "{" in "".join(patterns):
            return tuple(fill_in_place(pattern, values) for pattern in patterns)
        return patterns


class Stacker:
    """Most labels only set defines, so a matrix has far fewer stacks than combinations."""

    def __init__(self, module: Layer) -> None:
        self._module = module
        self._stack = cache(Stack)
        self._defines = cache(Defines)

    def stack(self, layers: Layers) -> Stack:
        executable, *others = layers.own
        with_more = [layer for layer in others if not layer.node.keys() <= _ONLY_DEFINES]
        return self._stack((self._module, *layers.shared), (executable, *with_more))

    def defines(self, layers: Layers, target: Layer) -> list[Defines]:
        ranked = (self._module, *layers.shared, target, *layers.own)
        return [self._defines(layer) for layer in ranked if layer.defines]


def merged_pairs(layers: Iterable[Pairs], values: Mapping[str, str]) -> tuple[Pair, ...]:
    """The pairs are sorted, so that their order in the spec is not part of any task's key."""
    pairs: dict[str, Pair | None] = {}
    for layer in layers:
        for typed, value in layer.templates:
            name = fill(typed, values)
            pairs[name] = layer.pair(typed, name, value, values)
        pairs |= layer.literal
    return tuple(sorted(filter(None, pairs.values())))


def is_macro(name: str) -> bool:
    return _MACRO.fullmatch(name) is not None


def is_one_line(value: str) -> bool:
    """A value that is not one line would run into the next define, or into the source."""
    return not ("\n" in value or "\r" in value or "\0" in value or value.endswith("\\"))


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
