"""Reading a file that forked processes share."""

import errno
import io
import os
import sys
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class PositionalFile(io.RawIOBase):
    """A view of an open file with a position of its own. The position of a descriptor is shared
    with every forked child, so that one's seek moves the others' reads."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            at_end = whence == os.SEEK_END
            offset += os.fstat(self._file.fileno()).st_size if at_end else self._position
        if offset < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = offset
        return offset

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        if sys.platform == "win32":  # It has neither `pread` nor `fork`.
            self._file.seek(self._position)
            data = self._file.read(len(view))
        else:
            data = os.pread(self._file.fileno(), len(view), self._position)
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
