"""Freeing a GPU's objects when Python collects their owners."""

import os
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress


class Releases:
    """Ctrl-C ends the wait for a GPU but not its work, which may use any of the device's objects.
    So while the device is `busy`, nothing is freed."""

    def __init__(self) -> None:
        self.busy = False
        """Set before each submission, until the device is known to be idle again."""
        self._due: deque[Callable[[], None]] = deque()
        self._process = os.getpid()

    def when_collected(self, owner: object, release: Callable[[], None]) -> None:
        weakref.finalize(owner, self._collected, release).atexit = False

    def became_idle(self) -> None:
        self.busy = False
        self._release_due()

    def _collected(self, release: Callable[[], None]) -> None:
        if os.getpid() == self._process:  # A forked child must leave its parent's objects alone.
            self._due.append(release)
            self._release_due()

    def _release_due(self) -> None:
        with suppress(IndexError):  # Another thread has taken the last one.
            while self._due and not self.busy:
                self._due.popleft()()
