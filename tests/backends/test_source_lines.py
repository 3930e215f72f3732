"""From debug level 2, a shader's lines are in its DWARF and its PTX. A real gdb reads them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from halbuild import runtime
from halbuild.toolchain.tools import SHADERC, CondaTool

GDB = CondaTool("gdb", pins=("gdb==18.1",), parts=(("bin/gdb",),))

FILES = {
    "kernel.comp": """#version 450
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer At { uint at[]; };
shared float tile[64];
#include "mes outils/été.glsl"
void main() {
  uint i = gl_LocalInvocationIndex;
  tile[i] = twice(at[i]) + exp2(get(i));
  barrier();
  x[i] = tile[63 - i];
#include "tail.glsl"
}
""",
    "mes outils/été.glsl": """float get(uint i) {
  return x[i];
}
float twice(uint i) {
  return 2.0 * get(i);
}
""",
    "tail.glsl": "at[i] = 7;\n",
    "run.py": """import sys
import numpy as np
from halbuild import runtime
x, at = np.ones(64, np.float32), np.full(64, int(sys.argv[1]), np.uint32)
runtime.load("build/m.halpkg", "local").dispatch("reverse", 1, [x, at])
""",
}
CPU, CUDA = "{cpu: {backend: llvm-cpu}}", "{cuda: {backend: cuda, arch: sm_80}}"
BOTH = "{cpu: {backend: llvm-cpu, formats: [shared, static, iree]}, cuda: {backend: cuda}}"
WILD_INDEX = str(2**31 - 1)
CRASH = ["get mes outils/été.glsl:2", "twice mes outils/été.glsl:5", "main kernel.comp:10"]


@pytest.fixture
def sources(project):
    for path, text in FILES.items():
        project.write(path, text)
    return project


def build(project, targets=CPU, executables="{reverse: kernel.comp}", *flags, level=2):
    project.spec(f"debug_level: {level}\nexecutables: {executables}", targets)
    project.build(*flags)


def gdb(commands, *program):
    """What gdb prints. It reads no settings of the user's, and asks no server for symbols."""
    settings = "auto-load off", "debuginfod enabled off", "breakpoint pending on"
    words = [f"-iex=set {each}" for each in settings] + [f"-ex={each}" for each in commands]
    return subprocess.run(
        ["env", "LC_ALL=C.UTF-8", *GDB.files(), "-nx", "-batch", *words, "--args", *program],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    ).stdout


def compile_with_glslang(flag):
    glslang = SHADERC.files()[0].parents[1] / "bin/glslang"
    subprocess.run([glslang, "-V", flag, "kernel.comp", "-o", "kernel.spv"], check=True)
    return Path("kernel.spv").read_bytes()


def shader_frames(said):
    frames = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) \(\) at (.*\.(?:comp|glsl):\d+)$", said, re.M)
    return list(map(" ".join, frames))


def test_gdb_stops_at_a_line_once_the_lines_before_it_have_run(sources):
    build(sources)
    commands = ["break kernel.comp:12", "break tail.glsl:1", "run", "bt", "info symbol $pc"]
    commands += ["delete 1", "continue", "bt"]
    said = gdb(commands, sys.executable, "run.py", "0")
    assert shader_frames(said) == ["main kernel.comp:12", "main tail.glsl:1"], said
    assert "12\t  x[i] = tile[63 - i];" in said
    # This symbol and this file are what perf shows, and it reads them after the process has gone.
    (library,) = re.findall(r"^m_reverse\$body \+ \d+ in section \.text of (.*)", said, re.M)
    assert Path(library).read_bytes() == sources.binary("reverse")


@pytest.mark.parametrize("optimize", ["performance", "none"])
def test_a_crash_names_the_line_and_the_calls_that_led_to_it(sources, optimize):
    build(sources, CPU, f"{{reverse: {{source: kernel.comp, optimize: {optimize}}}}}")
    said = gdb(["run", "bt"], sys.executable, "run.py", WILD_INDEX)
    assert "SIGSEGV" in said and shader_frames(said) == CRASH, said


def test_gdb_reads_a_library_that_was_loaded_from_memory(sources, monkeypatch):
    build(sources)
    monkeypatch.setenv("TMPDIR", str(sources / "no such folder"))
    said = gdb(["run", "bt"], sys.executable, "run.py", WILD_INDEX)
    assert shader_frames(said) == CRASH and re.search(r"from /proc/\d+/fd/", said), said


def test_a_c_program_has_the_lines_of_its_static_library(sources):
    build(sources, "{cpu: {backend: llvm-cpu, formats: [static]}}")
    call = "m_run_reverse(halbuild_workload(64, 1, 1), x, sizeof x, at, sizeof at)"
    variables = f"float x[64] = {{0}}; unsigned at[64] = {{{WILD_INDEX}}};"
    sources.write("main.c", f'#include "m_cpu.h"\nint main(void) {{ {variables} return {call}; }}')
    archives = (sources / "build/c").glob("*.a")
    subprocess.run(["cc", "-Ibuild/c", "main.c", *archives, "-o", "main"], check=True)
    said = gdb(["run", "bt", "info symbol $pc"], "./main")
    assert shader_frames(said) == CRASH and "m_reverse$body + " in said, said


def test_irees_format_and_other_architectures_have_the_lines(sources):
    triples = {"arm": "aarch64-linux-gnu", "risc": "riscv64-linux-gnu"}
    others = ", ".join(f"{name}: {{backend: llvm-cpu, triple: {t}}}" for name, t in triples.items())
    build(sources, f"{{cpu: {{backend: llvm-cpu, formats: [iree]}}, {others}}}")
    for name in ("cpu.iree.so", "arm.so", "risc.so"):
        (library,) = (sources / "build/binaries").glob(f"*_{name}")
        said = gdb(["info line kernel.comp:12"], library)
        assert 'Line 12 of "kernel.comp" starts at address' in said, said


def test_the_lines_of_nonsemantic_debug_information_are_read(sources):
    compile_with_glslang("-gV")
    build(sources, CPU, "{reverse: kernel.spv}")
    said = gdb(["run", "bt"], sys.executable, "run.py", WILD_INDEX)
    assert [frame.replace("./", "") for frame in shader_frames(said)] == CRASH, said


def lines_of(ptx, instruction):
    """The file and line of each such instruction."""
    declared = re.findall(r'\.file\s+(\d+) "(.*)"', ptx)
    files = dict(declared)
    assert len(files) == len(set(files.values())) == len(declared)
    before = ptx.split(instruction)[:-1]
    places = (re.findall(r"\.loc\s+(\d+) (\d+)", text)[-1] for text in before)
    return [f"{files[file]}:{line}" for file, line in places]


def test_linked_ptx_keeps_each_kernels_files_apart_and_ptxas_takes_any_name(sources, ptxas):
    sources.write("two.spv", compile_with_glslang("-g").replace(b"kernel.comp", b'"quoted".cs'))
    build(sources, CUDA, "{one: kernel.comp, two: two.spv}")
    ptx = sources.binary("one").decode("ascii")
    assert lines_of(ptx, "bar.sync") == ["kernel.comp:11", r"\042quoted\042.cs:11"]
    assert lines_of(ptx, "ret;") == ["kernel.comp:8", r"\042quoted\042.cs:8"]
    assert ptx.count(r'"mes outils/\303\251t\303\251.glsl"') == 1
    assert b".debug_line" in ptxas(ptx.encode(), "sm_80", optimize=3)


def test_entry_points_of_one_module_may_have_lines_or_none_and_no_names(project, ptxas):
    def function(name, line):
        return (
            f"%{name} = OpFunction %void None %type\n%{name}_0 = OpLabel\n{line}\n"
            "OpControlBarrier %two %two %zero\nOpReturn\nOpFunctionEnd\n"
        )

    lines = {"a": "OpLine %nameless 3 0", "b": "", "c": "OpLine %file 4 0"}
    project.write(
        "k.spvasm",
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\n"
        + "".join(f'OpEntryPoint GLCompute %{name} "{name}"\n' for name in lines)
        + "".join(f"OpExecutionMode %{name} LocalSize 64 1 1\n" for name in lines)
        + '%nameless = OpString ""\n%file = OpString "k.slang"\n'
        + "%void = OpTypeVoid\n%type = OpTypeFunction %void\n%uint = OpTypeInt 32 0\n"
        + "%zero = OpConstant %uint 0\n%two = OpConstant %uint 2\n"
        + "".join(function(*each) for each in lines.items()),
    )
    build(project, BOTH, "{k: k.spvasm}")
    (library,), (ptx,) = (list(project.root.glob(f"build/*/*{e}")) for e in ("cpu.so", ".ptx"))
    said = gdb(["info line unnamed:3", "info line k.slang:4"], library)
    assert re.findall(r'Line (\d) of "(.*?)"', said) == [("3", "unnamed"), ("4", "k.slang")], said
    assert b"k.slang" in ptxas(ptx.read_bytes(), "sm_75")


def test_ptx_with_lines_runs(cuda, build_package):
    spec = f"debug_level: 2\ntargets: {CUDA}\nexecutables: {{one: kernel.comp, two: two.comp}}"
    package = build_package({"m.yaml": spec, **FILES, "two.comp": FILES["kernel.comp"]})
    for name in ("one", "two"):
        x, at = np.ones(64, np.float32), np.zeros(64, np.uint32)
        runtime.load(package, cuda).dispatch(name, 1, [x, at])
        assert x == pytest.approx(4) and set(at) == {7}


def instructions(listing):
    """Without directives, comments, the labels of debug information and the hash in names."""
    lines = (re.sub(r"(#|//).*|_[0-9a-f]{16}\w*", "", line).strip() for line in listing.split("\n"))
    return [line for line in lines if line and not line.startswith((".", "$L__tmp", "$L__func"))]


def test_lines_change_no_instruction_and_level_1_has_none(sources):
    listings = {}
    for level in (1, 2):
        build(sources, BOTH, "{reverse: kernel.comp}", "--dump-intermediates", level=level)
        dumps = sources.files("build/intermediates")
        texts = [dumps[f"m_reverse_{name}"] for name in ("cpu.translate.s", "cuda.translate.ptx")]
        binaries = sources.files("build/binaries").values()
        assert {b"kernel.comp" in each for each in [*texts, *binaries]} == {level == 2}
        listings[level] = [instructions(text.decode()) for text in texts]
    assert listings[1] == listings[2] and all(len(each) > 20 for each in listings[1])


def test_a_build_with_lines_is_the_same_in_any_folder(sources, tmp_path):
    made = "made: {source: kernel.comp, generate: [cat, '{source}'], defines: {A: 1}}"
    build(sources, BOTH, f"{{reverse: kernel.comp, {made}}}", level=3)
    other = shutil.copytree(sources.root, tmp_path / "other", ignore=lambda *_: ["build"])
    sources.build(other / "halbuild.yaml", "-o", "second", "--no-cache")
    assert sources.files("second") == sources.files("build")


@pytest.mark.parametrize(
    ("target", "kind"), [("cpu", "ll"), ("cpu", "s"), ("cuda", "ll"), ("cuda", "ptx")]
)
def test_a_dump_that_is_substituted_keeps_its_lines(sources, ptxas, target, kind):
    build(
        sources, CPU if target == "cpu" else CUDA, "{reverse: kernel.comp}", "--dump-intermediates"
    )
    (dump,) = (sources / "build/intermediates").glob(f"*.translate.{kind}")
    sources.write(f"edited.translate.{kind}", dump.read_bytes().replace(b"kernel.comp", b"k.comp"))
    sources.build("--substitute", f"reverse/{target}=edited.translate.{kind}")
    binary = sources.binary("reverse")
    assert b"k.comp" in (ptxas(binary, "sm_80") if target == "cuda" else binary)


@pytest.mark.parametrize("level", [0, 1])
def test_a_profiler_finds_a_kernels_name_unless_all_is_stripped(sources, level):
    build(sources, level=level)
    assert (b"m_reverse$body" in sources.binary("reverse")) == bool(level)
