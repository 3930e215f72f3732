"""Freeing a GPU's objects when Python collects their owners."""

import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from halbuild.host.fork import process_id

_MOST_DUE = 1024
_MOST_DUE_BYTES = 256 << 20


class Releases:
    """A GPU's work goes on after a launch, or after Ctrl-C has ended a wait, and may use any of the
    device's objects. So while the device is `busy`, nothing is freed."""

    def __init__(self) -> None:
        self.busy = False
        """Set before each submission, until the device is known to be idle again."""
        self._due: deque[Callable[[], object]] = deque()
        self._due_bytes = 0
        self._process = process_id()

    @property
    def is_overdue(self) -> bool:
        """Whether so much is waiting to be freed that the host should wait for the device."""
        return len(self._due) > _MOST_DUE or self._due_bytes > _MOST_DUE_BYTES

    def when_collected(self, owner: object, release: Callable[[], object], nbytes: int = 0) -> None:
        weakref.finalize(owner, self._collected, release, nbytes).atexit = False

    def became_idle(self) -> None:
        self.busy, self._due_bytes = False, 0
        self._release_due()

    def _collected(self, release: Callable[[], object], nbytes: int) -> None:
        if process_id() == self._process:  # A forked child must leave its parent's objects alone.
            self._due.append(release)
            self._due_bytes += nbytes * self.busy
            self._release_due()

    def _release_due(self) -> None:
        with suppress(IndexError):  # Another thread has taken the last one.
            while self._due and not self.busy:
                self._due.popleft()()
