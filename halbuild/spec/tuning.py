"""Reading `tune:` and the tuned file, and making variants for the candidates that they pick."""

import fnmatch
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product

from halbuild.errors import Location, SpecError, some, suggest
from halbuild.model.expression import parse
from halbuild.model.library import Library, VariantSpec
from halbuild.model.program import FunctionSpec, Program
from halbuild.model.tuning import (
    Candidate,
    Measured,
    Member,
    Pairs,
    Pick,
    Space,
    Tuning,
    number_in,
)
from halbuild.registry import DEVICES
from halbuild.spec import limits
from halbuild.spec.document import Document
from halbuild.spec.generators import function_name
from halbuild.spec.matrix import Axes
from halbuild.spec.names import check_name, check_patterns, selects
from halbuild.spec.nodes import Text, Texts
from halbuild.spec.placeholders import fill_in_place
from halbuild.spec.schema import Axis, TuneKeys
from halbuild.spec.specialized import check_open, specialized_variant
from halbuild.spec.tuned_file import DeviceEntry, read_tuned, tuned_path


class Tunings:
    """A spec's tunings, with the variants of their exports as the spec declares them."""

    def __init__(
        self,
        document: Document,
        declared: Sequence[VariantSpec],
        options: Mapping[str, str],
        testing: bool,
    ) -> None:
        self._testing = testing
        self._paths, self._axes = document.paths, Axes(document.root.axes)
        self._by_export: dict[str, list[VariantSpec]] = defaultdict(list)
        for variant in declared:
            for export in variant.exports or (variant.executable,):
                self._by_export[export].append(variant)
        self._entries = read_tuned(tuned_path(document.path), document.reads)
        self._candidates = 0
        self._picked: dict[tuple[str, str], tuple[Candidate, Location]] = {}
        """By the candidate's name and the kind of device."""
        self._strippable: set[str] = set()
        self.by_name: dict[str, Tuning] = {}
        for typed, keys in document.root.tune.items():
            for values in self._cells(typed, keys):
                self._add(fill_in_place(typed, {**options, **values}), keys, {**options, **values})
        if self.by_name and not options:  # Other values of the options may give other names.
            unknown = (name for name in self._entries if name not in self.by_name)
            stale = tuple((f"the spec tunes no name '{name}'", name.where) for name in unknown)
            name, first = next(iter(self.by_name.items()))  # Only a tuning has a task that warns.
            self.by_name[name] = replace(first, stale=first.stale + stale)

    def program(self, program: Program) -> Program:
        def marked(function: FunctionSpec) -> FunctionSpec:
            own = (replace(d, tuned=d.export in self.by_name) for d in function.dispatches)
            return replace(function, dispatches=tuple(own))

        picked = {name: {p.export for p in each.picks} for name, each in self.by_name.items()}
        return replace(program, functions=tuple(map(marked, program.functions)), tuned=picked)

    def variants(self, present: Sequence[VariantSpec], program: Program) -> list[VariantSpec]:
        """`present` without the losers that are to be left out, and with each pick."""
        used = program.exports()

        def is_kept(variant: VariantSpec) -> bool:
            return any(
                name not in self._strippable
                or name in used
                or (name, variant.target.device) in self._picked
                for name in variant.exports or (variant.executable,)
            )

        kept = {(v.executable, v.target.name): v for v in filter(is_kept, present)}
        for (_, device), (candidate, where) in self._picked.items():
            for variant in self._built(candidate, where):
                if variant.target.device == device:
                    kept.setdefault((variant.executable, variant.target.name), variant)
        return list(kept.values())

    def on_trial(self, library: Library, trials: Sequence[tuple[str, Pairs]]) -> Library:
        """The library that `halbuild tune` builds: these candidates, and nothing else."""
        where = Location(library.spec)
        variants = {}
        for export, constants in trials:
            built = self._built(Candidate(export, (), constants), where)
            for variant, base in zip(built, self._by_export[export], strict=True):
                labelled = replace(variant, cell=base.cell, metadata=base.metadata)  # for the case
                variants[variant.executable, variant.target.name] = labelled
        return Library(
            library.module,
            library.spec,
            library.targets,
            tuple(variants.values()),
            None,
            library.debug_level,
            False,
            library.files,
            library.reads,
            options=library.options,
        )

    def _built(self, candidate: Candidate, where: Location) -> list[VariantSpec]:
        export, constants = candidate.export, candidate.constants
        return [
            specialized_variant(base, export, constants, where) if constants else base
            for base in self._by_export[export]
        ]

    def _cells(self, typed: Text, keys: TuneKeys) -> Iterator[dict[str, str]]:
        columns = self._columns(keys.matrix)
        if len(self.by_name) + math.prod(map(len, columns.values())) > limits.TUNINGS:
            raise SpecError(f"a spec may tune {limits.TUNINGS:,} names at most", typed.where)
        return (dict(zip(columns, row, strict=True)) for row in product(*columns.values()))

    def _columns(self, axes: Mapping[Text, Axis]) -> dict[str, tuple[str, ...]]:
        return {str(name): tuple(self._axes.labels(name, axis)) for name, axis in axes.items()}

    def _add(self, name: Text, keys: TuneKeys, values: Mapping[str, str]) -> None:
        check_name(name, "an export", name)
        if name in self._by_export or name in self.by_name:
            hint = "put each axis of `matrix` in the name" if name in self.by_name else ""
            raise SpecError(f"there is already an export '{name}'", name.where, hint=hint)
        if keys.budget == 0:
            raise SpecError("`budget` must be at least 1", keys.node.key("budget").where)
        space = self._space(name, keys, values)
        defaults = self._defaults(name, space, keys, values)
        picks: list[Pick] = []
        measured: list[Measured] = []
        stale: list[tuple[str, Location]] = []
        for device, entry in self._entries.get(name, {}).items():
            # A file may have a kind of device that these targets do not build for.
            if (kind := device.partition("/")[0]) in defaults:
                stale += _faults(name, device, entry, space)
                for winner in entry.winners:
                    found = space.find(winner.export, winner.constants)
                    candidate = found or defaults[kind]
                    pick = self._pick(space, candidate, kind, winner.node.where)
                    picks.append(
                        replace(pick, device_name=device[len(kind) + 1 :], up_to=winner.up_to)
                    )
                    if found and winner.source:
                        where = winner.node.where
                        measured.append(Measured(found.name, winner.target, winner.source, where))
            elif kind not in (kinds := DEVICES.names()):
                stale.append((f"'{kind}' is not a kind of device ({some(kinds)})", device.where))
        picks += (self._pick(space, each, kind, name.where) for kind, each in defaults.items())
        self._strippable.update(space.exports if keys.strip_losers else ())
        self.by_name[name] = Tuning(
            str(name),
            space,
            function_name(fill_in_place(keys.case, values), self._paths) if self._testing else None,
            keys.budget,
            defaults,
            tuple(picks),
            tuple(measured),
            tuple(stale),
        )

    def _pick(self, space: Space, candidate: Candidate, kind: str, where: Location) -> Pick:
        self._picked.setdefault((candidate.name, kind), (candidate, where))
        return Pick(candidate.name, kind, tile=space.tile_of(candidate), values=candidate.values)

    def _space(self, name: Text, keys: TuneKeys, values: Mapping[str, str]) -> Space:
        patterns = [fill_in_place(pattern, values) for pattern in keys.among]
        check_patterns(patterns, self._by_export, "export")
        is_simple = len(patterns) == 1 and patterns[0][:1] != "!" and "[" not in patterns[0]
        likely = fnmatch.filter(self._by_export, patterns[0]) if is_simple else self._by_export
        exports = {e: _member(self._by_export[e]) for e in likely if selects(patterns, e)}
        constants = self._columns(keys.constants)
        count = len(exports) * math.prod(map(len, constants.values()))
        self._candidates += count
        if count > limits.CANDIDATES or self._candidates > limits.ALL_CANDIDATES:
            message = f"a name may have {limits.CANDIDATES:,} candidates, and a spec"
            message += f" {limits.ALL_CANDIDATES:,}"
            raise SpecError(message, name.where, hint="those that `require` rules out count too")
        known: dict[str, set[str]] = defaultdict(set)
        for axis, value in chain(*(member.axes for member in exports.values())):
            known[axis].add(value)
        for constant in keys.constants:
            if constant in known:
                raise SpecError(f"'{constant}' is already an axis", constant.where)
            _check_numbers(constant, constant, constants[constant])
            known[constant].update(constants[constant])
        places = {str(constant): constant.where for constant in keys.constants}
        for variant in chain(*(self._by_export[export] for export in exports)):
            check_open(variant, places)
        if len(keys.tile) > 3:
            raise SpecError("a tile has one to three extents", keys.tile[3].where)
        require, tile = (_expressions(each, values, known) for each in (keys.require, keys.tile))
        return Space(exports, tuple(constants.items()), require, tile, name.where)

    def _defaults(
        self, name: Text, space: Space, keys: TuneKeys, values: Mapping[str, str]
    ) -> dict[str, Candidate]:
        """For each kind of device, the first candidate that is built for it. One that `default`
        describes comes before the others."""
        given = keys.default
        wanted = {} if isinstance(given, Text) else given
        wanted = {key: fill_in_place(value, values) for key, value in wanted.items()}
        exports = list(space.exports)
        if isinstance(given, Text):
            check_patterns([given := fill_in_place(given, values)], exports, "candidate")
            exports = [export for export in exports if selects([given], export)]

        def firsts(among: Sequence[str], wanted: Mapping[Text, Text]) -> dict[str, Candidate]:
            found: dict[str, Candidate] = {}
            for export in among:
                if kinds := [v.target.device for v in self._by_export[export]]:
                    every = () if found.keys() >= {*kinds} else space.candidates(export)
                    fitting = (each for each in every if wanted.items() <= each.values.items())
                    if first := next(fitting, None):
                        found = dict.fromkeys(kinds, first) | found
            return found

        if not (others := firsts(list(space.exports), {})):
            raise SpecError(f"'{name}' has no candidate that meets `require`", name.where)
        if not (described := firsts(exports, wanted)):
            hint = "it gives values of axes and constants, which must meet `require`"
            raise SpecError(
                "no candidate is this default", keys.node.key("default").where, hint=hint
            )
        return others | described


def _member(variants: Sequence[VariantSpec]) -> Member:
    targets = frozenset(variant.target.name for variant in variants)
    return Member(variants[0].executable, variants[0].cell.axes, targets)


def _faults(
    name: str, device: Text, entry: DeviceEntry, space: Space
) -> Iterator[tuple[str, Location]]:
    lost = [each for each in entry.winners if not space.find(each.export, each.constants)]
    for winner in lost:
        message = f"this winner is no longer a candidate of '{name}', so the default stands in"
        yield message, winner.node.where
    if not lost and entry.space not in ("", space.digest):
        yield f"the candidates of '{name}' have changed since it was tuned here", device.where


def _expressions(
    texts: Texts, values: Mapping[str, str], known: Mapping[str, set[str]]
) -> tuple[str, ...]:
    filled = [fill_in_place(text, values) for text in texts]
    for text in filled:
        with SpecError.amending(where=text.where):
            names = parse(text).names
        for name in sorted(names):
            if name not in known:
                hint = suggest(name, known)
                raise SpecError(f"there is no axis or constant '{name}'", text.where, hint=hint)
            _check_numbers(name, text, sorted(known[name]))
    return tuple(map(str, filled))


def _check_numbers(name: str, place: Text, values: Sequence[str]) -> None:
    for value in values:
        if number_in(value) is None:
            raise SpecError(f"'{name}' has the value '{value}', which is no number", place.where)
