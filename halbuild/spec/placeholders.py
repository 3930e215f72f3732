"""Filling in `{axis}` and `{axis:upper}`."""

import re
from collections.abc import Mapping
from functools import lru_cache

from halbuild.errors import SpecError, suggest
from halbuild.spec import limits
from halbuild.spec.nodes import Text

PLACEHOLDER = re.compile(r"\{([\w-]+)(?::(upper|lower))?\}")


def fill(text: Text, values: Mapping[str, str], *, strict: bool = True) -> str:
    """Unless `strict`, braces around any other word are literal, as in `float[2]{a}`."""
    if "{" not in text:
        return str(text)
    filled, placeholders = _parsed(text)
    for typed, name, case, following in placeholders:
        value = values.get(name)
        if value is None:
            if strict:
                hint = suggest(name, values) or "this executable has no `matrix`"
                raise SpecError(f"there is no axis or variable '{name}'", text.where, hint=hint)
            value = typed
        elif case:
            value = value.upper() if case == "upper" else value.lower()
        filled += value + following
        if len(filled) > limits.FILLED_LENGTH:
            message = f"filled in, this is longer than {limits.FILLED_LENGTH:,} characters"
            raise SpecError(message, text.where)
    return filled


def fill_in_place(text: Text, values: Mapping[str, str]) -> Text:
    """As `fill`, for text that a later error may point at."""
    return text.changed(fill(text, values)) if "{" in text else text


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[str, list[tuple[str, str, str, str]]]:
    """The text before the first placeholder, then each one's text, name, case and trailing text."""
    literals = PLACEHOLDER.split(text)[::3]
    found = zip(PLACEHOLDER.finditer(text), literals[1:], strict=True)
    return str(literals[0]), [(m[0], m[1], m[2], following) for m, following in found]
