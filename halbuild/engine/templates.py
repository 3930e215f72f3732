"""Finding the line of a template that a line of generated text came from.

A generator need not say, so the texts are compared. The variants of a template then agree on where
an error is, and it is shown once.
"""

from difflib import SequenceMatcher, get_close_matches

from halbuild.errors import Location
from halbuild.model.views import as_plain

_ALIKE_NEARBY, _ALIKE_ANYWHERE = 0.4, 0.7


def place_in_template(path: str, template: bytes, generated: bytes, where: Location) -> Location:
    """`where` is in the generated text. The result has no line if none of the template's fits."""
    ours, theirs = (as_plain(t).decode(errors="replace").split("\n") for t in (template, generated))
    if not 0 < where.line <= len(theirs) or b"\0" in template:
        return Location(path)
    index = _source_line([*map(str.strip, ours)], [*map(str.strip, theirs)], where.line - 1)
    if index is None:
        return Location(path)
    own, made = ours[index].rstrip(), theirs[where.line - 1].rstrip()
    if not where.column or own.strip() != made.strip():
        return Location(path, index + 1)
    return Location(path, index + 1, max(1, where.column + len(own) - len(made)), where.width)


def _source_line(template: list[str], generated: list[str], index: int) -> int | None:
    blocks = SequenceMatcher(None, template, generated).get_opcodes()
    tag, start, end, first, _ = next(each for each in blocks if each[3] <= index < each[4])
    expected = start + index - first
    if tag == "equal":
        return expected
    # A loop repeats lines, and only one of the repeats can be matched in order.
    for lines, cutoff in (
        (range(len(template)), 1.0),
        (range(start, end), _ALIKE_NEARBY),
        (range(len(template)), _ALIKE_ANYWHERE),
    ):
        if close := get_close_matches(generated[index], [template[n] for n in lines], 1, cutoff):
            fitting = (n for n in lines if template[n] == close[0])
            return min(fitting, key=lambda n: abs(n - expected))
    return None
