"""A workaround for glslang's conversion of constants to 8-bit and 16-bit storage types.

When a shader enables a type's storage extension but not its arithmetic, glslang compiles
`float16_t(x)` as a conversion from `float`, and labels `x` a `float` without converting it
(`TParseContext::constructBuiltIn`, in 15.4 to 16.6). A constant is a union, so `float16_t(3)` reads
a double of which only four bytes were written, and is 0, Inf or NaN with the state of the heap.
`uint8_t(3.0)` is 0 for the same reason.

glslang folds every other conversion of a constant, so one that is left in a module shows that the
shader may be affected, whatever the heap held. That shader is compiled again with macros that
supply the missing step: `float16_t(x)` becomes `float16_t(float(x))`.
"""

import re
import struct
from collections.abc import Iterator

_CAPABILITY, _FLOAT16 = 17, 9
_TYPE_INT, _TYPE_FLOAT, _TYPE_VECTOR = 21, 22, 23
_CONSTANT, _CONSTANT_COMPOSITE, _CONSTANT_REPLICATE = 43, 44, 4461
_U_CONVERT, _S_CONVERT, _F_CONVERT = 113, 114, 115
# OpFunction, two small ids and no flags.
_ENTRY_POINT = re.compile(rb"\x36\0\x05\0.\0\0\0.\0\0\0\0\0\0\0", re.DOTALL)

# A narrow type's width and signedness -> the names of its scalar and its vectors, and the same
# names for the 32-bit type that it is converted from.
_NAMES = {
    (16,): ("float16_t", "f16vec", "float", "vec"),
    (16, 1): ("int16_t", "i16vec", "int", "ivec"),
    (16, 0): ("uint16_t", "u16vec", "uint", "uvec"),
    (8, 1): ("int8_t", "i8vec", "int", "ivec"),
    (8, 0): ("uint8_t", "u8vec", "uint", "uvec"),
}


def corrective_macros(code: bytes) -> list[tuple[str, str]]:
    """The defines to compile a module's source again with. Most modules need none."""
    macros = set()
    for scalar_type, size in _suspect_types(code):
        if scalar_type in _NAMES:
            scalar, vector, wide_scalar, wide_vector = _NAMES[scalar_type]
            to = f"{vector}{size}" if size > 1 else scalar
            via = f"{wide_vector}{size}" if size > 1 else wide_scalar
            macros.add((f"{to}(x)", f"{to}({via}(x))"))
    return sorted(macros)


def _suspect_types(code: bytes) -> Iterator[tuple[tuple[int, ...], int]]:
    """The types that a constant may have been converted to: each one's scalar type and size."""
    # Declarations end at the entry point, which is the first function.
    head = _ENTRY_POINT.split(code, 1)[0]
    scalars = _find(head, _TYPE_FLOAT, 2) + _find(head, _TYPE_INT, 3)
    types = {each[0]: (each[1:], 1) for each in scalars}
    if not any(scalar_type in _NAMES for scalar_type, _ in types.values()):
        return
    for id, component, size in _find(head, _TYPE_VECTOR, 3):
        if component in types:
            types[id] = types[component][0], size
    found = _find(head, _CONSTANT, 3) + _find(head, _CONSTANT_REPLICATE, 3)
    for size in (2, 3, 4):
        found += _find(head, _CONSTANT_COMPOSITE, 2 + size)
    constants = {each[1]: types[each[0]] for each in found if each[0] in types}
    for opcode in (_U_CONVERT, _S_CONVERT, _F_CONVERT):
        for type, _, operand in _find(code, opcode, 3):
            if operand in constants and type in types:
                yield types[type]
    # glslang drops unreachable code, such as that after a `return`, but keeps its constants.
    if ((16,), 1) in types.values() and (_FLOAT16,) not in _find(head, _CAPABILITY, 1):
        for id, (scalar_type, size) in constants.items():
            if scalar_type == (32,) and code.count(struct.pack("I", id)) == 1:
                yield (16,), size


def _find(code: bytes, opcode: int, count: int) -> list[tuple[int, ...]]:
    """The operands of each instruction that has this opcode and this many of them.

    Searching for the first word is many times faster than parsing the module. An operand that
    happens to equal that word can at worst cost a second compile.
    """
    operands = struct.Struct(f"{count}I")
    pattern = re.escape(struct.pack("HH", opcode, count + 1)) + b"(?s:(?=(.{%d})))" % operands.size
    return [operands.unpack(m[1]) for m in re.finditer(pattern, code) if m.start() % 4 == 0]
