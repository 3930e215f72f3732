"""A build folder: where the engine's own files are, and the lock on them."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class BuildFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self._prefix = os.path.join(self.path, "")
        self.private = os.path.join(self.path, ".halbuild")
        self.state = os.path.join(self.private, "state.db")
        self.store = os.path.join(self.private, "store")
        self.snapshots = os.path.join(self.private, "snapshots")

    def __truediv__(self, relative: str) -> str:
        return f"{self._prefix}{relative}"

    @contextmanager
    def locked(self, on_wait: Callable[[str], None], *, shared: bool = False) -> Iterator[None]:
        """Exclude other builds. Single tasks, as a user's doit runs them, share the lock."""
        path = os.path.join(self.private, "lock")
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        while True:
            os.makedirs(self.private, exist_ok=True)
            with open(path, "a+b") as lock:
                try:
                    fcntl.flock(lock, mode | fcntl.LOCK_NB)
                except BlockingIOError:
                    on_wait(f"waiting for another build in {self.path}")
                    fcntl.flock(lock, mode)
                held = False  # a clean may have removed the file while this process waited for it
                with suppress(FileNotFoundError):
                    held = os.path.samestat(os.fstat(lock.fileno()), os.stat(path))
                if held:
                    yield
                    return
