"""Writing a zip whose bytes depend on nothing but its members' names and contents.

`zipfile`'s output differs between versions of Python, and it takes longer over two thousand members
than the rest of an incremental build. Members are stored, not deflated, for the same two reasons.

A member can carry its digest, in an extra field. The next zip can then take it from this one, with
no need to find, hash and sum it again.
"""

import mmap
import struct
import zlib
from collections.abc import Iterable
from typing import IO, NamedTuple

from halbuild.model.action import Digest

_LIMIT = 0xFFFFFFFF
_VERSION, _MADE_ON_UNIX, _UTF8_NAMES, _STORED = 45, 3 << 8, 1 << 11, 0
_MIDNIGHT, _FIRST_OF_1980, _PLAIN_FILE = 0, 0x21, 0o100644 << 16
_ZIP64, _PADDING, _SHA256 = 0x0001, 0xCAFE, 0x4853  # These are ids of extra fields.

_DIGEST_FIELD = struct.pack("<HH", _SHA256, 32)
_SIZES = struct.Struct("<IIIHH")
"""The CRC, the size twice, and the lengths of the name and of the extra fields."""
_FACTS = struct.pack("<HHHHH", _VERSION, _UTF8_NAMES, _STORED, _MIDNIGHT, _FIRST_OF_1980)
_LOCAL = b"PK\3\4" + _FACTS
_LOCAL_BYTES = len(_LOCAL) + _SIZES.size
_CENTRAL = b"PK\1\2" + struct.pack("<H", _MADE_ON_UNIX | _VERSION) + _FACTS
_CENTRAL_END = struct.Struct("<6xII")


class Contents(NamedTuple):
    chunks: Iterable[bytes | memoryview]
    size: int
    crc: int

    @staticmethod
    def of(data: bytes) -> "Contents":
        return Contents([data], len(data), zlib.crc32(data))


class ZipWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offset = 0
        self._directory: list[bytes] = []

    def add(
        self, name: str, contents: Contents, *, digest: Digest = "", alignment: int = 1
    ) -> None:
        """With an `alignment`, the contents can be mapped into memory where they lie."""
        (chunks, size, crc), encoded, offset = contents, name.encode(), self._offset
        local, central = _DIGEST_FIELD + bytes.fromhex(digest) if digest else b"", b""
        if large := max(size, offset) >= _LIMIT:
            local = struct.pack("<HHQQ", _ZIP64, 16, size, size)
            central = struct.pack("<HHQQQ", _ZIP64, 24, size, size, offset)
        if alignment > 1:
            padding = -(offset + _LOCAL_BYTES + len(encoded) + len(local) + 4) % alignment
            local += struct.pack("<HH", _PADDING, padding) + bytes(padding)
        short = _LIMIT if large else size
        header = _LOCAL + _SIZES.pack(crc, short, short, len(encoded), len(local)) + encoded + local
        self._file.write(header)
        self._file.writelines(chunks)
        self._offset += len(header) + size
        sizes = _SIZES.pack(crc, short, short, len(encoded), len(central))
        end = _CENTRAL_END.pack(_PLAIN_FILE, _LIMIT if large else offset)
        self._directory.append(_CENTRAL + sizes + end + encoded + central)

    def finish(self) -> None:
        directory, count, start = b"".join(self._directory), len(self._directory), self._offset
        self._file.write(directory)
        extent = count, count, len(directory), start
        if count >= 0xFFFF or start + len(directory) >= _LIMIT:
            self._file.write(
                struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, _VERSION, _VERSION, 0, 0, *extent)
                + struct.pack("<4sIQI", b"PK\6\7", 0, start + len(directory), 1)
            )
            extent = 0xFFFF, 0xFFFF, _LIMIT, _LIMIT
        self._file.write(struct.pack("<4sHHHHIIH", b"PK\5\6", 0, 0, *extent, 0))


def by_digest(file: IO[bytes]) -> dict[Digest, Contents]:
    """Index the members that carry a digest, in a zip from `ZipWriter`, without reading them."""
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    view, found, offset = memoryview(mapped), {}, 0
    while mapped[offset : offset + len(_LOCAL)] == _LOCAL:
        crc, size, _, name_bytes, extra_bytes = _SIZES.unpack_from(mapped, offset + len(_LOCAL))
        start = offset + _LOCAL_BYTES + name_bytes + extra_bytes
        extra, offset = mapped[start - extra_bytes : start], start + size
        if size == _LIMIT:  # The zip has passed 4 GB.
            break
        if extra.startswith(_DIGEST_FIELD):
            found[extra[4:36].hex()] = Contents([view[start:offset]], size, crc)
    return found
