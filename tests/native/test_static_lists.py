"""Arrays of descriptors with no size, from C."""

import pytest

GATHER = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer Source { uint first; uint x[]; } source[];
layout(binding = 1) buffer Y { uint y[]; };
void main() {
  uint i = gl_GlobalInvocationID.x;
  y[i] = source[nonuniformEXT(i % 2)].x[i / 2] + 100 * source[nonuniformEXT(i % 2)].x.length();
}
"""
SAMPLE = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 4) in;
layout(binding = 0) uniform sampler2D joined[];
layout(binding = 1) uniform texture2D picture[];
layout(binding = 2) uniform sampler how[];
layout(binding = 3) buffer Y { float y[]; };
void main() {
  nonuniformEXT uint i = gl_GlobalInvocationID.x;
  y[i] = textureLod(sampler2D(picture[i / 2], how[i % 2]), vec2(1.1, 0.1), 0).x;
  y[i] += 10 * textureLod(joined[i % 2], vec2(1.1, 0.1), 0).x;
}
"""
NATIVE = """#include <halbuild/kernel.h>
HALBUILD_KERNEL(last) {
  const halbuild_buffer *list = HALBUILD_BINDING(0);
  const halbuild_buffer *last = list + HALBUILD_BINDING_BYTES(0) / sizeof *list - 1;
  *(uint32_t *)HALBUILD_BINDING(1) = *(uint32_t *)last->data + (uint32_t)last->bytes;
}
"""
SPEC = """module: m
targets: {cpu: {backend: llvm-cpu, formats: [static]}}
executables:
  gather: gather.comp
  sample: sample.comp
  last: {source: last.c, layout: {bindings: [{ordinal: 0, count: 0}, {ordinal: 1}]}}
"""
BODY = r"""
static uint32_t a[4] __attribute__((aligned(16))) = {0, 1, 2, 0};
static uint32_t b[8] __attribute__((aligned(16))) = {4, 5, 6, 0, 0, 0, 0, 0};
static uint32_t y[4] __attribute__((aligned(16)));
halbuild_cpu_buffer list[2] = {{a, sizeof a}, {b, sizeof b}};
const halbuild_grid grid = halbuild_workgroups(1, 1, 1);
assert(m_run_gather(grid, list, 2, y, sizeof y) == HALBUILD_OK);
printf("%u %u %u %u\n", y[0], y[1], y[2], y[3]);
assert(m_run_last(grid, list, 2, y, sizeof y) == HALBUILD_OK);
printf("%u\n", y[0]);
assert(m_run_gather(grid, list, 0, y, sizeof y) == HALBUILD_TOO_SMALL);
list[1].bytes = 2;
assert(m_run_gather(grid, list, 2, y, sizeof y) == HALBUILD_TOO_SMALL);
list[1].data = b + 1;
assert(m_run_gather(grid, list, 2, y, sizeof y) == HALBUILD_MISALIGNED);
"""
IMAGES = r"""
static float a[4] __attribute__((aligned(16))) = {1, 2}, b[4] __attribute__((aligned(16))) = {3, 4};
static float y[4] __attribute__((aligned(16)));
halbuild_image images[2] = {
    halbuild_image_of(a, HALBUILD_R32F, 2, 1, 1), halbuild_image_of(b, HALBUILD_R32F, 2, 1, 1)};
images[1].sampler.address[0] = HALBUILD_REPEAT;
const halbuild_sampler how[2] = {images[0].sampler, images[1].sampler};
#define RUN(n) m_run_sample(halbuild_workgroups(1, 1, 1), images, 2, images, 2, how, n, y, sizeof y)
assert(RUN(2) == HALBUILD_OK);
printf("%d %d %d %d\n", (int)y[0], (int)y[1], (int)y[2], (int)y[3]);
assert(RUN(0) == HALBUILD_TOO_SMALL);
assert(RUN(65537) == HALBUILD_BAD_IMAGE);
images[1].format = HALBUILD_R32UI;
assert(RUN(2) == HALBUILD_BAD_IMAGE);
images[1].texels = b + 1;
assert(RUN(2) == HALBUILD_MISALIGNED);
"""


@pytest.fixture(scope="module")
def build(built):
    return built({"m.yaml": SPEC, "gather.comp": GATHER, "sample.comp": SAMPLE, "last.c": NATIVE})


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_list_of_buffers_is_one_checked_parameter(build, program, language):
    assert program(build, BODY, language=language) == ["301 705 302 706", "36"]


@pytest.mark.parametrize("language", ["c", "c++"])
def test_lists_of_images_and_samplers_are_checked_parameters(build, program, language):
    assert program(build, IMAGES, language=language) == ["22 31 24 33"]
