"""YAML laid out as a person would: on one line where that fits, and with few quotes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise

from halbuild.importer.entries import Alias, Key, Keys, Labels, Match, SpecEntry, Value

_WIDTH = 100
ANCHORS = "x-defines"
"""The section whose items are written as anchors."""

Tree = str | Sequence["Tree"] | Mapping[str, "Tree"] | None

_KEY_ORDER = (
    "source",
    "language",
    "entry_point",
    "targets",
    "optimize",
    "flags",
    "register_shifts",
    "include_dirs",
    "generate",
)
_PLAIN = re.compile(r"(?!null$)(-?[\w./])([\w./()+*-]| (?=\S))*")


def keys_tree(keys: Keys) -> dict[str, Tree]:
    tree = {name: _tree(keys[Key(name)]) for name in _KEY_ORDER if Key(name) in keys}
    if defines := {key.macro: _tree(keys[key]) for key in sorted(keys) if key.name == "defines"}:
        tree["defines"] = defines["<<"] if list(defines) == ["<<"] else defines
    return tree


def _tree(value: Value) -> Tree:
    return dict(sorted(value)) if isinstance(value, frozenset) else value


def axis_tree(axis: Labels | str) -> Tree:
    if isinstance(axis, str):
        return axis
    if any(axis.values()):
        return {label: keys_tree(keys) for label, keys in axis.items()}
    return list(axis)


def entry_tree(entry: SpecEntry) -> Tree:
    tree = keys_tree(entry.keys)
    if entry.matrix:
        tree["matrix"] = {name: axis_tree(axis) for name, axis in entry.matrix.items()}
    if entry.exclude:
        tree["exclude"] = [_match_tree(match) for match in entry.exclude]
    if entry.when:
        tree["when"] = rules_tree(entry.when)
    return tree["source"] if list(tree) == ["source"] else tree


def rules_tree(rules: Mapping[Match, Keys]) -> Tree:
    return [{"match": _match_tree(match), **keys_tree(keys)} for match, keys in rules.items()]


def _match_tree(match: Match) -> Tree:
    return {axis: values[0] if len(values) == 1 else values for axis, values in match}


def document(sections: Mapping[str, Tree]) -> str:
    """Each section is a block, and a blank line sets off whatever takes several lines."""
    paragraphs = []
    for key, value in sections.items():
        if isinstance(value, Mapping) and key == ANCHORS:
            lines = (_item(f"- &{name}", tree, "  ") for name, tree in value.items())
            paragraphs.append("\n".join([f"{key}:", *chain(*lines)]))
        elif isinstance(value, Mapping) and key != "defines":
            paragraphs.append(f"{key}:\n{_block(value, spaced=key in ('axes', 'executables'))}")
        else:
            paragraphs.append("\n".join(_item(f"{key}:", value, "")))
    return "\n\n".join(paragraphs) + "\n"


def _block(section: Mapping[str, Tree], *, spaced: bool) -> str:
    items = ["\n".join(_item(f"{_scalar(name)}:", tree, "  ")) for name, tree in section.items()]
    pieces = items[:1]
    for previous, item in pairwise(items):
        apart = spaced and ("\n" in previous or "\n" in item)
        pieces += ["", item] if apart else [item]
    return "\n".join(pieces)


def flow(tree: Tree) -> str:
    if tree is None:
        return "null"
    if isinstance(tree, str):
        return _scalar(tree)
    items = ", ".join(_flow_items(tree))
    return f"{{{items}}}" if isinstance(tree, Mapping) else f"[{items}]"


def _flow_items(tree: Sequence[Tree] | Mapping[str, Tree]) -> list[str]:
    if isinstance(tree, Mapping):
        return [f"{_key(key, value)} {flow(value)}" for key, value in tree.items()]
    return [flow(item) for item in tree]


def _item(lead: str, tree: Tree, indent: str) -> Iterator[str]:
    """`lead` is a key with its colon, or the dash of a list."""
    line = f"{indent}{lead} {flow(tree)}"
    if tree is None or isinstance(tree, str) or (len(line) <= _WIDTH and "matrix: " not in line):
        yield line
        return
    children = tree.values() if isinstance(tree, Mapping) else tree
    if all(child is None or isinstance(child, str) for child in children) and "source" not in tree:
        yield from _wrapped(f"{indent}{lead} {flow(tree)[0]}", _flow_items(tree), flow(tree)[-1])
        return
    leads = [f"{_scalar(key)}:" for key in tree] if isinstance(tree, Mapping) else ["-"] * len(tree)
    inner = indent + "  "
    lines = [text for pair in zip(leads, children, strict=True) for text in _item(*pair, inner)]
    if lead == "-":
        yield f"{indent}- {lines.pop(0).lstrip()}"
    else:
        yield indent + lead
    yield from lines


def _wrapped(start: str, items: list[str], end: str) -> Iterator[str]:
    line = start
    for index, item in enumerate(items):
        item += "," if index < len(items) - 1 else end
        if index and len(line) + 1 + len(item) > _WIDTH:
            yield line
            line = " " * len(start) + item
        else:
            line += f" {item}" if index else item
    yield line if items else line + end


def _key(text: str, value: Tree) -> str:
    return "<<:" if text == "<<" and isinstance(value, Alias) else f"{_scalar(text)}:"


@lru_cache(maxsize=None, typed=True)  # An alias equals the string of its name.
def _scalar(text: str) -> str:
    if isinstance(text, Alias):
        return f"*{text}"
    if _PLAIN.fullmatch(text):
        return text
    # A JSON string is a YAML one, except that YAML has more characters that must be escaped.
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
