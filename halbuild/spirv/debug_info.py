"""Trimming a module's debug information."""

from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import Op

_SOURCE_TEXT = 3  # OpSource's operands: language, version, file, text


def without_source_text(binary: Binary) -> Binary:
    """Keep names, files and lines, but not the text of the files."""
    return binary.with_declarations(
        (opcode, operands[:_SOURCE_TEXT] if opcode == Op.Source else operands)
        for opcode, operands in binary.declarations
        if opcode != Op.SourceContinued
    )
