"""What a finished build knew, kept so that the next one can look only at what changed."""

import marshal
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from halbuild.model.action import Digest


@dataclass
class Ledger:
    """It vouches for itself: while a file keeps its stamp, its tasks have these products."""

    products: dict[str, tuple[Digest, ...]] = field(default_factory=dict)
    tasks_by_file: dict[str, list[str]] = field(default_factory=dict)
    """Who reads or writes each file. A task that once did may stay listed."""
    foundations: set[str] = field(default_factory=set)
    """The specs and tools, on which the plan itself rests."""

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls(*marshal.loads(data))

    def encode(self) -> bytes:
        return marshal.dumps((self.products, self.tasks_by_file, self.foundations))

    def touched_by(self, changed: Iterable[str]) -> set[str] | None:
        """The tasks to look at again, or None if the plan must be made again."""
        if not self.foundations.isdisjoint(changed):
            return None
        return {task for path in changed for task in self.tasks_by_file[path]}

    def note(self, path: str, tasks: list[str]) -> bool:
        """Add tasks that use a file, and say whether they are all that do."""
        if others := set(self.tasks_by_file.get(path, ())).difference(tasks):
            tasks = [*others, *tasks]
        self.tasks_by_file[path] = tasks
        return not others and path not in self.foundations
