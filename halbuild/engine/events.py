"""What the engine tells whoever is watching."""

from collections.abc import Sequence
from typing import Literal

from halbuild.errors import Diagnostic
from halbuild.model.action import Action

Ending = Literal["fresh", "cached", "ran", "failed", "skipped"]


class Listener:
    """Ignores everything. The engine calls it from one thread at a time."""

    def note(self, text: str) -> None:
        """Why the build is standing still."""

    def scheduled(self, actions: Sequence[Action]) -> None:
        """These may have to run. Each will end, unless the build stops."""

    def ended(self, action: Action, ending: Ending, diagnostics: Sequence[Diagnostic]) -> None:
        """Paths in the diagnostics are relative to the action's spec."""
