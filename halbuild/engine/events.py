"""What the engine tells whoever is watching."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # a build with nothing to do needs neither
    from halbuild.engine.history import Span
    from halbuild.errors import Diagnostic
    from halbuild.model.action import Action

Ending = Literal["fresh", "cached", "ran", "failed", "skipped"]


class Listener:
    """Ignores everything. The engine calls it from one thread at a time."""

    def note(self, text: str) -> None:
        """Why the build is standing still."""

    def scheduled(self, actions: Sequence[Action]) -> None:
        """These may have to run. Each will end, unless the build stops."""

    def worked(self, action: Action, span: Span) -> None:
        """A worker has answered, for better or worse. The task's end comes next."""

    def ended(self, action: Action, ending: Ending, diagnostics: Sequence[Diagnostic]) -> None:
        pass


class Relay(Listener):
    """Passes everything on. A subclass listens in."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def note(self, text: str) -> None:
        self._listener.note(text)

    def scheduled(self, actions: Sequence[Action]) -> None:
        self._listener.scheduled(actions)

    def worked(self, action: Action, span: Span) -> None:
        self._listener.worked(action, span)

    def ended(self, action: Action, ending: Ending, diagnostics: Sequence[Diagnostic]) -> None:
        self._listener.ended(action, ending, diagnostics)
