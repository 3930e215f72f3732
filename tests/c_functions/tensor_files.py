"""Files of tensors, written from the formats' own descriptions. A tensor is (type, shape, data)."""

import json
import struct

_GGUF_TYPES = {"f32": 0, "f16": 1, "q8_0": 8, "i32": 26}


def safetensors(tensors):
    header, data = {"__metadata__": {"note": 'a "}" \\ \n'}}, b""
    for name, (dtype, shape, contents) in tensors.items():
        offsets = [len(data), len(data := data + contents)]
        header[name] = {"dtype": dtype.upper(), "shape": shape, "data_offsets": offsets}
    text = json.dumps(header, indent=1).encode()
    return struct.pack("<Q", len(text)) + text + data


def gguf(tensors, alignment=64):
    def text(value):
        return struct.pack("<Q", len(value.encode())) + value.encode()

    def padded(data):
        return data + bytes(-len(data) % alignment)

    pairs = [
        text("tokens") + struct.pack("<IIQ", 9, 8, 2) + text("a") + text("bc"),
        text("scores") + struct.pack("<IIQ3f", 9, 6, 3, 1, 2, 3),
        text("general.alignment") + struct.pack("<II", 4, alignment),
    ]
    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(pairs)) + b"".join(pairs), b""
    for name, (dtype, shape, contents) in tensors.items():
        data, rank = padded(data), len(shape)
        head += text(name)
        head += struct.pack(f"<I{rank}QIQ", rank, *shape[::-1], _GGUF_TYPES[dtype], len(data))
        data += contents
    return padded(head) + data
