"""Reading back what a task's key is the digest of."""

import json
from typing import Any, NamedTuple, Self

from halbuild.model.action import Digest


class Recipe(NamedTuple):
    """The parts of `Executor.recipe`."""

    kind: str
    """The name of the step's class."""
    step: dict[str, Any]
    tools: Digest
    dumping: bool
    inputs: list[list[Digest]]

    @classmethod
    def read(cls, data: bytes) -> Self:
        return cls(*json.loads(data))
