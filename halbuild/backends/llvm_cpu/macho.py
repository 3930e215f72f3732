"""The global symbols of a 64-bit Mach-O object, as Apple's systems have them."""

import struct
from collections.abc import Iterator, Mapping

MACHINES = {b"\xcf\xfa\xed\xfe\x07\0\0\1": "x86_64", b"\xcf\xfa\xed\xfe\x0c\0\0\1": "aarch64"}
"""By an object's first bytes."""
PREFIX = "_"
"""The file has this before each name. The functions here take and give names without it."""

_FIRST_COMMAND = 32
_COMMAND = struct.Struct("<II")
"""Kind and size."""
_LC_SYMTAB = 2
_TABLE = struct.Struct("<8x4I")
"""That command: where the symbols are and how many, and where the strings are and their size."""
_SYMBOL = struct.Struct("<IB3xQ")
"""Name, type and value."""
_EXTERNAL, _KIND, _DEBUGGING = 0x01, 0x0E, 0xE0


def symbols(code: bytes) -> dict[str, bool]:
    """Each global symbol -> whether the object defines it."""
    return {name: is_defined for _, name, is_defined in _symbols(code)}


def with_names(code: bytes, names: Mapping[str, str]) -> bytes:
    """New names go at the end of the string table, which ends the file."""
    table = _table_at(code)
    _, _, strings, size = _TABLE.unpack_from(code, table)
    image = bytearray(code[: strings + size])
    for at, name, _ in _symbols(code):
        if name in names:
            struct.pack_into("<I", image, at, len(image) - strings)
            image += (PREFIX + names[name]).encode("latin-1") + b"\0"
    image += bytes(-len(image) % 8)
    struct.pack_into("<I", image, table + _TABLE.size - 4, len(image) - strings)
    return bytes(image)


def _table_at(code: bytes) -> int:
    at = _FIRST_COMMAND
    while (command := _COMMAND.unpack_from(code, at))[0] != _LC_SYMTAB:
        at += command[1]
    return at


def _symbols(code: bytes) -> Iterator[tuple[int, str, bool]]:
    start, count, strings, _ = _TABLE.unpack_from(code, _table_at(code))
    for at in range(start, start + count * _SYMBOL.size, _SYMBOL.size):
        offset, kind, value = _SYMBOL.unpack_from(code, at)
        if kind & (_EXTERNAL | _DEBUGGING) == _EXTERNAL:
            name = code[strings + offset : code.index(0, strings + offset)].decode("latin-1")
            # A common symbol is of the undefined kind, with its size for a value.
            yield at, name.removeprefix(PREFIX), bool(kind & _KIND or value)
