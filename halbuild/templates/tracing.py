"""Text that knows which line of which template wrote each part of it.

Jinja joins the output of a macro or a block before it passes that on. The marks travel beside the
text, not in it, so a template that measures or compares such output sees nothing of them.
"""

from collections.abc import Iterator
from typing import NamedTuple


class Mark(NamedTuple):
    length: int
    path: str
    line: int
    is_literal: bool
    """Whether the text stands in the template, so that its lines count on from `line`."""


class Traced(str):
    """Any operation on it gives a plain string, which is then marked where it is printed."""

    __slots__ = ("_marks",)
    _marks: list[Mark]

    def __str__(self) -> str:
        return self


def marked(text: str, path: str, line: int, is_literal: bool) -> Traced:
    traced = Traced(text)
    traced._marks = [Mark(len(text), path, line, is_literal)]
    return traced


def joined(parts: list[str]) -> Traced:
    traced = Traced("".join(parts))
    traced._marks = []
    for part in parts:  # Only `call` on something other than a macro gives no marks.
        traced._marks += (
            part._marks if isinstance(part, Traced) else [Mark(len(part), "", 0, False)]
        )
    return traced


def origins(text: Traced) -> list[tuple[int, int, str, int]]:
    """Each line and column at which another place starts to write, with that file and line.

    White space is credited to the words beside it, so a line belongs to its first word.
    """
    found, line, column, has_word = [(1, 0, "", 0)], 1, 1, False
    for begins_line, piece, origin in _pieces(text):
        if begins_line:
            line, column, has_word = line + 1, 1, False
            found.append((line, 0, *origin))
        if not has_word:
            found[-1], has_word = (line, 0, *origin), bool(piece.strip())
        elif piece.strip() and origin != found[-1][2:]:
            found.append((line, column, *origin))
        column += len(piece)
    return found


def _pieces(text: Traced) -> Iterator[tuple[bool, str, tuple[str, int]]]:
    start = 0
    for length, path, line, is_literal in text._marks:
        for index, piece in enumerate(text[start : start + length].split("\n")):
            yield index > 0, piece, (path, line + index * is_literal)
        start += length
