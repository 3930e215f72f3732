"""YAML as plain nodes that know their place. Every scalar is text, exactly as it was typed."""

from collections.abc import Iterator
from typing import Any, Self, TypeVar

import yaml

from halbuild.errors import Location, SpecError

MAX_DEPTH = 64


class Placed:
    path: str
    line: int
    column: int
    width = 1

    @property
    def where(self) -> Location:
        return Location(self.path, self.line, self.column, self.width)

    def at(self, other: "Placed") -> Self:
        self.path, self.line, self.column = other.path, other.line, other.column
        self.width = other.width
        return self


class Text(str, Placed):
    quoted = True

    def changed(self, text: str) -> "Text":
        return Text(text).at(self)


class Items(list["Node"], Placed):
    pass


class Table(dict[Text, "Node"], Placed):
    def key(self, name: str) -> Text:
        return next(key for key in self if key == name)


Node = Text | Items | Table
_Kind = TypeVar("_Kind", bound=Placed)


def parse(data: bytes, path: str) -> Node:
    """The file's one document. An empty file is an empty scalar."""
    try:
        return _Composer(yaml.parse(data, Loader=yaml.CSafeLoader), path).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = Location(path, mark.line + 1, mark.column + 1) if mark else Location(path)
        start = error.context_mark
        hint = f"{error.context} that starts on line {start.line + 1}" if start else ""
        raise SpecError(f"invalid YAML: {error.problem}", where, hint=hint) from None
    except yaml.reader.ReaderError as error:
        where = Location(path, data.count(b"\n", 0, error.position) + 1)
        raise SpecError(f"invalid text: {error.reason}", where, hint="save it as UTF-8") from None


class _Composer:
    """PyYAML's own composer resolves scalars, keeps the last duplicate, and recurses unbounded."""

    def __init__(self, events: Iterator[Any], path: str) -> None:
        self._events = events
        self._path = path
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        next(self._events)
        start = next(self._events)
        if isinstance(start, yaml.StreamEndEvent):
            return self._placed(Text(), start)
        root = self._node(next(self._events), 0)
        next(self._events)
        if isinstance(second := next(self._events), yaml.DocumentStartEvent):
            raise SpecError("a spec is one YAML document", self._placed(Text(), second).where)
        return root

    def _node(self, event: Any, depth: int) -> Node:
        node: Node
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                where = self._placed(Text(), event).where
                raise SpecError(
                    f"no anchor '{event.anchor}' stands before this", where, hint=_QUOTE
                )
            return self._anchors[event.anchor or ""]
        if isinstance(event, yaml.ScalarEvent):
            node = self._placed(Text(event.value), event)
            node.quoted = bool(event.style or event.tag)
        elif depth > MAX_DEPTH:
            where = self._placed(Text(), event).where
            raise SpecError(f"nested more than {MAX_DEPTH} levels deep", where)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._placed(Items(self._children(depth)), event)
        else:
            node = self._placed(self._table(depth), event)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise SpecError(f"YAML reads '{event.tag}' as a tag", node.where, hint=_QUOTE)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _table(self, depth: int) -> Table:
        own, merged = Table(), Table()
        children = self._children(depth)
        for key, value in zip(children, children, strict=True):
            if not isinstance(key, Text):
                raise SpecError("a key must be text", key.where, hint=_QUOTE)
            if key == "<<" and not key.quoted:
                for other in value if isinstance(value, Items) else [value]:
                    if not isinstance(other, Table):
                        raise SpecError("`<<` merges mappings only", other.where)
                    merged.update((k, v) for k, v in other.items() if k not in merged)
            elif key in own:
                hint = f"it first stands on line {own.key(key).line}"
                raise SpecError(f"duplicate key '{key}'", key.where, hint=hint)
            else:
                own[key] = value
        return Table([*((k, v) for k, v in merged.items() if k not in own), *own.items()])

    def _placed(self, node: _Kind, event: Any) -> _Kind:
        start, end = event.start_mark, event.end_mark
        node.path, node.line, node.column = self._path, start.line + 1, start.column + 1
        if end.line == start.line:
            node.width = end.column - start.column or 1
        return node


_QUOTE = "if this is text, put it in quotes"
