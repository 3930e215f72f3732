"""The parameters of a Python function. These alone, of a spec's values, have YAML's types."""

import re
from collections.abc import Mapping

from halbuild.spec.nodes import Items, Node, Table, Text, Unquoted
from halbuild.spec.placeholders import PLACEHOLDER, fill

_WORDS = (
    dict.fromkeys(["true", "yes", "on"], "True")
    | dict.fromkeys(["false", "no", "off"], "False")
    | dict.fromkeys(["null", "~", ""], "None")
)
# A number with leading zeros stays text, since the versions of YAML disagree on its base.
_NUMBER = re.compile(
    r"[-+]?(?:0x[0-9a-fA-F]{1,100}|(?:0|[1-9][0-9]{0,100})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?"
    r"|\.[0-9]+(?:[eE][-+]?[0-9]+)?)"
)


def literals(parameters: Table, values: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Each name with its value as a Python literal, which is exact, can be hashed, and keeps the
    order of a mapping."""
    pairs = {fill(name, values): _literal(value, values) for name, value in parameters.items()}
    return tuple(sorted(pairs.items()))


def _literal(node: Node, values: Mapping[str, str]) -> str:
    if isinstance(node, Items):
        return f"[{', '.join(_literal(item, values) for item in node)}]"
    if isinstance(node, Table):
        pairs = (f"{_key(k, values)}: {_literal(v, values)}" for k, v in node.items())
        return f"{{{', '.join(pairs)}}}"
    text = fill(node, values, strict=False)
    if text != node:
        return _filled_in(text) if PLACEHOLDER.fullmatch(node) else repr(text)
    if not isinstance(node, Unquoted):
        return repr(text)
    return text if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), repr(text))


def _key(key: Text, values: Mapping[str, str]) -> str:
    """A key such as `on` or `no` is a name."""
    return repr(str(key)) if key.lower() in ("yes", "no", "on", "off") else _literal(key, values)


def _filled_in(text: str) -> str:
    """A placeholder must be in quotes, so quotes cannot say that it is text. Its value is a number
    if that prints as it was typed, which `1.10` would not."""
    if _NUMBER.fullmatch(text) and "x" not in text:
        number = int(text) if text.lstrip("+-").isdecimal() else float(text)
        return text if repr(number) == text else repr(text)
    word = _WORDS.get(text.lower())
    return word if word in ("True", "False") else repr(text)
