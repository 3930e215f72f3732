"""A spec that a program gave as Python data, frozen as text so that a request can hold it.

The text is JSON in which every scalar is a string, after a mark: `TEXT` for what YAML would have in
quotes, and `PLAIN` for a number, a boolean or null.
"""

import json
import math
import os
from collections.abc import KeysView, Mapping, Sequence, ValuesView
from numbers import Integral, Real
from typing import Any

from halbuild.errors import Location, SpecError

TEXT, PLAIN = "'", "="
NESTING = 64


class _Unfit(Exception):
    """The keys that lead to the value are gathered as this passes up."""

    def __init__(self, message: str, hint: str = "") -> None:
        self.message, self.hint, self.keys = message, hint, ""


def frozen(data: Mapping[Any, Any]) -> tuple[str, str]:
    """A path that stands for the spec, in the working folder, and its text."""
    module = str(data.get("module") or "halbuild")
    path = os.path.abspath(f"<spec {module if module.isprintable() else ''}>".replace("/", "_"))
    try:
        return path, json.dumps(_marked({**data, "module": data.get("module") or module}, 0))
    except _Unfit as unfit:
        raise SpecError(unfit.message, Location(path, keys=unfit.keys), hint=unfit.hint) from None


def _marked(value: object, depth: int) -> object:
    if isinstance(value, str) or not isinstance(value, Mapping | Sequence | KeysView | ValuesView):
        return _scalar(value)
    if isinstance(value, bytes | bytearray):
        raise _Unfit("a spec cannot hold bytes", "decode them")
    if depth == NESTING:
        raise _Unfit(f"nested more than {NESTING} levels deep", "it may contain itself")
    marked: dict[Any, object] = {}
    is_mapping = isinstance(value, Mapping)
    for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
        try:
            marked[_scalar(key) if is_mapping else key] = _marked(item, depth + 1)
        except _Unfit as unfit:
            unfit.keys = f"[{key!r}]{unfit.keys}"
            raise
    return marked if is_mapping else list(marked.values())


def _scalar(value: object) -> str:
    if isinstance(value, str):
        if not value.isascii() and value.encode(errors="ignore").decode() != value:
            raise _Unfit("this text is not Unicode")
        return str.__add__(TEXT, value)
    if value is None or isinstance(value, bool):
        return PLAIN + json.dumps(value)
    if isinstance(value, os.PathLike):
        return _scalar(os.fsdecode(value))
    if isinstance(value, Integral):
        return f"{PLAIN}{int(value)}"
    if isinstance(value, Real):
        if not math.isfinite(value):
            raise _Unfit(f"a spec cannot hold the number {value}", "give it as text")
        return f"{PLAIN}{float(value)!r}"
    if isinstance(value, set | frozenset):
        raise _Unfit("a set has no fixed order", "give sorted(...) of it")
    hint = "it holds mappings, lists, text, paths, numbers, booleans and None"
    if callable(value):
        hint = "a function runs in another process, so name it as 'FILE.py:FUNCTION'"
    raise _Unfit(f"a spec cannot hold a value of type {type(value).__name__}", hint)
