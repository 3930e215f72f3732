"""Constants that a spec does not set stay open on Vulkan, and are frozen elsewhere."""

import numpy as np
import pytest
from project import kernel

from halbuild import runtime

OPEN_SIZE = "local_size_x_id = 0, local_size_y_id = 1"
CONSTANTS = """layout(constant_id = 5) const float GAIN = 2;
    layout(constant_id = 6) const int IDLE = 3;"""


def prepare(project, source, keys, targets):
    project.write("k.comp", source)
    project.spec(f"executables: {{k: {{source: k.comp, {keys}}}}}", targets)


@pytest.mark.parametrize(
    ("backend", "size", "keys", "axes"),
    [
        ("llvm-cpu", OPEN_SIZE, "", "x, y"),
        ("cuda", OPEN_SIZE, "specialize: {0: 32}", "y"),
        ("cuda", f"{OPEN_SIZE}, local_size_y = 4", "", "x"),
        ("cuda", OPEN_SIZE, "specialize: {0: 1, 1: 1}", None),
        ("cuda", OPEN_SIZE, "workgroup_size: [32]", None),
        ("cuda", "local_size_x = 1", "", None),
        ("vulkan-spirv", OPEN_SIZE, "", None),
    ],
)
def test_a_workgroup_size_that_is_frozen_at_1_gives_a_warning(project, backend, size, keys, axes):
    prepare(project, kernel(size=size), keys, f"[{backend}]")
    said = project.build().err
    assert f"warning: the workgroup size along {axes} is left" in said if axes else not said


def test_a_default_of_1_for_the_named_constant_of_a_size_gives_no_warning(project):
    source = kernel(before="layout(constant_id = 0) const uint N = 8;", size="local_size_x_id = 0")
    prepare(project, source, "specialize_defaults: {N: 1}", "[cuda]")
    assert not project.build().err
    assert project.export("k")["workgroup_size"] == [1, 1, 1]


def test_c_that_takes_a_frozen_size_from_its_shader_gives_the_warning_too(project):
    project.write("k.comp", kernel(size=OPEN_SIZE))
    project.write("k.c", "#include <halbuild/kernel.h>\nHALBUILD_KERNEL(k) {}")
    project.spec("executables: {k: {source: {llvm-cpu: k.c, default: k.comp}}}", "[llvm-cpu]")
    assert "frozen at 1" in project.build().err


def test_only_vulkan_lists_constants_as_open(project):
    targets = "{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu}, sm: {backend: cuda}}"
    prepare(project, kernel("y[i] = GAIN;", before=CONSTANTS), "", targets)
    project.build()
    counts = [len(project.export("k", target)["spec_constants"]) for target in ("vk", "cpu", "sm")]
    assert counts == [2, 0, 0]
    assert project.run("inspect", "build/m.halpkg").out.count("GAIN = 2.0") == 1


def test_an_open_constant_that_the_optimiser_dropped_can_be_set(project, lavapipe):
    prepare(project, kernel("y[i] = GAIN;", before=CONSTANTS), "", "[vulkan-spirv]")
    project.build()
    x, y = np.zeros((2, 4), np.float32)
    module = runtime.load("build/m.halpkg", lavapipe)
    module.dispatch("k", 1, [x, y], {"n": 1}, specialize={"IDLE": 9, "GAIN": 7.5})
    assert y[0] == 7.5
