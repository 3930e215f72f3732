"""Splitting a bucket so that a new executable disturbs only the shard that it joins."""

import hashlib
from collections.abc import Sequence

from halbuild.model.bucket import Candidate
from halbuild.model.library import Linking


def shards(name: str, candidates: Sequence[Candidate], linking: Linking) -> dict[str, list[str]]:
    """One bucket called `name`, or the leaves of a binary trie over the hashes of the names.

    A shard that is too large splits by the next bit, and is named by its bits: `name_0`, `name_10`.
    """

    def split(members: Sequence[Candidate], bits: str) -> dict[str, list[str]]:
        exports = sum(member.export_count for member in members)
        if len(members) < 2 or exports <= (linking.max_exports or exports):
            return {f"{name}_{bits}" if bits else name: [member.name for member in members]}
        zeros = [member for member in members if not _bit(member.name, len(bits))]
        ones = [member for member in members if _bit(member.name, len(bits))]
        return split(zeros, bits + "0") | split(ones, bits + "1")

    return {shard: names for shard, names in split(candidates, "").items() if names}


def _bit(name: str, index: int) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()) >> index & 1
