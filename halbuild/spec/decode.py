"""Decoding nodes into dataclasses by their type hints. The first mismatch is an error."""

import dataclasses
import json
import keyword
import re
import types
import typing
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import Any, Literal, TypeVar

from halbuild.errors import SpecError, suggest
from halbuild.spec.nodes import Items, Node, Table, Text, Unquoted

T = TypeVar("T")
_PAIRS_SHOWN = 4


class Template(Text):
    """A scalar with a `{placeholder}`, which is decoded once the placeholder is filled."""

    __slots__ = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Keyed:
    """A base for dataclasses that know the locations of their keys. They compare by identity."""

    node: Table = dataclasses.field(default_factory=Table, compare=False, repr=False, kw_only=True)


@dataclasses.dataclass(frozen=True)
class _Alternative:
    """One member of a union type."""

    wanted: str
    fits: Callable[[Node], bool]
    read: Callable[[Any], Any]
    hint_for: Callable[[Node], str] = lambda node: ""
    """A hint for a node that does not fit."""


def decode(node: Node, kind: type[T]) -> T:
    return typing.cast(T, decode_as(node, kind))


def decode_as(node: Node, hint: Any) -> Any:
    return _read(node, _alternatives(hint))


def _read(node: Node, choices: list[_Alternative]) -> Any:
    for choice in choices:
        if choice.fits(node):
            return choice.read(node)
    wanted = " or ".join(dict.fromkeys(choice.wanted for choice in choices if choice.wanted))
    if isinstance(node, Text):
        found = f"'{node}'" if node else "nothing"
    else:
        found = "a list" if isinstance(node, Items) else "a mapping"
    hint = next(filter(None, (choice.hint_for(node) for choice in choices)), "")
    raise SpecError(f"expected {wanted}, found {found}", node.where, hint=hint)


def key_of(field: dataclasses.Field[Any]) -> str:
    """A key that is one of Python's keywords, such as `for`, has a field that ends in `_`."""
    return field.name.removesuffix("_")


def keys_of(kind: type) -> list[str]:
    return [key_of(field) for field in dataclasses.fields(kind) if field.name != "node"]


def fields_of(kind: type) -> tuple[dict[str, Any], list[str]]:
    """Each key's type, and the keys that are required."""
    hints = typing.get_type_hints(kind)
    fields = [field for field in dataclasses.fields(kind) if field.name != "node"]
    required = [key_of(f) for f in fields if f.default is f.default_factory is dataclasses.MISSING]
    return {key_of(field): hints[field.name] for field in fields}, required


def alternatives_of(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (types.UnionType, typing.Union)
    return typing.get_args(hint) if is_union else (hint,)


def check_keys(keys: Iterable[Text], valid: Collection[str]) -> None:
    for key in keys:
        if key not in valid:
            raise SpecError(f"unknown key '{key}'", key.where, hint=suggest(key, valid))


def _is_null(node: Node) -> bool:
    return node == "null" and isinstance(node, Unquoted)


def _is_text(node: Node) -> bool:
    return isinstance(node, Text)


def _is_blank(node: Node) -> bool:
    return isinstance(node, Unquoted) and not node


def _is_table(node: Node) -> bool:
    return isinstance(node, Table) or _is_blank(node)


def _as_table(node: Node) -> Table:
    return node if isinstance(node, Table) else Table().at(node)


def _matches(pattern: str) -> Callable[[Node], bool]:
    compiled = re.compile(pattern)
    return lambda node: isinstance(node, Text) and compiled.fullmatch(node) is not None


def _quoting_hint(node: Node) -> str:
    return "" if isinstance(node, Text) else "text that starts with [ or { must be put in quotes"


def _dashes_hint(node: Node) -> str:
    if isinstance(node, Items) and node and all(isinstance(item, Table) for item in node):
        return "write the keys directly, with no - before them and no [ ] around them"
    return ""


def _naming_hint(node: Node) -> str:
    return _dashes_hint(node) or "give each a name, as in {name: value}"


def _pairs_hint(node: Node) -> str:
    """A hint for `[A=1, B]` or `-DA=1 -DB`, the forms that other build tools take."""
    words = node.split() if isinstance(node, Text) else list(node)
    texts = [word for word in words if isinstance(word, str)]
    if not texts or len(texts) < len(words):
        return _naming_hint(node)
    pairs = [text.removeprefix("-D").partition("=") for text in texts[:_PAIRS_SHOWN]]
    shown = [f"{_yaml_scalar(name)}: {_yaml_scalar(value)}" for name, _, value in pairs]
    more = ", ..." if len(texts) > _PAIRS_SHOWN else ""
    return f"write {{{', '.join(shown)}{more}}}"


def _yaml_scalar(text: str) -> str:
    is_plain = re.fullmatch(r"-?[\w.]+", text) and text != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)


_SCALARS: dict[Any, _Alternative] = {
    types.NoneType: _Alternative("", _is_null, lambda _: None),
    Template: _Alternative(
        "", _matches(r".*\{.*"), lambda text: Template(text).at(text), _quoting_hint
    ),
    bool: _Alternative(
        "true or false",
        _matches("(?i)true|false|yes|no|on|off"),
        lambda text: text.lower() in ("true", "yes", "on"),
    ),
    int: _Alternative("a whole number", _matches("[0-9]{1,18}"), int),
    str: _Alternative("text", _is_text, str, _quoting_hint),
    Text: _Alternative("text", _is_text, lambda text: text, _quoting_hint),
    Table: _Alternative("a mapping", _is_table, _as_table, _dashes_hint),
}


@cache
def _alternatives(hint: Any) -> list[_Alternative]:
    """A type's alternatives, narrowest first, which is the order in which they are tried."""
    alternatives = alternatives_of(hint)
    scalars = [choice for kind, choice in _SCALARS.items() if kind in alternatives]
    # Of several dataclasses, each but the last is known by its first key.
    marked = [kind for kind in alternatives if dataclasses.is_dataclass(kind)][:-1]
    kinds = (kind for kind in alternatives if kind not in _SCALARS)
    others = [_marked(kind) if kind in marked else _alternative(kind) for kind in kinds]
    # Where only a list is wanted, one item may stand without its brackets.
    lists = [kind for kind in alternatives if typing.get_origin(kind) is tuple]
    return scalars + others + [_lone_item(kind) for kind in lists]


def _alternative(hint: Any) -> _Alternative:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        values = {str(value): value for value in arguments}
        return _Alternative(
            "one of " + ", ".join(values),
            lambda node: isinstance(node, Text) and node in values,
            values.__getitem__,
            lambda node: suggest(node, values, otherwise="") if isinstance(node, Text) else "",
        )
    if origin in (tuple, Sequence):  # A `Sequence` always has its brackets.
        inner = _alternatives(arguments[0])
        return _Alternative(
            "a list",
            lambda node: isinstance(node, Items),
            lambda items: tuple([_read(item, inner) for item in items]),
        )
    if origin is dict:
        inner = _alternatives(arguments[1])
        return _Alternative(
            "a mapping",
            _is_table,
            lambda node: {k: _read(v, inner) for k, v in _as_table(node).items()},
            _pairs_hint if arguments[1] == Text | None else _naming_hint,
        )
    return _Alternative(
        "a mapping",
        _is_table,
        lambda node: _read_dataclass(_as_table(node), hint),
        _dashes_hint,
    )


def _marked(kind: type) -> _Alternative:
    key = keys_of(kind)[0]
    return dataclasses.replace(
        _alternative(kind), fits=lambda node: isinstance(node, Table) and key in node
    )


def _lone_item(hint: Any) -> _Alternative:
    item = typing.get_args(hint)[0]
    return _Alternative("a list", lambda node: not _is_blank(node), lambda n: (decode_as(n, item),))


def _read_dataclass(table: Table, kind: type) -> Any:
    choices, required = _fields(kind)
    check_keys(table, choices)
    for name in required:
        if name not in table:
            raise SpecError(f"the key '{name}' is missing", table.where)
    values = {
        key + "_" * keyword.iskeyword(key): _read(value, choices[key])
        for key, value in table.items()
    }
    return kind(**values, node=table) if issubclass(kind, Keyed) else kind(**values)


@cache
def _fields(kind: type) -> tuple[dict[str, list[_Alternative]], list[str]]:
    """Fields are resolved only when a value is read, since a dataclass may contain itself."""
    hints, required = fields_of(kind)
    return {name: _alternatives(hint) for name, hint in hints.items()}, required
