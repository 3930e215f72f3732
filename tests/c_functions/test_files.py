"""The files that a build writes for functions, and what compiles them."""

import re
from pathlib import Path

import numpy as np
import pytest
from c_programs import compile_c, cuda_include, run_c, vulkan_flags
from project import kernel

from halbuild.toolchain.tools import CLANG

CPU = "{cpu: {backend: llvm-cpu, formats: [static]}}"
SPEC = """
executables: {add: add.comp}
constants: {bias: bias.npy}
functions:
  biased:
    outputs: {y: {dtype: f32, shape: [4]}}
    dispatches: [{export: add, bindings: [bias, y], push: {n: 4}, workload: 4}]
"""
MAIN = """
#define HALBUILD_NO_THREAD_POOL
#include "m_on_cpu.h"
#include "other_on_cpu.h"

int main(void) {
  halbuild_module *m, *other;
  halbuild_span y;
  float *values;
  if (m_attach_cpu(&m, NULL) || other_attach_cpu(&other, NULL)) return 1;
  if (halbuild_allocate(m, 16, &y)) return 1;
  values = (float *)halbuild_host_pointer(y);
  if (!m_call_biased(m, y)) printf("%g\\n", values[3]);
  if (!other_call_biased(other, y)) printf("%g\\n", values[3]);
  if (m_call_biased(other, y)) puts(halbuild_message(other));
  halbuild_close(m);
  halbuild_close(other);
  return 0;
}
"""


@pytest.fixture
def biased(project):
    project.write("add.comp", kernel("y[i] += x[i];"))
    np.save("bias.npy", np.arange(4, dtype="f4"))
    project.spec(SPEC, CPU)
    return project


@pytest.mark.parametrize("compiler", ["c++ -std=c++11 -xc++", "c++ -std=c++20 -xc++", "clang"])
def test_the_files_are_cxx_too_and_each_header_stands_alone(build, compiler):
    words = [*CLANG.files(), "-std=c99", "-xc"] if compiler == "clang" else compiler.split()
    flags = "-fsyntax-only", "-isystem", cuda_include(), *vulkan_flags(link=False)
    for header in sorted(build.glob("c/m_on_*.h")):
        compile_c(*flags, "-include", header, build / "c/m_constants.c", compiler=words)
    compile_c(*flags, build / "c/m_functions.c", compiler=words)


def test_what_programs_were_promised_still_compiles(build):
    flags = "-fsyntax-only", "-isystem", cuda_include(), *vulkan_flags(link=False)
    compile_c(*flags, "-I", build / "c", Path(__file__).parents[1] / "released/functions.c")


def test_no_name_of_a_module_called_halbuild_could_be_one_that_all_modules_share(build):
    """That is the module of a spec with the default file name."""
    files = (path for path in (build / "c").iterdir() if path.suffix in (".h", ".c", ".inc"))
    code = re.sub(r'(?s)/\*.*?\*/|#include "[^"]*"', "", "".join(p.read_text() for p in files))
    own, shared = (set(re.findall(rf"\b{prefix}_(\w+)", code)) for prefix in ("m", "halbuild"))
    with_users_names = "call_", "check_push_", "export_", "push_", "run_", "tuned_"
    assert all(any(name.startswith(each) for name in own) for each in with_users_names)
    with_users_names += "option_", "text_of_"
    assert [name for name in shared if name in own or name.startswith(with_users_names)] == []


def test_a_spec_with_the_default_name_and_cs_own_words_compiles(project):
    project.write("add.comp", kernel("y[i] += x[i];"))
    project.write(
        "halbuild.yaml",
        """
        embed: c
        targets: {cpu: {backend: llvm-cpu, formats: [static]}, vk: {backend: vulkan-spirv}}
        executables: {slot: add.comp}
        functions:
          int:
            doc: 'It ends a line with \\'
            inputs: {self: {dtype: f32, shape: [errno]}, c: u8, arguments: f32}
            outputs: {NULL: {dtype: f32, shape: [errno]}}
            require: [errno % 4 == 0]
            dispatches: [{export: slot, bindings: [self, NULL], push: {n: c}, workload: errno}]
        """,
    )
    project.build()
    headers = [f"-includebuild/c/halbuild_on_{device}.h" for device in ("cpu", "vulkan")]
    compile_c("-fsyntax-only", *vulkan_flags(link=False), *headers, "build/c/halbuild_embed.c")
    compile_c("-fsyntax-only", "build/c/halbuild_functions.c")


def test_two_modules_link_into_one_program_however_their_constants_are_embedded(biased):
    np.save("other.npy", np.full(4, 7, "f4"))
    other = SPEC.replace("bias.npy", "other.npy")
    biased.write("other.yaml", f"embed: portable-c\ntargets: {CPU}{other}")
    biased.write("main.c", MAIN)
    biased.build("halbuild.yaml", "other.yaml")
    folder = biased / "build/c"
    compile_c("-O2", "-I", folder, "main.c", *folder.glob("*.c"), *folder.glob("*.a"), "-lm")
    foreign = "in biased, the module that was passed is another spec's"
    assert run_c("./a.out").splitlines() == ["3", "7", foreign]


def test_an_edit_rewrites_only_the_files_that_it_changes(biased):
    def rewritten():
        before = {path: path.stat().st_mtime_ns for path in (biased / "build/c").iterdir()}
        biased.build()
        return sorted(path.name for path in before if path.stat().st_mtime_ns != before[path])

    biased.build()
    listed = biased.run("c-files").out.split()
    assert sorted(biased.files("build/c")) == sorted(path.rpartition("/")[2] for path in listed)
    biased.edit("halbuild.yaml", "n: 4", "n: 3")
    assert rewritten() == ["m_functions.c"]
    np.save("bias.npy", np.ones(4, "f4"))
    assert rewritten() == ["m_constants.c", "m_constants.c.bin"]


def test_a_partial_build_has_the_functions_whose_kernels_it_has(biased):
    biased.edit("halbuild.yaml", "add: add.comp", "add: add.comp, other: add.comp")
    biased.build("--only", "other")
    assert "m_call_biased" not in (biased / "build/c/m_functions.h").read_text()
    compile_c("-fsyntax-only", "build/c/m_functions.c", "build/c/m_constants.c")


def test_a_spec_that_has_no_code_for_c_to_run_gets_no_functions(biased):
    biased.spec(f"embed: c{SPEC}", "{cpu: {backend: llvm-cpu}}")
    biased.build()
    assert sorted(biased.files("build/c")) == ["m_embed.c", "m_embed.c.bin", "m_embed.h"]


def test_attaching_to_no_vulkan_context_is_refused(build, tmp_path):
    (main := tmp_path / "main.c").write_text("""
        #include "m_on_vulkan.h"
        int main(void) {
          halbuild_module *m;
          if (m_attach_vulkan(&m, NULL) == HALBUILD_ERROR_ARGUMENT) puts(halbuild_message(m));
          halbuild_close(m);
          return 0;
        }
    """)
    sources = main, *build.glob("c/*.c")
    compile_c("-I", build / "c", *sources, *vulkan_flags(), "-lm", "-o", tmp_path / "main")
    assert "the context needs an instance" in run_c(tmp_path / "main")
