"""What a task's key is made of, and the history that lets `explain` say why a key has changed."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct, json

from halbuild.model.action import Digest, Step, Timing, digest_of
from halbuild.model.tool import Tool

encode = json.Encoder(order="deterministic").encode


class KeyInputs(Struct, frozen=True, array_like=True):
    """A task's key is the digest of this value as JSON."""

    kind: str
    """The name of the step's class."""
    step: Any
    """The step. When it is read back from the history, it is a dictionary of the step's fields."""
    tools: Digest
    dumping: bool
    inputs: Sequence[Sequence[Digest]]

    @classmethod
    def of(
        cls, step: Step, tools: Digest, dumping: bool, inputs: Sequence[Sequence[Digest]]
    ) -> Self:
        keyed = inputs[: getattr(step, "keyed_inputs", None)]
        return cls(type(step).__name__, step, tools, dumping, keyed)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return json.decode(data, type=cls)

    def key(self) -> Digest:
        return digest_of(encode(self))


class Span(NamedTuple):
    """When a worker was busy with a task, in seconds since the epoch."""

    worker: str
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def timing(self, build: float) -> Timing:
        return Timing(
            build, zlib.crc32(ascii(self.worker).encode()), self.start - build, self.seconds
        )


class Run(NamedTuple):
    """How a task got its record."""

    build: float
    """When the build began."""
    key_inputs: bytes
    products: tuple[Digest, ...]
    span: Span | None
    """None for a result from the cache."""


class StaleReason(NamedTuple):
    kind: Literal["no record", "key", "read", "output"]
    name: str = ""
    """The file that differs."""


class ToolVersions:
    """Finds what tools are, as far as keys go. `read` gives the digest of one of their files."""

    def __init__(self, read: Callable[[str], Digest | None]) -> None:
        self._read = read
        self._digests: dict[tuple[Tool, ...], Digest] = {}
        self.versions: dict[Tool, object] = {}
        self.descriptions: dict[Digest, bytes] = {}
        """The JSON that each digest stands for."""

    def digest(self, tools: tuple[Tool, ...]) -> Digest:
        if not (digest := self._digests.get(tools)):
            description = encode(list(map(self._version, tools)))
            digest = self._digests[tools] = digest_of(description)
            self.descriptions[digest] = description
        return digest

    def _version(self, tool: Tool) -> object:
        if tool not in self.versions:
            identity = tool.identity()
            digests = list(filter(None, map(self._read, identity.files)))
            self.versions[tool] = tool.name, identity.version, digests
        return self.versions[tool]
