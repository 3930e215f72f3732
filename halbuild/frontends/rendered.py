"""Compiling what a template gave, with every place pointing back into the template."""

import posixpath
import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from msgspec import msgpack

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.glslang_log import token_place
from halbuild.frontends.stored import StoredSourceJob
from halbuild.model.action import Workspace
from halbuild.model.module import Module
from halbuild.model.source import TEMPLATE_SUFFIX, Rendered, Source
from halbuild.model.views import as_plain
from halbuild.spirv.binary import Binary, Instruction, decode_string, without_source_text
from halbuild.spirv.enums import Op

_BOUND = slice(12, 16)  # The header's word that is above every id.


class RenderedJob(StoredSourceJob):
    """A job that can read the text which the task before it rendered, at `source`."""

    def __init__(self, job: Workspace, source: Source) -> None:
        product = job.load(job.inputs[0][0])
        self._rendered = msgpack.decode(product, type=dict[str, Rendered])[source.path]
        suffix = posixpath.splitext(source.path.removesuffix(TEMPLATE_SUFFIX))[1]
        super().__init__(job, source, self._rendered.text, suffix or f".{source.language}")
        for file in self._rendered.files if job.dumping else ():
            job.read(file)  # Listings show only the files that their task has read.

    def call(self, function: Callable[..., Any], *others: object) -> Any:
        try:
            made = super().call(function, *others)
        except CompileError as error:
            error.diagnostics = tuple(dict.fromkeys(map(self._in_template, error.diagnostics)))
            raise
        return self._with_template_lines(made) if isinstance(made, Module) else made

    def _with_template_lines(self, module: Module) -> Module:
        """Later stages, debuggers and `checked` targets take their places from these lines."""
        if module.interface.format != "spirv":
            return module
        binary = Binary.parse(module.code)
        strings = (operands for opcode, operands in binary.declarations if opcode == Op.String)
        own = next((s[0] for s in strings if decode_string(s[1:])[0] == self.source.path), None)
        # At debug level 3 the module holds the rendered text, which its lines must go on naming.
        if own is None or without_source_text(binary) != binary:
            return module
        files, bound = self._rendered.files, int.from_bytes(binary.header[_BOUND], "little")
        ids = [own, *range(bound, bound + len(files) - 1)]
        header = bytearray(binary.header)
        header[_BOUND] = (bound + len(files) - 1).to_bytes(4, "little")
        instructions = self._moved([*binary.declarations, *binary.body_instructions()], ids)
        return replace(module, code=Binary(bytes(header), tuple(instructions), b"").encode())

    def warn(self, warning: Diagnostic) -> None:
        self._job.warn(self._in_template(warning))

    def _moved(self, instructions: Iterable[Instruction], ids: list[int]) -> Iterator[Instruction]:
        """`ids` has an id for each file. The first is that of the rendered text's name."""
        for opcode, operands in instructions:
            if opcode == Op.String and operands[0] == ids[0]:
                for id, file in zip(ids, self._rendered.files, strict=True):
                    yield opcode, (id, *_string_words(file))
            elif opcode == Op.Line and operands[0] == ids[0]:
                file_index, line = self._origin(operands[1])
                yield opcode, (ids[file_index], line, 0)
            else:
                yield opcode, operands

    def _origin(self, line: int, column: int = 0) -> tuple[int, int]:
        """A compiler puts the end of a file on the line after the last, which gets the last's."""
        origins = self._rendered.origins
        index = bisect_right(origins, (line, column), key=lambda origin: origin[:2])
        return origins[index - 1][2:] if line else (0, 0)

    def _in_template(self, diagnostic: Diagnostic) -> Diagnostic:
        where = diagnostic.where
        if not (where and posixpath.normpath(where.path) == posixpath.normpath(self.source.path)):
            return diagnostic
        index, line = self._origin(where.line, where.column)
        file = self._rendered.files[index]
        lines = self._rendered.text.decode(errors="replace").split("\n")
        token = re.match(r"\w+|\S", "".join(lines[where.line - 1 : where.line])[where.column - 1 :])
        if not (where.column and token):
            return replace(diagnostic, where=replace(where, path=file, line=line, column=0))
        text = as_plain(self._job.read(file) or b"")
        return replace(diagnostic, where=token_place(file, line, token[0], text))


def _string_words(text: str) -> tuple[int, ...]:
    data = text.encode(errors="surrogateescape")
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))
