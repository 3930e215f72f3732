"""Reading a spec whole."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from halbuild.errors import SpecError, suggest
from halbuild.model.library import Cell, Library, Linking, Variant
from halbuild.spec import limits
from halbuild.spec.axes import Labels
from halbuild.spec.document import read_document
from halbuild.spec.layers import Preparer, target_filter, variables
from halbuild.spec.matrix import Combination, Layers, Matrices
from halbuild.spec.names import Paths, check_name, check_patterns, selects
from halbuild.spec.nodes import Table, Text
from halbuild.spec.placeholders import fill_in_place
from halbuild.spec.program import needed_variants, read_program
from halbuild.spec.schema import Defaults, Entry, Layer, Root
from halbuild.spec.targets import Assigned, FindBackend, assign_targets
from halbuild.spec.variant import Settings

_CONTEXT = ("executable", "target", "backend")
"""What a `match` may ask about, besides axes."""


def read_library(path: str, find: FindBackend, target_backends: Sequence[str] = ()) -> Library:
    document = read_document(os.path.abspath(path))
    root = document.root
    assigned = assign_targets(root, target_backends, find)
    paths = Paths(os.path.dirname(document.path))
    variants = tuple(_Expansion(root, assigned, paths).variants())
    program = read_program(root, paths)
    return Library(
        document.module,
        document.path,
        tuple(each.target for each in assigned),
        needed_variants(program, variants),
        _linking(root),
        root.debug_level,
        root.dump_intermediates,
        document.files,
        program,
        root.embed,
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
        self._prepare = Preparer()
        # Defines rank module < target < executable. Defaults are the module's.
        self._module = Layer(defines=root.defines, include_dirs=root.include_dirs)
        targets = [each.target for each in assigned]
        self._contexts = {
            "target": [target.name for target in targets],
            "backend": list(dict.fromkeys(target.backend for target in targets)),
        }
        self._checked_patterns: set[str] = set()
        self._asks_about_context = False
        self._name_patterns: list[Text] = []

    def variants(self) -> Iterator[Variant]:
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
                name = fill_in_place(typed, variables(chain(*layers), combination.values))
                check_name(name, "an executable", name)
                if name in named:
                    raise _same_name(name, combination, *named[name])
                named[name] = name, combination
                cell = Cell(str(typed), tuple((a, str(v)) for a, v in combination.values.items()))
                yield from self._on_targets(name, cell, combination, layers)
        check_patterns(self._name_patterns, named, "executable")

    def _on_targets(
        self, name: Text, cell: Cell, combination: Combination, layers: Layers
    ) -> Iterator[Variant]:
        for each in self._assigned:
            target = each.target
            if self._asks_about_context:
                context = {"executable": name, "target": target.name, "backend": target.backend}
                if (found := combination.layers(context)) is None:
                    continue
                layers = found
            stack = [self._module, *layers[0], each.layer, *layers[1]]
            patterns = target_filter(stack, combination.values)
            self._check_target_patterns(patterns or ())
            if patterns is None or selects(patterns, target.name, target.backend):
                settings = Settings(name, target, self._prepare(stack), combination.values)
                self._check_target_patterns(settings.per_target_patterns())
                yield settings.variant(self._paths, cell)

    def _check_target_patterns(self, patterns: Sequence[Text]) -> None:
        # Without `targets`, they change with the command line.
        if self._root.targets and not self._checked_patterns.issuperset(patterns):
            check_patterns(patterns, self._contexts["target"] + self._contexts["backend"], "target")
            self._checked_patterns.update(patterns)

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
        shared: dict[int, Defaults] = {0: self._root.defaults}
        for entry in entries:
            axes: dict[str, Labels] = {}
            for name, labels in self._matrices.axes(entry):
                axes.setdefault(name, {}).update(labels)
                everywhere.setdefault(name, {}).update(labels)
                shared |= {id(label): label for label in labels.values() if label}
            self._check_match_keys(entry, axes)
        for layer in shared.values():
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
    if first.entries[1] is not second.entries[1]:
        hint = f"the other is at {first_name.where}"
    else:
        differing = (a for a, value in second.values.items() if first.values.get(a) != value)
        hint = f"put {{{next(differing, 'axis')}}} in the name"
    return SpecError(f"two executables are named '{name}'", name.where, hint=hint)
