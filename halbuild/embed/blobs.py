"""All the binaries as one run of bytes."""

import sys
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from halbuild.model.action import Digest

_ALIGNMENT = 16
_WORDS_IN_A_LINE = 5


@dataclass(frozen=True)
class Extent:
    offset: int
    bytes: int


class Blob:
    def __init__(self, binaries: Mapping[str, Digest], load: Callable[[Digest], bytes]) -> None:
        self._binaries = binaries
        self._load = load
        self._extents: dict[Digest, Extent] = {}

    def chunks(self) -> Iterator[bytes]:
        """Each distinct binary, then at least one zero, since CUDA takes PTX as a C string."""
        offset = 0
        for digest in dict.fromkeys(self._binaries.values()):
            data = self._load(digest)
            self._extents[digest] = Extent(offset, len(data))
            chunk = data + bytes(_ALIGNMENT - len(data) % _ALIGNMENT)
            yield chunk
            offset += len(chunk)

    def initializers(self) -> Iterator[bytes]:
        """The chunks as 64-bit words, which cost a compiler an eighth of what bytes do."""
        assert sys.byteorder == "little"
        for chunk in self.chunks():
            words = [b"%#x," % word for word in array("Q", chunk)]
            starts = range(0, len(words), _WORDS_IN_A_LINE)
            yield b"".join(b"".join(words[n : n + _WORDS_IN_A_LINE]) + b"\n" for n in starts)

    def extents(self) -> dict[str, Extent]:
        """By path. They are known once the chunks have been taken."""
        return {path: self._extents[digest] for path, digest in self._binaries.items()}
