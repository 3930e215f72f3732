"""Depfiles, in the part of make's syntax that compilers write."""

import re

_WORD = re.compile(r"(?:\\[ #]|\S)+")


def dependencies(text: str) -> list[str]:
    """The prerequisites of all the rules, without duplicates."""
    words = []
    for rule in re.sub(r"\\\r?\n", " ", text).split("\n"):
        if not rule.startswith("#") and (colon := re.search(r":(?!\S)", rule)):
            words += _WORD.findall(rule, colon.end())
    return list(dict.fromkeys(re.sub(r"\\([ #:])|\$(\$)", r"\1\2", word) for word in words))
