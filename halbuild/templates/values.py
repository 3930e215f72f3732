"""A spec's texts as a template sees them.

In a spec everything is text. As plain strings, `{% if fast %}` would hold for "no", and `tile * 2`
would be "1616". Both kinds here print as they were typed, and equal that text.
"""

from collections.abc import Iterable

from halbuild.model.option_values import is_whole_number, truth_of


class _Number(int):
    def __eq__(self, other: object) -> bool:
        return other == str(self) if isinstance(other, str) else int(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__

    def __getattr__(self, name: str) -> object:
        """An axis may have numbers and words, and `label.startswith("q")` must do for both."""
        return getattr(str(self), name)


class _Off(str):
    def __bool__(self) -> bool:
        return False


def values_of(pairs: Iterable[tuple[str, str]]) -> dict[str, object]:
    return {name: _value_of(text) for name, text in pairs}


def _value_of(text: str) -> object:
    if is_whole_number(text):
        return _Number(text)
    return _Off(text) if truth_of(text) is False else text
