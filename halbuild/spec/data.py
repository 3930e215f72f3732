"""The nodes of a spec that was given as Python data. Their places are paths of keys."""

import json
from typing import Any

from halbuild.errors import SpecError
from halbuild.model.spec_data import TEXT
from halbuild.spec.nodes import Items, Node, Table, Text, Unquoted


def nodes_of(text: str, path: str) -> Node:
    """`text` is from `spec_data.frozen`."""

    def scalar(marked: str, keys: str) -> Text:
        node = Text(marked[1:]) if marked[0] == TEXT else Unquoted(marked[1:])
        node.place = path, 0, 0, 1, keys
        return node

    def convert(value: Any, keys: str) -> Node:
        node: Node
        if isinstance(value, str):
            return scalar(value, keys)
        if isinstance(value, list):
            node = Items(convert(item, f"{keys}[{n}]") for n, item in enumerate(value))
        else:
            node = Table()
            for marked, item in value.items():
                own = f"{keys}[{repr(marked[1:]) if marked[0] == TEXT else marked[1:]}]"
                if (key := scalar(marked, own)) in node:
                    raise SpecError(f"duplicate key '{key}'", key.where)
                node[key] = convert(item, own)
        node.place = path, 0, 0, 1, keys
        return node

    return convert(json.loads(text), "")
