"""Advisory locks on whole files. A lock ends when its file is closed or its process dies."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # A build with nothing to do has no time to import `typing`.
if TYPE_CHECKING:
    from typing import IO

if sys.platform == "win32":
    import msvcrt
    import time

    def lock(file: IO[bytes], *, shared: bool = False, wait: bool = True) -> bool:
        """The C runtime has no shared locks, so every lock is exclusive here."""
        while not _set_first_byte(file, msvcrt.LK_NBLCK):
            if not wait:
                return False
            time.sleep(0.05)  # `LK_LOCK` would give up after ten seconds.
        return True

    def unlock(file: IO[bytes]) -> None:
        _set_first_byte(file, msvcrt.LK_UNLCK)

    def _set_first_byte(file: IO[bytes], mode: int) -> bool:
        position = file.tell()
        file.seek(0)
        try:
            msvcrt.locking(file.fileno(), mode, 1)
        except PermissionError:
            return False
        finally:
            file.seek(position)
        return True

else:
    import fcntl

    def lock(file: IO[bytes], *, shared: bool = False, wait: bool = True) -> bool:
        """Returns False if another holder is in the way and `wait` is off."""
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(file, mode if wait else mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(file: IO[bytes]) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)
