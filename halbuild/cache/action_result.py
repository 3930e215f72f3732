"""An entry of the remote cache, as the JSON form of Bazel's `ActionResult`.

The entry itself is the first output file, inline, which saves a request. The blobs that its record
names follow, so that a server which checks and evicts can keep them together.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, get_args

import msgspec

from halbuild.model.action import Digest, Record, digest_of
from halbuild.model.views import View

HEADERS = {"Accept": "application/json", "Content-Type": "application/json"}
"""bazel-remote compares both with exactly this text, and otherwise speaks protobuf."""

_ENTRY = "halbuild.json"

ReadSets = tuple[tuple[str, ...], ...]


class Damaged(Exception):
    """What the server sent is not what was put there."""


@dataclass(frozen=True)
class RemoteEntry:
    record: Record
    read_sets: ReadSets = ()
    """The paths that earlier results for the record's key have read, newest first."""


class _Digest(msgspec.Struct, rename="camel"):
    hash: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]  # It becomes a file's name.
    size_bytes: Annotated[int, msgspec.Meta(ge=0)] = 0


class _File(msgspec.Struct, omit_defaults=True):
    path: str
    digest: _Digest
    contents: bytes = b""


class _ActionResult(msgspec.Struct, rename="camel"):
    output_files: Annotated[list[_File], msgspec.Meta(min_length=1)]


# Protobuf's JSON has 64-bit numbers as strings, and leaves out those that are 0.
_RESULT = msgspec.json.Decoder(_ActionResult, strict=False)
_CONTENTS = msgspec.json.Decoder(RemoteEntry)


def encode(entry: RemoteEntry, sizes: Mapping[Digest, int]) -> bytes:
    contents = msgspec.json.encode(entry)
    files = [_File(_ENTRY, _Digest(digest_of(contents), len(contents)), contents)]
    files += (_File(f"blobs/{digest}", _Digest(digest, size)) for digest, size in sizes.items())
    return msgspec.json.encode(_ActionResult(files))


def decode(data: bytes) -> tuple[RemoteEntry, dict[Digest, int]]:
    """The entry, and the size of each blob that it names. Raises Damaged."""
    try:
        first, *blobs = _RESULT.decode(data).output_files
        if first.path != _ENTRY or digest_of(first.contents) != first.digest.hash:
            raise Damaged
        entry = _CONTENTS.decode(first.contents)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Damaged from None
    sizes = {blob.digest.hash: blob.digest.size_bytes for blob in blobs}
    names = (name for names in (entry.record.reads, *entry.read_sets) for name in names)
    views = {name.partition("\0")[2] for name in names}
    if sizes.keys() != set(entry.record.blobs()) or not views <= {*get_args(View)}:
        raise Damaged
    return entry, sizes
