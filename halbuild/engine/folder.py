"""A build folder: where the engine's own files are, and the lock on them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from halbuild.host import locks
from halbuild.host.files import closed_in_forks


class BuildFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self.private = os.path.join(self.path, ".halbuild")
        self.state = os.path.join(self.private, "state.db")
        self.stamps = os.path.join(self.private, "stamps")
        self.store = os.path.join(self.private, "store")
        self.key_locks = os.path.join(self.private, "running")

    def __truediv__(self, path: str) -> str:
        return os.path.join(self.path, path)

    @contextmanager
    def locked(self, on_wait: Callable[[str], None]) -> Iterator[None]:
        """Exclude other builds."""
        path = os.path.join(self.private, "lock")
        while True:
            os.makedirs(self.private, exist_ok=True)
            with open(path, "a+b") as file, closed_in_forks(file.fileno()):
                if not locks.lock(file, wait=False):
                    on_wait(f"waiting for another build in {self.path}")
                    locks.lock(file)
                held = False  # A clean may have removed the file while this process waited.
                with suppress(FileNotFoundError):
                    held = os.path.samestat(os.fstat(file.fileno()), os.stat(path))
                if held:
                    try:
                        yield
                    finally:
                        locks.unlock(file)
                    return
