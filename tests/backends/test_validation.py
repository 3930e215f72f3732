"""SPIR-V is validated as it is specialised, and no module gives an internal error."""

import random
import re

import numpy as np
import pytest
from lowering import differential
from lowering.features import FAMILIES
from lowering.mutation import mutated
from project import kernel

from halbuild import runtime
from halbuild.package.archive import Package

EVERY_BACKEND = "{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu}, sm: {backend: cuda}}"
INTRINSICS = "#extension GL_EXT_spirv_intrinsics : require\n"
N = "layout(constant_id = 0) const int N = 4;\n"


def prepare(project, source, keys="", targets=EVERY_BACKEND):
    project.write("k.comp", source)
    project.spec(f"executables: {{k: {{source: k.comp, {keys}}}}}", targets)


def failed_targets(outcome):
    return {task.rpartition("/")[2] for task in outcome.failed}


@pytest.mark.parametrize(
    ("members", "value", "reason"),
    [
        ("float a[N]; float after;", 5, "overlaps"),
        ("float a[2 * N + 1]; float after;", 5, "overlaps"),
        ("float after; Row rows[3];", 5, "stride"),
        ("float after; float a[N - 2];", 1, "must be at least 1"),
    ],
)
def test_a_constant_that_breaks_a_layout_is_an_error_on_every_backend(
    project, members, value, reason
):
    block = f"struct Row {{ float a[N]; }};\nlayout(binding = 2) buffer Z {{ {members} }};"
    source = kernel("after = 1;", before=N + block)
    prepare(project, source, f"specialize: {{N: {value}}}, optimize: none")
    outcome = project.build("-k", status=1)
    assert failed_targets(outcome) == {"vk", "cpu", "sm"}
    assert "halbuild.yaml:1:35: error: with these specialisation constants" in outcome.err
    assert reason in outcome.err


def test_a_default_is_validated_only_where_it_is_frozen(project):
    source = kernel("s[i] = 1;", before=f"{N}shared float s[N - 5];")
    prepare(project, source, targets="[vulkan-spirv, cuda]")
    assert failed_targets(project.build("-k", status=1)) == {"cuda"}


def test_an_array_that_is_empty_by_default_builds(project):
    prepare(project, kernel("if (N > 4) s[i] = 1;", before=f"{N}shared float s[N / 8];"))
    project.build()


def test_bits_of_a_wide_integer_can_be_counted_on_the_cpu(project, local):
    before = "#extension GL_EXT_shader_explicit_arithmetic_types : require"
    source = kernel("y[i] = float(bitCount(-int64_t(n)));", before=before)
    prepare(project, source, targets="[llvm-cpu]")
    project.build()
    x, y = np.zeros((2, 4), np.float32)
    runtime.load("build/m.halpkg", local).dispatch("k", 1, [x, y], {"n": 1})
    assert y[0] == 64


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("spirv_instruction(id = 128) float add(float, float);", "y[i] = add(x[i], y[i]);"),
        ("spirv_decorate(1, 5) shared float s;", "s = 1;"),
    ],
    ids=["an integer addition of floats", "a SpecId on a variable"],
)
def test_invalid_code_from_the_compiler_is_an_error_that_names_the_rule(project, before, body):
    prepare(project, kernel(body, before=INTRINSICS + before), "optimize: none")
    outcome = project.build("-k", status=1)
    assert not outcome.stage("translate")
    assert set(re.findall("error: (.*?):", outcome.err)) == {"the kernel breaks a rule of Vulkan"}


def test_a_branch_whose_sides_both_loop_for_ever_builds(project):
    source = kernel("if (x[i] > 0) for (;;) { y[i] = 1; barrier(); } else for (;;) y[i] = 2;")
    prepare(project, source.replace("if (i >= n) return;", ""))
    project.build()


def test_a_long_vector_is_copied_by_some_lanes_only(project, local):
    before = """#extension GL_EXT_long_vector : require
        layout(binding = 2) buffer Z { vector<float, 64> z[]; };"""
    prepare(project, kernel("z[uint(x[i])] = z[uint(y[i])];", before=before), targets="[llvm-cpu]")
    project.build()
    z = np.arange(4 * 64, dtype=np.float32).reshape(4, 64)
    expected, bindings = z[[0, 1, 1, 0]], [np.float32([2, 3]), np.float32([1, 0]), z]
    runtime.load("build/m.halpkg", local).dispatch("k", 1, bindings, {"n": 2})
    assert (z == expected).all()


def test_calls_that_nest_without_end_are_an_error(project):
    chain = "".join(f"void f{n + 1}() {{ f{n}(); }}\n" for n in range(5000))
    prepare(project, kernel("f5000();", before=f"void f0() {{}}\n{chain}"), targets="[cuda]")
    assert "calls and branches nest too deeply" in project.error()


def test_constants_that_nest_without_end_are_an_error(project):
    chain = "".join(f"const int N{n + 1} = N{n or ''} + 1;\n" for n in range(500))
    prepare(
        project, kernel("s[i] = 1;", before=f"{N}{chain}shared float s[N500];"), targets="[cuda]"
    )
    assert "the module's constants nest too deeply" in project.error()


def test_modules_with_one_changed_instruction_build_or_fail_with_a_message(
    project, build_package, pytestconfig
):
    count = 4000 if pytestconfig.getoption("--thorough") else 200
    names = ("calls", "returns", "specialisation_defaults", "memory_model", "shuffle")
    kernels = [k for family in FAMILIES.values() for k in family if k.name in names]
    kernels = [differential.Kernel(k.name, k.path, k.text, optimize="none") for k in kernels]
    targets = {"vk": {"backend": "vulkan-spirv", "env": "vulkan1.2"}}
    package = Package(build_package(differential.project(kernels, targets)))
    originals, rng = list(map(package.read, package.manifest.binaries())), random.Random(0)
    for n in range(count):
        project.write(f"{n}.spv", mutated(rng.choice(originals), rng))
    keys = f'source: "{{n}}.spv", optimize: none, matrix: {{n: 1..{count - 1}}}'
    project.spec(f'executables: {{"k{{n}}": {{{keys}}}}}', "[cuda]")
    outcome = project.build("-k", status=1)
    assert not re.search("internal error|crashed", outcome.err)
    assert count // 10 < len(outcome.stage("translate")) < count // 2
