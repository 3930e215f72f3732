"""Made-up formats of quantised weights, and the two large headers that describe them."""

import random
from dataclasses import dataclass
from itertools import product

_GROUP = 32


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    block: int
    """Values in a block. One of 256 has a further scale for each group of 32."""
    offset: bool = False
    table: int = 0
    """The length of a code book, whose entries are four signed bytes each."""

    @property
    def macro(self) -> str:
        return f"FORMAT_{self.name.upper()}"

    @property
    def planes(self) -> list[int]:
        """The bits of a value are stored in planes of 8, 4, 2 and 1."""
        return [width for width in (8, 4, 2, 1) if self.bits & width]


_SIMPLE = [
    Format(f"{'a' if offset else 's'}{bits}", bits, 32, offset)
    for bits, offset in product((2, 4, 5, 8), (False, True))
]
GROUPED = [Format(f"g{bits}", bits, 256, offset=bits % 2 == 0) for bits in range(1, 9)]
CODED = [
    Format(f"c{index}", 2 + index % 3, 256, table=table)
    for index, table in enumerate((16, 16, 256, 256, 512, 512, 1024, 2048, 4096))
]
QUANTISED = [*_SIMPLE, *GROUPED, *CODED]
FLOATS = {"f32": "float", "f16": "float16_t"}


def types_header() -> str:
    """Every kernel includes it. Most of it is code books, of which a variant uses one at most."""
    parts = ['#ifndef TYPES_GLSL\n#define TYPES_GLSL\n#include "extensions.glsl"\n']
    for name, scalar in FLOATS.items():
        parts.append(
            _only(f"FORMAT_{name.upper()}", f"#define BLOCK_SIZE 1\n#define A_BLOCK {scalar}")
        )
    for each in QUANTISED:
        parts += [_block(each, bits) for bits in (8, 16, 32)]
        chosen = f"#define BLOCK_SIZE {each.block}\n#define A_BLOCK block_{each.name}_8\n"
        chosen += f"#define A_BLOCK_16 block_{each.name}_16\n" + _table(each)
        parts.append(_only(each.macro, chosen))
    return "\n".join([*parts, "#ifndef HAS_TABLE\nvoid load_table() {}\n#endif\n#endif\n"])


def decode_header() -> str:
    """`decode(block, i)` gives the four values from `i` on."""
    plain = "    return vec4(a[block], a[block + 1], a[block + 2], a[block + 3]);"
    bodies = {f"FORMAT_{name.upper()}": plain for name in FLOATS}
    bodies |= {each.macro: _decode(each) for each in QUANTISED}
    start = "vec4 decode(uint block, uint i) {\n"
    return "\n".join(_only(macro, f"{start}{body}\n}}") for macro, body in bodies.items())


def _only(macro: str, text: str) -> str:
    return f"#if defined({macro})\n{text}\n#endif\n"


def _block(each: Format, word: int) -> str:
    fields = ["float16_t scale", *["float16_t offset"] * each.offset]
    if each.block > _GROUP:
        fields.append(f"uint{word}_t groups[{each.block // _GROUP * 8 // word}]")
    fields += [f"uint{word}_t plane{n}[{each.block * n // word}]" for n in each.planes]
    body = "".join(f"    {field};\n" for field in fields)
    return f"struct block_{each.name}_{word} {{\n{body}}};\n"


def _table(each: Format) -> str:
    if not each.table:
        return ""
    rng = random.Random(each.name)
    words = [f"0x{rng.getrandbits(32):08x}u" for _ in range(each.table)]
    rows = ",\n".join("    " + ", ".join(words[i : i + 8]) for i in range(0, len(words), 8))
    return f"""#define HAS_TABLE
const uint CODE_BOOK[{each.table}] = {{
{rows}
}};
shared uint code_book[{each.table}];

void load_table() {{
    for (uint i = gl_LocalInvocationIndex; i < {each.table}; i += 32) code_book[i] = CODE_BOOK[i];
    barrier();
}}"""


def _decode(each: Format) -> str:
    lines, shift = ["uvec4 q = uvec4(0);"], 0
    for n in each.planes:
        plane = f"a16[block].plane{n}"
        if n == 8:
            lines.append(f"q = uvec4(unpack8({plane}[i / 2]), unpack8({plane}[i / 2 + 1]));")
        else:
            shifts = f"uvec4(0, {n}, {2 * n}, {3 * n})"
            lines += [
                f"const uint word{n} = uint({plane}[i * {n} / 16]) >> (i * {n} % 16);",
                f"q |= ((uvec4(word{n}) >> {shifts}) & {2**n - 1}u) << {shift};",
            ]
        shift += n
    lines.append("float scale = float(a[block].scale);")
    if each.block > _GROUP:
        lines += [
            f"const uint group = uint(a[block].groups[i / {_GROUP}]);",
            "scale *= 0.5 + float(group & 15);",
        ]
    if each.table:
        code = f"(q.x | q.y << {each.bits} | q.z << {2 * each.bits} | q.w << {3 * each.bits})"
        lines += [
            f"const vec4 v = vec4(unpack8(int(code_book[{code} % {each.table}])));",
            "const bvec4 negated = notEqual(uvec4(group) & uvec4(16, 32, 64, 128), uvec4(0));",
            "return scale * mix(v, -v, negated);",
        ]
    elif each.offset:
        weight = " * float(group >> 4)" * (each.block > _GROUP)
        lines.append(f"return scale * vec4(q) - float(a[block].offset){weight};")
    else:
        lines.append(f"return scale * (vec4(q) - {2 ** (each.bits - 1)}.0);")
    return "\n".join(f"    {line}" for line in lines)
