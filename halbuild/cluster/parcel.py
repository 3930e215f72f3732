"""What passes between the client and a worker."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from halbuild.engine.history import Span
from halbuild.engine.worker import Order
from halbuild.model.action import Digest, Record
from halbuild.model.tool import Tool


@dataclass(frozen=True)
class Shipment:
    """An order with all that it is expected to read. Pickle sends once what several share."""

    order: Order
    timeout: float
    sources: Mapping[str, bytes]
    """By path from the order's root."""
    blobs: Mapping[Digest, bytes]


@dataclass(frozen=True)
class Parcel:
    """It is complete in itself, so any worker can take it at any time."""

    build: str
    """Names the build, within which a path always has the same contents."""
    tools: Mapping[Tool, str]
    """Each with the client's `fingerprint` of it."""
    shipments: Sequence[Shipment]


@dataclass(frozen=True)
class Made:
    record: Record
    span: Span
    said: str
    blobs: Sequence[bytes]
    """Those that the record names and the shipment did not have."""


@dataclass(frozen=True)
class Hung:
    message: str


Outcome = Made | Hung | None
"""None for a task that failed, which may be for want of a file. The client tries it itself."""


def fingerprint(tool: Tool) -> str:
    """Equal on two machines exactly when the tool gives their tasks equal keys."""
    identity, contents = tool.identity(), hashlib.sha256()
    for path in filter(os.path.isfile, identity.files):
        contents.update(hashlib.sha256(Path(path).read_bytes()).digest())
    files = f"files {contents.hexdigest()[:16]}" if identity.files else ""
    return f"{tool.name} ({' '.join(filter(None, [identity.version, files]))})"
