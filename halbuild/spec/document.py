"""A spec file and the files that it includes, as if they were one."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from halbuild.errors import Location, SpecError
from halbuild.model.action import digest_of
from halbuild.model.views import Reads, look
from halbuild.spec import limits
from halbuild.spec.data import nodes_of
from halbuild.spec.decode import decode
from halbuild.spec.names import Paths, check_name
from halbuild.spec.nodes import Node, Table, Text, parse
from halbuild.spec.schema import FileKeys, Root

T = TypeVar("T")


class Document:
    def __init__(self, path: str, data: str | None = None) -> None:
        """`path` is absolute. With frozen Python `data`, it only stands for that."""
        self.path = path
        self.files: list[str] = []
        self.reads: Reads = {}
        self._folder = os.path.dirname(path)
        self.paths = Paths(self._folder, self.reads)
        self._seen = set() if data else {look(self.reads, path, "real")}
        root = _decoded(nodes_of(data, path), Root) if data else self._read(path, Root)
        parts = list(self._parts(root))
        self.root = replace(
            root,
            include_dirs=tuple(folder for part in reversed(parts) for folder in part.include_dirs),
            defines={name: value for part in parts for name, value in part.defines.items()},
            targets=_joined_targets(parts),
            options=_joined([part.options for part in parts], "option"),
            render=_joined([part.render for part in parts], "rendered file"),
            axes=_joined([part.axes for part in parts], "axis"),
            executables=_joined([part.executables for part in parts], "executable"),
            constants=_joined([part.constants for part in parts], "constant"),
            sizes=_joined([part.sizes for part in parts], "size"),
            parameters=_joined([part.parameters for part in parts], "parameter"),
            functions=_joined([part.functions for part in parts], "function"),
            tests=_joined([part.tests for part in parts], "test"),
            tune=_joined([part.tune for part in parts], "tuned name"),
        )
        if not self.root.executables:
            hint = "add one, such as `executables: {saxpy: saxpy.comp}`"
            raise SpecError("the spec has no executables", root.node.where, hint=hint)
        self.module = str(Path(path).stem if root.module is None else root.module)
        check_name(self.module, "a module", Location(path) if root.module is None else root.module)

    def _read(self, file: str, kind: type[T]) -> T:
        data = _read_bytes(file)
        self.files.append(file)
        self.reads[file] = digest_of(data)
        return _decoded(parse(data, file), kind)

    def _parts(self, part: FileKeys, depth: int = 0) -> Iterator[FileKeys]:
        """The files that a file includes, and then the file itself."""
        for typed in part.include:
            file = os.path.join(self._folder, self.paths.existing(typed))
            if (real := look(self.reads, file, "real")) in self._seen:
                continue
            if depth == limits.INCLUDE_DEPTH:
                raise SpecError(f"includes are nested more than {depth} deep", typed.where)
            self._seen.add(real)
            yield from self._parts(self._read(file, FileKeys), depth + 1)
        yield part


def _decoded(node: Node, kind: type[T]) -> T:
    if isinstance(node, Table):  # A key that starts with `x-` is only a place for YAML anchors.
        node = node.filtered(lambda key: not key.startswith("x-"))
    return decode(node, kind)


def _read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise SpecError(f"cannot read the spec: {error.strerror}", Location(path)) from None
    if len(data) > limits.FILE_BYTES:
        message = f"the file is larger than {limits.FILE_BYTES >> 20} MiB"
        raise SpecError(message, Location(path), hint="use a `matrix`, or split it with `include`")
    return data


def _joined_targets(parts: list[FileKeys]) -> dict[Text, Table] | tuple[Text, ...] | None:
    given = [part for part in parts if part.targets is not None]
    for part in given:
        if not part.targets:
            raise SpecError("`targets` is empty", part.node.key("targets").where)
        if len(given) > 1 and not isinstance(part.targets, dict):
            message = "targets that are spread over files must be a mapping, not a list"
            raise SpecError(message, part.node.key("targets").where)
    if len(given) > 1:
        return _joined([part.targets for part in given], "target")
    return given[0].targets if given else None


def _joined(tables: list[Any], kind: str) -> dict[Text, Any]:
    joined: dict[Text, Any] = {}
    for table in tables:
        for name, value in table.items():
            if name in joined:
                first = next(key for key in joined if key == name)
                hint = f"it first stands at {first.where}"
                raise SpecError(f"duplicate {kind} '{name}'", name.where, hint=hint)
            joined[name] = value
    return joined
