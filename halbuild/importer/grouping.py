"""Grouping executables into the entries that make the shortest spec, and sharing their axes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from halbuild.importer.entries import (
    SOURCE,
    Key,
    Keys,
    Labels,
    SpecEntry,
    patterns,
    plain_entry,
    unused_name,
    with_placeholder,
)
from halbuild.importer.factor import Factoring
from halbuild.importer.grids import Grid, largest_grids, listing, natural_key
from halbuild.importer.writer import entry_tree, flow

Rows = Mapping[str, Keys]
"""Executables by name."""

# Any other character might mean something in a pattern or an axis expression.
_SAFE_NAME = re.compile(r"[\w.-]+", re.ASCII)
# A label cannot remove an include folder, so every executable of a matrix has the same ones.
_NOT_OVERRIDABLE = (Key("include_dirs"), Key("language"))
_LOOK_AHEAD = 200
"""With more names left than this, a grid is judged without planning the rest."""
_MIN_SHARED_WEIGHT = 5


@dataclass(frozen=True)
class _Choice:
    """A way to write some executables: as a matrix, or one by one if `grid` is None."""

    grid: Grid | None
    names: frozenset[str]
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
        entries: dict[str, SpecEntry] = {}
        for name in sorted(self._rows, key=natural_key):
            keys = self._rows[name]
            if _SAFE_NAME.fullmatch(name):
                by_source[tuple(map(keys.get, (SOURCE, *_NOT_OVERRIDABLE)))][name] = keys
            else:
                entries[name] = plain_entry(name, keys, self._inherited)
        for family in _families(list(by_source.values())):
            for choice in self._plan(frozenset(family), look_ahead=True):
                entries |= {entry.name: entry for entry in self._uniquely_named(choice, entries)}
        return list(entries.values())

    def _uniquely_named(self, choice: _Choice, taken: Collection[str]) -> list[SpecEntry]:
        """Entry names must be unique, so the axes are renamed until the name is free."""
        reserved = list(self._reserved)
        while True:
            entries = self._entries(choice.grid, choice.names, reserved)
            if entries[0].name not in taken:
                return entries
            reserved.append(next(iter(entries[0].matrix)))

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
            choices = [self._choice(g, names.intersection(map(g.name, g.cells()))) for g in grids]
            plan.append(min([self._listed(names), *choices], key=size))
            names -= plan[-1].names
        return plan

    def _listed(self, names: frozenset[str]) -> _Choice:
        grids = [None, listing(names)] if len(names) > 1 else [None]
        return min((self._choice(grid, names) for grid in grids), key=lambda choice: choice.size)

    def _measured(self, grid: Grid | None, names: frozenset[str]) -> _Choice:
        entries = self._entries(grid, names, self._reserved)
        return _Choice(grid, names, sum(len(e.name + flow(entry_tree(e))) for e in entries))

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


def _is_defined(grid: Grid, index: int, rows: Rows) -> bool:
    """Whether the values of an axis are also those of some key."""
    cells = (cell for cell in grid.cells() if grid.name(cell) in rows)
    return all(cell[index] in rows[grid.name(cell)].values() for cell in cells)


def _families(groups: list[dict[str, Keys]]) -> Iterable[Rows]:
    """Join the groups whose sources are built alike, except for a suffix of each file's stem."""
    shapes = [_shapes(group) for group in groups]
    counts = Counter(shape for each in shapes for shape in each)
    families: dict[object, dict[str, Keys]] = defaultdict(dict)
    for index, group in enumerate(groups):
        families[max(shapes[index], key=counts.__getitem__, default=index)] |= group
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
            # A source that is built once fits on a label's line, whatever its keys.
            if len(group) > 1 or key in (SOURCE, *_NOT_OVERRIDABLE)
        )

    words = [stem[start.end() :] for start in re.finditer("^|_", stem)]
    return [shape(w) for w in words if all(with_placeholder(n, w, "") != n for n in group)]


def share_axes(entries: list[SpecEntry]) -> dict[str, Labels]:
    """Replace each axis that is all or most of another by a reference. Returns the shared axes."""
    uses = [
        (entry, name, labels)
        for entry in entries
        for name, labels in entry.matrix.items()
        if isinstance(labels, dict) and _weight(labels) >= _MIN_SHARED_WEIGHT
    ]
    uses.sort(key=lambda use: -len(use[2]))
    shared: dict[str, Labels] = {}
    while uses:
        _, topic, whole = uses[0]
        parts = [(use, _selection(use[2], whole)) for use in uses]
        uses = [use for use, selection in parts if selection is None]
        if len(parts) - len(uses) > 1:
            name = unused_name(f"{topic}_values", shared)
            shared[name] = whole
            for (entry, axis, _), selection in parts:
                if selection is not None:
                    entry.matrix[axis] = name + selection
    return shared


def _weight(labels: Labels) -> int:
    return sum(1 + len(keys) for keys in labels.values())


def _selection(part: Labels, whole: Labels) -> str | None:
    """The selector that picks `part` from `whole`, if that is shorter than writing `part` out."""
    if part == whole:
        return ""
    if not all(whole.get(label) == keys for label, keys in part.items()):
        return None
    chosen = patterns(part, whole)
    if "" in chosen or "!" in chosen or len(chosen) >= _weight(part):
        return None
    return f"[{', '.join(chosen)}]"
