"""The header of a safetensors file: its length in 8 bytes, and then JSON."""

import math
from dataclasses import dataclass
from functools import partial
from mmap import mmap
from typing import IO, TypeVar

import msgspec

from halbuild.model.layout import Dtype, dtype_bytes
from halbuild.runtime.dtypes import NUMPY
from halbuild.runtime.weights import Index, StoredTensor

T = TypeVar("T")

MAX_HEADER_BYTES = 100 << 20
MAX_RANK = 64
_MAX_COLONS = 1 << 20
"""A tensor takes four. Counting them bounds the time and the memory that decoding takes."""

# Types that NumPy lacks are carried as their bits.
TYPES: dict[str, Dtype] = {
    **{name.upper(): name for name in NUMPY if name not in ("bool", "f8")},
    "BOOL": "u8",
    "F8_E4M3": "f8",
    "F8_E5M2": "f8",
}


@dataclass(frozen=True)
class _Entry:
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def read_index(file: IO[bytes] | mmap) -> Index:
    length = int.from_bytes(file.read(8), "little")
    if length > MAX_HEADER_BYTES:
        raise ValueError(
            f"its header would have {length:,} bytes, and the limit is {MAX_HEADER_BYTES:,}"
        )
    if (text := file.read(length)).count(b":") > _MAX_COLONS:
        raise ValueError(f"its header has more than {_MAX_COLONS:,} colons")
    header = _decoded(text, dict[str, msgspec.Raw])

    def tensor(key: str) -> StoredTensor:
        entry = _decoded(header[key], _Entry)
        if entry.dtype not in TYPES:
            raise ValueError(f"'{key}' is of the unknown type {entry.dtype[:20]}")
        dtype, shape, (start, end) = TYPES[entry.dtype], entry.shape, entry.data_offsets
        are_sane = len(shape) <= MAX_RANK and all(0 <= n < 2**63 for n in (start, *shape))
        if not are_sane or end - start != math.prod(shape) * dtype_bytes(dtype):
            raise ValueError(f"the offsets of '{key}' do not fit its shape")
        return StoredTensor(dtype, shape, 8 + length + start, end - start)

    return {key: partial(tensor, key) for key in header if key != "__metadata__"}


def _decoded(text: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (RecursionError, msgspec.DecodeError) as error:
        raise ValueError(str(error)) from None
