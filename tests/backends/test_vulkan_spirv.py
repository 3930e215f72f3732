"""`vulkan-spirv`: its sources, what it reflects, and what it gives lavapipe to run."""

import subprocess

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.model.views import without_comments
from halbuild.toolchain.tools import SHADERC

HALF = "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require"

HLSL = """
[[vk::binding(0)]] StructuredBuffer<float> x;
[[vk::binding(1)]] RWStructuredBuffer<float> y;
struct Push { uint n; };
[[vk::push_constant]] ConstantBuffer<Push> push;
[numthreads(32, 1, 1)]
void triple(uint3 id : SV_DispatchThreadID) { if (id.x < push.n) y[id.x] = 3 * y[id.x]; }
"""

RESOURCES = """
#version 450
layout(local_size_x = 8, local_size_y = 4) in;
struct Tile { uint width; float scale; };
layout(push_constant) uniform P { vec2 origin; Tile tiles[2]; int steps[3]; } p;
layout(binding = 7) readonly buffer Words { uint words[]; };
layout(binding = 7) writeonly buffer Floats { float floats[]; };
layout(binding = 2) readonly buffer Unused { float unused[]; };
layout(set = 1, binding = 0) uniform Settings { float gain; } settings;
layout(set = 1, binding = 1, rgba8) readonly uniform image2D picture;
layout(set = 1, binding = 2) uniform sampler2D textures[3];
shared float tile[32];
void main() {
  tile[gl_LocalInvocationIndex] = imageLoad(picture, ivec2(0)).x
    + texelFetch(textures[1], ivec2(0), 0).x;
  floats[0] = tile[words[1]] * settings.gain * p.origin.x;
}
"""


def tool(name, *arguments):
    SHADERC.install()
    subprocess.run([SHADERC.prefix / "bin" / name, *arguments], check=True)


def one(project, source, keys="", *, name="k.comp", target=""):
    project.write(name, source)
    targets = f"{{vk: {{backend: vulkan-spirv, {target}}}}}"
    project.spec(f"executables: {{k: {{source: {name}, {keys}}}}}", targets)


def run(device, export="k", n=100):
    x, y = np.arange(n, dtype=np.float32), np.ones(n, np.float32)
    module = runtime.load("build/m.halpkg", device)
    module.dispatch(export, workload=(n,), bindings=[x, y], push={"n": n})
    return y


@pytest.mark.parametrize(
    ("optimize", "flag"), [("performance", "-O"), ("size", "-Os"), ("none", "-O0")]
)
def test_the_bytes_match_those_of_glslc(project, optimize, flag):
    project.write("lib/f.glsl", "/* a\n comment */ T f(T v) { return clamp(v, A, T(__LINE__)); }")
    source = kernel("y[i] = f(T(x[i]));", before=f'{HALF}\n#include "lib/f.glsl"')
    defines = "defines: {T: float16_t, A: float16_t(-65504.0)}"
    one(project, source, f"{defines}, optimize: {optimize}", target="env: vulkan1.2")
    project.build()
    defines = ["-DT=float16_t", "-DA=float16_t(-65504.0)"]
    tool("glslc", "--target-env=vulkan1.2", flag, *defines, "k.comp", "-o", "k.spv")
    assert project.binary("k") == (project / "k.spv").read_bytes()


def test_every_kind_of_source_runs(project, lavapipe):
    project.write("k.comp", kernel("y[i] += x[i];"))
    project.write("k.hlsl", HLSL)
    tool("glslc", "k.comp", "-o", "k.spv")
    tool("spirv-dis", "--no-header", "k.spv", "-o", "k.spvasm")
    project.spec("""
        executables:
          glsl: k.comp
          spv: k.spv
          spvasm: k.spvasm
          hlsl: {source: k.hlsl, entry_point: triple}
        """, "{vk: {backend: vulkan-spirv, env: vulkan1.3}}")  # fmt: skip
    assert project.build().err == ""
    for export in ("glsl", "spv", "spvasm"):
        np.testing.assert_array_equal(run(lavapipe, export), np.arange(100) + 1)
    np.testing.assert_array_equal(run(lavapipe, "hlsl"), 3)
    assert project.export("hlsl")["workgroup_size"] == [32, 1, 1]


def test_a_module_with_several_entry_points_exports_each_with_its_own_layout(project, lavapipe):
    project.write("a.hlsl", HLSL)
    project.write("b.hlsl", HLSL.replace("triple", "copy").replace("3 * y", "x").replace("32", "8"))
    for name, entry in (("a", "triple"), ("b", "copy")):
        tool("glslc", "-fshader-stage=comp", f"-fentry-point={entry}", f"{name}.hlsl", "-o", name)
    tool("spirv-link", "--target-env", "vulkan1.0", "a", "b", "-o", "both.spv")
    project.spec("executables: {both: both.spv}")
    project.build()
    assert [b["ordinal"] for b in project.export("triple")["layout"]["bindings"]] == [1]
    assert project.export("copy")["workgroup_size"] == [8, 1, 1]
    np.testing.assert_array_equal(run(lavapipe, "copy"), np.arange(100))


def test_the_layout_is_reflected(project):
    one(project, RESOURCES)
    project.build()
    export = project.export("k")
    layout = export["layout"]
    assert (export["workgroup_size"], export["shared_bytes"]) == ([8, 4, 1], 128)
    assert [
        (b["set"], b["ordinal"], b["type"], b["flags"], b["count"]) for b in layout["bindings"]
    ] == [
        (0, 2, "storage", ["read-only"], 1),
        (0, 7, "storage", [], 1),
        (1, 0, "uniform", ["read-only"], 1),
        (1, 1, "storage-image", ["read-only"], 1),
        (1, 2, "combined-image-sampler", ["read-only"], 3),
    ]
    assert layout["constant_count"] == 9
    assert [(c["name"], c["dtype"], c["offset"], c["shape"]) for c in layout["push_constants"]] == [
        ("origin", "f32", 0, [2]),
        ("tiles[0].width", "u32", 8, []),
        ("tiles[0].scale", "f32", 12, []),
        ("tiles[1].width", "u32", 16, []),
        ("tiles[1].scale", "f32", 20, []),
        ("steps", "i32", 24, [3]),
    ]


def test_an_explicit_layout_overrides_the_reflected_one(project):
    bindings = "[{ordinal: 0}, {ordinal: 1}, {ordinal: 5, type: uniform}]"
    one(project, kernel("y[i] = x[i];"), f"layout: {{constant_count: 4, bindings: {bindings}}}")
    project.build()
    layout = project.export("k")["layout"]
    assert layout["constant_count"] == 4
    assert [(b["ordinal"], b["name"], b["flags"]) for b in layout["bindings"]] == [
        (0, "X", []),
        (1, "Y", []),
        (5, "", []),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("layout: {bindings: [{ordinal: 1}]}", "takes 1 words of push constants"),
        ("layout: {constant_count: 1}", "uses binding 1 ('Y'), which the layout lacks"),
        ("layout: {constant_count: 1, bindings: [{ordinal: 1, type: uniform}]}", "is storage in"),
        ("layout: {constant_count: 1, bindings: [{ordinal: 1, flags: [read-only]}]}", "writes"),
        ("layout: {push_constants: {n: f32}, bindings: [{ordinal: 1}]}", "'n' is u32 at byte 0"),
        ("workgroup_size: [32]", "is [64, 1, 1], not [32, 1, 1]"),
        ("specialize: {GAIM: 1}", "did you mean 'GAIN'?"),
        ("specialize: {GAIN: 1.5}", "of type i32 and cannot be '1.5'"),
    ],
)
def test_a_declaration_that_the_code_contradicts_is_an_error_at_its_key(project, keys, message):
    one(project, kernel(before="layout(constant_id = 3) const int GAIN = 2;"), keys)
    error = project.error()
    assert error.startswith("halbuild.yaml:1:35: error: ") and message in error


def test_constants_are_fixed_by_id_or_name_and_the_rest_stay_open(project, lavapipe):
    constants = """
        layout(constant_id = 1) const float SCALE = 1.0;
        layout(constant_id = 2) const int BIAS = 10;
        layout(constant_id = 3) const bool FLIP = false;
        """
    body = "y[i] = (FLIP ? -1 : 1) * SCALE * gl_WorkGroupSize.x + BIAS;"
    source = kernel(body, before=constants, size="local_size_x_id = 0")
    one(project, source, "specialize: {0: 16, SCALE: 0.5, FLIP: true}")
    project.build()
    export = project.export("k")
    assert export["workgroup_size"] == [16, 1, 1]
    assert export["spec_constants"] == [{"id": 2, "name": "BIAS", "dtype": "i32", "default": 10}]
    np.testing.assert_array_equal(run(lavapipe), 2)


@pytest.mark.parametrize("env", ["vulkan1.1", "vulkan1.3"])
def test_a_workgroup_size_takes_the_default_of_the_constant_with_its_id(project, lavapipe, env):
    twin = "layout(constant_id = 0) const uint N = 64;"
    source = kernel("y[i] = N - gl_WorkGroupSize.x;", before=twin, size="local_size_x_id = 0")
    one(project, source, target=f"env: {env}")
    project.build()
    assert project.export("k")["workgroup_size"] == [64, 1, 1]
    np.testing.assert_array_equal(run(lavapipe), 0)


def test_a_missing_feature_error_names_the_feature_the_target_and_a_fix(project):
    source = kernel("y[i] = float16_t(x[i]) * 2.0hf;", before=HALF)
    one(project, source, target="features: [Int16]")
    error = project.error()
    assert "the kernel needs Float16, which the target 'vk' lacks" in error
    assert "`features`" in error and '`targets: ["!vk"]`' in error
    one(project, source, target="features: [Int16, Float16]")
    project.build()
    assert project.variant("k")["requires"] == ["Float16", "Shader"]


def test_each_debug_level_keeps_more_information(project):
    one(project, kernel("y[i] *= 2.0; // the source itself"), "optimize: none")
    kept = []
    for level in range(4):
        project.build("--debug-level", level)
        marks = (b"Push", b"k.comp", b"the source itself", str(project.root).encode())
        kept.append(sum(mark in project.binary("k") for mark in marks))
    assert kept == [0, 1, 2, 3]


def test_code_that_asks_for_its_stage_is_compiled_as_a_compute_shader(project, lavapipe):
    stage = "#ifdef GL_COMPUTE_SHADER\n#define V 5\n#else\n#define V 0\n#endif"
    one(project, kernel("y[i] = V;", before=stage))
    project.build()
    np.testing.assert_array_equal(run(lavapipe), 5)


@pytest.mark.parametrize(
    ("name", "source", "keys", "message"),
    [
        (
            "k.comp",
            kernel(before='#include "no.glsl"'),
            "",
            "k.comp:2:1: error: '#include' : not found",
        ),
        ("k.comp", '#version 450\n#include "k.comp"\n#include "k.comp"', "", "more than 200 deep"),
        ("k.comp", kernel(before="#error needs T"), "", "k.comp:2:1: error: '#error' : needs T"),
        (
            "k.comp",
            "#version 450\n",
            "",
            "k.comp: error: Linking compute stage: Missing entry point",
        ),
        ("k.comp", kernel().encode("utf-16"), "", "k.comp:1: error: the file is in UTF-16"),
        ("k.hlsl", HLSL, "", "the source has no function 'main'"),
        ("k.spv", b"text, not words", "", "not a little-endian SPIR-V module"),
        ("k.spvasm", "OpCapability Shader\nOpBogus", "", "k.spvasm:2:1: error: Invalid Opcode"),
        ("k.spvasm", "OpCapability Shader", "", "k.spvasm: error: invalid SPIR-V"),
        (
            "k.spvasm",
            "; Version: 1.6\nOpCapability Shader",
            "",
            "the target 'vk' takes 1.3 at most",
        ),
    ],
)
def test_a_bad_source_is_a_clear_error(project, name, source, keys, message):
    one(project, source, keys, name=name)
    assert message in project.error()


AWKWARD = r"""
/* one */ #define A /* spans
   lines */ 2.0 // and ends
#define B 3.0 \

#define C /**/ 4.0 /* // */ + 1.0
#if 0
  "/* not a comment"
#endif
#include <sub//d.glsl> // it's "quoted"
const float E = 7.0/**/+/*/ */1.0;
"""


def test_comments_are_dropped_exactly_as_the_preprocessor_drops_them(project):
    project.write("sub/d.glsl", "#define D 6.0 // no newline")
    one(project, kernel("y[i] = A * B - C + D * E;", before=AWKWARD), "include_dirs: [.]")
    project.build()
    tool("glslc", "--target-env=vulkan1.1", "-O", "-I.", "k.comp", "-o", "k.spv")
    assert project.binary("k") == (project / "k.spv").read_bytes()
    assert without_comments(AWKWARD.encode()).count(b"\n") == 8


def test_a_kernel_that_uses_its_line_number_is_rebuilt_when_the_line_moves(project):
    one(project, kernel("y[i] = __LINE__;"))
    project.build()
    project.edit("k.comp", "void main", "// one more line\nvoid main")
    assert project.build().stage("translate") == ["k/vk"]
