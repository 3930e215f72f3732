"""Static libraries for Windows, Android, macOS and iOS."""

import ctypes
import mmap
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from other_systems import LINKED, RUN, STRICT, lld, mingw, output, runs_x86, wine
from project import kernel

import halbuild
from halbuild import runtime
from halbuild.backends.llvm_cpu import archives, coff, macho
from halbuild.backends.llvm_cpu.linkers import linker_for
from halbuild.backends.llvm_cpu.options import CpuOptions
from halbuild.backends.llvm_cpu.static import file_names
from halbuild.errors import DeviceError
from halbuild.host.cpu import host_cpu
from halbuild.toolchain.tools import CLANG
from scripts.pool import SUPPORT

PROGRAMS = Path(__file__).with_name("programs")
SYSTEMS = RUN | LINKED
TRIPLES = {name: system.triple for name, system in SYSTEMS.items()}
TRIPLES |= {"arm-windows": "aarch64-pc-windows-msvc", "intel-android": "x86_64-linux-android"}
TRIPLES |= {"intel-simulator": "x86_64-apple-ios-simulator"}
FAST = {
    "windows": "cpu: x86-64-v3",
    "android": "cpu: cortex-a76",
    "macos": "cpu: apple-m1",
    "arm-windows": "features: [dotprod, lse]",
}


def targets(rows):
    own = (
        f"  {name}: {{backend: llvm-cpu, formats: static, triple: {keys}}}\n" for name, keys in rows
    )
    return "targets:\n" + "".join(own)


# It has a frame of many pages, constants, and what the oldest x86 needs a library call for.
MIX = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform P { uint n; };
shared float far[50000];
void main() {
  uint i = gl_GlobalInvocationID.x;
  far[n * 700 + i] = float(float16_t(x[i]));
  far[i] = floor(x[i]) + float(float16_t(double(x[i]) * 3.0lf));
  barrier();
  y[i] = far[n * 700 + (i ^ 1)] + far[i] * 0.25;
}
"""
# Apple's systems have functions of their own for the first two fills.
FILL = """#include <halbuild/kernel.h>
HALBUILD_KERNEL(fill) {
  float *y = HALBUILD_BINDING(1);
  const uint64_t bytes = HALBUILD_BINDING_BYTES(0);
  __builtin_memset(y, 0, HALBUILD_BINDING_BYTES(1));
  for (uint64_t i = 0; i < bytes + 1; ++i) y[i] = 1.1f;
  __builtin_memcpy(y, HALBUILD_BINDING(0), bytes);
}"""
FILES = {
    "m.yaml": targets(
        [*((f"fast-{n}", f"{TRIPLES[n]}, {keys}") for n, keys in FAST.items()), *TRIPLES.items()]
    )
    + "executables: {mix: mix.comp}",
    "n.yaml": targets(TRIPLES.items())
    + "executables: {fill: {source: fill.c, layout: {bindings: [{ordinal: 0}, {ordinal: 1}]}}}",
    "mix.comp": MIX,
    "fill.c": FILL,
}

X = np.floor((np.arange(64, dtype="f4") - 20) * np.float32(370.5)) / 1024
MIXED = X.astype("f2")[np.arange(64) ^ 1] + (np.floor(X) + (X.astype("f8") * 3).astype("f2")) / 4
FILLED = np.array([*X[:5], *[1.1] * 16, *[0] * 43], "f4")


@pytest.fixture(scope="module")
def build(built):
    return built(FILES)


def linked(name, build, folder, source="systems.c"):
    system = SYSTEMS[name]
    libraries = [build / f"c/lib{module}_{system.archive}.a" for module in "mn"]
    return system.link([PROGRAMS / source], libraries, ["-O1", "-I", build / "c"], folder)


def check_printed(text, name, is_fast):
    chosen, *lines = text.splitlines()
    rows = {words[0]: np.array(words[1:], "f4") for words in map(str.split, lines)}
    ran = [f"fast-{name}"] * is_fast + [name]
    assert [chosen, *rows] == [ran[0], *ran, "fill"]
    for target, row in rows.items():
        np.testing.assert_array_equal(row, FILLED if target == "fill" else MIXED)


@pytest.mark.parametrize("name", [pytest.param("windows", marks=runs_x86), "aarch64", "android"])
def test_kernels_and_the_thread_pool_run(name, build, tmp_path):
    is_fast = host_cpu().has("avx2") if name == "windows" else name in FAST
    check_printed(RUN[name].run(linked(name, build, tmp_path)), name, is_fast)
    assert RUN[name].run(linked(name, build, tmp_path, "threads.c")) == "ok\n"


@pytest.mark.parametrize("name", LINKED)
def test_a_program_links_for_apples_systems(name, build, tmp_path):
    image = linked(name, build, tmp_path).read_bytes()
    assert b"m_mix$body" in image and b"n_fill" in image
    assert (b"_sysctlbyname\0" in image) == (name != "intel-macos")


@pytest.mark.parametrize(
    ("name", "architecture"), [("windows", "x86_64"), ("arm-windows", "aarch64")]
)
def test_a_library_links_in_microsofts_way_with_no_runtime(name, architecture, build, tmp_path):
    (tmp_path / "main.c").write_text(
        """#include "m_cpu.h"
        #include "n_cpu.h"
        int IsProcessorFeaturePresent(uint32_t n) { return n == 43; }
        int main(void) { return !halbuild_cpu_choose(&m_cpu_library, m_cpu_library.exports) +
                                !halbuild_cpu_choose(&n_cpu_library, n_cpu_library.exports); }"""
    )
    own = [f"--target={architecture}-pc-windows-msvc", "-ffreestanding", "-O1", "-I", build / "c"]
    output(*CLANG.files(), *own, *STRICT, "-c", "main.c", "-o", "main.obj", cwd=tmp_path)
    libraries = [build / f"c/lib{module}_{architecture}_windows.a" for module in "mn"]
    flags = ["/entry:main", "/subsystem:console", "/nodefaultlib", f"/out:{tmp_path}/main.exe"]
    lld("link", *flags, tmp_path / "main.obj", *libraries)
    assert f"fast-{name}\0".encode() in (tmp_path / "main.exe").read_bytes()


@runs_x86
def test_the_packages_dll_loads(build, tmp_path):
    (tmp_path / "main.c").write_text(
        """#include <stdio.h>
        #include <windows.h>
        int main(int count, char **words) {
          HMODULE library = LoadLibraryA(words[count - 1]);
          printf("%d", !!GetProcAddress(library, "m_mix"));
          printf(" %d", !!GetProcAddress(library, "halbuild_pool_run"));
        }"""
    )
    output(mingw(), "main.c", "-o", "main.exe", cwd=tmp_path)
    (tmp_path / "m.dll").write_bytes((build / "binaries/m_mix_windows.dll").read_bytes())
    assert wine(tmp_path / "main.exe", "m.dll") == "1 1"


@runs_x86
@pytest.mark.parametrize(
    ("module", "export", "expected"), [("m", "mix", MIXED), ("n", "fill", FILLED)]
)
def test_the_code_for_intel_macs_gives_the_right_numbers_here(
    build, module, export, expected, tmp_path
):
    """It imports nothing, and Linux calls functions in the same way."""
    library, listing = tmp_path / "library", tmp_path / "map"
    flags = ["-dylib", "-arch", "x86_64", "-platform_version", "macos", "11.0", "11.0"]
    flags += ["-all_load", "-map", listing, "-o", library]
    lld("darwin", *flags, build / f"binaries/{module}_{export}_intel-macos.a")
    (start,) = re.findall(
        rf"^(0x\w+).*\.{module}_{export}$", listing.read_text(errors="replace"), re.M
    )
    code = mmap.mmap(
        -1, library.stat().st_size, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    )
    code.write(library.read_bytes())
    address = np.frombuffer(code, "u1").ctypes.data + int(start, 0)
    function = ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_uint32] * 3)(address)
    y, push = np.ones(64, "f4"), np.array([64], "u4")
    pointers, sizes = np.array([[X.ctypes.data, y.ctypes.data], [20, y.nbytes]], "u8")
    dispatch = struct.pack("3P3I", *(each.ctypes.data for each in (pointers, sizes, push)), 8, 1, 1)
    for group in range(8):
        function(dispatch, group, 0, 0)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(
    ("macro", "query", "prefix"),
    [
        (
            "__APPLE__",
            """int _sysctlbyname(const char *name, void *value, size_t *size, void *a, size_t b) {
              if (strstr(name, "_SME")) return -1; /* An older system does not know the name. */
              return *(int *)value = strcmp(name, missing) && *size == 4 && !a && !b, 0; }""",
            ("macos", "hw.optional.arm.FEAT_DotProd"),
        ),
        (
            "_WIN32",
            "int IsProcessorFeaturePresent(uint32_t n) { return (int)n != atoi(missing); }",
            ("arm-windows", "43"),
        ),
    ],
    ids=["apple", "windows"],
)
def test_an_arm_cpus_features_come_from_its_system(macro, query, prefix, build, tmp_path):
    """Under QEMU, with Linux's table for a Cortex-A76, and a stand-in for the system's call."""
    (tmp_path / "main.c").write_text(
        f"""#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #define {macro} 1
        #include "m_cpu.h"
        static const char *missing;
        {query}
        int main(int count, char **words) {{
          missing = words[count - 1];
          return !puts(m_cpu_find("mix")->target->name);
        }}\n"""
    )
    arm = RUN["android"]
    program = arm.link(
        [tmp_path / "main.c"], [build / "c/libm_aarch64_android.a"], ["-I", build / "c"], tmp_path
    )
    assert [arm.run(program, missing) for missing in ("0", prefix[1])] == [
        "fast-android\n",
        "android\n",
    ]


def test_only_linux_has_x18_and_each_system_has_its_kind_of_frame(project):
    """The kernel keeps more numbers alive than there are registers."""
    loads = "".join(f"uint64_t v{i} = p[{i}];" for i in range(40))
    stores = "".join(f"p[{i}] = v{39 - i};" for i in range(40))
    body = f"volatile uint64_t *p = HALBUILD_BINDING(0); {loads} {stores}"
    project.write("busy.c", f"#include <halbuild/kernel.h>\nHALBUILD_KERNEL(busy) {{ {body} }}")
    project.write(
        "mix.comp", kernel("a[i] = x[i]; y[i] = a[i * 3];", before="shared float a[9999];")
    )
    names = "aarch64", "android", "ios", "arm-windows", "windows"
    executables = "{busy: {source: busy.c, layout: {bindings: [{ordinal: 0}]}}, mix: mix.comp}"
    spec = targets((name, TRIPLES[name]) for name in names)
    project.write("halbuild.yaml", f"module: m\n{spec}executables: {executables}")
    project.build("--dump-intermediates")

    def have(export, pattern):
        texts = (next(project.root.rglob(f"m_{export}_{name}*.s")).read_text() for name in names)
        return [name for name, text in zip(names, texts, strict=True) if re.search(pattern, text)]

    assert have("busy", r"\b[xw]18\b") == ["aarch64"]
    assert (
        have("mix", "__chkstk") == have("mix", r"\.seh_endprologue") == ["arm-windows", "windows"]
    )
    assert have("mix", r"sub\tsp, sp, #1, lsl #12") == ["aarch64", "android", "ios"]


@pytest.mark.parametrize("name", ["android", "intel-android"])
def test_androids_shared_library_suits_pages_of_16_kb(name, build):
    rows = output("readelf", "--wide", "--segments", build / f"binaries/m_mix_{name}.so")
    assert set(re.findall(r"LOAD .* (\w+)$", rows, re.M)) == {"0x4000"}


def test_an_archive_imports_nothing_and_shows_only_its_table(build):
    for pattern, reader in ("*windows.a", coff), ("*os*.a", macho):
        found = [*(build / "c").glob(pattern)]
        assert len(found) >= 4
        for path in found:
            members = [reader.symbols(code) for code in archives.members_of(path.read_bytes())]
            defined = {name for own in members for name, is_defined in own.items() if is_defined}
            assert {name for own in members for name in own} == defined
            assert [name for name in defined if "." not in name] == [f"{path.name[3]}_cpu_library"]
            assert not any("pool" in name for name in defined)


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_the_stack_probe_is_the_assembly_in_its_comments(architecture, tmp_path):
    text = (SUPPORT / f"windows/{architecture}.ll").read_text()
    (tmp_path / "probe.s").write_text("\n".join(re.findall(r"^  i.*; (.*)", text, re.M)) + "\n")
    output(*CLANG.files(), f"--target={architecture}-linux-gnu", "-c", "probe.s", cwd=tmp_path)
    lld("gnu", "--oformat=binary", "-e0", tmp_path / "probe.o", "-o", tmp_path / "probe")
    words = re.findall(r"i(\d+) u(0x\w+)", text)
    code = b"".join(int(value, 0).to_bytes(int(bits) // 8, "little") for bits, value in words)
    assert (tmp_path / "probe").read_bytes() == code


def test_the_runtime_on_linux_takes_no_other_systems_code(build):
    with pytest.raises(DeviceError, match="windows"):
        runtime.load(build / "n.halpkg", "local").export("fill")


@pytest.mark.parametrize("triple", ["x86_64-windows", "arm64-apple-ios17.0"])
def test_a_prebuilt_object_must_be_of_the_systems_format(project, triple):
    project.write("k.c", "void other(void); void k(void) { other(); }")
    project.write("other.c", "void other(void) {}")
    for name, source, target in (
        ("k", "k", triple),
        ("other", "other", triple),
        ("elf", "k", "x86_64-linux"),
    ):
        output(*CLANG.files(), f"--target={target}", "-c", f"{source}.c", "-o", f"{name}.o")
    row = "executables: {k: {objects: [elf.o], layout: {bindings: []}}}"
    project.write("halbuild.yaml", f"module: m\n{targets([('t', triple)])}{row}")
    assert re.search("not a 64-bit (COFF|Mach-O) object", project.error())
    project.edit("halbuild.yaml", "elf.o", "k.o")
    assert re.search("undefined symbol: _?other.*link no libc", project.error(), re.S)
    project.edit("halbuild.yaml", "k.o", "k.o, other.o")
    project.build("--verify", "--debug-level", "2")
    assert b"m.m_k_t.other\0" in next(project.root.glob("build/c/libm_*.a")).read_bytes()
    code = (project.root / "other.o").read_bytes()
    (project.root / "other.a").write_bytes(linker_for(triple).archive([], code, "other"))
    project.edit("halbuild.yaml", "other.o", "other.a")
    assert "cannot take in the archive 'other.a'" in project.error()


def test_irees_format_is_only_elf(project):
    project.write("k.comp", kernel())
    project.spec(
        "executables: {k: k.comp}",
        "{t: {backend: llvm-cpu, triple: x86_64-windows, formats: iree}}",
    )
    assert "the format `iree` is ELF, and code for windows is COFF" in project.error()


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ("SYSTEM_NAME=Linux SYSTEM_PROCESSOR=aarch64", "aarch64"),
        ("SYSTEM_NAME=Android SYSTEM_PROCESSOR=aarch64", "aarch64_android"),
        ("SYSTEM_NAME=Windows SYSTEM_PROCESSOR=AMD64", "x86_64_windows"),
        ("SYSTEM_NAME=Darwin SYSTEM_PROCESSOR=arm64 OSX_ARCHITECTURES=x86_64", "x86_64_macos"),
        ("SYSTEM_NAME=iOS OSX_SYSROOT=iphoneos", "aarch64_ios"),
        ("SYSTEM_NAME=iOS OSX_SYSROOT=iphonesimulator", "aarch64_ios-simulator"),
    ],
)
def test_cmake_takes_the_archive_of_its_system(variables, name, build, tmp_path):
    config = Path(halbuild.__file__).with_name("cmake") / "halbuildConfig.cmake"
    (tmp_path / "ask.cmake").write_text(
        f'include("{config}")\n_halbuild_platform(name triple)\n'
        'message(STATUS "${name} ${triple}")'
    )
    flags = [f"-DCMAKE_{each}" for each in variables.split()]
    flags.append(f"-DAPPLE={'OSX' in variables}")
    _, found, triple = output("cmake", *flags, "-P", tmp_path / "ask.cmake").split()
    assert found == name and (build / f"c/libm_{name}.a").exists()
    assert file_names("m", [CpuOptions(triple)])[-1] == f"libm_{name}.a"
