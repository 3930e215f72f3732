"""`embed: c`, as a C compiler and a C program see it."""

import json
import zipfile
from fnmatch import fnmatchcase

import pytest
from project import kernel

from halbuild.embed import text
from halbuild.toolchain.tools import CLANG

NAMES = ["a-b", "a_b", "a.b", "2x", "größe", "日本", "中国", 'say "hi"??-', "a*$&", "find", "class"]
WIDE = "#ifdef WIDE\n#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n#endif"
SHARED = f"{WIDE}\n#ifdef BIG\nshared float s[8192];\n#endif"
CHOOSY = """
#ifdef WIDE
  y[i] = float(int64_t(n) << 40);
#endif
#ifdef BIG
  s[i] = x[i]; barrier(); y[i] = s[n];
#endif
  y[i] += TAG;"""
PATTERNS = ["*adreno*6[2-5]?", "[!a-l]ali*", "x[]]", "a[b"]
SPEC = f"""
module: m
embed: c
targets:
  named:
    backend: vulkan-spirv
    defines: {{TAG: 1}}
    condition: {{device_name: {json.dumps(PATTERNS)}, subgroup_size: [64, 128]}}
  wide: {{backend: vulkan-spirv, env: vulkan1.2, defines: {{TAG: 2, WIDE: 1, BIG: 1}}}}
  basic: {{backend: vulkan-spirv, defines: {{TAG: 3}}}}
  sm120: {{backend: cuda, arch: sm_120, defines: {{TAG: 4}}}}
  sm80: {{backend: cuda, arch: sm_80, defines: {{TAG: 5}}}}
defaults: {{targets: basic}}
executables:
  choosy: {{source: choosy.comp, targets: "*"}}
  "scale_{{type}}_{{tile}}":
    source: plain.comp
    matrix: {{type: [f16, f32], tile: [8, 16]}}
  "copy_{{type}}": {{source: plain.comp, matrix: {{type: [f16]}}}}
  "{{name}}": {{source: plain.comp, matrix: {{name: {json.dumps(NAMES, ensure_ascii=False)}}}}}
"""
DUMP = r"""
for (size_t i = 0; i < m_count; ++i) {
  const halbuild_export *e = &m_exports[i];
  assert(m_find(e->name) == e);
  for (const halbuild_variant *v = e->variants; v < e->variants + e->variant_count; ++v) {
    const unsigned char *code = (const unsigned char *)v->code;
    assert((uintptr_t)code % 8 == 0 && code[v->code_bytes] == 0);
    printf("%s|%s|%s|%u|%u|", e->name, v->targets[0], v->entry_point, v->workgroup_size[0],
           v->layout->push_bytes);
    for (uint32_t b = 0; b < v->layout->binding_count; ++b)
      printf("%u:%d ", v->layout->bindings[b].ordinal, v->layout->bindings[b].read_only);
    for (size_t b = 0; b < v->code_bytes; ++b) printf("%02x", code[b]);
    puts("");
  }
}
assert(!m_find("") && !m_find("choos") && !m_find("\377"));
"""


@pytest.fixture(scope="module")
def files():
    choosy = kernel(CHOOSY, before=SHARED)
    return {"m.yaml": SPEC, "choosy.comp": choosy, "plain.comp": kernel()}


@pytest.fixture(scope="module")
def build(built, files):
    return built(files)


def packaged(build):
    with zipfile.ZipFile(build / "m.halpkg") as package:
        return sorted(
            f"{e['name']}|{v['targets'][0]}|{e['entry_point']}|64|4|0:1 1:0 "
            + package.read(e["binary"]).hex()
            for executable in json.loads(package.read("manifest.json"))["executables"]
            for v in executable["variants"]
            for e in v["exports"]
        )


@pytest.mark.parametrize(
    ("language", "flags"), [("c", ["-fsanitize=address,undefined"]), ("c++", ["-O2", "-flto"])]
)
def test_the_embedded_tables_match_the_package(build, program, language, flags):
    leaks = {"ASAN_OPTIONS": "detect_leaks=0"}  # which needs ptrace
    lines = program(build, DUMP, language=language, flags=flags, environment=leaks)
    assert sorted(lines) == packaged(build)


def test_portable_c_needs_no_assembler(built, files, program):
    build = built(files | {"m.yaml": SPEC.replace("embed: c", "embed: portable-c")})
    assert "asm" not in (build / "c/m_embed.c").read_text()
    assert sorted(program(build, DUMP)) == packaged(build)


@pytest.mark.parametrize("triple", ["arm64-apple-macos", "x86_64-pc-windows-msvc", "i686-linux"])
def test_embedded_c_compiles_for_other_systems(build, output, tmp_path, triple):
    flags = ["-ffreestanding", "-std=c99", "-Wall", "-Wextra", "-Werror", f"--target={triple}"]
    output(*CLANG.files(), *flags, "-c", build / "c/m_embed.c", "-o", tmp_path / "m.o")
    assert (build / "c/m_embed.c.bin").read_bytes() in (tmp_path / "m.o").read_bytes()


def test_embedded_c_is_the_same_in_any_build_folder(built, files, build):
    other = built(files)
    for path in (build / "c").iterdir():
        assert path.read_bytes() == (other / "c" / path.name).read_bytes()


def test_names_that_would_collide_get_identifiers_of_their_own(build, program):
    words = text.distinct(NAMES)
    assert (words["a_b"], words["größe"], words["2x"]) == ("a_b", "gru00f6u00dfe", "2x")
    body = "".join(f"puts(m_exports[m_export_{words[name]}].name);" for name in NAMES)
    assert program(build, body) == NAMES


def test_an_export_is_found_by_its_axis_values(build, program):
    body = r"""
    const halbuild_axis axes[] = {{"type", "f16"}, {"tile", "8"}, {"tile", "9"}};
    const char *scale = "scale_{type}_{tile}";
    const halbuild_export *e = NULL;
    puts(m_find_by_axes(scale, axes, 2)->name);
    assert(!m_find_by_axes(scale, axes, 1) && !m_find_by_axes(scale, axes + 2, 1));
    assert(!m_find_by_axes("copy_{type}", axes, 2));
    while ((e = m_next_by_axes(e, NULL, axes, 1))) puts(e->name);
    """
    assert program(build, body) == ["scale_f16_8", "copy_f16", "scale_f16_16", "scale_f16_8"]


def choices(build, program, devices):
    body = 'const char *wide[] = {"Int64", "Shader", NULL};'
    for fields in devices:
        body += f"""{{
          halbuild_device d = {{.kind = "vulkan", .architecture = "vulkan1.3", .features = wide}};
          {fields};
          const halbuild_export *e = m_find("choosy");
          const halbuild_variant *v = m_select(e, &d);
          printf("%s%s\\n", v ? "" : "no ", v ? v->targets[0] : m_lacks(&e->variants[2], &d));
        }}"""
    return program(build, f"{body} assert(!m_select(NULL, NULL));")


def test_a_device_gets_the_first_variant_that_it_can_run(build, program):
    cuda = 'd.kind = "cuda"; d.architecture = '
    cases = {
        "": "wide",
        "d.features = wide + 1": "basic",
        "d.features = NULL": "no Shader",
        'd.architecture = "vulkan1.1"': "basic",
        'd.architecture = "vulkan2.0"': "wide",
        'd.architecture = "vulkan1.0"': "no vulkan1.1",
        "d.max_shared_bytes = 32767": "basic",
        "d.max_shared_bytes = 32768": "wide",
        "d.max_invocations = 63": "no invocations",
        "d.max_workgroup_size[0] = 32": "no workgroup size",
        "d.max_storage_buffers = 1": "no storage buffers",
        'd.target = "basic"': "basic",
        'd.target = "named"; d.subgroup_size = 128': "named",
        'd.target = "named"; d.subgroup_size = 32': "no target",
        'd.name = "Adreno 640"; d.subgroup_size = 32': "wide",
        f'{cuda}"sm_121"': "sm120",
        f'{cuda}"sm_90"': "sm80",
        f'{cuda}"sm_121"; d.driver_version = 12080': "sm120",
        f'{cuda}"sm_121"; d.driver_version = 12070': "sm80",
        f'{cuda}"sm_75"': "no vulkan",
    }
    assert dict(zip(cases, choices(build, program, cases), strict=True)) == cases


def test_device_names_match_as_they_do_in_python(build, program):
    names = ["Adreno (TM) 640", "adreno 66 adreno 621", "Adreno 660", "Adreno 6401", "Mali-G7"]
    names += ["Bali", "x]", "x[", "a[b", "ab", ""]
    devices = [f"d.subgroup_size = 64; d.name = {text.string(name)}" for name in names]
    matched = [any(fnmatchcase(name.lower(), p) for p in PATTERNS) for name in names]
    assert choices(build, program, devices) == ["named" if each else "wide" for each in matched]


def test_embedding_is_incremental(project):
    project.write("a.comp", kernel())
    project.write("b.comp", kernel("y[i] += 1.0;"))
    project.spec("embed: c\nexecutables: {a: a.comp, b: b.comp}")
    project.build()
    assert project.build().did_nothing
    before, header = project.files(), (project / "build/c/m_embed.h").stat().st_mtime_ns

    project.edit("a.comp", "2.0", "3.0")  # the size stays, so only its digest can change the source
    assert "embed:m" in project.build().ran
    assert project.files()["c/m_embed.c"] != before["c/m_embed.c"]
    assert (project / "build/c/m_embed.h").stat().st_mtime_ns == header

    (project / "build/c/m_embed.c.bin").unlink()
    assert project.build("--verify").ran == ["embed:m"]
    project.edit("halbuild.yaml", "embed: c", "")
    project.build()
    assert not (project / "build/c").exists()


def test_two_modules_cannot_share_a_prefix(project):
    project.write("a.comp", kernel())
    for module in ("my-lib", "my_lib"):
        project.write(
            f"{module}.yaml", "{embed: c, targets: [vulkan-spirv], executables: {a: a.comp}}"
        )
    assert "both be written as c/my_lib_embed.h" in project.error("my*.yaml", status=2)
