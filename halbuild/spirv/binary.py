"""SPIR-V's physical layout: a header, then instructions of 32-bit words."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from msgspec import Struct

from halbuild.errors import CompileError
from halbuild.spirv.decoration_groups import without_groups
from halbuild.spirv.enums import Op

Words = tuple[int, ...]
Instruction = tuple[int, Words]
"""An opcode and its operands, as a plain tuple because a large library has millions."""

MAGIC = 0x07230203
_HEADER_BYTES = 20
_DECORATION_GROUP = struct.pack("<HH", Op.DecorationGroup, 2)  # its first word
_SOURCE_TEXT = 3  # OpSource's operands: language, version, file, text


class Binary(Struct, frozen=True):
    """A module, decoded only as far as its first function: most stages need no more.

    It has no decoration groups, so that no reader can overlook one.
    """

    header: bytes
    declarations: tuple[Instruction, ...]
    bodies: bytes

    @classmethod
    def parse(cls, code: bytes) -> Self:
        if len(code) < _HEADER_BYTES or len(code) % 4 or _words(code[:4]) != (MAGIC,):
            raise CompileError("not a little-endian SPIR-V module", about="source")
        words, start, declarations = _words(code), _HEADER_BYTES // 4, []
        total, function = len(words), int(Op.Function)
        while start < total and (opcode := words[start] & 0xFFFF) != function:
            end = start + (words[start] >> 16)
            if not start < end <= total:
                raise _damaged()
            declarations.append((opcode, words[start + 1 : end]))
            start = end
        if _DECORATION_GROUP in code:
            declarations = without_groups(declarations)
        return cls(code[:_HEADER_BYTES], tuple(declarations), code[4 * start :])

    @property
    def version(self) -> tuple[int, int]:
        return version_of(self.header)

    def body_instructions(self) -> Iterator[Instruction]:
        words, start = _words(self.bodies), 0
        total = len(words)
        while start < total:
            first = words[start]
            end = start + (first >> 16)
            if not start < end <= total:
                raise _damaged()
            yield first & 0xFFFF, words[start + 1 : end]
            start = end

    def with_declarations(self, declarations: Iterable[Instruction]) -> Self:
        return type(self)(self.header, tuple(declarations), self.bodies)

    def encode(self) -> bytes:
        words: list[int] = []
        for opcode, operands in self.declarations:
            words.append((len(operands) + 1) << 16 | opcode)
            words += operands
        return self.header + struct.pack(f"<{len(words)}I", *words) + self.bodies


def version_of(code: bytes) -> tuple[int, int]:
    return code[6], code[5]


def _words(code: bytes) -> Words:
    return struct.unpack(f"<{len(code) // 4}I", code)


def _damaged() -> CompileError:
    return CompileError("the SPIR-V module is cut short or damaged", about="source")


def decode_string(words: Sequence[int]) -> tuple[str, int]:
    """The literal string at the start of `words`, and how many words it takes."""
    text = struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]
    return text.decode(errors="replace"), len(text) // 4 + 1


def encode_string(text: str) -> Words:
    data = text.encode()
    return _words(data + bytes(4 - len(data) % 4))


def without_source_text(binary: Binary) -> Binary:
    """Keep names, files and lines, but not the text of the files."""
    return binary.with_declarations(
        (opcode, operands[:_SOURCE_TEXT] if opcode == Op.Source else operands)
        for opcode, operands in binary.declarations
        if opcode != Op.SourceContinued
    )
