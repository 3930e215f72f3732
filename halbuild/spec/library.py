"""Reading a whole spec, and expanding it into variants."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from halbuild.errors import SpecError, suggest
from halbuild.model.library import Cell, Library, Linking, Pairs, RenderedFile, VariantSpec
from halbuild.spec import limits
from halbuild.spec.cases import read_cases
from halbuild.spec.document import Document
from halbuild.spec.layers import Layers, Stack, Stacker
from halbuild.spec.matrix import Combination, Labels, Matrices
from halbuild.spec.names import Paths, check_name, check_patterns, selects
from halbuild.spec.nodes import Table, Text, Texts
from halbuild.spec.options import SpecOptions
from halbuild.spec.placeholders import fill, fill_in_place
from halbuild.spec.program import needed_variants, read_program
from halbuild.spec.schema import CONTEXT, Defaults, Entry, Layer, Root
from halbuild.spec.specialized import with_specialized
from halbuild.spec.targets import Assigned, assign_targets
from halbuild.spec.tuning import Tunings
from halbuild.spec.variant import Settings, per_target_patterns


def read_library(
    path: str, target_backends: Sequence[str] = (), *, data: str | None = None
) -> Library:
    """For a spec whose options all have defaults."""
    document = Document(os.path.abspath(path), data)
    return expand(SpecOptions(document, {}), target_backends, {})


def expand(
    spec: SpecOptions,
    backends: Sequence[str],
    answers: Mapping[str, str],
    trials: Sequence[tuple[str, Pairs]] = (),
    *,
    testing: bool = False,
) -> Library:
    """`answers` has the value of each option that has been probed. `trials` are a `Request`'s.

    Only `testing` looks for the cases' scripts, so a copy of the sources builds without them."""
    document, options = spec.document, spec.values(answers)
    root, paths = document.root, document.paths
    assigned = assign_targets(root, backends, options)
    declared = tuple(_Expansion(root, assigned, paths, options, spec.choices()).variants())
    rendered = tuple(_rendered_files(root, paths, options))
    program, variants = with_specialized(read_program(root, paths, options), declared)
    tunings = Tunings(document, declared, options, testing) if root.tune else None
    tuned = tunings.by_name if tunings else {}
    if tunings:
        program, variants = tunings.program(program), tunings.variants(variants, program)
    library = Library(
        document.module,
        document.path,
        tuple(each.target for each in assigned),
        needed_variants(program, variants),
        _linking(root),
        root.debug_level,
        root.dump_intermediates,
        tuple(document.files),
        document.reads,
        program,
        root.embed,
        tuple(options.items()),
        rendered,
        compress=root.compress,
        cases=tuple(read_cases(root, paths, options, declared, tuned)) if testing else (),
        tunings=tuple(tuned.values()),
    )
    return tunings.on_trial(library, trials) if tunings and trials else library


def _rendered_files(root: Root, paths: Paths, options: Mapping[str, str]) -> Iterator[RenderedFile]:
    for typed, template in root.render.items():
        check_name(name := fill_in_place(typed, options), "a rendered file", name)
        # A folder that depends on an axis or a target is only for the executables.
        folders = (each.changed(fill(each, options, strict=False)) for each in root.include_dirs)
        found = tuple(paths.existing(each, folder=True) for each in folders if "{" not in each)
        path = paths.existing(fill_in_place(template, options))
        yield RenderedFile(str(name), path, found, name.where)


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
    def __init__(
        self,
        root: Root,
        assigned: Sequence[Assigned],
        paths: Paths,
        options: Mapping[str, str],
        choices: Mapping[str, Sequence[str]],
    ) -> None:
        self._root = root
        self._options = options
        self._choices = choices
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
                if (layers := combination.layers(self._options)) is None:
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
        self._check_name_patterns(entries, named)

    def _check_name_patterns(self, entries: Mapping[Text, Entry], named: Collection[str]) -> None:
        """A rule may be about executables that only other values of the options give."""
        patterns = self._name_patterns
        if self._options:
            patterns = [p for p in patterns if not any(selects([p.lstrip("!")], n) for n in named)]
        if patterns and self._options:
            named = set(named)
            for typed, entry in entries.items():
                for combination in self._matrices.combinations(entry):
                    if layers := combination.layers({}):
                        values = self._stacker.stack(layers).values(combination.values, {})
                        named.add(fill(typed, values, strict=False))
            if any("{" in name for name in named):  # An option is part of a name.
                return
        check_patterns(patterns, named, "executable")

    def _target_by_target(
        self, name: Text, cell: Cell, combination: Combination
    ) -> Iterator[VariantSpec]:
        for each in self._assigned:
            target = each.target
            context = {"executable": name, "target": target.name, "backend": target.backend}
            if layers := combination.layers({**context, **self._options}):
                stacked = self._stacked(layers, combination)
                if each in self._selected(stacked):
                    yield self._variant(name, cell, each, stacked)

    def _stacked(self, layers: Layers, combination: Combination) -> _Stacked:
        stack = self._stacker.stack(layers)
        return _Stacked(layers, stack, stack.values(combination.values, self._options))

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
                if name in self._options:
                    raise SpecError(f"'{name}' is already an option", name.where)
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
                elif key in self._choices:
                    if choices := self._choices[key]:
                        check_patterns(patterns, choices, f"value of '{key}'")
                elif key == "executable":
                    self._name_patterns += patterns
                elif key not in self._contexts:
                    hint = suggest(key, [*axes, *self._choices, *CONTEXT])
                    raise SpecError(
                        f"there is no axis{' or option' * bool(self._options)} '{key}'",
                        key.where,
                        hint=hint,
                    )
                elif self._root.targets:
                    check_patterns(patterns, self._contexts[key], key)
                self._asks_about_context |= key in CONTEXT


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
