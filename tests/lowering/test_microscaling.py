"""Every value of each microscaling format, against the tables of the OCP's standard."""

import json

import numpy as np
import pytest

from halbuild import runtime
from halbuild.spirv.floats import MICROSCALING

BYTES = np.arange(256)


def signed(*sizes):
    return np.concatenate([sizes, np.negative(sizes)])


E2M1 = signed(0.0, 0.5, 1, 1.5, 2, 3, 4, 6)
E2M3 = signed(*np.arange(16) / 8, *np.arange(8, 16) / 4, *np.arange(8, 16) / 2)
E3M2 = signed(*np.arange(4) / 16, *(n * 2.0**e for e in range(-4, 3) for n in range(4, 8)))
E8M0 = np.append(2.0 ** np.arange(-127, 128), np.nan)
MXINT8 = BYTES.astype("i1") / 64
TRIPLES = BYTES | (BYTES * 7 % 256) << 8 | (BYTES * 29 % 256) << 16

# An expression of `b`, which is each byte in turn, and its values.
EXPRESSIONS = {
    "bitcastExtractfe2m1EXT(b, 0u)": E2M1[BYTES % 16],
    "float16_t(bitcastExtractfe2m1EXT(u8vec2(0, b), i % 5).y)": E2M1[(BYTES >> BYTES % 5) % 16],
    "bfloat16_t(bitcastExtractfe2m3EXT(b, 2u))": E2M3[BYTES >> 2],
    "float64_t(bitcastExtractfe3m2EXT(b, 1u))": E3M2[(BYTES >> 1) % 64],
    "floate4m3_t(unpackFloat2xfe2m1EXT(b).y)": E2M1[BYTES >> 4],
    "unpackFloat4xfe2m1EXT(uint16_t(i * 257))[i % 4]": E2M1[(BYTES >> BYTES % 2 * 4) % 16],
    "unpackFloat4xfe3m2EXT(triple)[i % 4]": E3M2[(TRIPLES >> BYTES % 4 * 6) % 64],
    "packFloat2xfe2m1EXT(unpackFloat2xfe2m1EXT(b).yx)": BYTES >> 4 | BYTES % 16 << 4,
    "packFloat4xfe2m3EXT(unpackFloat4xfe2m3EXT(triple))[i % 3]": (TRIPLES >> BYTES % 3 * 8) % 256,
    "uintBitsToFloatue8m0EXT(b)": E8M0,
    "scales[i]": E8M0,
    "uintBitsToFloatmxint8EXT(b)": MXINT8,
    "floatmxint8BitsToUintEXT(uintBitsToFloatmxint8EXT(b))": BYTES,
    "float(GAIN) + AS_FLOAT": np.full(256, 2 * E2M1[13]),
    "nibbles[i % 6]": E2M1[(BYTES >> BYTES % 6 % 5) % 16],
}
FORMATS = "float_e2m1 float_e2m3 float_e3m2 float_ue8m0 float_mxint8 float_e4m3 bfloat16"
SOURCE = "\n".join(
    [
        "#version 460",
        *(f"#extension GL_EXT_{name} : require" for name in FORMATS.split()),
        "#extension GL_EXT_shader_explicit_arithmetic_types : require",
        "layout(local_size_x = 256) in;",
        "layout(binding = 0) buffer Scales { floatue8m0_t scales[]; };",
        "layout(binding = 1) buffer Y { float y[]; };",
        "layout(constant_id = 0) const floate2m1_t GAIN = floate2m1_t(3.0);",
        "const float AS_FLOAT = float(GAIN);",
        "void main() {",
        "uint i = gl_LocalInvocationIndex; uint8_t b = uint8_t(i);",
        "u8vec3 triple = u8vec3(i, i * 7, i * 29);",
        "floate2m1_t nibbles[6];",
        "for (uint n = 0; n < 6; n++) nibbles[n] = bitcastExtractfe2m1EXT(b, n % 5);",
        *(f"y[{256 * n} + i] = float({text});" for n, text in enumerate(EXPRESSIONS)),
        "}",
    ]
)


@pytest.mark.parametrize("where", ["local", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_microscaled_values_are_those_of_the_standard(where, build_package, request):
    targets = {"cpu": {"backend": "llvm-cpu"}, "cuda": {"backend": "cuda"}}
    kernel = {"source": "k.comp", "specialize": {"GAIN": 13}}
    spec = json.dumps({"targets": targets, "executables": {"k": kernel}})
    package = build_package({"scaled.yaml": spec, "k.comp": SOURCE})
    results = np.zeros((len(EXPRESSIONS), 256), np.float32)
    module = runtime.load(package, request.getfixturevalue(where))
    module.dispatch("k", (1, 1, 1), [BYTES.astype("u1"), results])
    for (text, expected), got in zip(EXPRESSIONS.items(), results, strict=True):
        np.testing.assert_array_equal(got, expected, text)
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


def test_constants_of_microscaling_formats_have_the_same_values():
    for form, table in zip(MICROSCALING.values(), (E2M3, E3M2, E2M1, E8M0, MXINT8), strict=True):
        np.testing.assert_array_equal([*map(form.decode, range(1 << form.width))], table)
