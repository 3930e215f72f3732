"""Writes safetensors and GGUF files, from their specifications."""

import json
import struct

import numpy as np

_LETTERS = {"f": "F", "i": "I", "u": "U"}
_GGUF_IDS = {"float32": 0, "float16": 1, "int32": 26}


def safetensors(arrays, misalign=0):
    """The data starts `misalign` bytes after a multiple of 64."""
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for key, array in arrays.items():
        dtype = f"{_LETTERS[array.dtype.kind]}{8 * array.itemsize}"
        offsets, end = (end, end + array.nbytes), end + array.nbytes
        header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * ((misalign - 8 - len(text)) % 64)
    return struct.pack("<Q", len(text)) + text + b"".join(a.tobytes() for a in arrays.values())


def gguf(arrays, alignment=32):
    """An array may also be `(type id, shape, bytes)`."""

    def string(text):
        return struct.pack("<Q", len(text.encode())) + text.encode()

    metadata = [
        string("general.name") + struct.pack("<I", 8) + string("tést"),
        string("tokens") + struct.pack("<IIQ", 9, 8, 2) + string("a") + string("bc"),
        string("scores") + struct.pack("<IIQ2f", 9, 6, 2, 0.5, 1.5),
        string("general.alignment") + struct.pack("<II", 4, alignment),
    ]
    header = b"GGUF" + struct.pack("<IQQ", 3, len(arrays), len(metadata)) + b"".join(metadata)
    data = b""
    for key, array in arrays.items():
        if isinstance(array, np.ndarray):
            array = _GGUF_IDS[array.dtype.name], array.shape, array.tobytes()
        kind, shape, contents = array
        header += string(key)
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], kind, len(data))
        data += contents + bytes(-len(contents) % alignment)
    return header + bytes(-len(header) % alignment) + data
