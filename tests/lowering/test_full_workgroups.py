"""The rewrites for full workgroups happen where they should. test_differential.py runs them."""

import pytest
from lowering.bounded_programs import bounded_kernel
from lowering.differential import KERNELS
from lowering.reading import read

from halbuild.lowering.analysis.divergence import Uniformity
from halbuild.lowering.analysis.streams import streaming_accesses
from halbuild.lowering.emit.cpu import strided_loops
from halbuild.lowering.emit.cpu_tuned import tuned_cpu_function
from halbuild.lowering.emit.simd import Simd
from halbuild.lowering.ir import If, Loop, walk
from halbuild.lowering.ir.printer import printed
from halbuild.lowering.ir.verifier import verify
from halbuild.lowering.rewrite.full_workgroups import for_full_workgroups

SOURCE = """#version 460
layout(local_size_x = 64) in;
layout(binding = 0) buffer B {{ uint x[]; }};
layout(push_constant) uniform P {{ uint n; }};
shared uint cells[64];
void main() {{ uint t = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x; {} }}
"""


def rewritten(body):
    before = printed(kernel := read(SOURCE.format(body)), "k")
    full = for_full_workgroups(kernel, strided_loops(kernel, 8), may_guard=True)
    verify(full.kernel)
    assert printed(kernel, "k") == before
    return full


def divergence(kernel, kind):
    divergent = Uniformity(kernel.body).divergent
    return [each in divergent for each in walk(kernel.body) if isinstance(each, kind)]


@pytest.mark.parametrize("test", ["i < n", "n <= 2 * i + 1", "i > 0", "int(i - n) >= 0", "t < n"])
def test_a_bounds_check_becomes_a_guard(test):
    full = rewritten(f"if ({test}) x[i] = 1;")
    assert full.guard and divergence(full.kernel, If) == [False]


@pytest.mark.parametrize("test", ["i < x[0]", "i * n < n", "t < 5", "i == n"])
def test_a_test_that_the_start_of_a_workgroup_cannot_decide_stays(test):
    full = rewritten(f"if ({test}) x[i + 1] = 1;")
    assert not full.guard and divergence(full.kernel, If) == [True]


def test_a_strided_loop_is_split_into_a_uniform_one_and_the_rest():
    full = rewritten("for (uint k = t; k < n; k += 64) x[k]++;")
    assert divergence(full.kernel, Loop) == [False, True]


def test_a_short_loop_around_a_barrier_is_unrolled():
    full = rewritten("for (uint s = 32; s > 0; s /= 2) { if (t < s) cells[t] += s; barrier(); }")
    assert len(full.kernel.barriers()) == 6 and not divergence(full.kernel, Loop)


@pytest.mark.parametrize(
    ("body", "streams"),
    [
        ("x[i] = 1;", True),
        ("for (uint k = i; k < n; k += n / 4) x[k] = 1;", True),
        ("x[t] = 1;", False),
        ("for (uint k = 0; k < n; k++) x[k * n + i] = 1;", False),
    ],
)
def test_only_memory_that_the_next_workgroups_use_is_prefetched(body, streams):
    assert bool(streaming_accesses(read(SOURCE.format(body)).body)) == streams


def test_most_bounded_programs_are_small_enough_to_be_guarded():
    headers = {"harness.glsl": (KERNELS / "harness.glsl").read_text("utf-8")}
    kernels = [read(bounded_kernel(seed).text, headers=headers) for seed in range(8)]
    assert sum("%original" in tuned_cpu_function(k, "k", Simd()).text for k in kernels) >= 5


def test_a_kernel_with_large_local_arrays_is_not_given_a_second_stack():
    kernel = read(SOURCE.format("uint a[4096]; a[n] = i; barrier(); if (i < n) x[i] = a[t];"))
    assert tuned_cpu_function(kernel, "k", Simd()).stack_bytes < 1.1 * 64 * 4096 * 4
