"""How each task came by its result, for those who ask why and how long. No build depends on it."""

from typing import Literal, NamedTuple

from halbuild.model.action import Digest


class Span(NamedTuple):
    """When a worker was busy with a task, in seconds since the epoch."""

    worker: str
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Run(NamedTuple):
    """A task's getting a new record."""

    build: float
    """When the build began."""
    recipe: bytes
    """The JSON that the key is the digest of: the step's kind, the step, the digest of its tools,
    whether it dumps, and its inputs."""
    products: tuple[Digest, ...]
    span: Span | None
    """None for a result from the cache."""


class Objection(NamedTuple):
    """A reason why a task's last record will not do."""

    to: Literal["absence", "key", "read", "output"]
    path: str = ""
