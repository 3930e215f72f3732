"""Reading arrays from .npy, .npz and .safetensors files, a piece at a time and without pickle."""

import math
import os
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, cast

import numpy as np
from numpy.lib import format as npy

from halbuild.errors import CompileError, Location
from halbuild.model.layout import Dtype
from halbuild.model.program import is_floating
from halbuild.runtime.dtypes import NUMPY, from_bfloat16, name_of, to_bfloat16
from halbuild.runtime.weights import safetensors

_CHUNK_BYTES = 1 << 22
_PARSE_ERRORS = (
    *(EOFError, KeyError, RuntimeError, SyntaxError, TypeError, ValueError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True)
class Array:
    path: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    start: int
    shape: tuple[int, ...]
    stored: np.dtype[Any]
    column_major: bool
    dtype: np.dtype[Any]
    """The type of the elements that `chunks` yields, in row-major order."""
    type_name: str
    stored_as_bfloat16: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def converted(self, dtype: Dtype) -> "Array":
        if dtype == self.type_name:
            return self
        wanted, kinds = np.dtype(NUMPY[dtype]), "biuf" if is_floating(dtype) else "biu"
        kind = "f" if self.stored_as_bfloat16 else self.dtype.kind
        if kind not in kinds or "f8" in (dtype, self.type_name):
            raise CompileError(f"cannot convert {self.type_name} to {dtype}")
        if (self.type_name, dtype) == ("u16", "bf16"):
            raise CompileError(
                "cannot convert u16 to bf16, since it may hold numbers or bf16's bits",
                hint="leave out `dtype` to store the bits, or save the numbers as another type",
            )
        return replace(self, dtype=wanted, type_name=dtype)

    def chunks(self) -> Iterator[bytes]:
        with _reading(self.path):
            pieces = self._transposed() if self.column_major else self._pieces()
            for piece in pieces:
                yield self._cast(piece).tobytes()

    def _pieces(self) -> Iterator[np.ndarray[Any, Any]]:
        step, left = max(1, _CHUNK_BYTES // self.stored.itemsize), math.prod(self.shape)
        with self.open() as file:
            file.seek(self.start)
            while count := min(step, left):
                data = file.read(count * self.stored.itemsize)
                if len(data) < count * self.stored.itemsize:
                    raise EOFError("it ends before its data does")
                yield np.frombuffer(data, self.stored)
                left -= count

    def _transposed(self) -> Iterator[np.ndarray[Any, Any]]:
        """Transpose through a mapped file, since a compressed member must be read in order."""
        with tempfile.TemporaryFile() as spool:
            spool.writelines(piece.tobytes() for piece in self._pieces())
            spool.flush()
            whole = np.memmap(spool, self.stored, "r", shape=self.shape, order="F")
            flags: Any = ["external_loop", "buffered"]
            yield from np.nditer(whole, flags, order="C", buffersize=_CHUNK_BYTES // 8)

    def _cast(self, piece: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        wants_bfloat16 = self.type_name == "bf16"
        if piece.dtype == self.dtype and wants_bfloat16 == self.stored_as_bfloat16:
            return piece
        if self.stored_as_bfloat16:
            piece = from_bfloat16(piece)
        with np.errstate(over="ignore", invalid="ignore"):
            cast = to_bfloat16(piece) if wants_bfloat16 else piece.astype(self.dtype)
        kept = from_bfloat16(cast) if wants_bfloat16 else cast
        lost = np.isinf(kept) & ~np.isinf(piece) if kept.dtype.kind == "f" else kept != piece
        if self.dtype.kind in "iuf" and lost.any():
            message = f"the value {piece[lost][0]} does not fit in {self.type_name}"
            raise CompileError(message, Location(self.path))
        return cast


Contents = Mapping[str, Callable[[], Array]]
"""Key -> how to read that array's header. The one array of a .npy file has the key ""."""


def read_contents(path: str, file: IO[bytes]) -> Contents:
    with _reading(path):
        match os.path.splitext(path)[1].lower():
            case ".npy":
                return {"": partial(_npy, path, lambda: nullcontext(file))}
            case ".npz":
                archive = zipfile.ZipFile(file)
                return {
                    name.removesuffix(".npy"): partial(_npy, path, partial(archive.open, name))
                    for name in archive.namelist()
                }
        return _safetensors(path, file)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except _PARSE_ERRORS as error:
        message = f"this is not a valid {os.path.splitext(path)[1]} file: {error}"
        raise CompileError(message, Location(path)) from None


def _npy(path: str, open: Callable[[], AbstractContextManager[IO[bytes]]]) -> Array:
    with _reading(path), open() as file:
        file.seek(0)
        old = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, column_major, dtype = read_header(file)
        start = file.tell()
        if min(shape, default=0) < 0:
            raise ValueError(f"its shape is {shape}")
    if dtype.hasobject:
        raise CompileError(
            f"{path} holds Python objects, and halbuild never unpickles",
            hint="save an array of numbers",
        )
    if dtype.kind not in "biufcV" or not dtype.itemsize:
        raise CompileError(f"{path} holds {dtype.name}, not numbers")
    # NumPy's bool is a byte, and a kernel's is a word.
    native = np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("<")
    return Array(path, open, start, shape, dtype, column_major, native, name_of(native))


def _safetensors(path: str, file: IO[bytes]) -> Contents:
    index = safetensors.read_index(file)

    def array(key: str) -> Array:
        with _reading(path):
            stored = index[key]()
        name, start, shape = cast(Dtype, stored.dtype), stored.start, stored.shape
        dtype = np.dtype(NUMPY[name])
        return Array(
            path, lambda: nullcontext(file), start, shape, dtype, False, dtype, name, name == "bf16"
        )

    return {key: partial(array, key) for key in index}
