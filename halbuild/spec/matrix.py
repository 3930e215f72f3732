"""The combinations of an executable's matrix, and the layers of keys that apply to each."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from halbuild.errors import SpecError, suggest
from halbuild.spec.names import check_patterns, selects
from halbuild.spec.nodes import Text
from halbuild.spec.schema import Axis, Defaults, Entry, Layer, Match

MAX_COMBINATIONS = 1_000_000

Labels = dict[str, Entry | None]

_RANGE = re.compile(r"(-?\d{1,18}) *\.\. *(-?\d{1,18})(?: +(step|times) +(\d{1,18}))?")
_REFERENCE = re.compile(r"([\w-]+) *(?:\[(.*)\])?")


@dataclass(frozen=True)
class Combination:
    values: Mapping[str, str]
    """By axis."""
    entries: tuple[Defaults, ...]
    """The defaults, the executable, then its labels in the order of their axes."""

    def layers(self, context: Mapping[str, str]) -> list[Layer] | None:
        """The layers from lowest to highest, or None if the combination is excluded.

        `context` gives `target` and `backend`. Without it, nothing that asks about them matches.
        """
        facts = {**context, **self.values}
        if any(_holds(match, facts) for entry in self.entries for match in entry.exclude):
            return None
        defaults, *others = self.entries
        return [
            defaults,
            *(rule for rule in defaults.when if _holds(rule.match, facts)),
            *others,
            *(rule for entry in others for rule in entry.when if _holds(rule.match, facts)),
        ]


def _holds(match: Match, facts: Mapping[str, str]) -> bool:
    return all(key in facts and selects(patterns, facts[key]) for key, patterns in match.items())


class Matrices:
    def __init__(self, shared: Mapping[Text, Axis], defaults: Defaults) -> None:
        self._shared = shared
        self._defaults = defaults
        self._evaluated: dict[int, Labels] = {}
        self._evaluating: list[int] = []
        for axis in shared.values():
            self._labels(axis)

    def combinations(self, name: Text, entry: Entry) -> Iterator[Combination]:
        if self._count(entry, ()) > MAX_COMBINATIONS:
            message = f"the matrix has more than {MAX_COMBINATIONS:,} combinations"
            raise SpecError(message, name.where)
        return self._expand(entry, entry.matrix, {})

    def axes(self, entry: Entry) -> dict[str, list[str]]:
        """Every axis that an executable or its labels have, with every value."""
        found: dict[str, list[str]] = {}
        for name, axis in entry.matrix.items():
            labels = self._labels(axis)
            found.setdefault(name, []).extend(labels)
            for label in filter(None, labels.values()):
                for inner, values in self.axes(label).items():
                    found.setdefault(inner, []).extend(values)
        return found

    def _count(self, entry: Entry | None, within: tuple[int, ...]) -> int:
        """An upper bound."""
        count = 1
        for name, axis in entry.matrix.items() if entry else ():
            if id(axis) in within:
                raise SpecError(f"the axis '{name}' contains itself", name.where)
            labels = self._labels(axis).values()
            count *= sum(self._count(label, (*within, id(axis))) for label in labels)
        return count

    def _expand(
        self, entry: Entry, axes: dict[Text, Axis], chosen: dict[str, tuple[str, Entry | None]]
    ) -> Iterator[Combination]:
        pending = [name for name in axes if name not in chosen]
        if not pending:
            labels = filter(None, (chosen[name][1] for name in axes))
            values = {str(name): chosen[name][0] for name in axes}
            yield Combination(values, (self._defaults, entry, *labels))
            return
        # A label can add or replace axes, so the axes that have such labels are chosen first.
        name = next((n for n in pending if self._has_inner_axes(axes[n])), pending[0])
        for value, label in self._labels(axes[name]).items():
            inner = label.matrix if label else {}
            for axis in inner:
                if axis in chosen or axis == name:
                    message = f"the axis '{axis}' is chosen before this label, and cannot change"
                    raise SpecError(message, axis.where)
            yield from self._expand(entry, axes | inner, chosen | {name: (value, label)})

    def _has_inner_axes(self, axis: Axis) -> bool:
        return any(label and label.matrix for label in self._labels(axis).values())

    def _labels(self, axis: Axis) -> Labels:
        if id(axis) not in self._evaluated:
            if isinstance(axis, Text):
                pairs = list(self._expression(axis))
            elif isinstance(axis, dict):
                pairs = list(axis.items())
            else:
                pairs = [(value, None) for value in axis]
            labels: Labels = {}
            for value, label in pairs:
                if value in labels:
                    raise SpecError(f"the value '{value}' stands twice in this axis", value.where)
                labels[str(value)] = label
            self._evaluated[id(axis)] = labels
        return self._evaluated[id(axis)]

    def _expression(self, text: Text) -> Iterator[tuple[Text, Entry | None]]:
        """Terms joined by `+`. Each is a range, a shared axis, or `axis[pattern, ...]`."""
        if id(text) in self._evaluating:
            raise SpecError("this axis is defined by itself", text.where)
        self._evaluating.append(id(text))
        for term in map(str.strip, text.split("+")):
            if match := _RANGE.fullmatch(term):
                yield from ((text.changed(str(n)), None) for n in _range(text, *match.groups()))
            elif (match := _REFERENCE.fullmatch(term)) and match[1] in self._shared:
                labels = self._labels(self._shared[text.changed(match[1])])
                patterns = [text.changed(p.strip()) for p in (match[2] or "*").split(",")]
                check_patterns(patterns, list(labels), f"value of '{match[1]}'")
                yield from ((text.changed(v), labels[v]) for v in labels if selects(patterns, v))
            else:
                name = match[1] if match else term
                hint = suggest(name, self._shared, otherwise=f"for one value, write [{term}]")
                raise SpecError(f"'{name}' is not in `axes`, nor a range", text.where, hint=hint)
        self._evaluating.pop()


def _range(text: Text, first: str, last: str, how: str | None, by: str | None) -> list[int]:
    start, stop, step = int(first), int(last), int(by or 1)
    values: range | list[int] = []
    if how != "times" and step:
        values = range(start, stop + 1, step)
    elif how == "times" and step > 1 and start > 0:
        values = [start * step**n for n in range(64) if start * step**n <= stop]
    if not 0 < len(values) <= MAX_COMBINATIONS:
        raise SpecError("the range is empty, endless or too long", text.where)
    return list(values)
