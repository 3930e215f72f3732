"""The mistakes that a checked kernel can make with cooperative matrices."""

import json

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import KernelError

HEAD = """#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer X { uint x[]; };
shared uint s[128];
#define C coopmat<uint, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
#define LOAD(from, at, stride) coopMatLoad(c, from, at, stride, gl_CooperativeMatrixLayoutRowMajor)
#define STORE(to, at, order) coopMatStore(c, to, at, 8, gl_CooperativeMatrixLayout##order##Major)
void main() { C c = C(1); uint own = 64 * gl_SubgroupID, t = gl_LocalInvocationIndex;
"""
LINE = HEAD.count("\n") + 1

# There are two subgroups, and 128 words in the buffer.
RIGHT = {
    "in_place": "LOAD(x, own, 8); c = c + c; STORE(x, own, Row);",
    "transposed": "STORE(s, own, Column); subgroupBarrier(); LOAD(s, own, 8); STORE(x, own, Row);",
    "one_subgroup": "if (own == 0) { LOAD(x, 64, 8); STORE(x, 0, Row); }",
}
WRONG = {
    "past_the_buffer": ("LOAD(x, own + 4, 8);", "out of bounds.* index 131 of x, .* is 128"),
    "past_the_array": ("STORE(s, own + 8, Column);", "out of bounds.* index 135 of s"),
    "huge_stride": ("LOAD(s, 0, 1u << 31);", "out of bounds.* of s"),
    "same_place": ("c = C(own); STORE(x, 0, Row);", "race"),
    "no_barrier": ("STORE(s, own, Row); LOAD(s, 64 - own, 8); STORE(x, own, Row);", "race"),
    "no_subgroup_barrier": ("STORE(s, own, Column); LOAD(s, own, 8); STORE(x, own, Row);", "race"),
    "never_written": ("LOAD(s, own, 8); STORE(x, own, Row);", "uninitialised"),
    "past_the_fragment": ("x[t] = c[c.length() + x[t]];", "out of bounds.* index 8 of c"),
    "some_lanes": ("if (t != 11) STORE(x, own, Row);", r"divergent.*\(8, 0, 0\).*barrier"),
    "two_places": ("LOAD(x, t / 4 * 4, 8);", "divergent.* does not agree"),
    "two_strides": ("LOAD(x, 0, t < 3 ? 8 : 12);", "divergent.* does not agree"),
    "odd_place": ("LOAD(x, 2, 8);", "misaligned.* 16 bytes"),
    "odd_stride": ("LOAD(x, 0, 9 + x[0]);", "misaligned.* 16 bytes"),
}  # fmt: skip


@pytest.fixture(scope="module")
def module(build_package, local):
    bodies = RIGHT | {name: body for name, (body, _) in WRONG.items()}
    spec = {
        "targets": {"checked": {"backend": "llvm-cpu", "checked": True}},
        "defaults": {"optimize": "none"},
        "executables": {name: f"{name}.comp" for name in bodies},
    }
    files = {f"{name}.comp": f"{HEAD}{body}\n}}\n" for name, body in bodies.items()}
    return runtime.load(build_package({"matrices.yaml": json.dumps(spec), **files}), local)


def run(module, name):
    x = np.arange(128, dtype=np.uint32) * (name in RIGHT)
    module.dispatch(name, (1, 1, 1), [x] * len(module.export(name).layout.bindings))
    return x


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("in_place", np.arange(128) * 2),
        ("transposed", np.ones(128)),
        ("one_subgroup", np.arange(128) % 64 + 64),
    ],
)
def test_right_use_of_matrices_raises_no_alarm(name, expected, module):
    np.testing.assert_array_equal(run(module, name), expected)


@pytest.mark.parametrize("name", WRONG)
def test_a_mistake_with_matrices_is_reported_at_its_line(name, module):
    with pytest.raises(KernelError, match=rf"{name}\.comp:{LINE}.*{WRONG[name][1]}"):
        run(module, name)
