"""No command that makes a shader is dropped, or gets other headers or bindings, in silence."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from project import kernel

from halbuild.model.source import RegisterShifts
from halbuild.toolchain.tools import SHADERC

HLSL = """
#include "lib/scale.h"
cbuffer Block : register(b0) { float bias; };
StructuredBuffer<float> x : register(t0);
RWStructuredBuffer<float> y : register(u0);
[numthreads(8, 1, 1)] void main(uint3 i : SV_DispatchThreadID) { y[i.x] = SCALE * x[i.x] + bias; }
"""
# It stands in for dxc and slangc: it logs its arguments, and has glslc do the work.
MOCK = """#!{python}
import os, subprocess, sys
words = sys.argv[1:]
with open("calls.log", "a") as log:
    print(os.path.basename(sys.argv[0]), *words, file=log)
after = dict(zip(words, words[1:]))
flags = [word for word in words if word[:2] in ("-D", "-I") or word.endswith((".hlsl", ".slang"))]
flags += ["-MD", "-MF", after["-depfile"]] if "-depfile" in after else []
glslc = [{glslc!r}, "-xhlsl", "-fshader-stage=comp", "-fhlsl-iomap", "-fuav-binding-base", "2"]
glslc += ["-ftexture-binding-base", "1", "-o", after.get("-Fo") or after["-o"]]
sys.exit(subprocess.call([*glslc, *flags]))
"""


def tools():
    return SHADERC.files()[0].parents[1] / "bin"


def shell(script):
    path = f"{tools()}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], check=True, env={"PATH": path}, capture_output=True)


@pytest.fixture
def hlsl(project, monkeypatch):
    project.write("k.hlsl", HLSL)
    project.write("k.slang", HLSL)
    project.write("lib/scale.h", "#ifndef SCALE\n#define SCALE 2\n#endif")
    for name in ("dxc", "slangc"):
        project.write(f"bin/{name}", MOCK.format(python=sys.executable, glslc=f"{tools()}/glslc"))
        (project / f"bin/{name}").chmod(0o755)
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=os.pathsep)


def calls(project):
    lines = (project / "calls.log").read_text().splitlines()
    return sorted(re.sub(r"/\S+/(output\.\w+)", r"\1", line) for line in lines)


def test_dxc_and_slangc_run_through_generate_with_their_own_flags(importer, project, hlsl):
    dxc = "dxc -spirv -T cs_6_6 -Emain -fspv-target-env=vulkan1.3 -fvk-t-shift 1 0 -I sub"
    variants = importer.variants(
        f"""
        glslc a.comp -o a.spv
        {dxc} -D SCALE k.hlsl -Fo one.spv -Fre one.json
        {dxc} -D SCALE k.hlsl -MD -MF one.d
        cd sub && ../bin/slangc ../k.slang -DSCALE=3 -entry main -stage compute -O2 -o ../three.spv
    """,
        "--keep-compilers",
    )
    envs = {v.executable: v.target.options.env for v in variants}
    assert envs == {"a": "vulkan1.0", "one": "vulkan1.3", "three": "vulkan1.2"}
    assert re.findall(r"warning: (.{20})", importer.warnings) == [
        "'-Fre' is dropped: h",
        "dxc cannot list its ",
    ]
    project.build("m.yaml")
    assert set(calls(project)) == {
        "dxc -DSCALE=1 -Isub -spirv -T cs_6_6 -E main -fspv-target-env=vulkan1.3 -fvk-t-shift 1 0 "
        "k.hlsl -Fo output.spv",
        "slangc -DSCALE=3 -depfile output.d k.slang -entry main -stage compute -O2 -o output.spv",
    }
    project.write("lib/scale.h", "#undef SCALE\n#define SCALE 5")
    assert project.build("m.yaml").stage("translate") == ["one/vk13", "three/vk12"]


def test_dxcs_flags_may_start_with_a_slash(importer, project, hlsl):
    line = f"dxc -spirv -T cs_6_0 -DSCALE=3 -I lib -Fo one.spv {project / 'k.hlsl'}"
    assert importer.sources(line.replace(" -", " /")) == importer.sources(line)


def test_dxcs_universal_environment_gets_a_target_that_loads_its_spirv(importer, hlsl):
    (variant,) = importer.variants("dxc -spirv -T cs_6_0 -fspv-target-env=universal1.5 k.hlsl")
    assert variant.target.options.env == "vulkan1.2"


def test_a_file_that_a_flag_names_is_found_from_the_specs_folder(importer, project, hlsl):
    project.write("lib/more.slang-module", "")
    (variant,) = importer.variants("cd lib && slangc ../k.slang -r more.slang-module -o k.spv")
    assert "lib/more.slang-module" in variant.source.generator.arguments


@pytest.mark.parametrize(
    "script",
    [
        "glslc a.comp -o a.spv\nglslc b.frag -o a.spv\nspirv-opt -O a.spv -o b.spv",
        "glslc a.comp -o a.spv && glslc b.frag -o - | spirv-opt -O -o b.spv",
    ],
)
def test_spirv_opt_on_a_shader_that_is_left_out_takes_no_other_in_its_place(importer, script):
    assert list(importer.sources(script)) == ["a"]
    assert "no imported command makes its input" in importer.warnings


def test_preserving_bindings_in_another_compilers_output_is_warned_of(importer, hlsl):
    script = "slangc k.slang -o k.spv && spirv-opt --preserve-bindings -O k.spv -o k.spv"
    importer.sources(script, "--keep-compilers")
    assert "'--preserve-bindings' is dropped" in importer.warnings


def test_a_matrix_of_dxc_commands_avoids_the_names_of_generates_placeholders(importer, hlsl):
    line = "dxc -spirv -T cs_6_0 -DOUTPUT={0} k.hlsl -Fo k_{0}.spv\n"
    variants = importer.variants("".join(map(line.format, range(4))), "--keep-compilers")
    assert [v.source.generator.arguments[1] for v in variants] == [
        f"-DOUTPUT={n}" for n in range(4)
    ]
    assert "matrix" in (importer.project / "m.yaml").read_text()


def test_the_manuals_dxc_and_slangc_commands_build(project, hlsl):
    manual = (Path(__file__).parents[2] / "docs/reference/hlsl.md").read_text()
    project.write("halbuild.yaml", re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)[-1])
    project.write("scan.hlsl", HLSL)
    project.write("blur.slang", HLSL.replace("+ bias", "- bias"))
    project.write("wave.hlsli", "")
    assert project.build().stage("translate") == ["blur/vk", "scan/vk"]


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("dxc -T cs_6_0 h.hlsl -Fo h.dxil", "without -spirv"),
        ("dxc -spirv -T ps_6_0 h.hlsl -Fo h.spv", "'h.hlsl' is not a compute shader"),
        ("slangc h.hlsl -target cuda -o h.cu", "something other than SPIR-V"),
        ("slangc h.hlsl -stage vertex -o h.spv", "'h.hlsl' is not a compute shader"),
        ("slangc h.hlsl -o h.spv", "'h.hlsl' is not a compute shader"),
        ("spirv-as k.spvasm", "cannot import spirv-as's commands"),
        ("/opt/bin/spirv-link x.spv y.spv -o z.spv", "cannot import spirv-link's commands"),
        ("naga k.wgsl k.metal", "cannot import naga's commands"),
        ("fxc.exe /T cs_5_0 h.hlsl", "cannot import fxc.exe's commands"),
        ("timeout 9 glslc -c b.comp", "cannot tell what 'timeout' does"),
        ("wine dxc.exe -spirv shader -Fo b", "cannot tell what 'wine' does"),
        ('"$COMPILER" b.comp -o b.spv', "cannot tell what '$COMPILER' does"),
        ("python3 compile.py b.comp b.spv", "cannot tell what 'python3' does"),
        ("glslc -o b.spv", "names no source"),
        ("glslang --target-env spirv1.3 b.comp -o b.spv", "has no -V"),
        ("spirv-opt -O other.spv -o b.spv", "no imported command makes its input"),
        ("spirv-opt --freeze-spec-const a.spv -o a.spv", "cannot have '--freeze-spec-const'"),
    ],
)
def test_a_command_that_makes_a_shader_is_never_dropped_in_silence(importer, line, warning):
    assert list(importer.sources(f"glslc a.comp -o a.spv\n{line}")) == ["a"]
    assert importer.warnings.startswith("commands.txt:2: warning: ")
    assert warning in importer.warnings


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dxc -spirv -T cs_6_0 shader -Fo k.spv", "cannot tell which one file dxc compiles"),
        ("dxc -spirv k.hlsl -Fo k.spv", "cannot tell the shader stage"),
        ("dxc -spirv -T cs_6_0 -E {x} k.hlsl", "would take '{x}' for a placeholder"),
        ("slangc k.slang k.hlsl -o k.spv", "cannot tell which one file slangc compiles"),
        ("slangc k.slang -o a.spv -o b.spv", "one output"),
        ("glslang -V -D -S comp -e main --stb 4 1 k.hlsl", "'--stb' with these values"),
        ("glslc -fshader-stage=comp -fssbo-binding-base 4 mixed.hlsl", "shifts the t registers"),
        (
            "glslc -fshader-stage=comp -fubo-binding-base 4 bound.hlsl",
            "--ignore=-fubo-binding-base",
        ),
    ],
)
def test_a_command_whose_result_would_differ_is_an_error(importer, project, hlsl, line, message):
    project.write("mixed.hlsl", HLSL + "Texture2D picture : register(t1);")
    project.write("bound.hlsl", HLSL + "[[vk::binding(9)]] ByteAddressBuffer more;")
    assert message in importer.error(line)


@pytest.mark.parametrize(
    ("command", "shifts"),
    [
        (
            "glslc -fhlsl-iomap -fuav-binding-base 8 -ftexture-binding-base comp 4 "
            "-fcbuffer-binding-base frag 1 -fssbo-binding-base 20 -fshader-stage=comp",
            RegisterShifts(t=4, u=8),
        ),
        (
            "glslc -fssbo-binding-base 3 -fuav-binding-base 9 -fshader-stage=comp",
            RegisterShifts(t=3, u=3),
        ),
        (
            "glslang -V -D -S comp -e main --hlsl-iomap --shift-UAV-binding 2 --scb comp 7",
            RegisterShifts(b=7, u=2),
        ),
    ],
)
def test_binding_bases_become_shifts_that_give_the_same_bindings(
    importer, project, hlsl, command, shifts
):
    shell(line := f"{command} k.hlsl -o k.spv")
    (variant,) = importer.variants(line)
    assert variant.source.register_shifts == shifts
    project.edit("m.yaml", "executables:", "executables:\n  theirs: k.spv")
    project.build("m.yaml")
    ours, theirs = (
        [(b["ordinal"], b["type"], b["flags"]) for b in project.export(name)["layout"]["bindings"]]
        for name in ("k", "theirs")
    )
    assert ours == theirs


def test_runs_of_spirv_opt_become_lists_of_passes_with_the_same_bytes(importer, project):
    project.write("k.comp", kernel("for (int k = 0; k < 3; k++) y[i] += x[k];"))
    script = """
        glslc k.comp -o tmp.spv
        spirv-opt --ssa-rewrite --skip-validation tmp.spv -o first.spv
        spirv-opt --scalar-replacement=100 --merge-return --compact-ids tmp.spv -o second.spv
        glslc -O k.comp -o third.spv && spirv-opt --compact-ids third.spv -o third.spv
        glslc k.comp -o - | spirv-opt -Os --target-env=vulkan1.0 - -o fourth.spv
        """
    shell(script)
    names = sorted(v.executable for v in importer.variants(script))
    assert names == ["first", "fourth", "second", "third"]
    assert importer.warnings.count("warning") == 1
    assert "'tmp.spv' is built only as what spirv-opt makes of it" in importer.warnings
    project.build("m.yaml")
    theirs = [(project / f"{name}.spv").read_bytes() for name in names]
    assert [project.binary(name) for name in names] == theirs
    assert len(set(theirs)) == len(names)


@pytest.fixture
def nested(project):
    """The header in the source's folder is beside neither the file that includes it nor an -I."""
    include = '#extension GL_GOOGLE_include_directive : require\n#include "lib/outer.h"'
    project.write("src/k.comp", kernel("y[i] = VALUE;", before=include))
    project.write("src/lib/outer.h", '// #include "no.h"\n#include "value.h"\n')
    project.write(
        "src/value.h", '#ifndef VALUE\n#define VALUE 111\n#include "../src/value.h"\n#endif\n'
    )
    project.write("inc/value.h", "#define VALUE 222\n")


@pytest.mark.parametrize(
    ("compiler", "value", "warns"),
    [("glslang -V -Iinc", 111, True), ("glslang -V", 111, True), ("glslc -Iinc", 222, False)],
)
def test_the_spec_finds_the_header_that_the_compiler_did(
    importer, project, nested, compiler, value, warns
):
    shell(line := f"{compiler} src/k.comp -o k.spv")
    importer.variants(line)
    assert ("'src' is added to `include_dirs`" in importer.warnings) == warns
    project.build("m.yaml")
    ours = shlex.quote(str(next(project.root.glob("build/binaries/*.spv"))))
    for path in ("k.spv", ours):
        shell(f"spirv-dis {path} | grep 'OpConstant %float {value}'")


def test_headers_that_no_include_folders_can_find_alike_are_an_error(importer, project, nested):
    project.write("src/lib/outer.h", '#include "value.h"\n#include <value.h>\n')
    error = importer.error("glslang -V -Iinc src/k.comp")
    assert "at src/lib/outer.h:2, glslang finds 'inc/value.h'" in error
    assert "halbuild would find 'src/value.h'" in error
