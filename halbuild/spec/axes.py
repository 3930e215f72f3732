"""What an axis stands for: its values, each with the keys of its label."""

import re
from collections.abc import Iterable, Mapping

from halbuild.errors import SpecError, suggest
from halbuild.spec import limits
from halbuild.spec.names import check_patterns, selects
from halbuild.spec.nodes import Text
from halbuild.spec.schema import Axis, Entry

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
