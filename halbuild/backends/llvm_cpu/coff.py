"""The global symbols of a COFF object, as Windows has them."""

import struct
from collections.abc import Iterator, Mapping

MACHINES = {b"\x64\x86": "x86_64", b"\x64\xaa": "aarch64"}
"""By an object's first bytes."""

_HEADER = struct.Struct("<8xII")
"""Where the symbols are, and how many."""
_SYMBOL = struct.Struct("<8sIh2xBB")
"""Name, value, section, storage class, and how many auxiliary records follow."""
_EXTERNAL, _WEAK_EXTERNAL = 2, 105


def symbols(code: bytes) -> dict[str, bool]:
    """Each global symbol -> whether the object defines it."""
    return {name: is_defined for _, name, is_defined in _symbols(code)}


def with_names(code: bytes, names: Mapping[str, str]) -> bytes:
    """New names go at the end of the string table, which ends the file and starts with its size."""
    strings = _strings_at(code)
    image = bytearray(code[: strings + int.from_bytes(code[strings : strings + 4], "little")])
    for at, name, _ in _symbols(code):
        if name in names:
            struct.pack_into("<II", image, at, 0, len(image) - strings)
            image += names[name].encode("latin-1") + b"\0"
    struct.pack_into("<I", image, strings, len(image) - strings)
    return bytes(image)


def _strings_at(code: bytes) -> int:
    start, count = _HEADER.unpack_from(code)
    return int(start + count * _SYMBOL.size)


def _symbols(code: bytes) -> Iterator[tuple[int, str, bool]]:
    at, strings = _HEADER.unpack_from(code)[0], _strings_at(code)
    while at < strings:
        name, value, section, kind, auxiliary = _SYMBOL.unpack_from(code, at)
        if kind in (_EXTERNAL, _WEAK_EXTERNAL):
            if name.startswith(bytes(4)):  # A name of over 8 bytes is in the string table.
                start = strings + int.from_bytes(name[4:], "little")
                name = code[start : code.index(0, start)]
            # A common symbol has no section, and its size for a value.
            is_defined = bool(section or value) or kind == _WEAK_EXTERNAL
            yield at, name.rstrip(b"\0").decode("latin-1"), is_defined
        at += (1 + auxiliary) * _SYMBOL.size
