"""The values of each axis, their combinations, and the layers of keys that apply to each one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from halbuild.errors import SpecError, suggest
from halbuild.spec import limits
from halbuild.spec.layers import Layers
from halbuild.spec.names import check_patterns, selects
from halbuild.spec.nodes import Text
from halbuild.spec.schema import Axis, Defaults, Entry, Layer, Match

Labels = dict[str, Entry | None]

_RANGE = re.compile(r"(-?\d{1,18}) *\.\. *(-?\d{1,18})(?: +(step|times) +(\d{1,18}))?")
_REFERENCE = re.compile(r"([\w-]+) *(?:\[(.*)\])?")


class Axes:
    """Evaluates each axis once. Axes are cached by `id`, since they live as long as the spec."""

    def __init__(self, shared: Mapping[Text, Axis]) -> None:
        self._shared = shared
        self._evaluated: dict[int, Labels] = {}
        self._evaluating: list[int] = []
        self._values = 0
        for name, axis in shared.items():
            self.labels(name, axis)

    def labels(self, name: Text, axis: Axis) -> Labels:
        if id(axis) not in self._evaluated:
            labels: Labels
            if isinstance(axis, Text):
                labels = self._expression(axis)
            elif isinstance(axis, dict):
                labels = {str(value): label for value, label in axis.items()}
            else:
                labels = {}
                for value in axis:
                    _join(labels, {str(value): None}, value)
            if not labels:
                raise SpecError(f"the axis '{name}' has no values", name.where)
            _check_count(len(labels), name)
            self._evaluated[id(axis)] = labels
        return self._evaluated[id(axis)]

    def _expression(self, text: Text) -> Labels:
        """Evaluate terms joined by `+`: ranges, shared axes and `axis[pattern, ...]`."""
        if id(text) in self._evaluating:
            raise SpecError("this axis is defined by itself", text.where)
        if len(self._evaluating) == limits.AXES:
            raise SpecError(f"axes refer to axes more than {limits.AXES} deep", text.where)
        self._evaluating.append(id(text))
        labels: Labels = {}
        for term in map(str.strip, text.split("+")) if text else ():
            _join(labels, self._term(term, text), text)
        self._evaluating.pop()
        return labels

    def _term(self, term: str, text: Text) -> Labels:
        if match := _RANGE.fullmatch(term):
            return self._counted(dict.fromkeys(map(str, _range(text, *match.groups()))), text)
        match = _REFERENCE.fullmatch(term)
        name = text.changed(match[1] if match else term)
        if not match or name not in self._shared:
            hint = suggest(name, self._shared, otherwise=f"for one value, write [{term}]")
            raise SpecError(f"'{name}' is not in `axes`, nor a range", text.where, hint=hint)
        labels = self._counted(self.labels(name, self._shared[name]), text)
        if match[2] is None:
            return labels
        patterns = [text.changed(pattern.strip()) for pattern in match[2].split(",")]
        check_patterns(patterns, labels, f"value of '{name}'")
        return {value: label for value, label in labels.items() if selects(patterns, value)}

    def _counted(self, labels: Labels, text: Text) -> Labels:
        self._values += len(labels)
        if self._values > limits.ALL_AXIS_VALUES:
            message = f"ranges and shared axes give more than {limits.ALL_AXIS_VALUES:,} values"
            raise SpecError(message, text.where)
        return labels


def _join(labels: Labels, more: Labels, place: Text) -> None:
    if not labels.keys().isdisjoint(more):
        value = next(value for value in more if value in labels)
        raise SpecError(f"the value '{value}' stands twice in this axis", place.where)
    labels.update(more)


def _check_count(count: int, place: Text) -> None:
    if count > limits.AXIS_VALUES:
        raise SpecError(f"the axis has more than {limits.AXIS_VALUES:,} values", place.where)


def _range(text: Text, first: str, last: str, how: str | None, by: str | None) -> Iterable[int]:
    start, stop, step = int(first), int(last), int(by or 1)
    values: range | list[int] = []
    if how != "times" and step:
        values = range(start, stop + 1, step)
    elif how == "times" and step > 1 and start > 0:
        values = [start * step**n for n in range(64) if start * step**n <= stop]
    if not values:
        raise SpecError("the range is empty or endless", text.where)
    _check_count(len(values), text)
    return values


@dataclass(frozen=True)
class Combination:
    values: Mapping[str, str]
    """Axis -> its value in this combination."""
    defaults: Defaults
    entries: tuple[Entry, ...]
    """The executable, then its labels in the order of their axes."""

    def layers(self, context: Mapping[str, str]) -> Layers | None:
        """The layers that apply, or None if the combination is excluded.

        `context` has the options, and the names of the executable, target and backend.
        A rule that tests what it lacks does not match.
        """
        facts = {**context, **self.values} if context else self.values
        for entry in (self.defaults, *self.entries):
            for match in entry.exclude:
                if _holds(match, facts):
                    return None
        return Layers(_with_rules((self.defaults,), facts), _with_rules(self.entries, facts))


def _with_rules(entries: tuple[Defaults, ...], facts: Mapping[str, str]) -> tuple[Layer, ...]:
    layers: tuple[Layer, ...] = entries
    for entry in entries:
        for rule in entry.when:
            if _holds(rule.match, facts):
                layers += (rule,)
    return layers


def _holds(match: Match, facts: Mapping[str, str]) -> bool:
    for key, patterns in match.items():
        if key not in facts or not selects(patterns, facts[key]):
            return False
    return True


class Matrices:
    def __init__(self, shared: Mapping[Text, Axis], defaults: Defaults) -> None:
        self._axes = Axes(shared)
        self._defaults = defaults
        self._counts: dict[int, tuple[int, int]] = {}

    def count(self, entry: Entry) -> int:
        """An upper bound on the combinations. Call this first, as it refuses recursive matrices."""
        return self._count(entry, ())[0]

    def combinations(self, entry: Entry) -> Iterator[Combination]:
        return self._expand(entry, entry.matrix, {})

    def axes(self, entry: Entry) -> Iterator[tuple[Text, Labels]]:
        """Every axis that an executable or its labels have."""
        seen: set[tuple[str, int]] = set()
        pending = [entry]
        while pending:
            for name, axis in pending.pop().matrix.items():
                if (name, id(axis)) not in seen:
                    seen.add((name, id(axis)))
                    labels = self._axes.labels(name, axis)
                    pending += filter(None, labels.values())
                    yield name, labels

    def _count(self, entry: Entry, within: tuple[int, ...]) -> tuple[int, int]:
        """Upper bounds on the number of combinations, and on the number of axes in any of them."""
        count, axes = 1, 0
        for name, axis in entry.matrix.items():
            if id(axis) in within:
                raise SpecError(f"the axis '{name}' contains itself", name.where)
            if id(axis) not in self._counts and len(within) < limits.AXES:
                labels = self._axes.labels(name, axis)
                nested = (label for label in labels.values() if label and label.matrix)
                inner = [self._count(label, (*within, id(axis))) for label in nested]
                self._counts[id(axis)] = (
                    len(labels) + sum(each - 1 for each, _ in inner),
                    1 + max((each for _, each in inner), default=0),
                )
            size, depth = self._counts.get(id(axis), (1, 1))
            count, axes = min(count * size, limits.VARIANTS + 1), axes + depth
            if len(within) + axes > limits.AXES:
                raise SpecError(f"an executable has more than {limits.AXES} axes", name.where)
        return count, axes

    def _expand(
        self, entry: Entry, axes: dict[Text, Axis], chosen: dict[str, Labels]
    ) -> Iterator[Combination]:
        """`chosen` has the axes that are narrowed to one value."""
        pending = {n: self._axes.labels(n, axis) for n, axis in axes.items() if n not in chosen}
        # A label can add or replace axes, so the axes that have such labels are chosen first.
        for name, labels in pending.items():
            if any(label and label.matrix for label in labels.values()):
                for value, label in labels.items():
                    inner = label.matrix if label else {}
                    _check_not_chosen(inner, {*chosen, name})
                    yield from self._expand(entry, axes | inner, chosen | {name: {value: label}})
                return
        columns = {str(name): pending.get(name) or chosen[name] for name in axes}
        all_values = product(*columns.values())
        all_labels = product(*(column.values() for column in columns.values()))
        for values, found in zip(all_values, all_labels, strict=True):
            by_axis = dict(zip(columns, values, strict=True))
            yield Combination(by_axis, self._defaults, (entry, *filter(None, found)))


def _check_not_chosen(axes: Mapping[Text, Axis], chosen: set[str]) -> None:
    for axis in axes:
        if axis in chosen:
            message = f"the axis '{axis}' is chosen before this label, and cannot change"
            raise SpecError(message, axis.where)
