"""Depfiles, in the part of make's syntax that compilers write."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

_WORD = re.compile(r"(?:\\[ #]|\S)+")
_MOST_WORDS = 16


def dependencies(text: str, is_file: Callable[[str], bool] = lambda path: True) -> list[str]:
    """The prerequisites of all the rules, without duplicates.

    glslc does not escape spaces. So if a word is no file, words are joined where that gives one.
    """
    words = []
    for rule in re.sub(r"\\\r?\n", " ", text).split("\n"):
        if not rule.startswith("#") and (colon := re.search(r":(?!\S)", rule)):
            words += _WORD.findall(rule, colon.end())
    words = [re.sub(r"\\([ #:])|\$(\$)", r"\1\2", word) for word in words]
    return list(dict.fromkeys(words if all(map(is_file, words)) else _joined(words, is_file)))


def _joined(words: list[str], is_file: Callable[[str], bool]) -> Iterator[str]:
    while words:
        counts = range(min(len(words), _MOST_WORDS), 0, -1)
        count = next((n for n in counts if is_file(" ".join(words[:n]))), 1)
        yield " ".join(words[:count])
        words = words[count:]


def included_names(files: Iterable[str], folders: Iterable[PurePosixPath]) -> set[PurePosixPath]:
    """A depfile has only paths, so this is every name under which one may have been found."""
    paths = list(map(PurePosixPath, files))
    return {p.relative_to(folder) for folder in folders for p in paths if p.is_relative_to(folder)}
