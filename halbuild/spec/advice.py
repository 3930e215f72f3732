"""Hints for a node of the wrong shape. Each is empty where it does not apply."""

import json
import re

from halbuild.spec.nodes import Items, Node, Table, Text

_PAIRS_SHOWN = 4


def quote_it(node: Node) -> str:
    return "" if isinstance(node, Text) else "text that starts with [ or { must be put in quotes"


def leave_out_dashes(node: Node) -> str:
    if isinstance(node, Items) and node and all(isinstance(item, Table) for item in node):
        return "write the keys directly, with no - before them and no [ ] around them"
    return ""


def name_them(node: Node) -> str:
    return leave_out_dashes(node) or "give each a name, as in {name: value}"


def write_as_pairs(node: Node) -> str:
    """For `[A=1, B]` or `-DA=1 -DB`, as compilers and other build systems take them."""
    words = node.split() if isinstance(node, Text) else list(node)
    texts = [word for word in words if isinstance(word, str)]
    if not texts or len(texts) < len(words):
        return name_them(node)
    pairs = [text.removeprefix("-D").partition("=") for text in texts[:_PAIRS_SHOWN]]
    shown = [f"{_scalar(name)}: {_scalar(value)}" for name, _, value in pairs]
    more = ", ..." if len(texts) > _PAIRS_SHOWN else ""
    return f"write {{{', '.join(shown)}{more}}}"


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"-?[\w.]+", text) and text != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)
