"""The header of a GGUF file: metadata, which is skipped, and then an entry for each tensor."""

import math
import struct
from functools import partial
from mmap import mmap

from halbuild.model.gguf import GGUF_TYPES
from halbuild.model.program import aligned
from halbuild.runtime.weights import Index, StoredTensor

MAGIC = b"GGUF"

MAX_ENTRIES = 1 << 16
"""Of tensors, and of metadata."""
MAX_STRINGS = 1 << 22
"""In all arrays. They must be stepped over one by one, and a large tokeniser has a million."""
MAX_NAME_BYTES = (1 << 16) - 1
MAX_RANK = 4

_U32, _STRING, _ARRAY = 4, 8, 9
_VALUE_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_WORD, _LONG = struct.Struct("<I"), struct.Struct("<Q")
_TYPE_NAMES = {each.id: name for name, each in GGUF_TYPES.items()}


class _Cursor:
    def __init__(self, data: mmap) -> None:
        self._data, self._size, self.position = data, len(data), len(MAGIC)
        self._strings_left = MAX_STRINGS

    def skip(self, nbytes: int) -> int:
        """Returns where the skipped bytes start."""
        start, self.position = self.position, self.position + nbytes
        if self.position > self._size:
            raise ValueError("it ends inside its header")
        return start

    def number(self, kind: struct.Struct) -> int:
        return int(kind.unpack_from(self._data, self.skip(kind.size))[0])

    def count(self, kind: struct.Struct, most: int, what: str) -> int:
        if (count := self.number(kind)) > most:
            raise ValueError(f"it has {count:,} {what}, and the limit is {most:,}")
        return count

    def name(self) -> str:
        start = self.skip(self.count(_LONG, MAX_NAME_BYTES, "bytes in a name"))
        return self._data[start : self.position].decode(errors="replace")

    def skip_value(self, kind: int) -> None:
        count = 1
        if kind == _ARRAY:
            kind, count = self.number(_WORD), self.number(_LONG)
        if kind in _VALUE_BYTES:
            self.skip(count * _VALUE_BYTES[kind])
            return
        if kind != _STRING:
            raise ValueError(f"its metadata has a value of the type {kind}")
        self._strings_left -= count
        if self._strings_left < 0:
            raise ValueError(f"its metadata has more than {MAX_STRINGS:,} strings")
        for _ in range(count):
            self.skip(self.number(_LONG))


def read_index(data: mmap) -> Index:
    cursor = _Cursor(data)
    if (version := cursor.number(_WORD)) not in (2, 3):
        raise ValueError(f"its version is {version}, and only little-endian 2 and 3 are read")
    tensor_count = cursor.count(_LONG, MAX_ENTRIES, "tensors")
    alignment = 32
    for _ in range(cursor.count(_LONG, MAX_ENTRIES, "items of metadata")):
        key, kind = cursor.name(), cursor.number(_WORD)
        if key != "general.alignment":
            cursor.skip_value(kind)
        elif kind != _U32 or (alignment := cursor.number(_WORD)).bit_count() != 1:
            raise ValueError("its alignment is not a power of two")
    entries = {}
    for _ in range(tensor_count):
        if (key := cursor.name()) in entries:
            raise ValueError(f"it has '{key}' twice")
        rank = cursor.count(_WORD, MAX_RANK, "axes in a tensor")
        shape = tuple(cursor.number(_LONG) for _ in range(rank))[::-1]
        entries[key] = shape, cursor.number(_WORD), cursor.number(_LONG)
    base = aligned(cursor.position, alignment)

    def tensor(key: str) -> StoredTensor:
        shape, type_id, offset = entries[key]
        if not (name := _TYPE_NAMES.get(type_id)):
            raise ValueError(f"'{key}' is of the unknown type {type_id}")
        kind = GGUF_TYPES[name]
        if (shape[-1] if shape else 1) % kind.block:
            raise ValueError(f"the rows of '{key}' are not whole blocks of {name}")
        nbytes = math.prod(shape) // kind.block * kind.block_bytes
        return StoredTensor(name, shape, base + offset, nbytes)

    return {key: partial(tensor, key) for key in entries}
