"""The difference between two listings, without the noise of renumbering.

One new instruction shifts the number of every value after it. So the second listing's values are
first renamed to match the first's. The renaming is one to one, and so hides no real difference.
"""

import difflib
import re
from collections.abc import Iterator, Sequence

_SYMBOL = r"(?<=[_.])[0-9a-f]{16}(?![0-9a-f])"
NUMBERED = {
    "spvasm": re.compile(r"(?<=%)\d+\b"),
    "ir": re.compile(r"(?<=%)\d+\b|(?<= )b\d+\b"),
    "ll": re.compile(rf"(?<=%)[\w.]*\d\b|^[\w.]*\d(?=:)|{_SYMBOL}"),
    "ptx": re.compile(rf"(?<=%)(?:r[ds]?|p|fd?)\d+\b|{_SYMBOL}"),
    "s": re.compile(rf"\.L\w*\d\b|{_SYMBOL}"),
}


def unified(
    texts: Sequence[str], titles: Sequence[str], kind: str, *, context: int, exact: bool
) -> Iterator[str]:
    old, new = (text.splitlines() for text in texts)
    if not exact and kind in NUMBERED:
        new = _renamed(old, new, NUMBERED[kind])
    return difflib.unified_diff(old, new, titles[0], titles[1], n=context, lineterm="")


def _renamed(old: list[str], new: list[str], numbered: re.Pattern[str]) -> list[str]:
    before, after = ([_squeezed(numbered.sub("#", line)) for line in lines] for lines in (old, new))
    names: dict[str, str] = {}
    taken: set[str] = set()
    for first, second, length in difflib.SequenceMatcher(None, before, after).get_matching_blocks():
        pairs = zip(old[first : first + length], new[second : second + length], strict=True)
        for ours, theirs in pairs:
            for known, name in zip(numbered.findall(ours), numbered.findall(theirs), strict=False):
                if name not in names and known not in taken:
                    names[name] = known
                    taken.add(known)

    def rename(match: re.Match[str]) -> str:
        name = match[0]
        return names.get(name) or (f"{name}'" if name in taken else name)

    # Renaming upsets the alignment of columns, so an equal line takes the old line's spacing.
    spelling = {_squeezed(line): line for line in old}
    lines = (numbered.sub(rename, line) for line in new)
    return [spelling.get(_squeezed(line), line) for line in lines]


def _squeezed(line: str) -> str:
    return line.lstrip() if '"' in line else " ".join(line.split())
