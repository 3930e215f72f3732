"""What passes between the client and a worker."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from halbuild.engine.worker import Reply, WorkRequest
from halbuild.model.action import Digest
from halbuild.model.tool import Tool


@dataclass(frozen=True)
class BatchItem:
    """A request with all that it is expected to read. Pickle sends once what several share."""

    request: WorkRequest
    timeout: float
    sources: Mapping[str, bytes]
    """By path from the request's root."""
    blobs: Mapping[Digest, bytes]


@dataclass(frozen=True)
class Batch:
    """It is complete in itself, so any worker can take it at any time."""

    build: str
    """Names the build, within which a path always has the same contents."""
    tools: Mapping[Tool, str]
    """Each with the client's `fingerprint` of it."""
    items: Sequence[BatchItem]


@dataclass(frozen=True)
class ItemResult:
    """A task that fails has no reply, since it may have lacked a file. The client tries it."""

    replies: Sequence[Reply] = ()
    blobs: Sequence[bytes] = ()
    """Those that the records name and the item did not have."""
    hang: str = ""
    """The message, if the task after the last reply had to be stopped."""


def fingerprint(tool: Tool) -> str:
    """Equal on two machines exactly when the tool gives their tasks equal keys."""
    identity, contents = tool.identity(), hashlib.sha256()
    for path in filter(os.path.isfile, identity.files):
        contents.update(hashlib.sha256(Path(path).read_bytes()).digest())
    files = f"files {contents.hexdigest()[:16]}" if identity.files else ""
    return f"{tool.name} ({' '.join(filter(None, [identity.version, files]))})"
