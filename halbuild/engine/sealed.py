"""A file that is of use only if it is whole, and was written on the same subject."""

import os
import zlib
from contextlib import suppress


class Sealed:
    def __init__(self, path: str, subject: object) -> None:
        self._path = path
        self._seed = zlib.crc32(ascii(subject).encode())

    def read(self) -> bytes | None:
        with suppress(OSError), open(self._path, "rb", buffering=0) as file:
            checksum, body = file.read(4), file.readall()
            if checksum == self._checksum(body):
                return body
        return None

    def write(self, body: bytes) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        self.discard()  # ext4 flushes a file that is truncated and written again
        with open(self._path, "wb") as file:
            file.writelines([self._checksum(body), body])

    def discard(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)

    def _checksum(self, body: bytes) -> bytes:
        return zlib.crc32(body, self._seed).to_bytes(4)
