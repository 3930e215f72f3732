"""What a task runs, as far as keys are concerned."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Identity:
    """A tool has changed when its version or the contents of its files have."""

    version: str = ""
    files: tuple[str, ...] = ()


class Tool(Protocol):
    """A hashable description of a compiler or linker."""

    @property
    def name(self) -> str: ...

    def identity(self) -> Identity:
        """Must not install anything: a build that finds all its results cached needs no tool."""

    def installed(self) -> bool: ...

    def install(self) -> None: ...
