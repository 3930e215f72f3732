"""Expressions have the same values in C as in Python."""

import math
import random
import struct
from pathlib import Path

import numpy as np
from c_programs import SANITIZED, compile_c, run_c

from halbuild import c_functions
from halbuild.c_functions.expressions import c_value
from halbuild.errors import UsageError
from halbuild.model.expression import parse
from halbuild.runtime.push import PACK_ERRORS, pack_scalar

_OPERATORS = *"+-*/%+-*<>", "//", "<=", ">=", "==", "!=", "and", "or"
_LEAVES = *"abcxyabcxy", "0", "1", "-3", "7", "0.5", "-2.25", "1e999", "0xFFFFFFFF"
_WHOLE = 0, 1, -1, 2, -7, 100, 2**31, -(2**40), 2**52, 2**63 - 1, -(2**63), 2**64 - 1
_REAL = 0.0, -0.0, 0.1, -1.5, 3.0, 1e300, -1e-300, math.inf


def _expression(rng, depth):
    if not depth:
        return rng.choice(_LEAVES)
    a, b = (_expression(rng, rng.randrange(depth)) for _ in "ab")
    if rng.random() < 0.75:
        return f"({a} {rng.choice(_OPERATORS)} {b})"
    calls = f"min({a}, {b})", f"max({a}, {b})", f"ceil_div({a}, {b})", f"sqrt({a})", f"-({a})"
    return rng.choice(calls)


def _printed(tmp_path, body):
    head = '#include <stdint.h>\n#include <stdio.h>\n#include <string.h>\n#include "numbers.h"\n'
    (tmp_path / "main.c").write_text(f"{head}int main(void) {{\n{body}\nreturn 0;\n}}\n")
    templates = Path(c_functions.__file__).with_name("templates")
    compile_c(*SANITIZED, "-I", templates, "main.c", "-lm", "-o", "main", cwd=tmp_path)
    return run_c(tmp_path / "main").splitlines()


def _in_python(text, values):
    """It is None where C may differ: it has 64 bits, and compares mixed numbers as floats."""
    expression = parse(text)
    parts = [*expression.known_parts(values)]
    most = max(abs(part) for part in (0, *parts) if type(part) is int)
    if most >> 64 or (most >> 53 and float in map(type, parts)):
        return None
    try:
        value = expression.evaluate(values)
    except UsageError:
        return "fault"
    if type(value) is int:
        return str(value)
    return (
        "nan" if math.isnan(value) else f"{struct.unpack('<Q', struct.pack('<d', value))[0]:#018x}"
    )


def test_random_expressions_have_pythons_values(tmp_path):
    rng = random.Random(0)
    texts = [_expression(rng, 3) for _ in range(150)]
    rows = [[*rng.choices(_WHOLE, k=3), *rng.choices(_REAL, k=2)] for _ in range(40)]
    numbers = ", ".join(c_value(str(v).replace("inf", "1e999"), {}) for row in rows for v in row)
    variables = {name: f"v[{index}]" for index, name in enumerate("abcxy")}
    values = ",\n".join(c_value(text, variables) for text in texts)
    found = _printed(
        tmp_path,
        f"""const number all[] = {{{numbers}}}, *v;
        for (v = all; v < all + {5 * len(rows)}; v += 5) {{
          const number values[] = {{{values}}}, *each;
          for (each = values; each < values + {len(texts)}; ++each) {{
            char text[32];
            if (is_fault(*each)) puts("fault");
            else if (each->kind != REAL) spell(*each, text), puts(text);
            else if (each->as.real != each->as.real) puts("nan");
            else printf("0x%016llx\\n", (unsigned long long)each->as.magnitude);
          }}
        }}""",
    )
    cases = [(text, dict(zip("abcxy", row, strict=True))) for row in rows for text in texts]
    pairs = [(case, _in_python(*case), own) for case, own in zip(cases, found, strict=True)]
    assert [each for each in pairs if each[1] not in (None, each[2])] == []
    assert sum(wanted not in (None, "fault") for _, wanted, _ in pairs) > len(pairs) / 2


def test_an_integer_beyond_64_bits_is_a_fault_and_does_not_wrap(tmp_path):
    texts = [
        "0xFFFFFFFFFFFFFFFF + 1 - 1",
        "0x100000000 * 0x100000000 % 3",
        "min(1, 0x10000000000000000)",
    ]
    body = "".join(f'printf("%d\\n", {c_value(text, {})}.kind == TOO_LARGE);' for text in texts)
    assert _printed(tmp_path, body) == ["1"] * 3


def test_floats_are_rounded_to_each_type_as_python_rounds_them(tmp_path):
    rng = np.random.default_rng(0)
    # Twelve bits of fraction make many ties. The exponents cover each type's edges.
    exponents = rng.choice(
        [*range(-40, -20), *range(-2, 6), *range(-150, -135), 114, 115, 116], 600
    )
    values = [*np.ldexp(rng.integers(-8192, 8192, 600), exponents).tolist(), 1 + 2**-8 + 2**-40]
    wanted = []
    for dtype in "f16", "bf16", "f32":
        for value in values:
            try:
                wanted.append(str(int.from_bytes(pack_scalar(dtype, value), "little")))
            except PACK_ERRORS:
                wanted.append("too large")
    assert wanted == _printed(
        tmp_path,
        f"""static const double values[] = {{{", ".join(map(float.hex, values))}}};
        static const char *const types[] = {{"f16", "bf16", "f32"}};
        uint64_t bits;
        for (int type = 0; type < 3; ++type)
          for (int i = 0; i < {len(values)}; ++i)
            if (!encode(real(values[i]), types[type], type < 2 ? 2 : 4, &bits)) puts("too large");
            else printf("%llu\\n", (unsigned long long)bits);""",
    )
