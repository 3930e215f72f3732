"""What several entries repeat, said once: as rules in `defaults`, shared axes and anchors."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from halbuild.importer.entries import (
    MERGED,
    SOURCE,
    Alias,
    Key,
    Keys,
    Labels,
    Match,
    SpecEntry,
    Value,
)
from halbuild.importer.grids import natural_key
from halbuild.importer.naming import VAGUE, by_word, qualifier, shared_name
from halbuild.importer.patterns import SAFE_NAME, covering, patterns

_MIN_WEIGHT = 4
"""An axis with fewer values and keys is easier to read in place."""
_LONG_SELECTION = 4
"""A selection with this many patterns gets a name if it is used twice."""
_MIN_DEFINES, _MIN_USERS, _SETS_TRIED = 4, 4, 40


def lift_rules(rows: Mapping[str, Keys], inherited: Keys) -> dict[Match, Keys]:
    """Rules such as "`*bf16*` is not optimised". The rows are left with the inherited value.

    An entry's keys outrank these rules, so a key is lifted for all executables or for none.
    """
    rules: dict[Match, Keys] = defaultdict(dict)
    for key, usual in inherited.items():
        names: dict[Value, list[str]] = defaultdict(list)
        for name, keys in rows.items():
            if keys[key] != usual:
                names[keys[key]].append(name)
        found = {value: covering(each, rows, least=2) for value, each in names.items()}
        unusual = [name for each in names.values() for name in each]
        sources = {rows[name][SOURCE] for name in unusual}
        is_shorter = 2 * sum(map(len, found.values())) <= len(sources)
        if is_shorter and all(map(SAFE_NAME.fullmatch, unusual)):
            for value, wildcards in found.items():
                rules[(("executable", wildcards),)][key] = value
            for name in unusual:
                rows[name][key] = usual
    return rules


class _Use(NamedTuple):
    entry: SpecEntry
    axis: str
    labels: Labels


@dataclass
class _SharedAxis:
    labels: Labels
    uses: list[_Use]

    def takes(self, use: _Use) -> bool:
        """Whether `use` is part of this axis, or about the same thing and overlaps it."""
        common = use.labels.keys() & self.labels.keys()
        if any(use.labels[label] != self.labels[label] for label in common):
            return False
        if len(common) == len(use.labels):
            return _selection(use.labels, self.labels) is not None
        overlaps = len(common) > 1 and use.axis == self.uses[0].axis
        return overlaps and "" not in use.labels | self.labels


def share_axes(entries: list[SpecEntry]) -> dict[str, Labels | str]:
    """Replace the axes that are parts of one whole by references. Returns the shared axes."""
    shared: dict[str, Labels | str] = {}
    for axis in sorted(_wholes(entries), key=lambda axis: -len(axis.uses)):
        topic = Counter(use.axis for use in axis.uses).most_common(1)[0][0]
        plain = shared_name(topic, axis.labels)
        names = [plain * (plain not in shared), _qualified(plain, axis.uses, shared)]
        if not (name := next(filter(None, names[::-1] if topic in VAGUE else names), "")):
            continue
        shared[name] = {label: axis.labels[label] for label in sorted(axis.labels, key=natural_key)}
        by_selection: dict[tuple[str, ...] | None, list[_Use]] = defaultdict(list)
        for use in axis.uses:
            by_selection[_selection(use.labels, axis.labels)].append(use)
        for selection, uses in by_selection.items():
            reference = f"{name}[{', '.join(selection)}]" if selection else name
            is_long = len(uses) > 1 and len(selection or ()) >= _LONG_SELECTION
            if is_long and (own := _qualified(plain, uses, shared)):
                shared[own], reference = reference, own
            for use in uses:
                use.entry.matrix[use.axis] = reference
    return dict(sorted(shared.items()))


def _wholes(entries: list[SpecEntry]) -> Iterator[_SharedAxis]:
    uses = [
        _Use(entry, axis, labels)
        for entry in entries
        for axis, labels in entry.matrix.items()
        if isinstance(labels, dict) and _weight(labels) >= _MIN_WEIGHT
    ]
    wholes: list[_SharedAxis] = []
    for use in sorted(uses, key=lambda use: -len(use.labels)):
        if not (whole := next((each for each in wholes if each.takes(use)), None)):
            wholes.append(whole := _SharedAxis({}, []))
        whole.labels |= use.labels
        whole.uses.append(use)
    return (whole for whole in wholes if len(whole.uses) > 1)


def _qualified(name: str, uses: list[_Use], taken: Mapping[str, object]) -> str:
    """`name` after what the entries that use it have in common. Empty if that gives no new name."""
    words = qualifier([use.entry for use in uses])
    return f"{words}_{name}" if words and f"{words}_{name}" not in taken else ""


def share_defines(entries: list[SpecEntry]) -> dict[str, Keys]:
    """Replace the sets of defines that many entries have by anchors. Returns those sets."""
    left = [(entry, frozenset(filter(_is_literal_define, entry.keys.items()))) for entry in entries]
    counts = Counter(defines for _, defines in left if len(defines) >= _MIN_DEFINES)
    usual = [defines for defines, _ in counts.most_common(_SETS_TRIED)]
    candidates = dict.fromkeys(a & b for a in usual for b in usual if len(a & b) >= _MIN_DEFINES)
    shared: dict[str, Keys] = {}
    while True:
        # A set is named after a word that its users have in their names.
        options = [
            (word, defines, users)
            for defines in candidates
            for word, users in by_word([entry for entry, own in left if defines <= own]).items()
            if word not in shared and len(users) >= _MIN_USERS
        ]
        if not options:
            return shared
        word, defines, users = max(options, key=lambda o: (len(o[1]) - 1) * (len(o[2]) - 1))
        shared[word] = dict(defines)
        left = [(entry, own) for entry, own in left if entry not in users]
        for entry in users:
            entry.keys = {
                key: value for key, value in entry.keys.items() if key not in shared[word]
            }
            entry.keys[MERGED] = Alias(word)


def _is_literal_define(item: tuple[Key, Value]) -> bool:
    key, value = item
    return key.name == "defines" and isinstance(value, str) and "{" not in key.macro + value


def _weight(labels: Labels) -> int:
    return sum(1 + len(keys) for keys in labels.values())


def _selection(part: Labels, whole: Labels) -> tuple[str, ...] | None:
    """The patterns that pick `part` from `whole`, or None if one would have to be empty."""
    if len(part) == len(whole):
        return ()
    negated = tuple(f"!{label}" for label in whole if label not in part)
    usable = (each for each in (patterns(part, whole), negated) if not {"", "!"} & set(each))
    return next(usable, None)
