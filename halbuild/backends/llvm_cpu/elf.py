"""Renames the symbols of an ELF file, which lld does not do."""

import struct
from collections.abc import Callable, Mapping

MAGIC = b"\x7fELF"
MACHINES = {62: "x86_64", 183: "aarch64", 243: "riscv64"}

_SECTIONS = struct.Struct("<40xQ12xH")
"""In the file's header: where the section headers are, and how many."""
_SECTION = struct.Struct("<4xI16xQQI20x")
"""Type, offset, size and link."""
_EXTENT_AT = 24
_SYMBOL = struct.Struct("<IBxH16x")
"""Name, binding and type, and section."""
_SYMBOL_TABLE = 2
_LOCAL = 0
_UNDEFINED = 0


def with_prefix(code: bytes, prefix: str) -> bytes:
    """A 64-bit object, with `prefix` before each global symbol that it defines."""

    def new_name(name: bytes, is_global: bool) -> bytes:
        return prefix.encode() + name if is_global else name

    return _renamed(code, new_name)


def with_names(code: bytes, names: Mapping[str, str]) -> bytes:
    """A 64-bit object or library, with new names for some of the symbols that it defines."""
    encoded = {old.encode(): new.encode() for old, new in names.items()}
    return _renamed(code, lambda name, _: encoded.get(name, name))


def _renamed(code: bytes, new_name: Callable[[bytes, bool], bytes]) -> bytes:
    image = bytearray(code)
    start, count = _SECTIONS.unpack_from(code)
    count = count or _SECTION.unpack_from(code, start)[2]  # A large count is in section 0.
    sections = [_SECTION.unpack_from(code, start + n * _SECTION.size) for n in range(count)]
    _, offset, size, link = next(each for each in sections if each[0] == _SYMBOL_TABLE)
    _, names_at, names_size, _ = sections[link]
    names = image[names_at : names_at + names_size]
    for at in range(offset, offset + size, _SYMBOL.size):
        name, info, section = _SYMBOL.unpack_from(code, at)
        old = bytes(names[name : names.index(0, name)])
        if section != _UNDEFINED and (new := new_name(old, info >> 4 != _LOCAL)) != old:
            struct.pack_into("<I", image, at, len(names))
            names += new + b"\0"
    struct.pack_into("<QQ", image, start + link * _SECTION.size + _EXTENT_AT, len(code), len(names))
    return bytes(image + names)
