"""`formats: [static]`: C programs that call kernels with no Python and no Vulkan."""

import os
import re

import pytest
from emulated import QEMU
from project import kernel

from halbuild.host import cpu_features
from halbuild.host.cpu import host_cpu
from halbuild.toolchain import lld
from halbuild.toolchain.tools import CLANG

TARGETS = {
    "picky": "triple: x86_64-linux-gnu, condition: {device_name: '*'}",
    "v4": "triple: x86_64-linux-gnu, cpu: x86-64-v4",
    "v3": "triple: x86_64-linux-gnu, cpu: x86-64-v3",
    "v1": "triple: x86_64-linux-gnu",
    "dot": "triple: aarch64-linux-gnu, features: [dotprod, i8mm, lse, sha3, mops, cssc]",
    "v8": "triple: aarch64-linux-gnu",
    "rv": "triple: riscv64-linux-gnu",
}
BLAS = "targets:\n" + "".join(
    f"  {name}: {{backend: llvm-cpu, {keys}, formats: static, defines: {{TAG: {tag}}}}}\n"
    for tag, (name, keys) in enumerate(TARGETS.items())
)
BLAS += """
executables:
  round: round.comp
  fast: {source: round.comp, targets: [v3, dot]}
  count: {source: count.comp, targets: [v1, v8]}
"""
COUNT = """#version 450
layout(local_size_x = 2, local_size_y = 3) in;
layout(binding = 5) buffer Y { uint y[]; };
void main() {
  uvec3 id = gl_WorkGroupID, n = gl_NumWorkGroups;
  if (gl_LocalInvocationIndex == 0) y[(id.z * n.y + id.y) * n.x + id.x] += y.length();
}
"""
OTHER = """
link: false
targets: {cpu: {backend: llvm-cpu, formats: [shared, static]}}
executables:
  round: {source: round.comp, defines: {TAG: 100}}
  copy: {source: copy.c, layout: {bindings: [{ordinal: 0}, {ordinal: 1}]}}
"""
COPY = """#include <halbuild/kernel.h>
HALBUILD_KERNEL(copy) {
  __builtin_memcpy(HALBUILD_BINDING(1), HALBUILD_BINDING(0), HALBUILD_BINDING_BYTES(0));
}"""
ARRAYS = "float x[4] __attribute__((aligned(16))) = {1.5f}, y[4] __attribute__((aligned(16)));"
ROUND = "{}(halbuild_workload(1, 1, 1), x, sizeof x, y, sizeof y, one)"
ONE = f"{ARRAYS} const blas_push_round one = {{1}};"
x86 = pytest.mark.xfail(os.uname().machine != "x86_64", reason="its targets are x86's", run=False)


@pytest.fixture(scope="module")
def build(built):
    sources = {"round.comp": kernel("y[i] = floor(x[i]) + TAG;"), "count.comp": COUNT}
    return built({"blas.yaml": BLAS, "other-lib.yaml": OTHER, "copy.c": COPY, **sources})


@x86
def test_a_cpu_gets_the_first_target_that_it_can_run(build, program):
    run = f'assert(!{ROUND.format("blas_run_round")}); printf("%g\\n", (double)y[0]);'
    body = f"""{ONE} {run}
    uint32_t *words = blas_cpu_library.words;
    for (int i = 0; i < 8; ++i) words[i] = ~0u;
    puts(blas_cpu_find("round")->target->name);
    words[7] = 7; /* a system that does not save AVX-512's registers */
    puts(blas_cpu_find("round")->target->name);
    assert(blas_cpu_force("v4") == HALBUILD_UNSUPPORTED);
    words[1] = 0; {run}
    assert({ROUND.format("blas_run_fast")} == HALBUILD_UNSUPPORTED);
    assert(!blas_cpu_find("none") && blas_cpu_force("v8") == HALBUILD_UNSUPPORTED);
    assert(!blas_cpu_force("picky")); {run}
    assert(!blas_cpu_force(NULL)); {run}
    """
    best = "2" if host_cpu().has("avx512vl") else "3" if host_cpu().has("avx2") else "4"
    assert program(build, body) == [best, "v4", "v3", "4", "1", "4"]


@x86
def test_the_table_lists_targets_in_order_of_preference(build, program):
    body = """const halbuild_cpu_target *target = blas_cpu_library.targets;
    for (; target->name; ++target) puts(target->name);"""
    assert program(build, body) == ["picky", "v4", "v3", "v1"]


def test_c_finds_the_features_that_python_finds(build, program):
    words = program(build, 'for (int i = 0; i < 8; ++i) printf("%u\\n", halbuild_cpu_word(i));')
    machine = os.uname().machine
    in_python = set(filter(host_cpu().has, cpu_features.detectable(machine)))
    assert cpu_features.shown_by(machine, [*map(int, words)]) == in_python != set()


def test_the_parts_of_a_split_dispatch_cover_the_grid_once(build, program):
    body = """
    uint32_t y[31] __attribute__((aligned(16))) = {0};
    const halbuild_grid grid = halbuild_workload(3, 7, 5); /* 2, 3 and 5 workgroups */
    for (uint32_t parts = 1; parts <= 40; ++parts)
      for (uint32_t i = 0; i < parts; ++i)
        assert(!blas_run_count(halbuild_part(grid, i, parts), y, sizeof y));
    assert(!blas_run_count(halbuild_workload(0, 1, 1), y, sizeof y));
    assert(blas_run_count(grid, y + 1, 4) == HALBUILD_MISALIGNED);
    assert(blas_run_count(halbuild_part(grid, 0, 0), y, sizeof y) == HALBUILD_BAD_GRID);
    assert(blas_run_count(halbuild_workgroups(~0u, ~0u, 2), y, sizeof y) == HALBUILD_BAD_GRID);
    for (int i = 0; i < 31; ++i) printf("%u\\n", y[i]);
    """
    assert program(build, body, language="c++") == [str(40 * 31)] * 30 + ["0"]


@x86
def test_a_static_kernel_ignores_and_keeps_the_callers_floating_point_mode(build, program):
    body = f"""{ONE} x[0] = -1e-40f;
    assert(!blas_cpu_force("v1"));
    __builtin_ia32_ldmxcsr(0x9FC0); /* Denormals are zero. */
    assert(!{ROUND.format("blas_run_round")});
    printf("%x %g", __builtin_ia32_stmxcsr(), (double)y[0]);
    """
    assert program(build, body, flags=["-O2"]) == ["9fc0 2"]


@pytest.mark.parametrize("flags", [["-static"], ["-O2", "-fPIE", "-pie"]], ids=["static", "pie"])
def test_two_modules_and_libc_link_into_one_program(build, program, flags):
    body = f"""{ARRAYS} const other_lib_push_round one = {{1}};
    assert(blas_cpu_find("round") && !{ROUND.format("other_lib_run_round")});
    assert(!other_lib_run_copy(halbuild_workgroups(1, 1, 1), y, 4, x, 4));
    printf("%g %g", (double)x[0], (double)floorf(y[0] / 2));
    """
    assert program(build, body, flags=flags) == ["101 50"]


def test_an_archive_exports_only_its_table_and_imports_nothing(build, output):
    for archive in (build / "c").glob("*.a"):
        rows = output("readelf", "--wide", "--symbols", archive).splitlines()
        names = {row.split()[-1] for row in rows if re.search("GLOBAL|WEAK", row)}
        (table,) = (name for name in names if "." not in name)
        assert table.endswith("_cpu_library")
        assert not any("pool" in name for name in names)
        assert any(name.endswith(".floorf") for name in names) == ("x86" in archive.name)


@pytest.mark.parametrize(("cpu", "printed"), [("cortex-a53", "v8 6"), ("max", "dot 5")])
def test_an_arm_cpu_gets_the_first_target_that_it_can_run(build, output, tmp_path, cpu, printed):
    qemu, libc = QEMU.files()
    (tmp_path / "main.c").write_text(
        f"""#include "blas_cpu.h"
        int printf(const char *, ...); void exit(int);
        void _start(void) {{
          {ONE} {ROUND.format("blas_run_round")};
          printf("%s %g", blas_cpu_find("round")->target->name, y[0]); exit(0);
        }}"""
    )
    flags = ["-ffreestanding", "-fPIE", "-Wall", "-Werror", "-I", build / "c", "-c", "main.c"]
    for architecture in ("riscv64", "aarch64"):  # the first only has to compile
        output(*CLANG.files(), f"--target={architecture}-linux-gnu", *flags, cwd=tmp_path)
    files = [tmp_path / "main.o", build / "c/libblas_aarch64.a", libc]
    loader = f"--dynamic-linker={libc.with_name('ld-linux-aarch64.so.1')}"
    inputs = {path.name: path.read_bytes() for path in files}
    (tmp_path / "main").write_bytes(lld.link(inputs, ["-pie", "--allow-shlib-undefined", loader]))
    (tmp_path / "main").chmod(0o755)
    libraries = f"LD_LIBRARY_PATH={libc.parent}"
    assert output(qemu, "-cpu", cpu, "-E", libraries, tmp_path / "main") == printed


def test_a_change_of_formats_compiles_nothing(project):
    project.write("a.comp", kernel())
    project.spec("executables: {a: a.comp}", "{cpu: {backend: llvm-cpu, formats: [shared]}}")
    project.build("--no-cache")
    before = project.files()
    project.edit("halbuild.yaml", "[shared]", "[iree, static, shared]")
    assert project.build("--no-cache", "--verify").ran == [
        "serialize:m/a/cpu",
        "package:m",
        "combine:m/llvm-cpu",
    ]
    listed = project.run("c-files").out.split()
    assert listed == [
        f"build/c/{name}" for name in ("m_cpu.h", "m_threads.h", f"libm_{os.uname().machine}.a")
    ]
    added = {f"build/{path}" for path in project.files().keys() - before.keys()}
    assert added == {*listed, "build/binaries/m_a_cpu.o", "build/binaries/m_a_cpu.iree.so"}
    project.edit("halbuild.yaml", ", formats: [iree, static, shared]", "")
    project.build("--no-cache")
    assert project.files() == before


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("llvm-cpu, formats: [statik]", "did you mean 'static'?"),
        ("llvm-cpu, formats: []", "one or more of shared, static, iree"),
        ("cuda, formats: [static]", "cuda has one format"),
    ],
)
def test_a_bad_format_is_an_error_in_the_spec(project, keys, said):
    project.write("a.comp", kernel())
    project.spec("executables: {a: a.comp}", f"{{t: {{backend: {keys}}}}}")
    error = project.error(status=2)
    assert said in error and "halbuild.yaml:3:" in error
