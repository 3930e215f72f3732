"""One executable on one target: each of its keys, settled from its layers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from os.path import splitext
from typing import Any, TypeVar, cast

from halbuild.errors import SpecError
from halbuild.model.layout import Layout, PushConstant, dtype_bytes, word_count
from halbuild.model.library import Cell, Configuration, Declared, Optimize, Variant
from halbuild.model.module import WorkgroupSize
from halbuild.model.source import LANGUAGE_BY_SUFFIX, Language, Source
from halbuild.model.target import Target
from halbuild.spec.decode import Template, decode_as
from halbuild.spec.generate import generator
from halbuild.spec.layers import Prepared, highest, merged_pairs, variables
from halbuild.spec.names import Paths, check_name, selects
from halbuild.spec.nodes import Text
from halbuild.spec.placeholders import fill, fill_in_place
from halbuild.spec.schema import ExportKeys, LayoutKeys

T = TypeVar("T")

_UNCONFIGURED = Configuration()
_CONFIGURING = frozenset(["entry_point", "exports", "layout", "specialize", "workgroup_size"])
_ONE_EXPORT = ExportKeys()
_NATIVE = ("c", "ll", "bc", "object")


class Settings:
    """A stack of layers, of which the highest that sets a key wins."""

    def __init__(
        self, name: Text, target: Target, layers: Sequence[Prepared], axes: Mapping[str, str]
    ) -> None:
        self._name = name
        self._target = target
        self._layers = layers
        self._values = variables([each.layer for each in layers], axes)
        self._keys, self._origins = highest(layers)

    def per_target_patterns(self) -> list[Text]:
        """The keys of `source` and `objects`, where those are mappings."""
        mappings = [self._keys.get("source"), self._keys.get("objects")]
        return [k for each in mappings if isinstance(each, dict) for k in each if k != "default"]

    def variant(self, paths: Paths, cell: Cell) -> Variant:
        objects = list(map(self._path, self._for_target(self._keys.get("objects")) or ()))
        typed, prebuilt = self._for_target(self._keys.get("source")), bool(objects)
        if typed is None and not objects:
            raise SpecError(
                f"'{self._name}' has no source for the target '{self._target.name}'",
                self._name.where,
                hint="give it a `source`, or leave the target out with `targets`",
            )
        typed_path = objects.pop(0) if typed is None else self._path(typed)
        path, language = paths.existing(typed_path), self._language(typed_path)
        exports = self._exports()
        configuration = self._configuration(exports, language)
        first = configuration.declared[0]
        source = Source(
            path,
            language,
            merged_pairs([each.defines for each in self._layers], self._values),
            self._include_dirs(paths),
            None if first.or_only or language == "object" else first.entry_point,
            tuple(sorted(set(self._keys.get("flags") or ()))),
        )
        optimize = self._filled(self._keys.get("optimize"), Optimize)
        return Variant(
            str(self._name),
            self._target,
            self._generated(source, paths) if typed else source,
            configuration,
            optimize or ("none" if typed is None else "performance"),
            tuple(map(str, exports)),
            tuple(map(paths.existing, objects)),
            prebuilt,
            self._origins | {"": self._name.where, "source": typed_path.where},
            self._portable(source, paths) if language in _NATIVE and not first.layout else None,
            cell,
        )

    def _portable(self, native: Source, paths: Paths) -> Source | None:
        """The first shader in a mapping of sources, read with the native source's defines."""
        sources = self._keys.get("source")
        for typed in map(self._path, sources.values()) if isinstance(sources, dict) else ():
            if (language := self._language_by_name(typed)) and language not in _NATIVE:
                entry_point = native.entry_point if language == "hlsl" else None
                path = paths.existing(typed)
                shader = replace(native, path=path, language=language, entry_point=entry_point)
                return self._generated(shader, paths)
        return None

    def _generated(self, source: Source, paths: Paths) -> Source:
        if not (given := self._keys.get("generate")):
            return source
        values = {"target": self._target.name, **self._values}
        return replace(source, generator=generator(given, source, values, paths))

    def _for_target(self, value: T | dict[Text, T] | None) -> T | None:
        """From a mapping, the first value whose key matches the target or its backend."""
        if not isinstance(value, dict):
            return value
        names = self._target.name, self._target.backend
        chosen = (v for pattern, v in value.items() if selects([pattern], *names))
        return next(chosen, value.get(Text("default")))

    def _path(self, typed: Text) -> Text:
        if "{" not in typed:
            return typed
        return fill_in_place(typed, {"target": self._target.name, **self._values})

    def _filled(self, value: T | Template, hint: Any) -> T:
        if isinstance(value, Template):
            return cast(T, decode_as(fill_in_place(value, self._values), hint))
        return value

    def _language(self, path: Text) -> Language:
        language = self._keys.get("language") or self._language_by_name(path)
        if not language:
            hint = f"set `language`, or end the name in {', '.join(LANGUAGE_BY_SUFFIX)}"
            raise SpecError(f"cannot tell the language of '{path}'", path.where, hint=hint)
        return language

    def _language_by_name(self, path: str) -> Language | None:
        """A template may have a suffix more, as in blur.comp.in."""
        if (language := _language_by_suffix(path)) or not self._keys.get("generate"):
            return language
        return _language_by_suffix(splitext(path)[0])

    def _include_dirs(self, paths: Paths) -> tuple[str, ...]:
        typed = [folder for each in reversed(self._layers) for folder in each.layer.include_dirs]
        return tuple({paths.existing(self._path(folder), folder=True): None for folder in typed})

    def _exports(self) -> dict[str, ExportKeys]:
        listed = self._keys.get("exports") or ()
        exports: dict[str, ExportKeys] = {}
        for typed in listed:
            name = fill_in_place(typed, self._values)
            check_name(name, "an export", name)
            if name in exports:
                raise SpecError(f"the export '{name}' stands twice", name.where)
            keys = listed[typed] if isinstance(listed, dict) else ExportKeys()
            keys = ExportKeys(entry_point=keys or None) if isinstance(keys, Text) else keys
            if not keys.entry_point and len(listed) > 1:
                keys = replace(keys, entry_point=name)
            exports[name] = keys
        return exports

    def _configuration(self, exports: dict[str, ExportKeys], language: Language) -> Configuration:
        if language != "object" and _CONFIGURING.isdisjoint(self._keys):
            return _UNCONFIGURED
        declared = list(map(self._declared, exports.values() or [_ONE_EXPORT]))
        if language in ("glsl", "hlsl"):
            if len(declared) > 1:
                message = f"{language.upper()} is compiled for one entry point at a time"
                hint = 'make each an executable: `entry_point: "{kernel}"` with an axis `kernel`'
                raise SpecError(message, self._origins["exports"], hint=hint)
        elif exports and not declared[0].entry_point:
            declared = [replace(declared[0], entry_point=str(*exports), or_only=True)]
        elif language == "object" and not declared[0].entry_point:  # it cannot be reflected
            declared = [replace(declared[0], entry_point=str(self._name))]
        specialize = merged_pairs([each.specialize for each in self._layers], self._values)
        return Configuration(tuple(declared), specialize)

    def _declared(self, keys: ExportKeys) -> Declared:
        entry_point = keys.entry_point or self._keys.get("entry_point")
        layout = keys.layout or self._keys.get("layout")
        return Declared(
            fill(entry_point, self._values) if entry_point else None,
            layout and _layout(layout),
            self._workgroup_size(keys),
        )

    def _workgroup_size(self, keys: ExportKeys) -> WorkgroupSize | None:
        own = keys.workgroup_size is not None
        typed = keys.workgroup_size if own else self._keys.get("workgroup_size")
        if typed is None:
            return None
        size = [self._filled(extent, int) for extent in typed]
        if not 1 <= len(size) <= 3 or 0 in size:
            where = keys.node.key("workgroup_size").where if own else None
            message = "a workgroup size is one to three numbers above 0"
            raise SpecError(message, where or self._origins["workgroup_size"])
        return cast(WorkgroupSize, (*size, 1, 1)[:3])


@lru_cache(maxsize=1024)
def _language_by_suffix(path: str) -> Language | None:
    return LANGUAGE_BY_SUFFIX.get(splitext(path)[1].lower())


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
