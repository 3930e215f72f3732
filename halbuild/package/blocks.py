"""The blocks of a compressed package: several files in one xz stream.

Variants of one shader differ little, so together they pack to a fraction of what they would one by
one. Blocks stay small, so that a program unpacks little that it does not use, and a build packs
only those that an edit changes.

Unpacked, a block has the number of its files, the length of each, and then their contents. The
numbers are 32 bits wide and little-endian.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from halbuild.errors import CompileError

INDEX = "blocks/index.xz"
"""A block whose one file is an `Index`, as JSON."""
Index = dict[str, list[list[str]]]
"""A block's member of the zip -> for each of its files, all the paths that have those contents."""

MAX_BYTES = 1 << 30
"""The most that a block's files may add up to."""
_MAX_FILES = 96
_USUAL_FILES = 32
_MEMORY_BYTES = 1 << 26
_PRESET = 1  # On SPIR-V, 4 saves a seventh more, and takes four times as long.


def grouped(paths: Iterable[str]) -> Iterator[list[str]]:
    """Content-defined chunking, by name: adding a file changes one block."""
    group: list[str] = []
    for suffix, path in sorted((os.path.splitext(path)[1], path) for path in paths):
        starts = zlib.crc32(path.encode()) % _USUAL_FILES == 0 or len(group) == _MAX_FILES
        if group and (starts or os.path.splitext(group[0])[1] != suffix):
            yield group
            group = []
        group.append(path)
    if group:
        yield group


def pack(files: Sequence[bytes]) -> bytes:
    import lzma  # A Python that was built without it can still make and open plain packages.

    if (total := sum(map(len, files))) > MAX_BYTES:
        message = f"{total:,} bytes of binaries fall into one block, which holds {MAX_BYTES:,}"
        raise CompileError(message, hint="leave `compress` out")
    lengths = struct.pack(f"<{len(files) + 1}I", len(files), *map(len, files))
    return lzma.compress(b"".join([lengths, *files]), check=lzma.CHECK_CRC32, preset=_PRESET)


def unpack(block: bytes) -> list[bytes]:
    """Raises ValueError for a damaged block, having unpacked no more than it declares."""
    import lzma

    stream, pending = lzma.LZMADecompressor(lzma.FORMAT_XZ, _MEMORY_BYTES), [block]

    def take(size: int) -> bytes:
        return b"" if stream.eof else stream.decompress(pending.pop() if pending else b"", size)

    try:
        (count,) = struct.unpack("<I", take(4))
        if count > _MAX_FILES:
            raise ValueError(f"a block has {count:,} files")
        ends = [0, *accumulate(struct.unpack(f"<{count}I", take(4 * count)))]
        if ends[-1] > MAX_BYTES:
            raise ValueError(f"a block unpacks to {ends[-1]:,} bytes")
        contents = take(ends[-1] + 1)
    except (lzma.LZMAError, struct.error) as error:
        raise ValueError(f"a block cannot be unpacked ({error})") from None
    if len(contents) != ends[-1] or not stream.eof:
        raise ValueError("a block does not have the length that it declares")
    return [contents[start:end] for start, end in pairwise(ends)]
