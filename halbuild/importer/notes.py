"""What an import has to tell its user."""

from dataclasses import replace
from typing import Literal

from halbuild.errors import Diagnostic, Location


class Notes:
    """A generated log repeats itself, so each message stands once, at its first line."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[Diagnostic, int]] = {}

    def add(
        self,
        message: str,
        where: Location | None,
        hint: str = "",
        *,
        kind: str = "",
        severity: Literal["error", "warning"] = "warning",
    ) -> None:
        """Messages of one `kind` count as the same."""
        new = Diagnostic(message, where, hint, severity=severity)
        first, count = self._seen.get(kind or message, (new, 0))
        self._seen[kind or message] = first, count + 1

    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics() if each.severity == "error"]

    def diagnostics(self) -> list[Diagnostic]:
        return [
            replace(first, message=f"{first.message} (and {count - 1:,} more like it)")
            if count > 1
            else first
            for first, count in self._seen.values()
        ]
