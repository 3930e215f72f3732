"""Filling in `{axis}` and `{axis:upper}`."""

import re
from collections.abc import Mapping

from halbuild.errors import SpecError, suggest
from halbuild.spec.nodes import Text

PLACEHOLDER = re.compile(r"\{([\w-]+)(?::(upper|lower))?\}")


def fill(text: Text, values: Mapping[str, str], *, strict: bool = True) -> Text:
    """Unless `strict`, braces around any other word are literal, as in `float[2]{a}`."""

    def value(match: re.Match[str]) -> str:
        name, case = match.groups()
        if name in values:
            return str(getattr(values[name], case)() if case else values[name])
        if strict:
            hint = suggest(name, values) or "this executable has no `matrix`"
            raise SpecError(f"there is no axis or variable '{name}'", text.where, hint=hint)
        return match[0]

    return text.changed(PLACEHOLDER.sub(value, text)) if "{" in text else text
