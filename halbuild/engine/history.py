"""How each task came by its result, for those who ask why and how long."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct, json

from halbuild.model.action import Digest

_ENCODER = json.Encoder(order="deterministic")


class Span(NamedTuple):
    """When a worker was busy with a task, in seconds since the epoch."""

    worker: str
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Recipe(Struct, frozen=True, array_like=True):
    """A task's key is the digest of this, as JSON."""

    kind: str
    """The name of the step's class."""
    step: Any
    """The step, or once it is read back, a dictionary of its fields."""
    tools: Digest
    dumping: bool
    inputs: Sequence[Sequence[Digest]]

    def encode(self) -> bytes:
        return _ENCODER.encode(self)

    @classmethod
    def read(cls, data: bytes) -> Self:
        return json.decode(data, type=cls)


class Run(NamedTuple):
    """A task's getting a new record."""

    build: float
    """When the build began."""
    recipe: bytes
    products: tuple[Digest, ...]
    span: Span | None
    """None for a result from the cache."""


class Objection(NamedTuple):
    """A reason why a task's last record will not do."""

    to: Literal["absence", "key", "read", "output"]
    path: str = ""
