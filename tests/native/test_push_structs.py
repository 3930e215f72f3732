"""What C writes into a push-constant struct is what the kernel reads."""

import os
import subprocess

import pytest

KERNEL = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
layout(binding = 0) buffer Y { float y[]; };
struct Tile { uint width; vec2 scale; };
layout(push_constant, PACKING) uniform Push {
  layout(offset = 4) int8_t small;
  double delete;
  vec3 v;
  float16_t h;
  mat3 m;
  layout(row_major) mat2x3 r;
  float list[2];
  Tile tiles[2];
  uint tiles_1_width;
  bool padding_0;
} p;
void main() {
  float all[] = {p.small, float(p.delete), p.v.z, p.h, p.m[2][1], p.r[1][2], p.list[1],
                 p.tiles[1].width, p.tiles[1].scale.y, p.tiles_1_width, float(p.padding_0)};
  for (int i = 0; i < all.length(); ++i) y[i] = all[i];
}
"""
SPEC = """
module: m
embed: c
targets:
  cpu: {backend: llvm-cpu, formats: [static]}
  vk: {backend: vulkan-spirv, defines: {T: double}}
defines: {T: float}
executables:
  "{packing}":
    source: all.comp
    defines: {PACKING: "{packing}"}
    matrix: {packing: [std140, std430, scalar]}
    targets: cpu
  typed: typed.comp
  words: {source: words.c, targets: cpu, layout: {constant_count: 3}}
"""
TYPED = """#version 450
layout(binding = 0) buffer Y { float y; };
layout(push_constant) uniform Push { T a; };
void main() { y = float(a); }
"""


@pytest.fixture(scope="module")
def build(built):
    words = "#include <halbuild/kernel.h>\nHALBUILD_KERNEL(words) {}"
    return built({"m.yaml": SPEC, "all.comp": KERNEL, "typed.comp": TYPED, "words.c": words})


@pytest.mark.parametrize(
    ("packing", "language", "second"),
    [("std140", "c", "[1][0]"), ("std430", "c++", "[1]"), ("scalar", "c", "[1]")],
)
def test_every_push_struct_member_reaches_the_kernel(build, program, packing, language, second):
    body = f"""
    m_push_{packing} p;
    float y[11] __attribute__((aligned(16)));
    memset(&p, 0, sizeof p);
    p.small = -1, p.delete_ = 2, p.v[2] = 3, p.h = 0x4400, p.m[2][1] = 5, p.r[2][1] = 6;
    p.list{second} = 7, p.tiles_1_width_2 = 8, p.tiles_1_scale[1] = 9, p.tiles_1_width = 10;
    p.padding_0 = 1;
    assert(!m_run_{packing}(halbuild_workgroups(1, 1, 1), y, sizeof y, p));
    for (int i = 0; i < 11; ++i) printf("%g\\n", (double)y[i]);
    """
    assert " ".join(program(build, body, language=language)) == "-1 2 3 4 5 6 7 8 9 10 1"


def test_targets_with_different_layouts_have_a_struct_each(build, program):
    sizes = "sizeof(m_push_typed), sizeof(m_push_typed_vk), sizeof ((m_push_words *)0)->words"
    assert program(build, f'printf("%zu %zu %zu", {sizes});') == ["4 8 12"]


def test_a_push_struct_with_wrong_offsets_does_not_compile(build):
    command = ["cc", "-fsyntax-only", "-xc", "-Ddouble=float", "-include", "stddef.h"]
    done = subprocess.run([*command, build / "c/m_embed.h"], capture_output=True, text=True)
    assert done.returncode and "m_check_push_std430" in done.stderr


def test_the_default_module_name_does_not_collide_with_shared_types(built, program):
    spec = "embed: c\ndefines: {T: float}\ntargets: {cpu: {backend: llvm-cpu, formats: static}}\n"
    build = built({"halbuild.yaml": spec + "executables: {constant: a.comp}", "a.comp": TYPED})
    body = """float y __attribute__((aligned(16))); halbuild_push_constant push = {7};
    halbuild_run_constant(halbuild_workload(1, 1, 1), &y, 4, push); printf("%g", (double)y);"""
    assert program(build, body) == ["7"]


MACROS = """#version 450
layout(binding = 0) readonly buffer I { float x; };
layout(binding = 1) buffer m_cpu_library { float y[2]; };
layout(push_constant) uniform Push { float EOF, B0, SIZE_MAX, st_mtime, major, defined, offsetof; };
void main() { y[0] = x + EOF + B0 + SIZE_MAX + st_mtime, y[1] = major + defined + offsetof; }
"""
HEADERS = "complex.h errno.h signal.h termios.h unistd.h sys/stat.h sys/sysmacros.h"


@pytest.fixture(scope="module")
def with_macros(built):
    spec = "embed: c\ntargets: {cpu: {backend: llvm-cpu, formats: static}}\n"
    return built({"m.yaml": spec + "executables: {k: k.comp}", "k.comp": MACROS})


@pytest.mark.parametrize("language", ["c", "c++"])
def test_blocks_and_members_may_have_the_names_of_macros(with_macros, program, language):
    body = """
    float x __attribute__((aligned(16))) = 100, y[2] __attribute__((aligned(16)));
    m_push_k push = {1, 2, 3, 4, 0, 0, 0};
    push.major = 5, push.defined = 6, push.offsetof = 7;
    assert(!m_run_k(halbuild_workgroups(1, 1, 1), &x, sizeof x, y, sizeof y, push));
    printf("%g %g %d %d", (double)y[0], (double)y[1], EOF, B0 + (SIZE_MAX > 0));
    """
    before = "".join(f"#include <{name}>\n" for name in HEADERS.split())
    options = {"before": before, "language": language, "flags": ["-D_GNU_SOURCE"]}
    assert program(with_macros, body, **options) == ["110 18 -1 1"]


def test_a_c_call_refuses_a_buffer_smaller_than_its_block(with_macros, program):
    body = """
    float y[2] __attribute__((aligned(16))) = {0, 0};
    m_push_k push = {1, 1, 1, 1, 1, 1, 1};
    halbuild_status status = m_run_k(halbuild_workgroups(1, 1, 1), y, 4, y, 7, push);
    printf("%d %g", status == HALBUILD_TOO_SMALL, (double)y[1]);
    """
    assert program(with_macros, body) == ["1 0"]


def test_a_target_without_the_shared_format_is_not_embedded(build, program):
    body = 'printf("%u %s", m_find("typed")->variant_count, m_find("typed")->variants->device);'
    assert program(build, body) == ["1 vulkan"]
    assert (build / f"c/libm_{os.uname().machine}.a").exists()
