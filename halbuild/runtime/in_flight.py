"""Work that a GPU has been given, and that nothing has waited for."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

MOST_IN_FLIGHT = 64
"""A launch waits for the oldest beyond this many, so that what they hold stays bounded."""

Marker = TypeVar("Marker")


class InFlight(Generic[Marker]):
    """Launches in order, each with a marker, such as a fence, that shows when it is over."""

    def __init__(
        self,
        make: Callable[[], Marker],
        is_reached: Callable[[Marker], bool],
        wait_for: Callable[[Marker], None],
    ) -> None:
        self._make, self._is_reached, self._wait_for = make, is_reached, wait_for
        self._launches: deque[tuple[Marker, Callable[[], object]]] = deque()
        self._spares: list[Marker] = []

    def __bool__(self) -> bool:
        return bool(self._launches)

    def marker(self) -> Marker:
        return self._spares.pop() if self._spares else self._make()

    def add(self, marker: Marker, when_over: Callable[[], object]) -> None:
        """`when_over` is called, and then dropped, some time after the marker is reached."""
        self._launches.append((marker, when_over))

    def retire(self) -> None:
        """Retire the launches that are over, and make room for one more."""
        with suppress(IndexError):  # A signal handler has retired them all meanwhile.
            if len(self._launches) >= MOST_IN_FLIGHT:
                self._wait_for(self._launches[0][0])
            while self._launches and self._is_reached(self._launches[0][0]):
                marker, when_over = self._launches.popleft()
                self._spares.append(marker)
                when_over()
