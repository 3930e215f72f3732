"""halbuild's scalar types in NumPy."""

from typing import Any

import numpy as np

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
    return next((name for name, numpy in NUMPY.items() if dtype == numpy), str(dtype))
