"""Writes static libraries, as `ar` does. No time or owner is recorded.

`index` gives each symbol that a linker may look up, and the number of the member that defines it.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

MAGIC = b"!<arch>\n"
_HEADER_BYTES = 60
_SIZE = slice(48, 58)
_BSD_NAME_BYTES = 12
"""With the header, this leaves the member at a multiple of 8, as Apple's linker wants."""


def gnu(members: Sequence[bytes], index: Mapping[str, int]) -> bytes:
    """The kind for ELF and COFF. Microsoft's libraries start with the same index."""
    packed = [_member(f"kernels{n or ''}.o/", code) for n, code in enumerate(members)]
    names = b"".join(name.encode("latin-1") + b"\0" for name in index)

    def table(starts: Sequence[int]) -> bytes:
        offsets = struct.pack(f">I{len(index)}I", len(index), *(starts[n] for n in index.values()))
        return MAGIC + _member("/", offsets + names)

    return table(_starts(packed, len(table(_starts(packed, 0))))) + b"".join(packed)


def bsd(members: Sequence[bytes], index: Mapping[str, int]) -> bytes:
    """The kind for Mach-O."""
    packed = [_bsd_member(f"{n}.o", code) for n, code in enumerate(members)]
    names = [name.encode("latin-1") + b"\0" for name in index]
    text = _padded(b"".join(names))

    def table(starts: Sequence[int]) -> bytes:
        pairs = zip(_starts(names, 0), index.values(), strict=True)
        rows = b"".join(struct.pack("<II", name, starts[n]) for name, n in pairs)
        parts = (struct.pack("<I", len(part)) + part for part in (rows, text))
        return MAGIC + _bsd_member("__.SYMDEF", b"".join(parts))

    return table(_starts(packed, len(table(_starts(packed, 0))))) + b"".join(packed)


def members_of(archive: bytes) -> Iterator[bytes]:
    """The objects in an archive that was written here."""
    at = len(MAGIC)
    while at < len(archive):
        header, start = archive[at : at + _HEADER_BYTES], at + _HEADER_BYTES
        end = start + int(header[_SIZE])
        if at > len(MAGIC):  # The first member is the index.
            yield archive[start + _BSD_NAME_BYTES * header.startswith(b"#1/") : end]
        at = end + end % 2


def _starts(parts: Sequence[bytes], first: int) -> list[int]:
    return list(accumulate(map(len, parts), initial=first))[:-1]


def _member(name: str, data: bytes) -> bytes:
    header = f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n"
    return header.encode() + data + b"\n" * (len(data) % 2)


def _bsd_member(name: str, data: bytes) -> bytes:
    own = name.encode().ljust(_BSD_NAME_BYTES, b"\0")
    return _member(f"#1/{_BSD_NAME_BYTES}", own + _padded(data))


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)
