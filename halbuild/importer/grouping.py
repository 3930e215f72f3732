"""Grouping the executables of each source into the entries that make the shortest spec."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from halbuild.importer.entries import (
    SOURCE,
    Key,
    Keys,
    SpecEntry,
    plain_entry,
    with_placeholder,
)
from halbuild.importer.factor import Factoring
from halbuild.importer.grids import Grid, largest_grids, listing, natural_key
from halbuild.importer.patterns import SAFE_NAME
from halbuild.importer.writer import entry_tree, flow

Rows = Mapping[str, Keys]
"""Executables by name."""

# A label cannot remove an include folder, so every executable of a matrix has the same ones.
_NOT_OVERRIDABLE = (Key("include_dirs"), Key("language"))
_LOOK_AHEAD = 200
"""With more names left than this, a grid is judged without planning the rest."""
_MIN_FAMILY = 3
_ENTRY_SIZE, _RULE_SIZE, _NULL_SIZE = 40, 60, 40


@dataclass(frozen=True)
class _Choice:
    """A way to write some executables: as a matrix, or one by one if `grid` is None."""

    grid: Grid | None
    names: frozenset[str]
    entries: list[SpecEntry]
    size: int


class EntryGrouper:
    def __init__(self, rows: Rows, inherited: Keys, reserved: Collection[str]) -> None:
        self._rows = rows
        self._inherited = inherited
        self._reserved = reserved
        # The search meets the same sets of names again and again.
        self._choice = cache(self._measured)
        self._grids = cache(largest_grids)

    def shortest(self) -> list[SpecEntry]:
        by_source: dict[object, dict[str, Keys]] = defaultdict(dict)
        choices: list[_Choice] = []
        for name, keys in self._rows.items():
            if SAFE_NAME.fullmatch(name):
                by_source[tuple(map(keys.get, (SOURCE, *_NOT_OVERRIDABLE)))][name] = keys
            else:
                choices.append(self._choice(None, frozenset([name])))
        for family in _families(list(by_source.values())):
            choices += self._plan(frozenset(family), look_ahead=True)
        entries: dict[str, SpecEntry] = {}
        for choice in sorted(self._merged(choices), key=self._place):
            entries |= {entry.name: entry for entry in self._uniquely_named(choice, entries)}
        return list(entries.values())

    def _place(self, choice: _Choice) -> tuple[object, ...]:
        """Entries stand in the order of their sources, and a source's largest comes first."""
        stems = (str(self._rows[name][SOURCE]).rpartition(".")[0] for name in choice.names)
        return min(stems), -len(choice.names), natural_key(min(choice.names))

    def _merged(self, choices: list[_Choice]) -> Iterable[_Choice]:
        """Matrices of one name become one, in which a rule or a label picks the source."""
        by_name: dict[object, _Choice] = {}
        for choice in choices:
            keys = self._rows[min(choice.names)]
            key: object = choice.entries[0].name, *map(keys.get, _NOT_OVERRIDABLE)
            if other := by_name.get(key):
                assert choice.grid and other.grid
                if grid := choice.grid.joined(other.grid):
                    choice = self._choice(grid, choice.names | other.names)
                else:
                    key = choice.names
            by_name[key] = choice
        return by_name.values()

    def _uniquely_named(self, choice: _Choice, taken: Collection[str]) -> list[SpecEntry]:
        """Entry names must be unique, so the axes are renamed until the name is free."""
        reserved, entries = list(self._reserved), choice.entries
        while entries[0].name in taken:
            reserved.append(next(iter(entries[0].matrix)))
            entries = self._entries(choice.grid, choice.names, reserved)
        return entries

    def _plan(self, names: frozenset[str], *, look_ahead: bool) -> list[_Choice]:
        """Extract one grid after another, for as long as that is shorter than listing the names."""

        def size(first: _Choice) -> int:
            rest = names - first.names
            if look_ahead and len(rest) <= _LOOK_AHEAD:
                return first.size + sum(each.size for each in self._plan(rest, look_ahead=False))
            return first.size + (self._listed(rest).size if rest else 0)

        plan = []
        while names:
            grids = self._grids(names)
            choices = [self._choice(g, names & g.names()) for g in grids]
            plan.append(min([self._listed(names), *choices], key=size))
            names -= plan[-1].names
        return plan

    def _listed(self, names: frozenset[str]) -> _Choice:
        grids = [None, listing(names)] if len(names) > 1 else [None]
        return min((self._choice(grid, names) for grid in grids), key=lambda choice: choice.size)

    def _measured(self, grid: Grid | None, names: frozenset[str]) -> _Choice:
        entries = self._entries(grid, names, self._reserved)
        return _Choice(grid, names, entries, sum(map(_size, entries)))

    def _entries(
        self, grid: Grid | None, names: frozenset[str], reserved: Collection[str]
    ) -> list[SpecEntry]:
        rows = {name: self._rows[name] for name in sorted(names, key=natural_key)}
        if grid is None:
            return [plain_entry(name, keys, self._inherited) for name, keys in rows.items()]
        for index in range(len(grid.axes)):
            if (numbered := grid.with_numbers(index)) and _is_defined(numbered, index, rows):
                grid = numbered
        return [Factoring(grid, rows, reserved).entry(self._inherited)]


def _size(entry: SpecEntry) -> int:
    """Its length, and more for what a reader must keep in mind: rules, and defines taken back."""
    text = entry.name + flow(entry_tree(entry))
    return (
        len(text) + _ENTRY_SIZE + _RULE_SIZE * len(entry.when) + _NULL_SIZE * text.count(": null")
    )


def _is_defined(grid: Grid, index: int, rows: Rows) -> bool:
    """Whether the values of an axis are also those of some key."""
    cells = (cell for cell in grid.cells() if grid.name(cell) in rows)
    return all(cell[index] in rows[grid.name(cell)].values() for cell in cells)


def _families(groups: list[dict[str, Keys]]) -> Iterable[Rows]:
    """Join the groups whose sources are built alike, and named alike but for the stem's end."""
    shapes = [_shapes(group) for group in groups]
    counts = Counter(shape for each in shapes for shape in each)
    families: dict[object, dict[str, Keys]] = defaultdict(dict)
    for index, group in enumerate(groups):
        common = (shape for shape in shapes[index] if counts[shape] >= _MIN_FAMILY)
        families[max(common, key=counts.__getitem__, default=index)] |= group
    return families.values()


def _shapes(group: Rows) -> list[object]:
    """For each suffix of the stem that is in every name, the group with it as a placeholder."""
    folder, _, file = str(next(iter(group.values()))[SOURCE]).rpartition("/")
    stem = file.partition(".")[0]

    def shape(word: str) -> object:
        def general(value: object) -> object:
            text = value.removeprefix(folder + "/") if isinstance(value, str) else None
            return value if text is None else with_placeholder(text, word, "")

        return folder, frozenset(
            (general(name), key.name, general(key.macro), general(value))
            for name, keys in group.items()
            for key, value in keys.items()
        )

    words = [stem[start.end() :] for start in re.finditer("_", stem)]
    return [shape(w) for w in words if all(with_placeholder(n, w, "") != n for n in group)]
