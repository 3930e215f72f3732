"""Writing the keys of a grid's executables as one short entry with a matrix.

Each key is handled separately. Its commonest value goes in the entry, the axis that best predicts
the key sets it in its labels, and `when` rules correct the remaining combinations. Sets of
combinations are bit masks.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import reduce
from itertools import chain, islice
from operator import and_, or_

from halbuild.importer.entries import (
    Key,
    Keys,
    Labels,
    Match,
    SpecEntry,
    Value,
    unused_name,
    with_placeholder,
)
from halbuild.importer.grids import Grid
from halbuild.importer.naming import axis_names
from halbuild.importer.patterns import patterns

_TEMPLATED = ("defines", "source", "entry_point")
_SAMPLE = 32
"""If a key has more values than this, only those of this many combinations are tried."""
_LONG_AXIS, _LABELS_PER_RULE = 10, 4
"""A key with few values along a long axis is set by rules, so that the axis stays a plain list."""


class Factoring:
    def __init__(self, grid: Grid, rows: Mapping[str, Keys], reserved: Collection[str]) -> None:
        """`reserved` are the words that no axis may be named."""
        self._grid = grid
        cells = list(grid.cells())
        present = {i: cell for i, cell in enumerate(cells) if grid.name(cell) in rows}
        self._rows = {i: dict(rows[grid.name(cell)]) for i, cell in present.items()}
        self._everything = (1 << len(cells)) - 1
        self._present = sum(1 << i for i in present)
        self._absent = self._everything & ~self._present
        self._axes: dict[str, dict[str, int]] = {}
        for index, values in enumerate(grid.axes):
            masks = dict.fromkeys(values, 0)
            for i, cell in enumerate(cells):
                masks[cell[index]] |= 1 << i
            by_value = {
                v: [self._rows[i] for i in _members(m & self._present)] for v, m in masks.items()
            }
            names = axis_names(by_value, starts_name=not (index or grid.fixed[0]))
            taken = [*reserved, *self._axes]
            free = (name for name in names if name not in taken)
            self._axes[next(free, unused_name(names[0], taken))] = masks
        self._cells = [dict(zip(self._axes, cell, strict=True)) for cell in cells]

    def entry(self, inherited: Keys) -> SpecEntry:
        labels: dict[str, Labels] = {
            axis: {value: {} for value in masks} for axis, masks in self._axes.items()
        }
        entry = SpecEntry(self._grid.name([f"{{{axis}}}" for axis in self._axes]), {}, dict(labels))
        entry.exclude = list(self._cover(self._absent, self._absent))
        self._generalise_macro_names(inherited)
        for key, right in self._candidates(inherited).items():
            self._assign_key(key, right, inherited.get(key), entry, labels)
        return entry

    def _generalise_macro_names(self, inherited: Keys) -> None:
        """TYPE_F16, TYPE_F32 and TYPE_I8 become one key, `TYPE_{type:upper}`."""
        for axis in (axis for axis, masks in self._axes.items() if "" not in masks):
            uses: dict[str, dict[int, Key]] = defaultdict(dict)
            for value, mask in self._axes[axis].items():
                rows = {i: self._rows[i] for i in _members(mask & self._present)}
                for key in dict.fromkeys(chain(*rows.values())):
                    if (template := with_placeholder(key.macro, value, axis)) != key.macro:
                        uses[template] |= {i: key for i, row in rows.items() if key in row}
            counts = Counter(chain(inherited, *self._rows.values()))
            for template, used in uses.items():
                # If any row had one of these names in another way, the two keys would collide.
                names = {Key("defines", _filled(template, axis, v)) for v in self._axes[axis]}
                alone = sum(counts[name] for name in names) == len(used)
                if alone and len(set(used.values())) > 2 and len(names) == len(self._axes[axis]):
                    for i, key in used.items():
                        self._rows[i][Key("defines", template)] = self._rows[i].pop(key)
                    counts.update(names)

    def _candidates(self, inherited: Keys) -> dict[Key, dict[Value, int]]:
        """Each key's candidate values, with the combinations for which each value is right."""
        right: dict[Key, dict[Value, int]] = {key: defaultdict(int) for key in inherited}
        for i, row in self._rows.items():
            for key, value in row.items():
                right.setdefault(key, defaultdict(int))[value] |= 1 << i
        for key, values in right.items():
            literals = dict(values)
            values[None] |= self._present & ~reduce(or_, literals.values(), 0)
            if key.name in _TEMPLATED and len(literals) > 1:
                values.update(self._templates(literals))
        return right

    def _templates(self, literals: Mapping[Value, int]) -> dict[Value, int]:
        found: dict[Value, list[int]] = defaultdict(list)
        for text, mask in literals.items():
            if isinstance(text, str):
                for axis, masks in self._axes.items():
                    for word in dict.fromkeys(self._cells[i][axis] for i in _members(mask)):
                        if (template := _with_word(text, word, axis)) != text:
                            found[template].append(mask & masks[word])
        for axis, masks in self._axes.items():  # An empty value leaves no word to find.
            for template in map(str, found if "" in masks else ()):
                if mask := literals.get(_filled(template, axis, ""), 0) & masks[""]:
                    found[template].append(mask)
        return {template: reduce(or_, masks) for template, masks in found.items() if len(masks) > 1}

    def _assign_key(
        self,
        key: Key,
        right: dict[Value, int],
        inherited: Value,
        entry: SpecEntry,
        labels: dict[str, Labels],
    ) -> None:
        def widest_first(values: Iterable[Value]) -> list[Value]:
            return sorted(values, key=lambda value: -right[value].bit_count())

        everything = widest_first(right)
        right_for: dict[int, list[Value]] = defaultdict(list)
        for value, mask in right.items() if len(right) > _SAMPLE else ():
            for i in _members(mask):
                right_for[i].append(value)

        def best(among: int, preferred: Value) -> Value:
            among &= self._present
            if not among & ~right[preferred]:
                return preferred
            sample = (v for i in islice(_members(among), _SAMPLE) for v in right_for[i])
            options = widest_first(sample) if right_for else everything
            return max([preferred, *options], key=lambda v: (right[v] & among).bit_count())

        base = best(self._present, inherited)
        wrong = self._present & ~right[base]
        chosen: dict[str, Value] = {}
        axis = ""
        for name, masks in self._axes.items() if wrong else ():
            values = {label: best(mask, base) for label, mask in masks.items()}
            left = self._present & ~sum(right[values[label]] & masks[label] for label in masks)
            if left.bit_count() < wrong.bit_count():
                axis, chosen, wrong = name, values, left
        # Self-contained labels read better and can be shared, so a base value must save at least
        # three of them.
        counts = Counter(chosen.values())
        if len(chosen) >= _LONG_AXIS and _LABELS_PER_RULE * (len(counts) - 1) <= len(chosen):
            chosen, wrong = {}, self._present & ~right[base]
        if chosen and counts[base] - counts[inherited] < 3:
            base = inherited
        if base != inherited:
            entry.keys[key] = base
        for label, value in chosen.items():
            if value != base:
                labels[axis][label][key] = value
        while wrong:
            value = best(wrong, None)
            allowed = right[value] | self._absent
            for match in self._cover(wrong & right[value], allowed):
                entry.when.setdefault(match, {})[key] = value
            wrong &= ~right[value]

    def _cover(self, wanted: int, allowed: int) -> Iterator[Match]:
        """Matches that together select all of `wanted`, and nothing outside `allowed`."""
        boxes, left = [], wanted
        while left:
            seed = self._cells[next(_members(left))]
            box = {axis: self._axes[axis][value] for axis, value in seed.items()}
            for axis in sorted(box, key=lambda axis: -len(self._axes[axis])):
                if not self._others(box, axis) & ~allowed:
                    del box[axis]
            for axis in box:
                others = self._others(box, axis)
                for mask in self._axes[axis].values():
                    if others & mask & left and not others & mask & ~allowed:
                        box[axis] |= mask
            boxes.append(box)
            left &= ~self._others(box, "")
        while boxes:  # Each gives up the values that the later ones have taken over.
            box = boxes.pop(0)
            own = wanted & ~reduce(or_, (self._others(later, "") for later in boxes), 0)
            own &= self._others(box, "")
            wanted &= ~own
            if own:
                yield tuple((axis, self._patterns(axis, own)) for axis in box)

    def _others(self, box: Mapping[str, int], but: str) -> int:
        return reduce(and_, (mask for axis, mask in box.items() if axis != but), self._everything)

    def _patterns(self, axis: str, selected: int) -> tuple[str, ...]:
        masks = self._axes[axis]
        return patterns([value for value in masks if masks[value] & selected], masks)


def _members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _filled(template: str, axis: str, value: str) -> str:
    return template.replace(f"{{{axis}}}", value).replace(f"{{{axis}:upper}}", value.upper())


def _with_word(text: str, word: str, axis: str) -> str:
    """As `with_placeholder`, but only in the last part of a path."""
    folder, slash, name = text.rpartition("/")
    return folder + slash + with_placeholder(name, word, axis)
