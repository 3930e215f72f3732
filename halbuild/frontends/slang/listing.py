"""Slang's preprocessor gives one line of tokens, which is laid out here for reading."""

import re

_TOKEN = re.compile(r"""R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S+""")
_NO_SPACE_BEFORE = {";", ",", ")", "]", ".", "->", "::"}
_NO_SPACE_AFTER = {"(", "[", ".", "->", "::"}
_CALLABLE = re.compile(r"(?!(if|for|while|switch|return)$)(\w+|[])])")


def as_lines(tokens: str) -> str:
    """A line for each statement, indented by its braces."""
    text, previous = "", ""
    opened: list[str] = []
    for token in (found[0] for found in _TOKEN.finditer(tokens)):
        ends_line = previous in (";", "{", "}") and opened[-1:] != ["("]
        if token in (")", "}"):
            del opened[-1:]
        is_call = token in ("(", "[") and _CALLABLE.fullmatch(previous)
        if previous and token not in _NO_SPACE_BEFORE:
            if ends_line:
                text += "\n" + "    " * opened.count("{")
            elif previous not in _NO_SPACE_AFTER and not is_call:
                text += " "
        if token in ("(", "{"):
            opened.append(token)
        text, previous = text + token, token
    return text + "\n"
