"""`llvm-cpu` with LLVM IR, C and prebuilt objects: the ABI, linking and sharding."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.toolchain import clang, llvm

HOST = "{cpu: {backend: llvm-cpu}}"
LAYOUT = "layout: {bindings: [{ordinal: 0}]}"

ADD = """
@STEP = external constant float

define void @add(ptr %dispatch, i32 %x, i32 %y, i32 %z) {
  %bindings = load ptr, ptr %dispatch
  %data = load ptr, ptr %bindings
  %at = getelementptr float, ptr %data, i32 %x
  %old = load float, ptr %at
  %step = load float, ptr @STEP
  %new = fadd float %old, %step
  store float %new, ptr %at
  ret void
}
"""

SAXPY = """
#include <halbuild/kernel.h>
#include "gain.h"
typedef struct { uint32_t n; } Push;

HALBUILD_KERNEL(saxpy) {
  const float *x = HALBUILD_BINDING(0);
  float *y = HALBUILD_BINDING(1);
  uint32_t first = group_x * halbuild_workgroup_size_x, n = HALBUILD_PUSH(Push).n;
  for (uint32_t i = first; i < first + halbuild_workgroup_size_x && i < n; ++i)
    y[i] += GAIN * x[i];
}
"""


def adders(steps, name="add{step}"):
    keys = f'source: add.ll, specialize: {{STEP: "{{step}}"}}, matrix: {{step: {steps}}}'
    return f'"{name}": {{{keys}, {LAYOUT}}}'


def added_by(export):
    data = np.arange(5, dtype=np.float32)
    runtime.load("build/m.halpkg", "local").dispatch(export, workgroups=(5, 1, 1), bindings=[data])
    (step,) = set(data - np.arange(5))
    return step


def gain_of(export, device="local"):
    x, y = np.arange(1, 101, dtype=np.float32), np.zeros(100, np.float32)
    module = runtime.load("build/m.halpkg", device)
    module.dispatch(export, workload=(100,), bindings=[x, y], push={"n": 100})
    (gain,) = set(y / x)
    return gain


@pytest.fixture(autouse=True)
def sources(project):
    project.write("add.ll", ADD)
    project.write("saxpy.c", SAXPY)
    project.write("saxpy.comp", kernel("y[i] += 2.0 * x[i];", size="local_size_x_id = 0"))
    project.write("include/gain.h", "#define GAIN 3\n")


def test_one_library_for_a_target_can_be_called_with_nothing_but_dlopen(project):
    project.spec(f"executables: {{{adders([1, 2.5])}}}", HOST)
    project.build()
    assert project.buckets() == {"m_linked_cpu": [(["cpu"], ["add1", "add2.5"])]}
    export = project.export("add2.5")
    assert (export["binary"], export["entry_point"]) == (
        "binaries/m_linked_cpu_cpu.so",
        "m_add2$2e5",
    )
    data = np.zeros(3, np.float32)
    bindings = (ctypes.c_void_p * 1)(data.ctypes.data)
    dispatch = (ctypes.c_void_p * 5)(ctypes.addressof(bindings))
    ctypes.CDLL(str(project / "build" / export["binary"]))[export["entry_point"]](dispatch, 1, 0, 0)
    assert data.tolist() == [0, 2.5, 0]


def test_every_architecture_gets_its_own_code_and_requirements(project):
    targets = {
        "v4": ("triple: x86_64-linux-gnu, cpu: x86-64-v4", 62, "avx512f"),
        "v3": ("triple: x86_64-linux-gnu, cpu: x86-64-v3", 62, "avx2"),
        "v1": ("triple: x86_64-linux-gnu", 62, None),
        "n1": ("triple: aarch64-linux-gnu, cpu: neoverse-n1", 183, "dotprod"),
        "arm": ("triple: aarch64-linux-gnu", 183, None),
        "rvv": ("triple: riscv64-linux-gnu, features: [v]", 243, "v"),
    }
    listed = ", ".join(f"{name}: {{backend: llvm-cpu, {t[0]}}}" for name, t in targets.items())
    sources = "{llvm-cpu: saxpy.c, default: saxpy.comp}"
    source = f"{{source: {sources}, defines: {{GAIN: 3}}, workgroup_size: [8]}}"
    project.write("gain.h", "")
    project.spec(f"executables: {{{adders([1])}, saxpy: {source}}}", f"{{{listed}}}")
    assert project.build().err == ""
    for name, (_, machine, feature) in targets.items():
        assert project.binary("add1", name)[18] == machine
        requires = project.variant("saxpy", name)["requires"]
        assert feature in requires if feature else requires == []
    assert "avx512f" not in project.variant("add1", "v3")["requires"]


def test_equal_executables_and_odd_names_link(project):
    project.spec(f"executables: {{{adders([2], '1st é')}, {adders([2], '-o @x')}}}", HOST)
    assert len(project.build().stage("translate")) == 1
    assert added_by("1st é") == added_by("-o @x") == 2


def test_adding_an_executable_disturbs_only_its_own_shard(project):
    project.spec(f"executables: {{{adders('1..16')}}}\nlink: {{max_exports: 4}}", HOST)
    project.build()
    before = project.buckets()
    assert all(len(exports) <= 4 for ((_, exports),) in before.values())
    project.edit("halbuild.yaml", "1..16", "1..17")
    project.build()
    assert sum(project.buckets().get(name) != shard for name, shard in before.items()) <= 1
    assert [added_by(f"add{n}") for n in range(1, 18)] == list(range(1, 18))


def test_executables_with_other_targets_share_the_library_but_not_the_variants(project):
    rule = "exclude: [{step: 3, target: fast}], matrix"
    targets = "{fast: {backend: llvm-cpu, cpu: host}, plain: {backend: llvm-cpu}}"
    project.spec(f"executables: {{{adders('1..3').replace('matrix', rule)}}}", targets)
    project.build()
    assert sorted(project.buckets().values()) == [
        [(["fast"], ["add1", "add2"]), (["plain"], ["add1", "add2"])],
        [(["plain"], ["add3"])],
    ]
    assert len(project.files("build/binaries")) == 2
    assert [added_by(f"add{n}") for n in (1, 2, 3)] == [1, 2, 3]


def test_a_source_may_be_bitcode_and_hold_several_kernels(project):
    defined = ADD.replace("external constant float", "internal constant float 2.0")
    second = defined[defined.index("define") :].replace("@add", "@sub").replace("fadd", "fsub")
    project.write("both.bc", llvm.parse(defined + second).as_bitcode())
    project.spec(f"executables: {{both: {{source: both.bc, {LAYOUT}}}}}", HOST)
    project.build("--no-link")
    assert (added_by("add"), added_by("sub")) == (2, -2)
    project.edit("halbuild.yaml", "both.bc", "both.bc, exports: [sub]")
    project.build()
    assert project.buckets() == {"both": [(["cpu"], ["sub"])]}
    assert added_by("sub") == -2


def test_prebuilt_objects_are_linked_and_their_executable_is_left_alone(project):
    def compile_object(name, text):
        project.write(f"{name}.c", text)
        subprocess.run(["cc", "-c", "-O2", "-fPIC", f"{name}.c"], check=True)

    compile_object("step", "const float STEP = 7;")
    compile_object("whole", "void whole(float ***d, int x) { d[0][0][x] += 9; }")
    own = f"seven: {{source: add.ll, objects: [step.o], {LAYOUT}}}"
    whole = f"whole: {{objects: [whole.o], {LAYOUT}}}"
    project.spec(f"executables: {{{adders([1, 2])}, {own}, {whole}}}", HOST)
    project.build()
    assert list(project.buckets()) == ["m_linked_cpu", "seven", "whole"]
    assert (added_by("seven"), added_by("whole")) == (7, 9)
    compile_object("step", "const float STEP = 8;")
    assert project.build().ran == ["serialize:m/seven/cpu", "package:m"]
    assert added_by("seven") == 8


def test_c_that_replaces_a_shader_takes_its_layout(project, lavapipe):
    source = "{llvm-cpu: saxpy.c, default: saxpy.comp}"
    keys = f"source: {source}, specialize: {{0: 32}}, include_dirs: [first, include]"
    (project / "first").mkdir()
    project.spec(f"executables: {{saxpy: {{{keys}}}}}", "[vulkan-spirv, llvm-cpu]")
    project.build("--dump-intermediates")
    native, portable = (
        project.export("saxpy", os.uname().machine.replace("_", "-")),
        project.export("saxpy"),
    )
    assert native["layout"] == portable["layout"] and native["workgroup_size"] == [32, 1, 1]
    assert (gain_of("saxpy"), gain_of("saxpy", lavapipe)) == (3, 2)
    assert not [name for name, data in project.files().items() if b"/halbuild/" in data]
    for path, gain in (("include/gain.h", 4), ("first/gain.h", 5), ("gain.h", 6)):
        project.write(path, f"\ufeff#define GAIN {gain}\r\n")
        project.build()
        assert gain_of("saxpy") == gain


@pytest.mark.parametrize(("value", "gain"), [("true", 5), ("false", 4)])
def test_c_takes_the_booleans_that_specialise_its_shader(project, value, gain):
    constant = "layout(constant_id = 1) const bool MORE = false;"
    project.edit("saxpy.comp", "void main", f"{constant}\nvoid main")
    project.write("gain.h", "extern const _Bool MORE;\n#define GAIN (4 + MORE)\n")
    keys = f"source: {{llvm-cpu: saxpy.c, default: saxpy.comp}}, specialize: {{MORE: {value}}}"
    project.spec(f"executables: {{saxpy: {{{keys}}}}}", HOST)
    project.build()
    assert gain_of("saxpy") == gain


def test_c_may_use_the_targets_intrinsics_and_has_debug_levels(project):
    project.write(
        "my kernel$#.c",
        """
        #include <halbuild/kernel.h>
        #include <immintrin.h>
        HALBUILD_KERNEL(k) { /* the source itself */
          __m256 *v = HALBUILD_BINDING(0);
          *v = _mm256_fmadd_ps(*v, *v, *v);
        }
        """,
    )
    target = "{v3: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v3}}"
    project.spec(f"executables: {{k: {{source: 'my kernel$#.c', {LAYOUT}}}}}", target)
    kept = {}
    for level in range(4):
        project.build("--debug-level", level, "--dump-intermediates")
        marks = (b".symtab", b".debug_line", b"the source itself", str(project.root).encode())
        kept[level] = [mark in project.binary("k") for mark in marks]
    assert [sum(kept[level]) for level in range(4)] == [0, 1, 2, 3]
    assert b"vfmadd" in project.files()["intermediates/m_k_v3.translate.s"]


@pytest.mark.parametrize(
    ("keys", "edit", "message"),
    [
        (f"source: add.ll, {LAYOUT}", ("fadd", "fad"), "add.ll:9:10: error: expected instruction"),
        (
            f"source: add.ll, {LAYOUT}",
            (", i32 %z", ""),
            "add.ll: error: the file defines no kernel",
        ),
        (f"source: add.ll, {LAYOUT}", None, "undefined symbol: STEP"),
        ("source: add.ll", None, "halbuild.yaml:1:15: error: the kernel 'add' needs a `layout`"),
        (f"source: add.ll, specialize: {{STP: 1}}, {LAYOUT}", None, "did you mean 'STEP'?"),
        (f"source: add.ll, specialize: {{STEP: x}}, {LAYOUT}", None, "float and cannot be 'x'"),
        (f"source: add.ll, entry_point: ad, {LAYOUT}", None, "did you mean 'add'?"),
        (f"objects: [add.ll], language: object, {LAYOUT}", None, "not an ELF object"),
        (f"source: saxpy.c, {LAYOUT}", None, "saxpy.c:2:10: error: 'gain.h' file not found"),
        (
            f"source: add.ll, {LAYOUT}",
            ("@STEP =", 'target triple = "riscv64-linux-gnu"\n@STEP ='),
            "the code is for riscv64, and the target 'cpu' is",
        ),
    ],
)
def test_mistakes_in_native_sources_are_clear_errors(project, keys, edit, message):
    if edit:
        project.edit("add.ll", *edit)
    project.spec(f"executables: {{k: {{{keys}}}}}", HOST)
    assert message in project.error()


def test_the_sources_of_one_executable_must_agree_on_the_layout(project):
    keys = f"source: add.ll, specialize: {{STEP: 1}}, {LAYOUT}"
    rule = f"when: [{{match: {{backend: llvm-cpu}}, {keys}}}]"
    project.spec(f"executables: {{k: {{source: saxpy.comp, {rule}}}}}", "[vulkan-spirv, llvm-cpu]")
    assert "takes binding 0, binding 1, 1 push words in saxpy.comp" in project.error(status=2)


def test_paths_are_escaped_as_clang_escapes_them(project):
    project.write(name := 'é "\t.c', "int x;")
    text = clang.run(str(project.root), ["-E"], name).output.decode()
    assert text.startswith(f'# 1 "./{clang.escaped(name)}"')


def test_an_llvm_module_in_a_garbage_cycle_is_freed_once(project):
    """A failed task's traceback is such a cycle, and the worker goes on to other tasks."""
    script = """
        import gc
        from halbuild.toolchain import llvm

        for _ in range(50):
            cycle = [llvm.parse("define void @f() { ret void }")]
            cycle.append(cycle)
            del cycle
            gc.collect()
        """
    project.write("cycle.py", script)
    assert project.shell(sys.executable, "cycle.py").status == 0
