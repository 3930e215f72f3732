"""Writing a zip whose bytes depend on nothing but its members' names and contents.

`zipfile`'s output differs between versions of Python, and it takes longer over two thousand members
than the rest of an incremental build. Members are stored, not deflated, for the same two reasons.
"""

import struct
import zlib
from collections.abc import Iterable
from typing import IO

_LIMIT = 0xFFFFFFFF
_VERSION, _MADE_ON_UNIX, _UTF8_NAMES, _STORED = 45, 3 << 8, 1 << 11, 0
_MIDNIGHT, _FIRST_OF_1980, _PLAIN_FILE = 0, 0x21, 0o100644 << 16
_ZIP64, _PADDING = 0x0001, 0xCAFE  # ids of extra fields

_COMMON = struct.Struct("<HHHHHIIIHH")
_LOCAL_BYTES = 4 + _COMMON.size


class ZipWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offset = 0
        self._directory: list[bytes] = []

    def add(self, name: str, data: bytes, crc: int | None = None) -> None:
        self.add_chunks(name, [data], len(data), zlib.crc32(data) if crc is None else crc)

    def add_chunks(
        self, name: str, chunks: Iterable[bytes], size: int, crc: int, *, alignment: int = 1
    ) -> None:
        """With an `alignment`, the contents can be mapped into memory where they lie."""
        encoded, offset = name.encode(), self._offset
        large = max(size, offset) >= _LIMIT
        local = struct.pack("<HHQQ", _ZIP64, 16, size, size) if large else b""
        central = struct.pack("<HHQQQ", _ZIP64, 24, size, size, offset) if large else b""
        if alignment > 1:
            padding = -(offset + _LOCAL_BYTES + len(encoded) + len(local) + 4) % alignment
            local += struct.pack("<HH", _PADDING, padding) + bytes(padding)
        short = _LIMIT if large else size
        facts = _VERSION, _UTF8_NAMES, _STORED, _MIDNIGHT, _FIRST_OF_1980, crc, short, short
        header = b"PK\3\4" + _COMMON.pack(*facts, len(encoded), len(local)) + encoded + local
        self._file.write(header)
        self._file.writelines(chunks)
        self._offset += len(header) + size
        self._directory.append(
            struct.pack("<4sH", b"PK\1\2", _MADE_ON_UNIX | _VERSION)
            + _COMMON.pack(*facts, len(encoded), len(central))
            + struct.pack("<HHHII", 0, 0, 0, _PLAIN_FILE, _LIMIT if large else offset)
            + encoded
            + central
        )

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
