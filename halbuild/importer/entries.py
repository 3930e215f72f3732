"""The entries of the spec that is being written, and helpers for their names."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple


class Key(NamedTuple):
    """A key of the spec. Each define counts as a key of its own."""

    name: str
    macro: str = ""


SOURCE = Key("source")
MERGED = Key("defines", "<<")


class Alias(str):
    """The name of an anchor."""


Fields = frozenset[tuple[str, str | tuple[str, ...]]]
"""A mapping that is set as a whole."""
Value = str | tuple[str, ...] | Fields | None
Keys = dict[Key, Value]
Labels = dict[str, Keys]
Match = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass
class SpecEntry:
    """An entry of `executables`."""

    name: str
    keys: Keys
    matrix: dict[str, Labels | str] = field(default_factory=dict)
    exclude: list[Match] = field(default_factory=list)
    when: dict[Match, Keys] = field(default_factory=dict)


def plain_entry(name: str, keys: Keys, inherited: Keys) -> SpecEntry:
    wanted = dict.fromkeys(inherited) | keys
    return SpecEntry(
        name, {key: value for key, value in wanted.items() if inherited.get(key) != value}
    )


def with_placeholder(text: str, word: str, axis: str) -> str:
    """`text` with `{axis}` wherever `word` stands whole, and `{axis:upper}` for its capitals."""
    if not word or "{" in text or (word not in text and word.upper() not in text):
        return text
    pattern = rf"(?<![^\W_])({re.escape(word)}|{re.escape(word.upper())})(?![^\W_])"
    if not word[0].isalnum():
        pattern = pattern.removeprefix(r"(?<![^\W_])")
    return re.sub(pattern, lambda m: f"{{{axis}}}" if m[0] == word else f"{{{axis}:upper}}", text)


def common_start(lists: Iterable[Sequence[str]]) -> list[str]:
    columns = zip(*lists, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def unused_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{n}" if n > 1 else name for n in range(1, len(taken) + 2))
    return next(each for each in numbered if each not in taken)
