"""One executable on one target, with each of its keys resolved from its layers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from os.path import splitext
from typing import Any, TypeVar, cast

from halbuild.errors import Location, SpecError
from halbuild.model.layout import Layout, PushConstant, dtype_bytes, word_count
from halbuild.model.library import Cell, Configuration, Declared, Optimize, VariantSpec
from halbuild.model.module import WorkgroupSize
from halbuild.model.needs import SUBGROUP_SIZES
from halbuild.model.source import LANGUAGE_BY_SUFFIX, TEMPLATE_SUFFIX, Source
from halbuild.registry import FRONTENDS
from halbuild.spec.decode import Template, decode_as
from halbuild.spec.generators import generator_for
from halbuild.spec.layers import Defines, Pair, Stack, merged_pairs
from halbuild.spec.names import Paths, check_name, selects
from halbuild.spec.nodes import Text
from halbuild.spec.placeholders import fill, fill_in_place
from halbuild.spec.schema import DefaultSizeKeys, ExportKeys, LayoutKeys
from halbuild.spec.targets import Assigned

T = TypeVar("T")

_ONE_EXPORT = ExportKeys()
_NATIVE = ("c", "ll", "bc", "object")
_TAKE_PREAMBLES = ("glsl", "hlsl", "slang")
_PASS = re.compile(r"-Os?|--[a-z][a-z0-9-]*(=[ -~]*)?")


def per_target_patterns(stack: Stack) -> list[Text]:
    """The keys of `source` and `objects`, where those are mappings."""
    mappings = [stack.keys.get("source"), stack.keys.get("objects")]
    return [k for each in mappings if isinstance(each, dict) for k in each if k != "default"]


class Settings:
    """A stack's keys, resolved for one target.

    Most of a matrix differs only in its defines. So the other keys are resolved once, for the
    first executable that has the stack, and `variant` adds what differs.
    """

    def __init__(
        self, name: Text, assigned: Assigned, stack: Stack, values: Mapping[str, str], paths: Paths
    ) -> None:
        self.reusable = True
        """False if a setting depends on that first executable's name or axis values."""
        self._target = assigned.target
        self._stack = stack
        self._keys = stack.keys
        self._values = values
        self._paths = paths
        self._specialize, self._specialize_defaults = stack.specialize, stack.specialize_defaults

        objects = list(map(self._path, self._for_target(self._keys.get("objects")) or ()))
        given = self._for_target(self._keys.get("source"))
        if given is None and not objects:
            raise SpecError(
                f"'{name}' has no source for the target '{self._target.name}'",
                name.where,
                hint="give it a `source`, or leave the target out with `targets`",
            )
        self._prebuilt = bool(objects)
        self._generate = self._keys.get("generate") if given else None
        typed = objects.pop(0) if given is None else self._path(given)
        self._origins = stack.origins | {"": name.where, "source": typed.where}
        path, language = paths.existing(typed), self._language(typed)
        exports = self._exports()
        self._export_names = tuple(map(str, exports))
        self._optimize, passes = self._optimization("none" if given is None else "performance")
        declared = self._all_declared(name, exports, language)
        size = None if language in _NATIVE else self._subgroup_size(name)
        first, *others = declared
        more = tuple(str(each.entry_point) for each in others if language == "slang")
        if language == "slang":
            declared = self._without_generic_arguments(declared)
        self._configuration = Configuration(declared, passes=passes, subgroup_size=size)
        self._source = Source(
            path,
            language,
            include_dirs=self._folders(stack.include_dirs(assigned.layer)),
            entry_point=None if first.or_only or language == "object" else first.entry_point,
            flags=tuple(sorted(set(self._keys.get("flags") or ()))),
            register_shifts=self._keys.get("register_shifts"),
            more_entry_points=more,
        )
        self._objects = tuple(map(paths.existing, objects))
        self._portable = self._shader() if language in _NATIVE and not first.layout else None
        self._has_template = any(
            each and each.is_template for each in (self._source, self._portable)
        )

    def variant(
        self, name: str, layers: Sequence[Defines], values: Mapping[str, str], cell: Cell
    ) -> VariantSpec:
        defines = merged_pairs(layers, values)
        configuration = self._configuration
        if self._specialize or self._specialize_defaults:
            configuration = replace(
                configuration,
                specialize=merged_pairs(self._specialize, values),
                specialize_defaults=merged_pairs(self._specialize_defaults, values),
            )
        preamble = "\n".join(fill(each, values, strict=False) for each in self._stack.preamble)
        source = _with_defines(self._source, defines, preamble)
        portable = self._portable and _with_defines(self._portable, defines, preamble)
        metadata = self._stack.metadata.items()
        return VariantSpec(
            str(name),
            self._target,
            self._generated(source, values, cell) if self._generate else source,
            configuration,
            self._optimize,
            self._export_names,
            self._objects,
            self._prebuilt,
            self._origins | layers[-1].origins if layers else self._origins,
            portable and self._generated(portable, values, cell),
            cell,
            tuple((fill(key, values), fill(v, values)) for key, v in metadata if v is not None),
            self._stack.variables(values) if self._has_template else (),
        )

    def _generated(self, source: Source, values: Mapping[str, str], cell: Cell) -> Source:
        if not (given := self._keys.get("generate")):
            return source
        values, axes = {"target": self._target.name, **values}, [name for name, _ in cell.axes]
        return replace(source, generator=generator_for(given, source, values, axes, self._paths))

    def _shader(self) -> Source | None:
        """The first shader in a mapping of sources, read as the native source is."""
        sources = self._keys.get("source")
        for typed in map(self._path, sources.values()) if isinstance(sources, dict) else ():
            if (language := self._language_by_name(typed)) and language not in _NATIVE:
                entry_point = self._source.entry_point if language in ("hlsl", "slang") else None
                path = self._paths.existing(typed)
                return replace(self._source, path=path, language=language, entry_point=entry_point)
        return None

    def _for_target(self, value: T | dict[Text, T] | None) -> T | None:
        """From a mapping, the first value whose key matches the target or its backend."""
        if not isinstance(value, dict):
            return value
        names = self._target.name, self._target.backend
        chosen = (v for pattern, v in value.items() if selects([pattern], *names))
        return next(chosen, value.get(Text("default")))

    def _filled(self, typed: Text, **more: str) -> Text:
        """Every placeholder goes through here."""
        if "{" not in typed:
            return typed
        self.reusable = False
        return fill_in_place(typed, {**more, **self._values})

    def _path(self, typed: Text) -> Text:
        return self._filled(typed, target=self._target.name)

    def _decoded(self, value: T | Template, hint: Any) -> T:
        if isinstance(value, Template):
            return cast(T, decode_as(self._filled(value), hint))
        return value

    def _optimization(self, usual: Optimize) -> tuple[Optimize, tuple[str, ...]]:
        given = self._keys.get("optimize")
        if not isinstance(given, tuple):
            return self._decoded(given, Optimize) or usual, ()
        passes = list(map(self._filled, given))
        for flag in passes:
            if not _PASS.fullmatch(flag):
                hint = "write each as one item, such as --ccp, --scalar-replacement=100 or -O"
                raise SpecError(f"'{flag}' is not a pass of spirv-opt", flag.where, hint=hint)
        return "performance" if passes else "none", tuple(map(str, passes))

    def _language(self, path: Text) -> str:
        language = self._keys.get("language") or self._language_by_name(path)
        if not language:
            hint = f"set `language`, or end the name in {', '.join(LANGUAGE_BY_SUFFIX)}"
            raise SpecError(f"cannot tell the language of '{path}'", path.where, hint=hint)
        return language

    def _language_by_name(self, path: str) -> str | None:
        """A template has an extra suffix, and a generator's input may, as in blur.comp.in."""
        has_extra = self._keys.get("generate") or path.endswith(TEMPLATE_SUFFIX)
        if (language := language_by_suffix(path)) or not has_extra:
            return language
        return language_by_suffix(splitext(path)[0])

    def _folders(self, typed: Sequence[Text]) -> tuple[str, ...]:
        found = (self._paths.existing(self._path(folder), folder=True) for folder in typed)
        return tuple(dict.fromkeys(found))

    def _exports(self) -> dict[str, ExportKeys]:
        listed = self._keys.get("exports") or ()
        exports: dict[str, ExportKeys] = {}
        for typed in listed:
            name = self._filled(typed)
            check_name(name, "an export", name)
            if name in exports:
                raise SpecError(f"the export '{name}' stands twice", name.where)
            keys = listed[typed] if isinstance(listed, dict) else ExportKeys()
            keys = ExportKeys(entry_point=keys or None) if isinstance(keys, Text) else keys
            if not keys.entry_point and len(listed) > 1:
                keys = replace(keys, entry_point=name)
            exports[name] = keys
        return exports

    def _all_declared(
        self, name: Text, exports: dict[str, ExportKeys], language: str
    ) -> tuple[Declared, ...]:
        declared = list(map(self._declared, exports.values() or [_ONE_EXPORT]))
        if language in ("glsl", "hlsl"):
            if len(declared) > 1:
                message = f"{language.upper()} is compiled for one entry point at a time"
                hint = 'make each an executable: `entry_point: "{kernel}"` with an axis `kernel`'
                raise SpecError(message, self._origins["exports"], hint=hint)
        elif exports and not declared[0].entry_point:
            declared = [replace(declared[0], entry_point=str(*exports), or_only=True)]
        elif language == "object" and not declared[0].entry_point:  # It cannot be reflected.
            declared = [replace(declared[0], entry_point=str(name))]
            self.reusable = False
        return tuple(declared)

    def _without_generic_arguments(self, declared: tuple[Declared, ...]) -> tuple[Declared, ...]:
        """Slang compiles `sum<float>` to an entry point named `sum`."""
        names = {d.entry_point: d.entry_point and d.entry_point.partition("<")[0] for d in declared}
        if len(set(names.values())) < len(names):
            message = "an executable can have a generic entry point only once"
            hint = 'make each an executable: `entry_point: "sum<{type}>"` with an axis `type`'
            raise SpecError(message, self._origins["exports"], hint=hint)
        return tuple(replace(each, entry_point=names[each.entry_point]) for each in declared)

    def _declared(self, keys: ExportKeys) -> Declared:
        entry_point = keys.entry_point or self._keys.get("entry_point")
        layout = keys.layout or self._keys.get("layout")
        declared = Declared(
            str(self._filled(entry_point)) if entry_point else None, layout and _layout(layout)
        )
        own = keys.workgroup_size is not None
        if (size := keys.workgroup_size if own else self._keys.get("workgroup_size")) is None:
            return declared
        where = keys.node.key("workgroup_size").where if own else self._origins["workgroup_size"]
        if isinstance(size, DefaultSizeKeys):
            return replace(declared, default_workgroup_size=self._size(size.default, where))
        return replace(declared, workgroup_size=self._size(size, where))

    def _subgroup_size(self, name: Text) -> int | None:
        size: int | None = self._decoded(self._keys.get("subgroup_size"), int)
        if size is None:
            return None
        where, allowed = self._origins["subgroup_size"], self._target.condition.subgroup_size
        if size not in SUBGROUP_SIZES:
            raise SpecError(f"a subgroup size is a power of two up to 128, not {size}", where)
        if allowed and size not in allowed:
            raise SpecError(
                f"'{name}' needs subgroups of {size}, and the condition of the target "
                f"'{self._target.name}' allows only {' or '.join(map(str, allowed))}",
                where,
                hint=f'leave the target out with `targets: ["!{self._target.name}"]`',
            )
        return size

    def _size(self, typed: Sequence[int | Template], where: Location) -> WorkgroupSize:
        size = [self._decoded(extent, int) for extent in typed]
        if not 1 <= len(size) <= 3 or 0 in size:
            raise SpecError("a workgroup size is one to three numbers above 0", where)
        return cast(WorkgroupSize, (*size, 1, 1)[:3])


def _with_defines(source: Source, defines: tuple[Pair, ...], preamble: str) -> Source:
    """`dataclasses.replace` takes three times as long, and this runs for every variant."""
    return Source(
        source.path,
        source.language,
        defines,
        source.include_dirs,
        source.entry_point,
        source.flags,
        register_shifts=source.register_shifts,
        preamble=preamble if source.language in _TAKE_PREAMBLES else "",
        more_entry_points=source.more_entry_points,
    )


def language_by_suffix(path: str) -> str | None:
    """A plug-in's front end is named for its files' suffix."""
    suffix = splitext(path)[1].lower()
    return LANGUAGE_BY_SUFFIX.get(suffix) or (suffix[1:] if FRONTENDS.adds(suffix[1:]) else None)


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
