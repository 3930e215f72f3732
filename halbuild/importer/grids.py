"""Finding matrices in names.

A generator makes each name by joining one word from each of its loops. So a set of names that is
the product of shorter sets, `{add, mul} x {_f16, _f32}`, gives the loops back.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import groupby, islice, pairwise, product
from math import prod

from halbuild.importer.entries import common_start

Columns = list[list[str]]

# A quantised type such as q4_0 or q6_k is one word.
_BOUNDARY = re.compile(r"(?=[_.-])(?!(?<=q\d)_[a-z0-9](?![a-z0-9]))|(?<=[a-z0-9])(?=[A-Z])|^|$")
_CANDIDATES = 200
_PRODUCTS_TRIED = 3
_MIN_DENSITY = 0.1
"""A grid must cover this share of the names, and this share of its cells must be names."""
_SHARES = (0.9, 0.5)
"""An axis is split if a product covers this share of its values. Each share is tried."""
_REGULAR = 0.8
_OPTIONAL_WORDS = 6


@dataclass(frozen=True)
class Grid:
    """Names are `fixed[0] + axes[0][i] + fixed[1] + axes[1][j] + ... + fixed[-1]`."""

    fixed: tuple[str, ...]
    axes: tuple[tuple[str, ...], ...]

    def name(self, cell: Sequence[str]) -> str:
        return "".join(map(str.__add__, self.fixed, [*cell, ""]))

    def cells(self) -> Iterator[tuple[str, ...]]:
        return product(*self.axes)

    def names(self) -> set[str]:
        return set(map(self.name, self.cells()))

    def joined(self, other: "Grid") -> "Grid | None":
        """One grid with the values of both, if there is one."""
        if self.fixed != other.fixed:
            return None
        pairs = zip(self.axes, other.axes, strict=True)
        grid = Grid(self.fixed, tuple(tuple(sorted({*a, *b}, key=natural_key)) for a, b in pairs))
        return grid if len(grid.names()) == prod(map(len, grid.axes)) else None

    def with_numbers(self, index: int) -> "Grid | None":
        """Move an axis's common prefix into the fixed text: t8 and t16 become `t{tile}`."""
        values = self.axes[index]
        lead = values[0].rstrip("0123456789")
        if not all(re.fullmatch(re.escape(lead) + r"\d+", value) for value in values):
            return None
        fixed, axes = list(self.fixed), list(self.axes)
        fixed[index] += lead
        axes[index] = tuple(value.removeprefix(lead) for value in values)
        return Grid(tuple(fixed), tuple(axes))


def listing(names: Collection[str]) -> Grid:
    """A grid with one axis, whose values are the parts in which the names differ."""
    return _grid([sorted(names)])


def largest_grids(names: Collection[str]) -> list[Grid]:
    """The largest products among the names, as they are, extended, split further and trimmed."""
    found: list[Columns] = []
    for halves in islice(_products(names), _PRODUCTS_TRIED):
        if prod(map(len, halves)) < _MIN_DENSITY * len(names):
            break
        for share in _SHARES:
            columns = [column for half in halves for column in _factors(half, share)]
            if columns not in found:
                grown = _grown(columns, set(names))
                again = [part for column in grown for part in _factors(column, 1)]
                found += columns, grown, again, list(map(_regular, again))
    start = "".join(common_start(map(_split, names)))
    bases = [*found, [[start], sorted(name.removeprefix(start) for name in names)]]
    found += [[part for column in columns for part in _optional(column)] for columns in bases]
    grids = dict.fromkeys(map(_grid, filter(_unambiguous, [*found, *_by_position(names)])))
    return [grid for grid in grids if len(grid.axes) > 1 and not grid.names().isdisjoint(names)]


def natural_key(name: str) -> list[tuple[int, str]]:
    """A sort key that puts t8 before t16."""
    return [(len(part) * part.isdigit(), part) for part in re.split(r"(\d+)", name)]


def _cuts(name: str) -> list[int]:
    return [boundary.start() for boundary in _BOUNDARY.finditer(name)]


def _split(name: str) -> list[str]:
    return [name[start:end] for start, end in pairwise(_cuts(name))]


def _by_position(names: Collection[str]) -> Iterator[Columns]:
    """If all names have the same number of words, make an axis of each word, even with holes."""
    split = list(map(_split, sorted(names)))
    if len(set(map(len, split))) == 1:
        columns = [sorted(set(words)) for words in zip(*split, strict=True)]
        dense = _MIN_DENSITY * prod(map(len, columns)) <= len(names)
        if dense and sum(len(column) > 1 for column in columns) > 1 and _unambiguous(columns):
            yield columns


def _products(names: Collection[str]) -> Iterator[Columns]:
    """The products of two columns that are contained in the names, largest first."""
    tails: dict[str, set[str]] = defaultdict(set)
    heads: dict[str, set[str]] = defaultdict(set)
    for name in sorted(names):
        for cut in _cuts(name):
            tails[name[:cut]].add(name[cut:])
            heads[name[cut:]].add(name[:cut])
    products = [
        *((left, right) for right, left in _rectangles(tails, heads)),
        *_rectangles(heads, tails),
    ]
    products.sort(key=lambda pair: len(pair[0]) + len(pair[1]) - len(pair[0]) * len(pair[1]))
    return ([a, b] for (a, b), _ in groupby(products) if _unambiguous([a, b]))


def _rectangles(
    across: dict[str, set[str]], back: dict[str, set[str]]
) -> Iterator[tuple[list[str], list[str]]]:
    """The commonest sets of half-names, each with the other halves that complete all of them."""
    counts = Counter(frozenset(halves) for halves in across.values() if len(halves) > 1)
    for halves in sorted(counts, key=lambda each: -counts[each] * len(each))[:_CANDIDATES]:
        others = set.intersection(*(back[half] for half in halves))
        if len(others) > 1:
            yield sorted(halves), sorted(others)


def _factors(words: list[str], share: float) -> Columns:
    halves = next(_products(words), None)
    if not halves or prod(map(len, halves)) < share * len(words):
        return [words]
    return [column for half in halves for column in _factors(half, share)]


def _joined(columns: Columns) -> set[str]:
    return set(map("".join, product(*columns)))


def _unambiguous(columns: Columns) -> bool:
    return len(_joined(columns)) == prod(map(len, columns))


def _grown(columns: Columns, names: set[str]) -> Columns:
    """Adds each value for which at least half of the combinations exist."""
    columns = [list(column) for column in columns]
    for index, column in enumerate(columns):
        heads, tails = _joined(columns[:index]), _joined(columns[index + 1 :])
        counts = Counter(
            name[start:end]
            for name in sorted(names - _joined(columns))
            for start in _cuts(name)
            if name[:start] in heads
            for end in _cuts(name)
            if end >= start and name[end:] in tails
        )
        for value, count in counts.most_common():
            if 2 * count >= len(heads) * len(tails):
                column.append(value)
                if not _unambiguous(columns):
                    column.pop()
    return columns


def _optional(words: list[str]) -> Columns:
    """A column for each optional word, as for "", `_a`, `_b` and `_a_b`, even if some are missing.

    Neighbours that never stand together are alternatives, and share a column.
    """
    split = [_split(word) for word in words]
    if "" not in words or len({part for parts in split for part in parts}) > _OPTIONAL_WORDS:
        return [words]
    order = TopologicalSorter({part: () for parts in split for part in parts})
    for parts in split:
        for before, after in pairwise(parts):
            order.add(after, before)
    columns: Columns = []
    try:
        for part in order.static_order():
            if not columns or any(part in p and not set(p).isdisjoint(columns[-1]) for p in split):
                columns.append([""])
            columns[-1].append(part)
    except CycleError:
        return [words]
    return columns or [words]


def _regular(words: list[str]) -> list[str]:
    """Without the few words that lack the start or the end that the others have."""
    for affix in (lambda word: word[:1], lambda word: "".join(_split(word)[1:][-1:])):
        ((usual, count),) = Counter(map(affix, words)).most_common(1)
        if usual and count >= _REGULAR * len(words):
            words = [word for word in words if affix(word) == usual]
    return words


def _grid(columns: Columns) -> Grid:
    """Moves what all of a column's words start or end with into the fixed text."""
    fixed, axes = [""], []
    for words in columns:
        first = words[0]
        if len(words) == 1:
            fixed[-1] += first
            continue
        starts = set.intersection(*({word[:cut] for cut in _cuts(word)} for word in words))
        start = max(map(len, starts))
        ends = set.intersection(*({w[cut:] for cut in _cuts(w) if cut >= start} for w in words))
        end = max(map(len, ends))
        # The separator moves into the fixed text too, unless that would leave a value empty.
        middles = [word[start : len(word) - end] for word in words]
        lead = middles[0][:1]
        if lead in ("_", ".", "-") and all(len(m) > 1 and m[0] == lead for m in middles):
            start += 1
        fixed[-1] += first[:start]
        fixed.append(first[len(first) - end :])
        axes.append(tuple(sorted((w[start : len(w) - end] for w in words), key=natural_key)))
    return Grid(tuple(fixed), tuple(axes))
