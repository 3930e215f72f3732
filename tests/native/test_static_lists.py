"""Arrays of buffers with no size, from C."""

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


@pytest.fixture(scope="module")
def build(built):
    return built({"m.yaml": SPEC, "gather.comp": GATHER, "last.c": NATIVE})


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_list_of_buffers_is_one_checked_parameter(build, program, language):
    assert program(build, BODY, language=language) == ["301 705 302 706", "36"]
