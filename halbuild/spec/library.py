"""Reading a spec whole."""

import os
from collections.abc import Iterator, Mapping, Sequence

from halbuild.errors import SpecError, suggest
from halbuild.model.library import Library, Linking, Variant
from halbuild.spec.document import read_document
from halbuild.spec.matrix import Combination, Matrices
from halbuild.spec.names import Paths, check_name, check_patterns, selects
from halbuild.spec.nodes import Table, Text
from halbuild.spec.placeholders import fill
from halbuild.spec.schema import Defaults, Entry, Layer, Root
from halbuild.spec.targets import Assigned, FindBackend, assign_targets
from halbuild.spec.variant import Settings, variables


def read_library(path: str, find: FindBackend, target_backends: Sequence[str] = ()) -> Library:
    document = read_document(os.path.abspath(path))
    root = document.root
    assigned = assign_targets(root, target_backends, find)
    return Library(
        document.module,
        document.path,
        tuple(each.target for each in assigned),
        tuple(_Expansion(root, assigned, Paths(os.path.dirname(document.path))).variants()),
        _linking(root),
        root.debug_level,
        root.dump_intermediates,
        document.files,
    )


def _linking(root: Root) -> Linking | None:
    if isinstance(root.link, bool):
        return Linking() if root.link else None
    if root.link.max_exports == 0:
        raise SpecError("`max_exports` must be at least 1", root.node[Text("link")].where)
    return root.link


class _Expansion:
    def __init__(self, root: Root, assigned: Sequence[Assigned], paths: Paths) -> None:
        self._root = root
        self._assigned = assigned
        self._paths = paths
        self._matrices = Matrices(root.axes, root.defaults)
        # Defines rank module < target < executable. Defaults are the module's.
        self._module = Layer(defines=root.defines, include_dirs=root.include_dirs)
        targets = [each.target for each in assigned]
        self._contexts = {
            "target": [target.name for target in targets],
            "backend": list(dict.fromkeys(target.backend for target in targets)),
        }

    def variants(self) -> Iterator[Variant]:
        named: dict[str, tuple[Text, Combination]] = {}
        for typed, given in self._root.executables.items():
            entry = given if isinstance(given, Entry) else _short_form(typed, given)
            combinations = self._matrices.combinations(typed, entry)
            self._check_matches(entry, self._matrices.axes(entry))
            for combination in combinations:
                if (layers := combination.layers({})) is None:
                    continue
                name = fill(typed, variables(layers, combination.values))
                check_name(name, "an executable", name.where)
                if name in named:
                    raise _same_name(name, combination, *named[name])
                named[name] = name, combination
                yield from self._on_targets(name, combination)

    def _on_targets(self, name: Text, combination: Combination) -> Iterator[Variant]:
        for each in self._assigned:
            target = each.target
            layers = combination.layers({"target": target.name, "backend": target.backend})
            if layers is None:
                continue
            own = next(i for i, layer in enumerate(layers) if layer is combination.entries[1])
            layers = [self._module, *layers[:own], each.layer, *layers[own:]]
            settings = Settings(name, target, layers, combination.values)
            patterns = settings.target_filter()
            self._check_target_patterns(patterns or ())
            if patterns is None or selects(patterns, target.name, target.backend):
                for key in ("source", "objects"):
                    if isinstance(by_target := settings[key], dict):
                        self._check_target_patterns([k for k in by_target if k != "default"])
                yield settings.variant(self._paths)

    def _check_target_patterns(self, patterns: Sequence[Text]) -> None:
        if self._root.targets:  # otherwise the targets change with the command line
            check_patterns(patterns, self._contexts["target"] + self._contexts["backend"], "target")

    def _check_matches(self, entry: Defaults, axes: Mapping[str, list[str]]) -> None:
        for axis, values in axes.items():
            if not values:
                assert isinstance(axis, Text)
                raise SpecError(f"the axis '{axis}' has no values", axis.where)
        known = {**self._contexts, **axes}
        for match in [*entry.exclude, *(rule.match for rule in entry.when)]:
            for key, patterns in match.items():
                if key not in known:
                    raise SpecError(
                        f"there is no axis '{key}'", key.where, hint=suggest(key, known)
                    )
                if key in axes or self._root.targets:
                    check_patterns(patterns, known[key], f"value of '{key}'")


def _short_form(name: Text, source: Text) -> Entry:
    if not source:
        return Entry()
    return Entry(source=source, node=Table({name.changed("source"): source}))


def _same_name(name: Text, second: Combination, first_name: Text, first: Combination) -> SpecError:
    if first.entries[1] is not second.entries[1]:
        hint = f"the other is at {first_name.where}"
    else:
        differing = (a for a, value in second.values.items() if first.values.get(a) != value)
        hint = f"put {{{next(differing, 'axis')}}} in the name"
    return SpecError(f"two executables are named '{name}'", name.where, hint=hint)
