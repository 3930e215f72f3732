"""Reading packages."""

import io
import mmap
import os
import struct
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import msgspec

from halbuild.errors import Location, PackageError
from halbuild.host.fork import PerProcess
from halbuild.host.positional_file import PositionalFile
from halbuild.package import blocks
from halbuild.package.manifest import FORMAT_VERSION, MANIFEST, Header, Manifest

_CHUNK_BYTES = 1 << 20
_BLOCKS_KEPT = 8
_LOCAL_HEADER = struct.Struct("<26xHH")
"""A member's header ends with the lengths of the name and extra fields that follow."""


class Package(AbstractContextManager["Package"]):
    """An open package. It stays readable when a build replaces the file, and in a forked child."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._packed: dict[str, tuple[str, int]] = {}
        """Each compressed file's block, and its position there."""
        self._unpacked: tuple[tuple[str, list[bytes]], ...] = ()
        """The blocks that were used last. Threads replace this whole, and so need no lock."""
        with self._reading():
            self._file = file = io.FileIO(self.path)
            weakref.finalize(self, file.close).atexit = False
            self._archives = PerProcess(
                lambda: zipfile.ZipFile(io.BufferedReader(PositionalFile(file)))
            )
            try:
                self.manifest = self._read_manifest()
            except BaseException:
                self.close()
                raise

    @property
    def _archive(self) -> zipfile.ZipFile:
        return self._archives.get()

    def _read_manifest(self) -> Manifest:
        text = self.read(MANIFEST)
        header = msgspec.json.decode(text, type=Header)
        if (version := header.format_version) > FORMAT_VERSION:
            raise PackageError(
                f"the package has format version {version}, and this halbuild reads up to "
                f"{FORMAT_VERSION}",
                Location(self.path),
                hint="upgrade halbuild",
            )
        if header.compressed:
            self._read_index()
            text, self._unpacked = self.read(MANIFEST), ()
        manifest = msgspec.json.decode(text, type=Manifest)
        for binary in manifest.binaries():
            self._archive.getinfo(self._packed[binary][0] if binary in self._packed else binary)
        return manifest

    def _read_index(self) -> None:
        (text,) = self._block(blocks.INDEX)
        for block, files in msgspec.json.decode(text, type=blocks.Index).items():
            self._packed |= {path: (block, n) for n, paths in enumerate(files) for path in paths}

    def _block(self, member: str) -> list[bytes]:
        if (files := dict(self._unpacked).get(member)) is None:
            files = blocks.unpack(self._archive.read(member))
            self._unpacked = (member, files), *self._unpacked[: _BLOCKS_KEPT - 1]
        return files

    def read(self, member: str) -> bytes:
        """A member's contents, checked against its CRC. One that is compressed is unpacked now."""
        with self._reading():
            if place := self._packed.get(member):
                return self._block(place[0])[place[1]]
            return self._archive.read(member)

    def map(self, member: str) -> memoryview:
        """Like `read`, but the contents are memory-mapped instead of copied."""
        if member in self._packed:
            return memoryview(self.read(member))
        with self._reading():
            info = self._archive.getinfo(member)
            if info.compress_type != zipfile.ZIP_STORED:  # Another tool has compressed it.
                return memoryview(self.read(member))
            with self._archive.open(info) as file:
                while file.read(_CHUNK_BYTES):  # The last read checks the CRC.
                    pass
            mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        header = _LOCAL_HEADER.unpack_from(mapped, info.header_offset)
        start = info.header_offset + _LOCAL_HEADER.size + sum(header)
        return memoryview(mapped)[start : start + info.file_size]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            message = f"cannot read the package: {error.strerror}"
            raise PackageError(message, Location(self.path)) from error
        except _DAMAGE as error:
            is_spec = str(self.path).endswith((".yaml", ".yml"))
            raise PackageError(
                f"the package is damaged, or is not a halbuild package: {error}",
                Location(self.path),
                hint="build this spec, and give its .halpkg file" if is_spec else "build it again",
            ) from error

    def close(self) -> None:
        self._file.close()

    def __exit__(self, *_: object) -> None:
        self.close()


# zipfile has no one exception for a bad file: each damaged field raises its own.
_DAMAGE = (
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    ValueError,
    msgspec.DecodeError,
    zipfile.BadZipFile,
    zlib.error,
)
