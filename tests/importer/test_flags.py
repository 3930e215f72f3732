"""Each flag is carried over, or reported."""

import shlex
import subprocess
from typing import get_args

import pytest
from project import kernel

from halbuild.model.source import SLANG_OPTIONS, CompilerFlag
from halbuild.toolchain.tools import SHADERC

GLSL = kernel(
    "LOOP for (int k = 0; k < N; k++) y[i] = OP(x[i] + half_of(y[i]), 0.0, 1.0);",
    before="""\
#extension GL_EXT_control_flow_attributes : require
#include <config.h>
#ifndef OP
#define OP clamp
#endif
layout(binding = 2) buffer Unused { float u; vec3 v; };
#ifdef UNBOUND
uniform U { float scale; };
#define half_of(v) (v * scale)
#else
float half_of(float v) { float w = v; for (int k = 0; k < 3; k++) w -= v / 6; return w; }
#endif""",
)
HLSL = """
RWStructuredBuffer<float> y : register(u1);
[numthreads(8, 1, 1)] void twice(uint3 i : SV_DispatchThreadID) { y[i.x] *= N; }
"""
COMMANDS = {
    "plain": "",
    "fast": "-O",
    "small": "-Os",
    "last": "-O -O0",
    "env": "--target-env=vulkan1.3 -O",
    "spv": "--target-env=vulkan1.1 --target-spv=spv1.4",
    "octal": "-DN=010",
    "loop": "-DLOOP=[[unroll]]",
    "macro": "'-DOP(X, A, B)=mix(A, B, X)'",
    "shadowed": "-I second",
    "nan": "-fnan-clamp",
    "offsets": "-fhlsl-offsets",
    "kept": "-O -fpreserve-bindings",
    "unbound": "-DUNBOUND -fauto-bind-uniforms",
    "harmless": "-c -MD -MF dep.d -std=450 -fauto-map-locations -finvert-y -Werror",
}


def glslc(line):
    program = SHADERC.files()[0].parents[1] / "bin/glslc"
    subprocess.run([program, *shlex.split(line)[1:]], check=True)


def test_an_imported_spec_builds_the_same_bytes_as_glslc(importer, project):
    project.write("k.comp", GLSL)
    project.write("first/config.h", "#ifndef N\n#define N 3\n#endif")
    project.write("second/config.h", "#define N 5")
    project.write("k.txt", HLSL)
    lines = [f"glslc -DLOOP {flags} -Ifirst k.comp -o {n}.spv" for n, flags in COMMANDS.items()]
    lines.append("glslc -x hlsl -fshader-stage=comp -fentry-point=twice -O -DN=2 k.txt -o hlsl.spv")
    for line in lines:
        glslc(line)
    importer.variants("\n".join(lines), spec="halbuild.yaml")
    assert importer.warnings.count("warning") == 1
    assert "gives HLSL the meaning that it has to DXC" in importer.warnings
    project.build()

    theirs = {name: (project / f"{name}.spv").read_bytes() for name in [*COMMANDS, "hlsl"]}
    ours = {name: next(project.root.glob(f"build/binaries/*_{name}_vk*")) for name in theirs}
    assert [name for name in theirs if ours[name].read_bytes() != theirs[name]] == []
    # Only `last` and `harmless` repeat another command's bytes, so every other flag mattered.
    assert len(set(theirs.values())) == len(theirs) - 2


def test_an_imported_debug_build_has_the_same_bytes_as_glslc(importer, project):
    glslc(line := "glslc -g -O a.comp -o k.spv")
    importer.variants(line)
    project.build("m.yaml")
    assert project.binary("k") == (project / "k.spv").read_bytes()


def test_every_compiler_flag_of_a_spec_can_be_imported(importer):
    flags = "-fauto-bind-uniforms -fhlsl-16bit-types -fhlsl-iomap -fhlsl-offsets -fnan-clamp"
    (variant,) = importer.variants(f"glslc {flags} -fpreserve-bindings -w -Werror a.comp")
    lines = (
        f"slangc h.hlsl -stage compute {' '.join(words)} -o {flag}.spv"
        for flag, words in SLANG_OPTIONS.items()
    )
    of_slang = [flag for each in importer.variants("\n".join(lines)) for flag in each.source.flags]
    assert sorted([*variant.source.flags, *of_slang]) == sorted(get_args(CompilerFlag))


def test_positional_glslc_flags_apply_to_the_sources_that_follow(importer, project):
    project.write("marked.glsl", "#version 450\n#pragma shader_stage(compute)\n")
    line = "glslc -c marked.glsl a.comp -fshader-stage=compute -fentry-point=f h.hlsl -xhlsl b.comp"
    found = {
        v.executable: (v.source.language, v.source.entry_point) for v in importer.variants(line)
    }
    glsl, hlsl = ("glsl", None), ("hlsl", "f")
    assert found == {"marked": glsl, "a": glsl, "h": hlsl, "b": hlsl}


def test_glslang_commands_are_imported(importer):
    second, first = importer.variants("""
        glslangValidator plain.glsl -D -V -S comp -e f --amb --hlsl-enable-16bit-types -Isub -Os -g0
        glslang --target-env spirv1.4 --target-env vulkan1.1 -Od -O --quiet --vn k -g0 a.comp -o z.h
    """)
    assert (first.source.language, first.source.entry_point) == ("hlsl", "f")
    assert first.source.flags == ("auto-bind-uniforms", "hlsl-16bit-types")
    assert (first.source.include_dirs, first.optimize) == (("sub",), "size")
    assert (first.target.options.env, first.target.options.spirv) == ("vulkan1.0", "1.0")
    assert (second.executable, second.optimize) == ("z", "none")
    assert (second.target.options.env, second.target.options.spirv) == ("vulkan1.1", "1.4")
    assert "debug_level: 0" in (importer.project / "m.yaml").read_text()
    assert "commands.txt:1: warning: halbuild compiles as glslc does" in importer.warnings


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("glslc -flimit=x sky.frag", "left out: 'sky.frag' is not a compute shader"),
        ("glslc -fshader-stage=vertex b.comp", "left out: 'b.comp' is not a compute shader"),
        ("glslang -V sky.vert.glsl sky.frag", "not a compute shader (and 1 more like it)"),
        ("glslang -G b.comp", "for OpenGL"),
        ("glslc --target-env=opengl b.comp", "for OpenGL"),
        ("glslc -mfmt=c b.comp -o b.inc", "'-mfmt=c' is dropped"),
        ("glslc -g b.comp", "one `debug_level`"),
        ("spirv-opt -O a.spv -o b.spv", "spirv-opt is not carried over"),
        ("glslc --target-spv=spv1.5 b.comp", "using vulkan1.2"),
        ("glslc -Igone b.comp", "there is no folder 'gone'"),
        ("glslc gone.comp", "there is no file 'gone.comp'"),
    ],
)
def test_a_command_that_is_imported_inexactly_gives_a_warning(importer, line, warning):
    outcome = importer.run(f"glslc a.comp\n{line}")
    assert outcome.status == 0
    assert outcome.err.startswith("commands.txt:2: warning: ")
    assert warning in outcome.err
    assert "sky" not in outcome.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("glslc -fubo-binding-base comp 4 b.comp", "no equivalent of '-fubo-binding-base'"),
        ("glslc -fbrand-new b.comp", "no equivalent of '-fbrand-new'"),
        ("glslc -std=460 b.comp", "cannot force GLSL version 460"),
        ("glslc --target-env=vulkan9.9 b.comp", "unknown target 'vulkan9.9'"),
        ("glslc plain.glsl", "cannot tell the shader stage of 'plain.glsl'"),
        ("glslc -fshader-stage=comp -", "standard input"),
        ("glslc b.comp -o", "'-o' has no value"),
        ("glslc b.comp -D1=2", "'-D1' does not name a macro"),
        ("glslc b.comp '-DX=\\'", "cannot end in \\"),
        ("glslc {x}/b.comp", "would take '{x}' in a path for an axis"),
        ("glslang -V -R b.comp", "no equivalent of '-R'"),
        ("glslang -V --sub comp 4 b.comp", "no equivalent of '--sub'"),
        ("glslang -V -e f --sep main b.comp", "no equivalent of '--source-entrypoint'"),
        ("glslang -V b.comp sub/a.comp", "cannot link several sources"),
    ],
)
def test_a_command_that_a_spec_cannot_express_is_an_error(importer, line, message):
    log = f"glslc a.comp\n{line}"
    first_line = importer.error(log).split("\n")[0]
    assert first_line.startswith("commands.txt:2: error: ")
    assert message in first_line
    assert list(importer.sources(log, "-k")) == ["a"]
    assert "commands.txt:2: warning: left out: " in importer.warnings


def test_a_flag_can_be_ignored_with_its_values(importer):
    log = "glslc -fubo-binding-base comp 4 a.comp\n" * 3
    assert "(and 2 more like it)" in importer.error(log)
    assert list(importer.sources(log, "--ignore=-fubo-binding-base")) == ["a"]


def test_outputs_with_one_stem_are_merged_or_named_apart(importer):
    variants = importer.variants("""
        glslc a.comp -o old/k.spv
        glslc a.comp -o old/k.spv
        glslc a.comp -o new/k.spv --target-env=vulkan1.3
        glslc b.comp -DT=half -o f16/add.spv
        glslc b.comp -DT=float -o f32/add.spv
        glslc b.comp -o K.spv
    """)
    names = {f"{v.executable}/{v.target.name}" for v in variants}
    assert names == {"k/vk13", "k/vk10", "f16_add/vk10", "f32_add/vk10", "K_2/vk10"}
    assert "so this executable is 'K_2' (and 2 more like it)" in importer.warnings
