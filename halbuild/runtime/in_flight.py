"""Work that a GPU has been given, and that nothing has waited for."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

MOST_IN_FLIGHT = 64
"""A launch waits for the oldest beyond this many, so that what they hold stays bounded."""

WhenOver = Callable[[], object]
Marker = TypeVar("Marker")


class InFlight(Generic[Marker]):
    """Submissions in order, each with a marker, such as a fence, that shows when it is over."""

    def __init__(
        self,
        make: Callable[[], Marker],
        is_reached: Callable[[Marker], bool],
        wait_for: Callable[[Marker], None],
    ) -> None:
        self._make, self._is_reached, self._wait_for = make, is_reached, wait_for
        self._submissions: deque[tuple[Marker, tuple[WhenOver, ...]]] = deque()
        self._launches = 0
        self._spares: list[Marker] = []

    def __len__(self) -> int:
        return len(self._submissions)

    def marker(self) -> Marker:
        return self._spares.pop() if self._spares else self._make()

    def recycle(self, marker: Marker) -> None:
        self._spares.append(marker)

    def add(self, marker: Marker, *launches: WhenOver) -> None:
        """Each launch's function is called, and then dropped, once the marker is found reached."""
        self._submissions.append((marker, launches))
        self._launches += len(launches)

    def retire(self) -> None:
        """Retire the launches that are over, and wait until there is room for one more."""
        submissions = self._submissions
        with suppress(IndexError):  # A signal handler has retired them all meanwhile.
            while submissions:
                if self._launches >= MOST_IN_FLIGHT:
                    self._wait_for(submissions[0][0])
                elif not self._is_reached(submissions[0][0]):
                    return
                marker, launches = submissions.popleft()
                self._launches -= len(launches)
                self.recycle(marker)
                for when_over in launches:
                    when_over()
        self._launches = 0  # Ctrl-C may have come between two of the steps above.
