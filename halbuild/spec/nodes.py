"""YAML as plain nodes that know their location. Every scalar is text, exactly as it was typed."""

import codecs
import re
from collections.abc import Callable
from typing import Any, Self

import yaml
from yaml import AliasEvent, MappingEndEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from halbuild.errors import Location, SpecError
from halbuild.spec import limits

Place = tuple[str, int, int, int] | tuple[str, int, int, int, str]
"""The fields of a `Location`, as a tuple: of a large spec's million nodes, few are reported."""


class Located:
    __slots__ = ()
    place: Place

    @property
    def where(self) -> Location:
        return Location(*self.place)

    def at(self, other: "Located") -> Self:
        self.place = other.place  # type: ignore[misc]
        return self


class Text(str, Located):
    __slots__ = ("place",)

    def changed(self, text: str) -> "Text":
        return Text(text).at(self)


class Unquoted(Text):
    """A plain scalar. Only a plain scalar can mean `null`, `<<` or an empty value."""

    __slots__ = ()


class Items(list["Node"], Located):
    __slots__ = ("place",)


class Table(dict[Text, "Node"], Located):
    __slots__ = ("place",)

    def key(self, name: str) -> Text:
        return next(key for key in self if key == name)

    def filtered(self, keep: Callable[[Text], bool]) -> "Table":
        return Table((key, value) for key, value in self.items() if keep(key)).at(self)


Node = Text | Items | Table
Texts = tuple[Text, ...]

_QUOTE = "if this is text, put it in quotes"
_UNDECODABLE = "\N{REPLACEMENT CHARACTER}"


def parse(data: bytes, path: str) -> Node:
    """The file's one document. An empty file is an empty scalar."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Comments may be in any 8-bit encoding.
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    try:
        return _Composer(text, path).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = Location(path, mark.line + 1, mark.column + 1) if mark else Location(path)
        raise SpecError(f"invalid YAML: {error.problem}", where, hint=_hint(error, text)) from None
    except yaml.reader.ReaderError as error:
        where = Location(path, text.encode().count(b"\n", 0, error.position) + 1)
        raise SpecError(f"invalid text: {error.reason}", where, hint="save it as UTF-8") from None


def _hint(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = text.split("\n")
    line = "".join(lines[error.problem_mark.line :][:1]) if error.problem_mark else ""
    for number, each in enumerate(lines, 1):
        if re.match(r"(\s*|[^#]*:)\N{NO-BREAK SPACE}", each):  # as pasted from a web page
            return f"line {number} has a no-break space, which YAML does not take for a space"
    if line.lstrip(" ").startswith("\t"):
        return "indent with spaces, not tabs"
    if re.search(r"\w\{\w+\}|\{\w+\}[\w{.]", line):
        return "text with a {placeholder} must be put in quotes"
    if re.match(r"[^\[{]*[\[{].*\w\[", line):
        return "inside [ ] or { }, text with brackets, such as a slice, must be put in quotes"
    start = error.context_mark
    return f"{error.context} that starts on line {start.line + 1}" if start else ""


class _Composer:
    """Replaces PyYAML's composer, which converts scalars, hides duplicates and has no limits."""

    def __init__(self, text: str, path: str) -> None:
        self._next: Any = yaml.CSafeLoader(text).get_event
        self._path = path
        self._undecodable = _UNDECODABLE in text
        self._anchors: dict[str, Node] = {}
        self._extents: dict[int, tuple[Node, int, int]] = {}
        self._aliased = 0

    def document(self) -> Node:
        self._next()
        start = self._next()
        if isinstance(start, yaml.StreamEndEvent):
            empty = Unquoted()
            empty.place = self._place(start)
            return empty
        root = self._node(self._next(), 0)
        self._next()
        if isinstance(second := self._next(), yaml.DocumentStartEvent):
            raise SpecError("a spec is one YAML document", Location(*self._place(second)))
        return root

    def _node(self, event: Any, depth: int) -> Node:
        node: Node
        kind, place = type(event), self._place(event)
        if kind is ScalarEvent:
            node = Text(event.value) if event.style or event.tag else Unquoted(event.value)
            if self._undecodable and _UNDECODABLE in node:
                raise SpecError("this is not UTF-8", Location(*place), hint="save it as UTF-8")
        elif kind is AliasEvent:
            return self._alias(event.anchor, depth, Location(*place))
        elif depth >= limits.NESTING:
            raise _too_deep(Location(*place))
        elif kind is SequenceStartEvent:
            node = self._items(depth + 1)
        else:
            node = self._table(depth + 1)
        node.place = place
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise SpecError(f"YAML reads '{event.tag}' as a tag", node.where, hint=_QUOTE)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _items(self, depth: int) -> Items:
        items = Items()
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._node(event, depth))
        return items

    def _table(self, depth: int) -> Table:
        table, merged = Table(), Table()
        while type(event := self._next()) is not MappingEndEvent:
            if not isinstance(key := self._node(event, depth), Text):
                raise SpecError("a key must be text", key.where, hint=_QUOTE)
            value = self._node(self._next(), depth)
            if key in table:
                hint = f"it first stands on line {table.key(key).where.line}"
                raise SpecError(f"duplicate key '{key}'", key.where, hint=hint)
            if key == "<<" and isinstance(key, Unquoted):
                for other in value if isinstance(value, Items) else [value]:
                    if not isinstance(other, Table):
                        raise SpecError("`<<` merges mappings only", other.where)
                    merged.update({k: v for k, v in other.items() if k not in merged})
            else:
                table[key] = value
        if not merged:
            return table
        return Table({k: v for k, v in merged.items() if k not in table} | table)

    def _alias(self, anchor: str, depth: int, where: Location) -> Node:
        if anchor not in self._anchors:
            raise SpecError(f"no anchor '{anchor}' stands before this", where, hint=_QUOTE)
        node, size, height = self._extent(self._anchors[anchor])
        if depth + height > limits.NESTING:
            raise _too_deep(where)
        self._aliased += size
        if self._aliased > limits.ALIASED_NODES:
            raise SpecError(f"aliases expand to more than {limits.ALIASED_NODES:,} values", where)
        return node

    def _extent(self, node: Node) -> tuple[Node, int, int]:
        """A node's size and height with aliases expanded. Holding the node keeps its id unique."""
        if isinstance(node, Text):
            return node, 1 + len(node) // 100, 0
        if id(node) not in self._extents:
            inner = list(map(self._extent, node.values() if isinstance(node, Table) else node))
            height = max((each[2] for each in inner), default=0)
            self._extents[id(node)] = node, 1 + sum(each[1] for each in inner), 1 + height
        return self._extents[id(node)]

    def _place(self, event: Any) -> Place:
        start, end = event.start_mark, event.end_mark
        width = end.column - start.column if end.line == start.line else 1
        return self._path, start.line + 1, start.column + 1, width or 1


def _too_deep(where: Location) -> SpecError:
    return SpecError(f"nested more than {limits.NESTING} levels deep", where)
