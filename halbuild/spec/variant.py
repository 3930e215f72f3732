"""One executable on one target: each of its keys, settled from its layers."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeVar, cast

from halbuild.errors import SpecError
from halbuild.model.layout import Layout, PushConstant, dtype_bytes, word_count
from halbuild.model.library import Configuration, Declared, Optimize, Variant
from halbuild.model.module import WorkgroupSize
from halbuild.model.source import LANGUAGE_BY_SUFFIX, Source
from halbuild.model.target import Target
from halbuild.spec.decode import Template, decode_as
from halbuild.spec.names import Paths, check_name, selects
from halbuild.spec.nodes import Text
from halbuild.spec.placeholders import fill
from halbuild.spec.schema import ExportKeys, Layer, LayoutKeys

T = TypeVar("T")

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?", re.ASCII)


def variables(layers: Sequence[Layer], axes: Mapping[str, str]) -> dict[str, str]:
    """What placeholders stand for: the axes, then `vars`, each of which may use those before."""
    values = dict(axes)
    for name, text in _merged(layers, "vars").items():
        if name in axes:
            raise SpecError(f"'{name}' is already an axis", name.where)
        values[name] = fill(text, values, strict=False)
    return values


def _merged(layers: Sequence[Layer], key: str) -> dict[Text, Text]:
    merged: dict[Text, Text | None] = {}
    for layer in layers:
        merged |= getattr(layer, key)
    return {name: value for name, value in merged.items() if value is not None}


class Settings:
    """A stack of layers, of which the highest that sets a key wins."""

    def __init__(
        self, name: Text, target: Target, layers: Sequence[Layer], axes: Mapping[str, str]
    ) -> None:
        self._name = name
        self._target = target
        self._layers = layers
        self._values = variables(layers, axes)
        self._setters = {key: layer for layer in layers for key in layer.node}

    def __getitem__(self, key: str) -> Any:
        layer = self._setters.get(cast(Text, key))
        return layer and getattr(layer, key)

    def target_filter(self) -> list[Text] | None:
        patterns = self["targets"]
        return patterns and [fill(pattern, self._values) for pattern in patterns]

    def variant(self, paths: Paths) -> Variant:
        objects = [self._path(typed) for typed in self._for_target(self["objects"]) or ()]
        typed, prebuilt = self._for_target(self["source"]), bool(objects)
        if typed is None and not objects:
            raise SpecError(
                f"'{self._name}' has no source for the target '{self._target.name}'",
                self._name.where,
                hint="give it a `source`, or leave the target out with `targets`",
            )
        path = objects.pop(0) if typed is None else self._path(typed)
        exports = self._exports()
        declared = tuple(map(self._declared, exports.values() or [ExportKeys()]))
        source = self._source(path, declared, paths)
        if exports and not declared[0].entry_point and source.language not in ("glsl", "hlsl"):
            declared = (replace(declared[0], entry_point=str(*exports), or_only=True),)
        if source.language == "object" and not declared[0].entry_point:  # it cannot be reflected
            declared = (self._declared(ExportKeys(entry_point=self._name)),)
        optimize = self._filled(self["optimize"], Optimize)
        origins = {str(key): layer.node.key(key).where for key, layer in self._setters.items()}
        return Variant(
            str(self._name),
            self._target,
            source,
            Configuration(declared, self._pairs("specialize")),
            optimize or ("none" if typed is None else "performance"),
            tuple(map(str, exports)),
            tuple(map(paths.existing, objects)),
            prebuilt,
            origins | {"": self._name.where, "source": path.where},
        )

    def _for_target(self, value: T | dict[Text, T] | None) -> T | None:
        """From a mapping, the first value whose key matches the target or its backend."""
        if not isinstance(value, dict):
            return value
        names = self._target.name, self._target.backend
        chosen = (v for pattern, v in value.items() if selects([pattern], *names))
        return next(chosen, value.get(Text("default")))

    def _path(self, typed: Text) -> Text:
        return fill(typed, {"target": self._target.name, **self._values})

    def _filled(self, value: T | Template, hint: Any) -> T:
        if isinstance(value, Template):
            return cast(T, decode_as(fill(value, self._values), hint))
        return value

    def _source(self, typed: Text, declared: Sequence[Declared], paths: Paths) -> Source:
        path = paths.existing(typed)
        language = self["language"] or LANGUAGE_BY_SUFFIX.get(os.path.splitext(path)[1].lower())
        if not language:
            hint = f"set `language`, or end the name in {', '.join(LANGUAGE_BY_SUFFIX)}"
            raise SpecError(f"cannot tell the language of '{typed}'", typed.where, hint=hint)
        if language in ("glsl", "hlsl") and len(declared) > 1:
            raise SpecError(
                f"{language.upper()} is compiled for one entry point at a time",
                self._setters[Text("exports")].node.key("exports").where,
                hint='make each an executable: `entry_point: "{kernel}"` with an axis `kernel`',
            )
        folders = (folder for layer in reversed(self._layers) for folder in layer.include_dirs)
        include_dirs = dict.fromkeys(paths.existing(self._path(f), folder=True) for f in folders)
        flags = tuple(sorted(set(self["flags"] or ())))
        defines = self._pairs("defines")
        return Source(path, language, defines, tuple(include_dirs), declared[0].entry_point, flags)

    def _pairs(self, key: str) -> tuple[tuple[str, str], ...]:
        """Sorted, so that the order in the spec is not part of any task's key."""
        pairs: dict[str, str] = {}
        for layer in self._layers:
            for typed, value in getattr(layer, key).items():
                name = fill(typed, self._values)
                if value is None:
                    pairs.pop(name, None)
                    continue
                pairs[str(name)] = fill(value, self._values, strict=False).strip()
                if key == "defines":
                    _check_define(name, value, pairs[name])
        return tuple(sorted(pairs.items()))

    def _exports(self) -> dict[Text, ExportKeys]:
        listed = self["exports"] or {}
        exports: dict[Text, ExportKeys] = {}
        for typed in listed:
            name = fill(typed, self._values)
            check_name(name, "an export", name.where)
            keys = listed[typed] if isinstance(listed, dict) else name
            keys = ExportKeys(entry_point=keys or None) if isinstance(keys, Text) else keys
            if not keys.entry_point and len(listed) > 1:
                keys = ExportKeys(name, keys.layout, keys.workgroup_size)
            exports[name] = keys
        return exports

    def _declared(self, keys: ExportKeys) -> Declared:
        entry_point = keys.entry_point or self["entry_point"]
        layout = keys.layout or self["layout"]
        return Declared(
            entry_point and str(fill(entry_point, self._values)),
            layout and _layout(layout),
            self._workgroup_size(keys if keys.workgroup_size is not None else None),
        )

    def _workgroup_size(self, own: ExportKeys | None) -> WorkgroupSize | None:
        keys = own or self._setters.get(Text("workgroup_size"))
        if keys is None or keys.workgroup_size is None:
            return None
        size = [self._filled(extent, int) for extent in keys.workgroup_size]
        if not 1 <= len(size) <= 3 or 0 in size:
            where = keys.node[Text("workgroup_size")].where
            raise SpecError("a workgroup size is one to three numbers above 0", where)
        return cast(WorkgroupSize, (*size, 1, 1)[:3])


def _check_define(name: Text, typed: Text, value: str) -> None:
    if not _MACRO.fullmatch(name):
        hint = "inside { }, a value with a comma must be put in quotes" if ")" in name else ""
        raise SpecError(f"'{name}' is not the name of a macro", name.where, hint=hint)
    if "\n" in value or "\r" in value or "\0" in value or value.endswith("\\"):
        hint = "to wrap a long one, start it with `>-`"
        raise SpecError("a define is one line, and cannot end in \\", typed.where, hint=hint)
    if typed == "~" and not typed.quoted:
        hint = 'write null to leave it undefined, or "~" for the operator'
        raise SpecError("~ is ambiguous as a define", typed.where, hint=hint)


def _layout(keys: LayoutKeys) -> Layout:
    push: list[PushConstant] = []
    for name, dtype in keys.push_constants.items():
        end, size = push[-1].end if push else 0, dtype_bytes(dtype)
        push.append(PushConstant(str(name), dtype, offset=end + -end % size))
    words = word_count(tuple(push))
    if keys.constant_count is not None and keys.constant_count < words:
        where = keys.node[Text("constant_count")].where
        raise SpecError(f"the named push constants take {words} words", where)
    bindings = sorted(keys.bindings, key=lambda binding: binding.slot)
    for binding, following in pairwise(bindings):
        if binding.slot == following.slot:
            raise SpecError(f"{binding} stands twice", keys.node[Text("bindings")].where)
    return Layout(keys.constant_count or words, tuple(bindings), tuple(push))
