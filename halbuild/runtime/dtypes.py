"""halbuild's scalar types in NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.model.layout import Dtype

NUMPY: dict[Dtype, str] = {
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
    "u64": "uint64",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    # NumPy has none of these, so they go as their bits.
    "bool": "uint32",
    "f8": "uint8",
    "bf16": "uint16",
}


def name_of(dtype: np.dtype[Any]) -> str:
    """halbuild's name for a type, if it has one, or else NumPy's."""
    if "bits_of" in (dtype.metadata or ()):
        return element_name(dtype)
    return next((name for name, numpy in NUMPY.items() if dtype == numpy), str(dtype))


def bits_of(name: str, nbytes: int) -> np.dtype[Any]:
    """Unsigned integers that remember which type's bits they are, for one that NumPy lacks."""
    return np.dtype(f"u{nbytes}", metadata={"bits_of": name})


def element_name(dtype: np.dtype[Any]) -> str:
    """The name under which NumPy, or the libraries that extend it, know a type."""
    return str((dtype.metadata and dtype.metadata.get("bits_of")) or dtype.name)


def without_note(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """`np.save` warns about the note that `bits_of` adds, so users' arrays do not get it."""
    return np.dtype(dtype.str) if "bits_of" in (dtype.metadata or ()) else dtype


def buffer_dtype(dtype: Dtype) -> np.dtype[Any]:
    return bits_of("bfloat16", 2) if dtype == "bf16" else np.dtype(NUMPY[dtype])


def are_different_floats(one: str | None, other: str | None) -> bool:
    return one != other and {one, other} <= {"f8", "bf16", "f16", "f32", "f64"}


def to_bfloat16(numbers: NDArray[Any]) -> NDArray[np.uint16]:
    """The bits of the nearest bf16 numbers, with ties to even.

    Rounding to f32 first can make a tie of a number that is just beside one. So an inexact f32 is
    taken towards zero and given an odd last bit, which no tie has.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        single = numbers.astype(np.float32)
        bits = single.view(np.uint32)
        if not np.can_cast(numbers.dtype, np.float32):
            exact = numbers.astype(np.float64 if numbers.dtype == np.float64 else np.longdouble)
            bits = bits - (np.abs(single) > np.abs(exact)) | (single != exact)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(single), 0x7FC0, rounded).astype(np.uint16)


def from_bfloat16(bits: NDArray[Any]) -> NDArray[np.float32]:
    return (bits.astype(np.uint32) << 16).view(np.float32)
