"""Names for axes, taken from the defines that they change and from their values."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from halbuild.importer.entries import (
    SOURCE,
    Key,
    Keys,
    SpecEntry,
    Value,
    common_start,
    with_placeholder,
)

VAGUE = ("mode", "variant")
"""For an axis about which nothing is known."""
_SAMPLE = 24
_TYPE = re.compile(r"(b?f|[a-z]*fp|[iu]|[it]?q)\d")


def axis_names(rows: Mapping[str, Sequence[Keys]], *, starts_name: bool) -> list[str]:
    """Names for an axis, best first. `rows` has the keys of the executables with each value."""
    topics: dict[str, dict[str, tuple[Key, Value]]] = defaultdict(dict)
    for value, keys in rows.items():
        for key, setting in sorted(_usual(keys), key=lambda item: item[0]):
            if key.name in ("defines", "entry_point", "source"):
                topics[_topic(key, value)][value] = key, setting

    scores = {topic: _score(settings, len(rows)) for topic, settings in topics.items() if topic}
    best = max(scores.values(), default=0)
    names = _roots([topic for topic in scores if scores[topic] == best]) if best else []
    if starts_name and "kernel" not in names:
        names.insert(0, "op")
    if "" in rows:  # An optional part of the name is called what it says.
        names += common_start(_words(value) for value in rows if value)[:1]
    names += ["type"] * _are_types(rows)
    return [*(name for name in names if name[0].isalpha()), *VAGUE]


@cache
def _topic(key: Key, value: str) -> str:
    """What a key is about, apart from an axis's value: `data_a` for DATA_A_F16 and f16."""
    macro = "kernel" if key == SOURCE else (key.macro or key.name).partition("(")[0]
    template = with_placeholder(macro, value.lstrip("_.-"), "")
    return re.sub(r"_?\{.*\}", "", template).strip("_").lower()


def _score(settings: Mapping[str, tuple[Key, Value]], values: int) -> int:
    """How well a key's setting for each value tells an axis's values apart, or 0 if it does not."""
    if all(settings[value][1] == value for value in settings) and len(settings) == values:
        return values + 1
    distinct = set(settings.values())
    # A define that is on or off only marks some values, and is not what the axis is about.
    is_switch = len(dict(distinct)) == 1 and all(v in ("", "0", "1") for _, v in distinct)
    is_usual = 4 * len(settings) > 3 * values and 2 * len(distinct) > values
    return len(distinct) if is_usual and len(distinct) > 1 and not is_switch else 0


def _usual(rows: Sequence[Keys]) -> set[tuple[Key, Value]]:
    """The settings that most of the rows have."""
    sample = rows[:: len(rows) // _SAMPLE + 1]
    counts = Counter(item for keys in sample for item in keys.items())
    return {item for item, count in counts.items() if 3 * count > 2 * len(sample)}


def _roots(macros: list[str]) -> list[str]:
    """B_TYPE stands for B_TYPEV4 too, and A_TYPE with D_TYPE is just `type`."""
    roots = sorted(
        (m for m in macros if not any(m != other and m.startswith(other) for other in macros)),
        key=lambda macro: (macro == "kernel", not macro.endswith("type"), len(macro), macro),
    )
    return ["type"] * (sum(root.endswith("type") for root in roots) > 1) + roots


def _are_types(values: Collection[str]) -> bool:
    return 2 * sum(bool(_TYPE.match(value.lstrip("_"))) for value in values) > len(values)


def shared_name(axis: str, values: Collection[str]) -> str:
    """What a set of values for this axis is called."""
    if re.search("(type|size|mode|kernel|variant|tile|op|width|layout|format)$", axis):
        return f"{axis}s"
    if _are_types(values):
        return f"{axis}_types"
    return f"{axis}_suffixes" if "" in values else f"{axis}_values"


def qualifier(entries: Sequence[SpecEntry]) -> str:
    """What these entries' names have in common, as `rope`, or else their sources. May be empty."""
    first, *others = (_words(entry.name) for entry in entries)
    common = (word for word in first if all(word in words for words in others))
    if shared := "_".join(dict.fromkeys(word for word in common if not _TYPE.match(word))):
        return shared
    start = common_start(os.path.basename(str(each.keys.get(SOURCE, ""))) for each in entries)
    return "".join(re.findall(r"^[a-z]{3,}", "".join(start).lower()))


def by_word(entries: Sequence[SpecEntry]) -> dict[str, list[SpecEntry]]:
    """For each word, the entries that have it in their names."""
    found = defaultdict(list)
    for entry in entries:
        for word in dict.fromkeys(_words(entry.name)):
            found[word].append(entry)
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"\{.*?\}", "_", text).lower())
