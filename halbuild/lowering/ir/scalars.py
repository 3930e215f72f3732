"""The types of the IR, and their constants, which are held as bit patterns."""

import struct

Type = str
"""LLVM's name for a scalar type."""

FLOATS: dict[int, Type] = {16: "half", 32: "float", 64: "double"}
INTEGERS: dict[int, Type] = {width: f"i{width}" for width in (1, 8, 16, 32, 64, 128)}
WIDTHS: dict[Type, int] = {type: width for width, type in (*INTEGERS.items(), *FLOATS.items())}
_STRUCT_CODES: dict[Type, str] = {"half": "<e", "float": "<f", "double": "<d"}


def is_float(type: Type) -> bool:
    return type in _STRUCT_CODES


def bytes_of(type: Type) -> int:
    return WIDTHS[type] // 8


def wrapped(number: int, type: Type) -> int:
    """An integer truncated to the width of a type."""
    return number % (1 << WIDTHS[type])


def signed(bits: int, type: Type) -> int:
    sign = 1 << (WIDTHS[type] - 1)
    return (wrapped(bits, type) ^ sign) - sign


def float_bits(number: float, type: Type) -> int:
    """The bit pattern of the nearest float of a type."""
    return int.from_bytes(struct.pack(_STRUCT_CODES[type], number), "little")


def float_value(bits: int, type: Type) -> float:
    (number,) = struct.unpack(_STRUCT_CODES[type], bits.to_bytes(bytes_of(type), "little"))
    return float(number)
