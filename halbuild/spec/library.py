"""Reading a whole spec, and expanding it into variants."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from halbuild.errors import SpecError, suggest
from halbuild.model.library import Cell, Library, Linking, VariantSpec
from halbuild.spec import limits
from halbuild.spec.document import Document
from halbuild.spec.layers import Layers, Stack, Stacker
from halbuild.spec.matrix import Combination, Labels, Matrices
from halbuild.spec.names import Paths, check_name, check_patterns, selects
from halbuild.spec.nodes import Table, Text, Texts
from halbuild.spec.placeholders import fill_in_place
from halbuild.spec.program import needed_variants, read_program
from halbuild.spec.schema import Defaults, Entry, Layer, Root
from halbuild.spec.specialized import with_specialized
from halbuild.spec.targets import Assigned, assign_targets
from halbuild.spec.variant import Settings, per_target_patterns

_CONTEXT = ("executable", "target", "backend")
"""What a `match` may ask about, besides axes."""


def read_library(
    path: str, target_backends: Sequence[str] = (), *, data: str | None = None
) -> Library:
    document = Document(path := os.path.abspath(path), data)
    root, paths = document.root, document.paths
    assigned = assign_targets(root, target_backends)
    declared = tuple(_Expansion(root, assigned, paths).variants())
    program, variants = with_specialized(read_program(root, paths), declared)
    return Library(
        document.module,
        path,
        tuple(each.target for each in assigned),
        needed_variants(program, variants),
        _linking(root),
        root.debug_level,
        root.dump_intermediates,
        tuple(document.files),
        document.reads,
        program,
        root.embed,
        compress=root.compress,
    )


def _linking(root: Root) -> Linking | None:
    if isinstance(root.link, bool):
        return Linking() if root.link else None
    if root.link.max_exports == 0:
        raise SpecError("`max_exports` must be at least 1", root.node[Text("link")].where)
    return root.link


class _Stacked(NamedTuple):
    layers: Layers
    stack: Stack
    values: Mapping[str, str]
    """What placeholders stand for."""


class _Expansion:
    def __init__(self, root: Root, assigned: Sequence[Assigned], paths: Paths) -> None:
        self._root = root
        self._assigned = assigned
        self._paths = paths
        self._matrices = Matrices(root.axes, root.defaults)
        # Defines rank module < target < executable. Defaults are the module's.
        self._stacker = Stacker(Layer(defines=root.defines, include_dirs=root.include_dirs))
        self._settings: dict[tuple[Stack, Assigned], Settings] = {}
        targets = [each.target for each in assigned]
        self._contexts = {
            "target": [target.name for target in targets],
            "backend": list(dict.fromkeys(target.backend for target in targets)),
        }
        self._target_names = dict.fromkeys(self._contexts["target"] + self._contexts["backend"])
        self._selections: dict[Texts | None, Sequence[Assigned]] = {None: assigned}
        self._asks_about_context = False
        self._name_patterns: list[Text] = []

    def variants(self) -> Iterator[VariantSpec]:
        entries = {
            name: given if isinstance(given, Entry) else _short_form(name, given)
            for name, given in self._root.executables.items()
        }
        self._check_count(entries)
        self._check_matches(entries.values())
        named: dict[str, tuple[Text, Combination]] = {}
        for typed, entry in entries.items():
            for combination in self._matrices.combinations(entry):
                if (layers := combination.layers({})) is None:
                    continue
                stacked = self._stacked(layers, combination)
                name = fill_in_place(typed, stacked.values)
                check_name(name, "an executable", name)
                if name in named:
                    raise _same_name(name, combination, *named[name])
                named[name] = name, combination
                cell = Cell(str(typed), tuple(combination.values.items()))
                if self._asks_about_context:
                    yield from self._target_by_target(name, cell, combination)
                else:
                    for each in self._selected(stacked):
                        yield self._variant(name, cell, each, stacked)
        check_patterns(self._name_patterns, named, "executable")

    def _target_by_target(
        self, name: Text, cell: Cell, combination: Combination
    ) -> Iterator[VariantSpec]:
        for each in self._assigned:
            target = each.target
            context = {"executable": name, "target": target.name, "backend": target.backend}
            if layers := combination.layers(context):
                stacked = self._stacked(layers, combination)
                if each in self._selected(stacked):
                    yield self._variant(name, cell, each, stacked)

    def _stacked(self, layers: Layers, combination: Combination) -> _Stacked:
        stack = self._stacker.stack(layers)
        return _Stacked(layers, stack, stack.values(combination.values))

    def _selected(self, stacked: _Stacked) -> Sequence[Assigned]:
        patterns = stacked.stack.target_patterns(stacked.values)
        if patterns is not None and patterns not in self._selections:
            self._check_target_patterns(patterns)
            self._selections[patterns] = [
                each
                for each in self._assigned
                if selects(patterns, each.target.name, each.target.backend)
            ]
        return self._selections[patterns]

    def _variant(
        self, name: Text, cell: Cell, assigned: Assigned, stacked: _Stacked
    ) -> VariantSpec:
        layers, stack, values = stacked
        if not (settings := self._settings.get((stack, assigned))):
            self._check_target_patterns(per_target_patterns(stack))
            settings = Settings(name, assigned, stack, values, self._paths)
            if settings.reusable:
                self._settings[stack, assigned] = settings
        return settings.variant(name, self._stacker.defines(layers, assigned.layer), values, cell)

    def _check_target_patterns(self, patterns: Sequence[Text]) -> None:
        if self._root.targets:  # Otherwise the targets change with the command line.
            check_patterns(patterns, self._target_names, "target")

    def _check_count(self, entries: Mapping[Text, Entry]) -> None:
        count = 0
        for name, entry in entries.items():
            count += self._matrices.count(entry) * len(self._assigned)
            if count > limits.VARIANTS:
                message = f"with these, the spec has more than {limits.VARIANTS:,} variants"
                hint = "every combination counts on every target, even if it is excluded"
                raise SpecError(message, name.where, hint=hint)

    def _check_matches(self, entries: Iterable[Entry]) -> None:
        """Defaults and labels serve many executables, so they may ask about the axes of any."""
        everywhere: dict[str, Labels] = {}
        shared = {self._root.defaults: None}
        for entry in entries:
            axes: dict[str, Labels] = {}
            for name, labels in self._matrices.axes(entry):
                axes.setdefault(name, {}).update(labels)
                everywhere.setdefault(name, {}).update(labels)
                shared |= {label: None for label in labels.values() if label}
            self._check_match_keys(entry, axes)
        for layer in shared:
            self._check_match_keys(layer, everywhere)

    def _check_match_keys(self, layer: Defaults, axes: Mapping[str, Labels]) -> None:
        for match in [*layer.exclude, *(rule.match for rule in layer.when)]:
            for key, patterns in match.items():
                if key in axes:
                    check_patterns(patterns, axes[key], f"value of '{key}'")
                elif key == "executable":
                    self._name_patterns += patterns
                elif key not in self._contexts:
                    hint = suggest(key, [*axes, *_CONTEXT])
                    raise SpecError(f"there is no axis '{key}'", key.where, hint=hint)
                elif self._root.targets:
                    check_patterns(patterns, self._contexts[key], key)
                self._asks_about_context |= key in _CONTEXT


def _short_form(name: Text, source: Text) -> Entry:
    if not source:
        return Entry()
    return Entry(source=source, node=Table({name.changed("source"): source}))


def _same_name(name: Text, second: Combination, first_name: Text, first: Combination) -> SpecError:
    if first.entries[0] is not second.entries[0]:
        hint = f"the other is at {first_name.where}"
    else:
        differing = (a for a, value in second.values.items() if first.values.get(a) != value)
        hint = f"put {{{next(differing, 'axis')}}} in the name"
    return SpecError(f"two executables are named '{name}'", name.where, hint=hint)
