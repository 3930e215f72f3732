"""Short patterns that select exactly some names out of many."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from fnmatch import filter as matching
from functools import lru_cache

SAFE_NAME = re.compile(r"[\w.-]+", re.ASCII)
"""Any other character might mean something in a pattern or an axis expression."""
_MANY = 12


def patterns(chosen: Collection[str], values: Collection[str]) -> tuple[str, ...]:
    """Patterns that select `chosen`: its values, or the others negated if that is far shorter."""
    least = 2 if len(chosen) >= _MANY else 3
    own = covering(chosen, values, least=least)
    rest = [value for value in values if value not in chosen]
    others = tuple(f"!{pattern}" for pattern in covering(rest, values, least=least))
    return others if 0 < 2 * len(others) < len(own) else own


def covering(chosen: Collection[str], values: Collection[str], *, least: int) -> tuple[str, ...]:
    """Wildcards that each stand for `least` values or more, and then the values that are left."""
    left = set(chosen)
    if len(left) < least:
        return tuple(chosen)
    fitting = [each for each in _wildcards(tuple(values)) if each[1] <= left]
    used = []
    while fitting := [
        (pattern, new) for pattern, found in fitting if len(new := found & left) >= least
    ]:
        pattern, found = max(fitting, key=lambda each: len(each[1]))
        used.append(pattern)
        left -= found
    return *sorted(used), *(value for value in chosen if value in left)


@lru_cache(maxsize=256)
def _wildcards(values: tuple[str, ...]) -> list[tuple[str, frozenset[str]]]:
    """The patterns that several of the values suggest, with all that they match.

    Those come first that have their fixed text in one piece, have one star, and say the most.
    """
    counts = Counter(pattern for value in values for pattern in dict.fromkeys(_suggested(value)))
    ranked = sorted(counts, key=lambda p: ("*" in p[1:-1], p.count("*"), -len(p)))
    return [(p, frozenset(matching(values, p))) for p in ranked if counts[p] > 1]


def _suggested(value: str) -> Iterator[str]:
    """For `iq4_nl`, these are `iq*`, `iq4_*`, `*_nl`, `iq*_nl` and the like."""
    for separator, word in re.findall(r"(^|[_.-])([A-Za-z][A-Za-z0-9]+)", value):
        yield from (f"*{word}*", f"*{separator}{word}*")
    if end := re.search(r"[_.-][A-Za-z0-9]+$", value):
        yield f"*{end[0]}"
    if start := re.match(r"(([_.-]?[A-Za-z]+)[A-Za-z0-9]*)[_.-]?", value):
        yield from (f"{start[group]}*" for group in range(3))
        yield from [f"{start[2]}*{end[0]}"] if end else ()
