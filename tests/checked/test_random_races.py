"""The checker's two stamps for each cell, against a comparison of every pair of accesses."""

from itertools import combinations

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import KernelError

GROUPS, STEPS, CELLS = 2, 6, 272
READ, WRITE, ADD, BARRIER, SUBGROUP_BARRIER = range(5)

# In each step, the active invocations touch `first + t * slope`. Each slope has its own code.
INTERPRETER = """#version 460
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = SIZE) in;
layout(binding = 0) readonly buffer Program { uvec4 steps[][6]; };
layout(binding = 1) buffer Sums { uint sums[]; };
#if SHARED
shared uint cells[272];
#else
layout(binding = 2) buffer Cells { uint cells[]; };
#endif
#define ACT(at) { \\
    if (op == 0) sum += cells[at]; \\
    else if (op == 1) cells[at] = 1000 * (gl_GlobalInvocationID.x * 6 + n + 1); \\
    else atomicAdd(cells[at], 1); }
void main() {
    uint t = gl_LocalInvocationID.x, sum = 0;
#if SHARED
    for (uint i = t; i < 272; i += SIZE) cells[i] = 0;
    barrier();
#endif
    for (uint n = 0; n < 6; n++) {
        uvec4 step = steps[gl_WorkGroupID.x][n];
        uint op = step.x, first = step.y, slope = step.z;
        if (op == 3) barrier();
        else if (op == 4) subgroupBarrier();
        else if ((step.w >> t * 32 / SIZE & 1) == 0) continue;
        else if (slope == 0) ACT(first)
        else if (slope == 1) ACT(first + t)
        else ACT(first + t * slope)
    }
    sums[gl_GlobalInvocationID.x] = sum;
}
"""
SPEC = """
targets: {t: {backend: llvm-cpu, cpu: host, checked: true}}
executables:
  k: {source: k.comp, defines: {SHARED: %d, SIZE: %d}, subgroup_size: %d}
"""


def random_program(random):
    shape = GROUPS, STEPS
    masks = [2**32 - 1, 0xFF, 0xFF00, 0x10001, *(1 << random.integers(0, 32, 6)), 1, 2, 256, 0]
    op = random.choice(5, shape, p=[0.45, 0.15, 0.1, 0.15, 0.15])
    first, slope = random.choice([0, 0, 1, 8], shape), random.choice([0, 1, 1, 2], shape)
    return np.stack([op, first, slope, random.choice(masks, shape)], -1).astype(np.uint32)


def has_race(program, is_shared, size, subgroup):
    by_cell = {}
    for group, steps in enumerate(program.tolist()):
        for n, (op, first, slope, mask) in enumerate(steps):
            for t in (t for t in range(size) if op <= ADD and mask >> t * 32 // size & 1):
                cell = first + t * slope, group * is_shared
                by_cell.setdefault(cell, []).append((group, n, t, op))

    def race(a, b):
        (group, n, t, op), (other_group, later, u, other_op) = a, b
        between = program[group, n:later, 0]
        is_ordered = group == other_group and (
            t == u
            or BARRIER in between
            or (t // subgroup == u // subgroup and SUBGROUP_BARRIER in between)
        )
        return not is_ordered and (op != other_op or op == WRITE)

    return any(race(*pair) for each in by_cell.values() for pair in combinations(each, 2))


@pytest.mark.parametrize(
    ("is_shared", "subgroup"), [(1, 8), (0, 8), (0, 4), (1, 16), (0, 32), (1, 64)]
)
def test_the_checker_finds_a_race_exactly_when_there_is_one(build_package, is_shared, subgroup):
    size, programs = max(32, 2 * subgroup), 1000 if subgroup == 8 else 300
    spec = SPEC % (is_shared, size, subgroup)
    module = runtime.load(build_package({"k.yaml": spec, "k.comp": INTERPRETER}))
    random, races = np.random.default_rng(0), 0
    for _ in range(programs):
        program, said = random_program(random), ""
        bindings = [program, np.zeros(GROUPS * size, np.uint32), np.zeros(CELLS, np.uint32)]
        try:
            module.dispatch("k", GROUPS, bindings[: 2 if is_shared else 3])
        except KernelError as error:
            said, races = str(error), races + 1
        assert ("race" in said) == bool(said) == has_race(program, is_shared, size, subgroup), (
            program,
            said,
        )
    assert 0.1 < races / programs < 0.9
