"""What a preprocessor can be given as a define."""

import re

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?", re.ASCII)


def is_macro(name: str) -> bool:
    return _MACRO.fullmatch(name) is not None


def is_one_line(value: str) -> bool:
    """Anything else would run into the next define, or into the source."""
    return not ("\n" in value or "\r" in value or "\0" in value or value.endswith("\\"))
