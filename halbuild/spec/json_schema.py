"""A JSON Schema for editors, from the same type hints that `decode` reads a spec by.

An editor resolves scalars as YAML does, and halbuild does not. So wherever text is wanted, the
schema takes what an editor makes of `1.10`, `no` or nothing.
"""

import ast
import dataclasses
import inspect
import textwrap
import types
import typing
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal

from halbuild.spec.decode import Template, alternatives_of, fields_of, key_of
from halbuild.spec.nodes import Table, Text
from halbuild.spec.schema import Root, TargetKeys

Schema = dict[str, Any]

_TEXT: Schema = {"type": ["string", "number", "boolean", "null"]}
_SCALARS: dict[Any, Schema] = {
    types.NoneType: {"type": "null"},
    Template: {"type": "string", "pattern": r"\{"},
    bool: {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]},
    int: {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+$"},
    str: _TEXT,
    Text: _TEXT,
    Table: {"type": ["object", "null"]},
}


def json_schema(options: Mapping[str, type], devices: Sequence[str]) -> Schema:
    """`options` has each backend's `Options`. The schema fits included files too."""
    builder = _Builder()
    root = builder.of_dataclass(Root)
    common = builder.of_dataclass(TargetKeys)
    common["properties"]["backend"] |= {"enum": list(options)}
    common["properties"]["device"] |= {"enum": [*devices, None]}
    cases = []
    for name, kind in options.items():
        own = builder.of_dataclass(kind)
        own["properties"] |= {key: {} for key in common["properties"]}
        chosen = {"properties": {"backend": {"const": name}}, "required": ["backend"]}
        cases.append({"if": chosen, "then": own})
    target = common | {"additionalProperties": True, "allOf": cases}
    backend = {"enum": list(options)}
    root["properties"]["targets"]["anyOf"] = [
        {"type": ["object", "null"], "additionalProperties": target},
        {"type": "array", "items": backend},
        backend,
    ]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "halbuild spec",
        **root,
        "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
        "definitions": builder.definitions,
    }


class _Builder:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}

    def of_dataclass(self, kind: type) -> Schema:
        hints, required = fields_of(kind)
        descriptions = _descriptions(kind)
        properties = {name: self._of(hint) for name, hint in hints.items()}
        for field in dataclasses.fields(kind):
            if field.name in descriptions:
                properties[key_of(field)]["description"] = descriptions[field.name]
            if isinstance(field.default, str | int) and field.default != "":
                properties[key_of(field)]["default"] = field.default
        return {
            "type": "object" if required else ["object", "null"],
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def _of(self, hint: Any) -> Schema:
        alternatives = alternatives_of(hint)
        schemas = list(map(self._alternative, alternatives))
        # Where a list is wanted, one item may stand without its brackets.
        lists = (each for each in alternatives if typing.get_origin(each) is tuple)
        schemas += [self._of(typing.get_args(each)[0]) for each in lists]
        distinct = [each for index, each in enumerate(schemas) if each not in schemas[:index]]
        if len(distinct) == 1 and "$ref" not in distinct[0]:  # A $ref hides a description.
            return dict(distinct[0])
        return {"anyOf": distinct}

    def _alternative(self, hint: Any) -> Schema:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if hint in _SCALARS:
            return _SCALARS[hint]
        if origin is Literal:
            return {"enum": [spelling for value in arguments for spelling in _spellings(value)]}
        if origin in (tuple, Sequence):
            return {"type": "array", "items": self._of(arguments[0])}
        if origin is dict:
            return {"type": ["object", "null"], "additionalProperties": self._of(arguments[1])}
        name = f"{hint.__module__}.{hint.__qualname__}".removeprefix("halbuild.")
        if name not in self.definitions:
            self.definitions[name] = {}  # This ends the recursion, as a label may contain labels.
            self.definitions[name] = self.of_dataclass(hint)
        return {"$ref": f"#/definitions/{name}"}


def _spellings(value: object) -> list[object]:
    text = str(value)
    if text.isdecimal():
        return [int(text), text]
    return [text, float(text)] if text.replace(".", "", 1).isdecimal() else [text]


def _descriptions(kind: type) -> dict[str, str]:
    """The docstring under each field. Python does not keep them, so they come from the source."""
    found = {}
    for base in reversed(kind.__mro__):
        with suppress(OSError, TypeError):
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return found
