"""The report's texts, in a form that gzip makes some fifty times smaller. page/packs.js reads it.

Variants of one source differ mostly in the numbers of their values, which hides their likeness from
a compressor. So each `%123` becomes `%1`, and each distinct line is then stored once in a pack. A
text is the indices of its lines, and its numbers. A number is coded by how far back it was last
used, which renumbering does not change.

A pack is gzip of: the count of integers, the integers, and the distinct lines. The integers are
LEB128: the count of texts, each text's counts of lines and numbers, all lines, and all numbers.
"""

import gzip
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from halbuild.model.action import Digest, digest_of

_NUMBERED = re.compile(rb"(%[a-z]*)([1-9]\d{0,8})")
_PACK_LINES = 400_000
"""The page unpacks a whole pack to show one text."""

Packed = tuple[int, int]
"""The index of a pack, and that of a text in it."""


class Packer:
    """Texts that are alike should be added one after another, under one `kind`."""

    def __init__(self) -> None:
        self._packs: list[_Pack] = []
        self._open: dict[str, int] = {}
        self._known: dict[Digest, Packed] = {}

    def add(self, text: str, kind: str) -> Packed:
        data = text.encode(errors="replace")
        if (digest := digest_of(data)) not in self._known:
            if kind not in self._open or self._packs[self._open[kind]].line_count > _PACK_LINES:
                self._open[kind] = len(self._packs)
                self._packs.append(_Pack())
            self._known[digest] = self._open[kind], self._packs[self._open[kind]].add(data)
        return self._known[digest]

    def packs(self) -> list[bytes]:
        return [pack.encode() for pack in self._packs]


class _Pack:
    def __init__(self) -> None:
        self.line_count = 0
        self._distinct: dict[bytes, int] = {}
        self._counts: list[int] = []
        self._lines: list[bytes] = []
        self._numbers: list[bytes] = []

    def add(self, data: bytes) -> int:
        parts, distinct = _NUMBERED.split(data), self._distinct
        numbers = np.array(list(map(int, parts[2::3])), np.int64)
        parts[2::3] = [b"1"] * len(numbers)
        lines = [distinct.setdefault(line, len(distinct)) for line in b"".join(parts).split(b"\n")]
        self.line_count += len(lines)
        self._counts += len(lines), len(numbers)
        self._lines.append(_leb128(lines))
        self._numbers.append(_leb128(_by_recency(numbers)))
        return len(self._lines) - 1

    def encode(self) -> bytes:
        counts = [len(self._lines), *self._counts]
        head = _leb128([len(counts) + sum(self._counts), *counts])
        body = [head, *self._lines, *self._numbers, b"\n".join(self._distinct)]
        return gzip.compress(b"".join(body), compresslevel=6, mtime=0)


def _by_recency(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number that was used `n` places back is `2n`. A new one that is `d` more than the last new
    one is `4d + 1`, and one that is `d` less is `4d + 3`."""
    order = np.argsort(numbers, kind="stable")
    repeats = np.diff(numbers[order]) == 0
    codes = np.zeros_like(numbers)
    codes[order[1:][repeats]] = 2 * np.diff(order)[repeats]
    steps = np.diff(numbers[codes == 0], prepend=0)
    codes[codes == 0] = 4 * np.abs(steps) + 2 * (steps < 0) + 1
    return codes


def _leb128(integers: Sequence[int] | NDArray[np.int64]) -> bytes:
    shifted = np.asarray(integers, np.int64)[:, None] >> np.arange(0, 35, 7)
    needed = shifted > 0
    needed[:, 0] = True
    return bytes((shifted & 127 | (shifted > 127) << 7).astype(np.uint8)[needed].tobytes())
