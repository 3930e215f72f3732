"""`halbuild_add_library` and the examples that use it, in folders with spaces in their names."""

import os
import re
import shutil
import time
from pathlib import Path

import decoder
import pytest
from c_programs import SANITIZED, STRICT, run_c
from devices import VULKAN
from other_systems import mingw, runs_x86, wine
from project import kernel
from weight_files import safetensors

from halbuild.engine.build import Build

EXAMPLES = Path(__file__).parents[2] / "examples/cmake"
GENERATORS = ["Ninja", "Unix Makefiles"]


class Tree:
    def __init__(self, root, output):
        self.root = root
        self.build_folder = root / "the build"
        self._output = output

    def configure(self, generator, *flags):
        self._output("cmake", "-G", generator, "-S", self.root, "-B", self.build_folder, *flags)

    def build(self):
        return self._output("cmake", "--build", self.build_folder)

    def write(self, path, text):
        time.sleep(0.01)  # Make and Ninja know only times, which advance in ticks
        (self.root / path).parent.mkdir(exist_ok=True)
        (self.root / path).write_text(text)

    def run(self, name, *words, **options):
        return self._output(self.build_folder / name, *words, **options)

    def assert_at_rest(self):
        assert not re.search("Building|Linking|Configuring", self.build())


@pytest.fixture
def tree(tmp_path, output):
    (tmp_path / "my project").mkdir()
    return Tree(tmp_path / "my project", output)


def translated(log):
    return sorted(re.findall(r"\] translate:\w+/(\S+)", log))


def test_the_c_example_builds_with_cmake_and_runs_on_the_cpu(tree):
    shutil.copytree(EXAMPLES / "cpu", tree.root, dirs_exist_ok=True)
    tree.configure("Unix Makefiles", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror")
    tree.build()
    assert tree.run("normalise").endswith(": 0 of 101000 wrong\n")
    oldest = "sse2" if os.uname().machine == "x86_64" else "neon"
    assert tree.run("normalise", oldest) == f"{oldest}: 0 of 101000 wrong\n"
    tree.assert_at_rest()

    tree.write("scale.comp", (tree.root / "scale.comp").read_text().replace("*=", "*= 2.0 *"))
    log = tree.build()
    assert translated(log) == [f"scale/{t}" for t in ("avx2", "avx512", "neon", "sse2", "windows")]
    assert "Building C object" not in log
    with pytest.raises(AssertionError, match=r"[1-9]\d* of 101000 wrong"):
        tree.run("normalise")


@runs_x86
def test_the_c_example_builds_for_windows_and_runs_under_wine(tree):
    shutil.copytree(EXAMPLES / "cpu", tree.root, dirs_exist_ok=True)
    system = "-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_SYSTEM_PROCESSOR=AMD64"
    tree.configure("Ninja", *system, f"-DCMAKE_C_COMPILER={mingw()}", "-DCMAKE_BUILD_TYPE=Release")
    tree.build()
    assert wine(tree.build_folder / "normalise.exe") == "windows: 0 of 101000 wrong\n"


def test_the_example_with_named_arrays_follows_its_options_and_shaders(tree):
    shutil.copytree(EXAMPLES / "named", tree.root, dirs_exist_ok=True)
    flags = f"-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror '-ffile-prefix-map={tree.root}=.'"
    tree.configure("Ninja", flags)
    tree.build()
    rows = ["scale f32: 64 wide", "scale f16: 64 wide", "shift f32: 64 wide", "shift f16: 64 wide"]
    assert tree.run("report").splitlines() == [*rows, "dot_i8: 64 wide"]
    tree.assert_at_rest()

    tree.write("dot.comp", (tree.root / "dot.comp").read_text().replace("WIDTH", "2 * WIDTH"))
    log = tree.build()
    assert translated(log) == ["dot_i8/vk"]
    assert "main.cpp" not in log
    assert tree.run("report").endswith("dot_i8: 128 wide\n")

    tree.write("probes/integer_dot.comp", "#version 450\n#extension GL_EXT_none : require\n")
    assert "integer dot products: no" in tree.build()
    assert tree.run("report").splitlines() == rows

    tree.configure("Ninja", "-DWIDTH=32")
    tree.build()
    assert tree.run("report").splitlines() == [row.replace("64", "32") for row in rows]
    tree.assert_at_rest()


def test_an_object_library_keeps_a_rendered_registry_that_nothing_refers_to(tree):
    head = (EXAMPLES / "named/CMakeLists.txt").read_text().partition("set(WIDTH")[0]
    rest = "halbuild_add_library(k OBJECT SPEC m.yaml)\nadd_executable(app main.cpp)\n"
    tree.write("CMakeLists.txt", f"{head}{rest}target_link_libraries(app k)\n")
    tree.write("m.yaml", "targets: [vulkan-spirv]\nexecutables: {a: a.comp}\nrender: {r.cc: r.j2}")
    tree.write("a.comp", kernel())
    tree.write("main.cpp", "int main() {}")
    registers = 'int n = printf("%s %x", {{ exports[0].name | c_string }}, code[0]);'
    tree.write(
        "r.j2", "#include <stdio.h>\n{{ embed(exports[0].variants[0], 'code') }}" + registers
    )
    tree.configure("Unix Makefiles")
    tree.build()
    assert tree.run("app") == "a 3"  # SPIR-V's first byte
    tree.write("r.j2", (tree.root / "r.j2").read_text().replace("code[0]", "code[1]"))
    tree.build()
    assert tree.run("app") == "a 2"
    tree.assert_at_rest()


def test_rendered_files_that_include_one_another_keep_their_own_binaries(tree):
    head = (EXAMPLES / "named/CMakeLists.txt").read_text().partition("set(WIDTH")[0]
    rest = "halbuild_add_library(k SPEC m.yaml)\nadd_executable(app main.cpp)\n"
    tree.write("CMakeLists.txt", f"{head}{rest}target_link_libraries(app k)\n")
    files = "render: {a.cc: a.j2, 'bé.inc': b.j2, c.inc: c.j2}"
    tree.write("m.yaml", f"targets: [vulkan-spirv]\n{files}\nexecutables:\n")
    for index, name in enumerate("abc"):
        spec = (tree.root / "m.yaml").read_text()
        tree.write("m.yaml", f"{spec}  {name}: {name}.comp\n")
        tree.write(f"{name}.comp", kernel(size=f"local_size_x = {100 + index}"))
        embed = f"{{{{ embed(exports[{index}].variants[0], '{name}') }}}}\n"
        tree.write(f"{name}.j2", '#include "bé.inc"\n' * (name == "a") + embed)
    tree.write(
        "main.cpp",
        """#include <stdio.h>
        #include "c.inc"
        extern const unsigned char a[], b[];
        int width(const unsigned char *code) {  // The first operand of LocalSize.
          const unsigned *word = (const unsigned *)code;
          while (*word != (6 << 16 | 16)) word++;
          return word[3];
        }
        int main() { printf("%d %d %d", width(a), width(b), width(c)); }""",
    )
    flags = f"-DCMAKE_CXX_FLAGS=-Wall -Werror '-ffile-prefix-map={tree.root}=gone'"
    tree.configure("Ninja", flags, "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON")
    tree.build()
    assert tree.run("app") == "100 101 102"


def test_the_example_with_preambles_runs_on_lavapipe(tree, vulkan_include, vulkan_environment):
    shutil.copytree(EXAMPLES, tree.root, dirs_exist_ok=True)
    tree.root /= "preamble"
    loader, _ = VULKAN.files()
    tree.configure("Ninja", f"-DVulkan_INCLUDE_DIR={vulkan_include}", f"-DVulkan_LIBRARY={loader}")
    tree.build()
    environment = os.environ | vulkan_environment
    environment["VK_DRIVER_FILES"] = vulkan_environment["VK_ADD_DRIVER_FILES"]
    names = [f"average_{word}_{width}" for word in ("u32", "u64") for width in (32, 64)]
    said = tree.run("averages", env=environment)
    assert said.splitlines() == [f"{name}: 0 of 256 wrong" for name in names]


def test_the_vulkan_example_runs_on_lavapipe(tree, vulkan_include, vulkan_environment):
    shutil.copytree(EXAMPLES / "vulkan", tree.root, dirs_exist_ok=True)
    loader, layer = VULKAN.files()
    vulkan = f"-DVulkan_INCLUDE_DIR={vulkan_include}", f"-DVulkan_LIBRARY={loader}"
    tree.configure(
        "Ninja", *vulkan, f"-DCMAKE_CXX_FLAGS=-Wall -Werror '-ffile-prefix-map={tree.root}=.'"
    )
    tree.build()
    environment = os.environ | vulkan_environment
    environment |= {
        "VK_DRIVER_FILES": vulkan_environment["VK_ADD_DRIVER_FILES"],
        "VK_LAYER_PATH": str(layer.parent),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",  # which prints what it finds
    }
    for flags, target in ([], "wide"), (["--no-features"], "basic"):
        device, *results = tree.run("client", *flags, env=environment).splitlines()
        assert device.startswith("llvmpipe")
        assert results == [
            "map_add (wide): 0 of 1000 wrong",
            "map_mul (wide): 0 of 1000 wrong",
            f"mul_high ({target}): 0 of 1000 wrong",
        ]
    tree.assert_at_rest()

    tree.write("mul_high.comp", (tree.root / "mul_high.comp").read_text().replace("x[i]", "~x[i]"))
    log = tree.build()
    assert translated(log) == ["mul_high/basic", "mul_high/wide"]
    assert "main.cpp" not in log
    with pytest.raises(AssertionError, match=r"mul_high \(wide\): [1-9]\d* of 1000 wrong"):
        tree.run("client", env=environment)


def test_the_decoder_in_c_gives_numpys_tokens_on_the_cpu_and_on_lavapipe(tree, vulkan_include):
    shutil.copytree(decoder.FOLDER, tree.root, dirs_exist_ok=True)
    assert len((tree.root / "generate.c").read_text().splitlines()) < 100
    weights, path = decoder.seeded_weights(), tree.root / "modèle.safetensors"
    path.write_bytes(safetensors(weights))
    tree.configure(
        "Ninja",
        f"-DVulkan_INCLUDE_DIR={vulkan_include}",
        f"-DVulkan_LIBRARY={VULKAN.files()[0]}",
        f"-DSIZES={';'.join(f'{name}={value}' for name, value in decoder.OPTIONS.items())}",
        f"-DCMAKE_C_FLAGS={' '.join([*STRICT, *SANITIZED])}",
    )
    tree.build()
    tree.assert_at_rest()
    program, expected = tree.build_folder / "generate", decoder.expected_tokens(weights, 12)
    for device in "cpu", "vulkan":
        said = run_c(program, device, path, "12", *map(str, decoder.PROMPT))
        assert said.split() == [*map(str, expected)]
    with pytest.raises(AssertionError, match=r"in step, `token < 17000` \(for words\[token\]\)"):
        run_c(program, "cpu", path, "1", "17000")
    with pytest.raises(AssertionError, match="Each TOKEN is a number"):
        run_c(program, "cpu", path, "1", "Hello")


LISTS = """
cmake_minimum_required(VERSION 3.21)
project(p C)
find_package(halbuild REQUIRED)
add_custom_command(OUTPUT made.glsl DEPENDS seed.txt COMMAND "${CMAKE_COMMAND}" -E copy
  "${CMAKE_SOURCE_DIR}/seed.txt" "${CMAKE_SOURCE_DIR}/far away/made.glsl"
  COMMAND "${CMAKE_COMMAND}" -E touch made.glsl)
halbuild_add_library(m SPEC "the spec.yaml" OPTIONS -j 1 DEPENDS "${CMAKE_BINARY_DIR}/made.glsl")
add_executable(main main.c)
target_link_libraries(main m)
"""
SPEC = """
module: m
include_dirs: [near by, far away]
targets: {cpu: {backend: llvm-cpu, formats: [static]}}
executables: {a: a.comp}
"""
MAIN = """#include <stdio.h>
#include "m_cpu.h"
int main(void) {
  _Alignas(16) float y[1];
  m_run_a(halbuild_workload(1, 1, 1), y, 4, y, 4, (m_push_a){1});
  printf("%g", y[0]);
}
"""


@pytest.mark.parametrize("generator", GENERATORS)
def test_cmake_rebuilds_after_each_change_and_then_does_nothing(tree, output, generator):
    def result():
        tree.build()
        tree.assert_at_rest()
        return tree.run("main")

    includes = '#include "sub/a$ #.glsl"\n#include "made.glsl"'
    tree.write("a.comp", kernel("y[i] = A + MADE;", before=includes))
    (tree.root / "near by").mkdir()
    (tree.root / "far away").mkdir()
    tree.write("far away/sub/a$ #.glsl", "#define A 1\n")
    files = {"CMakeLists.txt": LISTS, "the spec.yaml": SPEC, "main.c": MAIN}
    for name, text in (files | {"seed.txt": "#define MADE 10\n"}).items():
        tree.write(name, text)
    tree.configure(generator, f"-Dhalbuild_DIR={output('halbuild', 'cmake-dir').strip()}")
    assert result() == "11"

    tree.write("near by/sub/a$ #.glsl", "#define A 2\n")  # it hides the other
    assert result() == "12"
    shutil.rmtree(tree.root / "near by/sub")
    tree.write("seed.txt", "#define MADE 20\n")
    assert result() == "21"
    tree.write("the spec.yaml", f"embed: c{SPEC}")  # the target becomes another kind of library
    assert result() == "21"
    (tree.build_folder / "halbuild/m/c/m_cpu.h").unlink()
    assert result() == "21"


CONFIGURED = """
cmake_minimum_required(VERSION 3.21)
project(p NONE)
find_package(halbuild REQUIRED)
halbuild_add_library(m SPEC m.yaml OPTIONS
  --debug-level $<IF:$<CONFIG:Debug>,3,0>
  "$<$<CONFIG:Debug>:--cache;for debug>"
  --target cpu
  $<$<CONFIG:Never>:--cache-size 1G>
  "--trace=trace of $<CONFIG>")
add_custom_target(everything ALL DEPENDS m_halbuild)
"""


@pytest.mark.parametrize("generator", [*GENERATORS, "Ninja Multi-Config"])
def test_options_may_have_generator_expressions(tree, output, generator):
    tree.write("a.comp", kernel())
    tree.write("m.yaml", re.sub("include_dirs.*", "", SPEC))
    tree.write("CMakeLists.txt", CONFIGURED)
    found, sizes = f"-Dhalbuild_DIR={output('halbuild', 'cmake-dir').strip()}", {}
    for config in ("Release", "Debug"):
        tree.configure(generator, found, f"-DCMAKE_BUILD_TYPE={config}")
        command = "cmake", "--build", tree.build_folder, "--config", config
        output(*command)
        assert "Building" not in output(*command)
        assert (tree.build_folder / f"trace of {config}").exists()
        assert (tree.build_folder / "for debug").is_dir() == (config == "Debug")
        sizes[config] = (tree.build_folder / "halbuild/m/m.halpkg").stat().st_size
    assert sizes["Debug"] > sizes["Release"]


def test_a_spec_with_nothing_for_c_stops_cmake(tree, output):
    tree.write("a.comp", kernel())
    tree.write("the spec.yaml", "{module: m, targets: [vulkan-spirv], executables: {a: a.comp}}")
    tree.write("CMakeLists.txt", LISTS.replace("p C", "p NONE"))
    with pytest.raises(AssertionError, match=r"makes\s+nothing\s+for\s+C"):
        tree.configure("Ninja", f"-Dhalbuild_DIR={output('halbuild', 'cmake-dir').strip()}")


def test_a_depfile_names_the_package_and_none_of_the_outputs(project):
    project.write("a.comp", kernel())
    project.spec("embed: c\nexecutables: {a: a.comp}")
    time.sleep(0.03)
    project.build("-o", "out put", "--depfile", "deps/m.d")
    target, *inputs = (project / "deps/m.d").read_text().strip().split(" \\\n  ")
    assert target == r"out\ put/m.halpkg:"
    own = [path for path in inputs if path.startswith(str(project.root))]
    assert own == [str(project / "a.comp"), str(project / "halbuild.yaml")]


def test_an_edit_during_the_build_makes_the_outer_build_run_again(project, monkeypatch):
    project.write("a.comp", kernel())
    project.spec("executables: {a: a.comp}")
    close = Build.close

    def editing(build, finished):
        project.edit("a.comp", "2.0", "3.0")
        return close(build, finished)

    monkeypatch.setattr(Build, "close", editing)
    project.build("--depfile", "m.d", "--stamp", "stamp")
    target, missing = (project / "m.d").read_text().replace("\\\n", "").split()
    assert target == "stamp:" and not os.path.exists(missing)
