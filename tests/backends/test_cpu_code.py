"""The code that shaders become on CPUs: that it is vectorised, and that it needs no library."""

import re

import numpy as np
import pytest
from project import kernel

from halbuild import runtime

AVX512, AVX2 = (
    "cpu: x86-64-v4, triple: x86_64-linux-gnu",
    "cpu: x86-64-v3, triple: x86_64-linux-gnu",
)
NEON, RISC_V = "triple: aarch64-linux-gnu", "triple: riscv64-linux-gnu"
SSE2 = "triple: x86_64-linux-gnu"
EXTENSIONS = (
    "#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
    "#extension GL_KHR_shader_subgroup_arithmetic : require\n"
)


def dumps(project, sources, extension, target=AVX512, optimize="performance"):
    """One of the dumps of `translate`, for each source."""
    for number, source in enumerate(sources):
        project.write(f"k{number}.comp", source)
    keys = f'source: "k{{n}}.comp", optimize: {optimize}, matrix: {{n: {[*range(len(sources))]}}}'
    project.spec(
        f'executables: {{"k{{n}}": {{{keys}}}}}', f"{{t: {{backend: llvm-cpu, {target}}}}}"
    )
    project.build("--dump-intermediates")
    found = project.files("build/intermediates")
    return [found[f"m_k{n}_t.translate.{extension}"].decode() for n in range(len(sources))]


@pytest.mark.parametrize(
    ("target", "multiply_add", "scalar"),
    [
        (AVX512, r"vfmadd\d+ps.*%zmm", r"vfmadd\d+ss|gather"),
        (AVX2, r"vfmadd\d+ps.*%ymm", r"vfmadd\d+ss|gather"),
        (NEON, r"fmla\tv\d+\.4s", r"fmadd"),
    ],
    ids=["avx512", "avx2", "neon"],
)
def test_arithmetic_is_vectorised(project, target, multiply_add, scalar):
    bodies = [
        "y[i] = x[n] * x[i] + y[i];",
        "float sum = 0; for (uint k = 0; k < n; k++) sum += x[k] * x[k * n + i]; y[i] = sum;",
        "float v = x[i]; while (v < 9) v = v * v + 1; barrier(); y[i] = exp(v);",
    ]
    for assembly in dumps(project, list(map(kernel, bodies)), "s", target):
        assert re.search(multiply_add, assembly)
        assert not re.search(scalar, assembly)


def test_each_index_pattern_gets_the_right_kind_of_access(project):
    expected = {
        "i + n": "contiguous",
        "n * gl_WorkGroupID.y + (i & 31)": "contiguous",
        "i / 32": "single",
        "gl_LocalInvocationID.x / 48": "single",
        "i / 4": "shuffled",
        "i ^ 1": "shuffled",
        "n - i": "shuffled",
        "3 * i": "shuffled",
        "64 * i": "scattered",
        "(i + n) / 32": "guessed",
        "i / n * gl_NumWorkGroups.y + i % n": "guessed",
        "64 * i / 3 * n": "scattered",
    }
    sources = [kernel(f"if (x[{index}] > 0) memoryBarrier();") for index in expected]
    reports = dumps(project, sources, "vectorisation.txt")
    kinds = (" ".join(re.findall(r" 1 (\w+):", report)) for report in reports)
    assert dict(zip(expected, kinds, strict=True)) == expected


def test_the_report_says_what_is_not_vectorised_and_why(project):
    body = "y[i] = x[uint(x[i])];\ny[i * n] = 0;\nfor (uint k = 0; k < i; k++) atomicAdd(count, 1);"
    (report,) = dumps(project, [kernel(body, before="shared uint count;")], "vectorisation.txt")
    assert report.startswith("64 invocations run as 4 x 16 lanes, with 0 barriers.")
    assert report.endswith(
        "k0.comp:10: the load of X is scattered: its index is read from memory\n"
        "k0.comp:11: the store of Y may be scattered: its index multiplies the invocation's id by "
        "a number that is not a constant\n"
        "k0.comp:12: the loop runs under a mask, until its last lane leaves\n"
        "k0.comp:12: the atomic of count is scalar: lanes may meet at one address\n"
    )


@pytest.mark.parametrize(
    ("target", "optimize"),
    [(SSE2, "none"), (SSE2, "size"), (NEON, "performance"), (RISC_V, "size")],
)
def test_the_library_defines_every_builtin_that_llvm_calls(project, target, optimize):
    each = "floor(v) + ceil(v) + trunc(v) + roundEven(v) + min(v, T(n)) + max(v, T(i)) + sqrt(v)"
    each += (
        " + fma(v, v, v) + T(int64_t(v) / (int64_t(i) << 40)) + T(float16_t(v)) + subgroupAdd(v)"
    )
    steps = [
        f"{{ T v = T(x[i]); y[i] += float({each}); }}".replace("T", type)
        for type in ("float16_t", "float", "double")
    ]
    before = EXTENSIONS + "#extension GL_EXT_shader_subgroup_extended_types_float16 : require"
    dumps(project, [kernel("".join(steps), before=before)], "s", target, optimize)
    assert project.binary("k0").startswith(b"\x7fELF")


def test_the_baseline_rounds_and_converts_halves_exactly(project, local):
    project.write(
        "k.comp",
        f"""#version 450\n{EXTENSIONS}
        layout(local_size_x = 64) in;
        struct Case {{ double x, rounded[4]; float narrow, widened, whole[4]; float16_t h[4]; }};
        layout(binding = 0) buffer Cases {{ Case cases[]; }};
        void main() {{
            Case c = cases[gl_GlobalInvocationID.x];
            c.rounded = double[](floor(c.x), ceil(c.x), trunc(c.x), roundEven(c.x));
            float f = c.narrow;
            c.whole = float[](floor(f), ceil(f), trunc(f), roundEven(f));
            c.widened = c.h[0];
            c.h[1] = float16_t(f);
            c.h[2] = float16_t(c.x);
            cases[gl_GlobalInvocationID.x] = c;
        }}""",
    )
    project.spec("executables: {k: k.comp}", "{t: {backend: llvm-cpu}}")
    project.build()

    fields = [("x", "f8"), ("rounded", "f8", 4), ("narrow", "f4"), ("widened", "f4")]
    cases = np.zeros(4 << 16, [*fields, ("whole", "f4", 4), ("h", "f2", 4)])
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        exact = halves.astype(float)
        ties = (exact + np.roll(exact, -1)) / 2
        ties[0x7BFF] = 65520
        cases["x"] = np.concatenate([exact, ties, ties * (1 + 2**-40), ties * 2**38 - 0.5])
        cases["narrow"], cases["h"][:, 0] = cases["x"], np.tile(halves, 4)
        module = runtime.load("build/m.halpkg", local)
        module.dispatch("k", (len(cases) // 64, 1, 1), [cases.view(np.uint8)])

        def assert_identical(got, expected):
            np.testing.assert_array_equal(got, expected)
            assert (np.signbit(got) == np.signbit(expected))[~np.isnan(got)].all()

        for column, rounding in enumerate((np.floor, np.ceil, np.trunc, np.rint)):
            assert_identical(cases["rounded"][:, column], rounding(cases["x"]))
            assert_identical(cases["whole"][:, column], rounding(cases["narrow"]))
        assert_identical(cases["widened"], cases["h"][:, 0].astype(np.float32))
        assert_identical(cases["h"][:, 1], cases["narrow"].astype(np.float16))
        assert_identical(cases["h"][:, 2], cases["x"].astype(np.float16))
