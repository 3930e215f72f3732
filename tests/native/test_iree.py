"""`formats: [iree]`, in IREE's own `iree-benchmark-executable`.

It shows no results. But it dispatches twice, so each kernel here judges what its first run left,
and crashes if that is wrong. Every test also gives a wrong answer, to see that it does.
"""

import json
import os
import signal
import subprocess

import numpy as np
import pytest
from project import kernel

FORMAT = f"embedded-elf-{os.uname().machine.replace('aarch64', 'arm_64')}"
SPEC = """
module: blas
targets: {cpu: {backend: llvm-cpu, formats: [iree]}}
executables:
  swap: {source: swap.comp, defines: {STRIDE: 1}}
  big: {source: swap.comp, defines: {STRIDE: 1500}}
  checked:
    source: checked.c
    layout: {constant_count: 2, bindings: [{ordinal: 0}, {ordinal: 7}]}
"""
SWAP = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 2) readonly buffer Expected { float expected[]; };
layout(push_constant) uniform Push { uint far; };
shared float s[64 * STRIDE];
void main() {
  uint i = gl_GlobalInvocationID.x, lane = gl_LocalInvocationID.x;
  if (y[i] != -1.0 && floatBitsToUint(y[i]) != floatBitsToUint(expected[i])) y[far] = 0.0;
  s[lane * STRIDE] = 2.0 * x[i];
  barrier();
  y[i] = s[(lane ^ 1) * STRIDE];
}
"""
CHECKED = """#include <halbuild/kernel.h>
HALBUILD_KERNEL(checked) {
  const uint32_t *n = dispatch->workgroup_count, *given = HALBUILD_BINDING(0);
  uint32_t *seen = HALBUILD_BINDING(1), index = (group_z * n[1] + group_y) * n[0] + group_x;
  if (n[0] != 2 || n[1] != 3 || n[2] != 4 || index >= 24 || given[2] != dispatch->constants[1] ||
      HALBUILD_BINDING_BYTES(0) != 12 || HALBUILD_BINDING_BYTES(1) != 96 ||
      (index && seen[index - 1] != seen[index] + 1))
    __builtin_trap();
  ++seen[index];
}"""


@pytest.fixture(scope="module")
def library(built):
    build = built({"blas.yaml": SPEC, "checked.c": CHECKED, "swap.comp": SWAP})
    return build / "binaries/blas_linked_cpu_cpu.iree.so"


def benchmark(library, *flags):
    command = ["iree-benchmark-executable", f"--executable_format={FORMAT}", "--batch_size=2"]
    command += [f"--executable_file={library}", "--benchmark_min_time=1x", *flags]
    command.append("--benchmark_format=json")
    return subprocess.run(command, capture_output=True, text=True, cwd=library.parent)


def assert_ran(done):
    assert done.returncode == 0, done.stderr
    (row,) = json.loads(done.stdout)["benchmarks"]
    assert row["iterations"] and not row.get("error_occurred"), row


def assert_crashed(done):
    assert -done.returncode % 256 in (signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP), done.stderr


def test_iree_passes_a_kernel_its_arguments(library):
    flags = ["--device=local-sync", "--entry_point=1", "--workgroup_count=2,3,4", "--constant=0"]
    flags += ["--binding=3xi32=5,6,7", "--binding=24xi32=0"]
    assert_ran(benchmark(library, *flags, "--constant=7"))
    assert_crashed(benchmark(library, *flags, "--constant=8"))


@pytest.mark.parametrize("ordinal", [0, 2], ids=["more shared memory than stack", "small"])
def test_a_shader_gets_the_right_results_on_irees_threads(library, tmp_path, ordinal):
    flags = ["--device=local-task", "--task_topology_group_count=2", f"--entry_point={ordinal}"]
    flags += ["--task_worker_local_memory=1048576", "--workgroup_count=16,1,1"]
    flags += [f"--constant={(1 << 29) - 1}", f"--binding=@{tmp_path}/x.npy"]
    flags += ["--binding=1024xf32=-1", f"--binding=@{tmp_path}/expected.npy"]
    x = np.float32([1e-40, *range(1, 1024)])  # IREE's own mode would flush the first.
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "expected.npy", expected := 2 * x.reshape(-1, 2)[:, ::-1].ravel())
    assert_ran(benchmark(library, *flags))
    expected[-1] += 1
    np.save(tmp_path / "expected.npy", expected)
    assert_crashed(benchmark(library, *flags))


def test_a_layout_that_iree_cannot_pass_is_an_error(project):
    project.write("a.comp", kernel())
    layout = "{constant_count: 65, bindings: [{ordinal: 0}, {ordinal: 1}]}"
    spec = f"executables: {{a: {{source: a.comp, layout: {layout}}}}}"
    project.spec(spec, "{cpu: {backend: llvm-cpu, formats: iree}}")
    assert "65 words of push constants, and IREE takes at most 64" in project.error()
