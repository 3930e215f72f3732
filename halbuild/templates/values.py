"""A spec's texts as a template sees them.

In a spec everything is text. As plain strings, `{% if fast %}` would hold for "no", and `tile * 2`
would be "1616". Both kinds here print as they were typed, and equal that text.
"""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_OFF = ("no", "false", "off")


class _Number(int):
    def __eq__(self, other: object) -> bool:
        return other == str(self) if isinstance(other, str) else int(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__


class _Off(str):
    def __bool__(self) -> bool:
        return False


def values_of(pairs: Iterable[tuple[str, str]]) -> dict[str, object]:
    return {
        name: _Number(text) if _NUMBER.fullmatch(text) else _Off(text) if text in _OFF else text
        for name, text in pairs
    }
