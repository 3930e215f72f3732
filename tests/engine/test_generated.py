"""Sources that a command makes."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.toolchain.depfile import dependencies
from halbuild.toolchain.tools import SHADERC

EXPAND = """
import sys
from weights import SCALE
radius = sys.argv[2].removeprefix("--radius=")
print(open(sys.argv[1]).read().replace("@FACTOR@", f"{radius}.0 * {SCALE}"))
"""
HLSL = """
#include "step.h"
RWStructuredBuffer<float> y : register(u0);
[numthreads(WIDTH, 1, 1)] void main(uint3 i : SV_DispatchThreadID) { y[i.x] += STEP; }
"""
CPU = "{cpu: {backend: llvm-cpu}}"
SHORT_FORM, LONG_FORM, *_ = re.findall(
    r"```yaml\n(.*?)```",
    (Path(__file__).parents[2] / "docs/how-to/generated-sources.md").read_text(),
    re.S,
)


@pytest.fixture
def script(project):
    def write(path, text):
        project.write(path, f"#!/bin/sh\n{text}\n")
        (project / path).chmod(0o755)

    project.write("k.comp.in", kernel())
    return write


@pytest.fixture
def manual(project, monkeypatch):
    """The files of the manual's examples."""
    folders = Path(sys.executable).parent, SHADERC.files()[0].parents[1] / "bin"
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
    project.write("tools/expand.py", EXPAND)
    project.write("tools/weights.py", "SCALE = 10.0")
    project.write("blur.comp.in", kernel("y[i] *= @FACTOR@;"))
    project.write("reduce.hlsl", HLSL)
    project.write("include/step.h", "#define STEP 5")


def result(project, export, package="m"):
    y = np.ones(64, np.float32)
    with runtime.load(project / f"build/{package}.halpkg", "local") as module:
        if export == "reduce":
            module.dispatch(export, workgroups=(1, 1, 1), bindings=[y])
        else:
            module.dispatch(export, workgroups=(1, 1, 1), bindings=[y.copy(), y], push={"n": 64})
    return y[63]


def test_a_script_and_a_compiler_with_a_depfile(project, manual):
    project.write("m.yaml", SHORT_FORM.replace("[vulkan-spirv]", CPU))
    project.build("m.yaml")
    assert [result(project, name) for name in ("blur_1", "blur_2", "reduce")] == [10, 20, 6]
    assert project.build("m.yaml").did_nothing

    project.edit("tools/expand.py", "import sys", "import sys  # a comment")
    outcome = project.build("m.yaml")
    assert outcome.stage("materialize") == ["blur_1/cpu", "blur_2/cpu"]
    assert outcome.stage("translate") == []

    project.write("include/step.h", "#define STEP 7")
    assert project.build("m.yaml").stage("materialize") == ["reduce/cpu"]
    assert result(project, "reduce") == 8

    project.write("step.h", "#define STEP 9")  # found first
    project.build("m.yaml")
    assert result(project, "reduce") == 10


def test_a_declared_input(project, manual):
    project.write("m.yaml", LONG_FORM.replace("[vulkan-spirv]", CPU))
    project.build("m.yaml", "--dump-intermediates")
    project.write("tools/weights.py", "SCALE = 20.0")
    project.build("m.yaml", "--dump-intermediates")
    assert result(project, "blur") == 60
    assert b"3.0 * 20.0" in project.files()["intermediates/m_blur_cpu.materialize.generated.comp"]


def test_the_program_is_an_input(project, script, monkeypatch):
    def built_from(factor):
        project.build()
        return np.float32(factor).tobytes() in project.binary("k")

    project.spec("executables: {k: {source: k.comp.in, generate: [make-kernel, '{source}']}}")
    monkeypatch.setenv("PATH", f"{project / 'first'}:{project / 'second'}", prepend=":")
    assert "cannot run 'make-kernel'" in project.error()
    for path, factor in [("second", 3), ("second", 5), ("first", 7)]:
        script(f"{path}/make-kernel", f'sed "s/2.0/{factor}.0/" "$1"')
        assert built_from(factor)
    script("third/make-kernel", 'sed "s/2.0/9.0/" "$1"')
    assert project.build().did_nothing
    monkeypatch.setenv("PATH", str(project / "third"), prepend=":")
    assert built_from(9)
    monkeypatch.setenv("PATH", str(project / "empty"), prepend=":")
    assert project.build().did_nothing
    os.chmod("third/make-kernel", 0o644)
    assert built_from(7)
    os.chmod("third/make-kernel", 0o755)
    assert built_from(9)


def test_arguments_stay_text_and_the_environment_is_the_specs(project, script, monkeypatch):
    monkeypatch.setenv("LEAK", "leaked")
    script("my tools/gen", 'cat k.comp.in; printf "<%s>" "$@" "$LEAK" "$GIVEN" >&2')
    project.write("my tools/tablé", "")
    project.write(
        "my tools/part.yaml",
        """
        executables:
          k:
            source: ../k.comp.in
            defines: {A: "$(x); {output}", B: ""}
            generate: {command: [./gen, "-D{define}", tablé, "{a b}", ""], env: {GIVEN: "{target}"}}
        """,
    )
    project.spec("include: my tools/part.yaml")
    assert "<-DA=$(x); {output}><-DB=><my tools/tablé><{a b}><><><vk>" in project.build().err


def test_another_checkout_is_judged_by_its_own_files(project, script):
    script("one/gen", 'cat "$PWD/body"; echo "out: $PWD/body" > "$1"')
    project.write("one/body", kernel())
    spec = "{source: gen, language: glsl, generate: [./gen, '{depfile}']}"
    project.write("one/m.yaml", f"targets: [vulkan-spirv]\nexecutables: {{k: {spec}}}")
    project.build("one/m.yaml", "-o", "one/build")
    for copy in ("same", "other"):
        shutil.copytree(project / "one", project / copy, ignore=shutil.ignore_patterns("build"))
    project.edit("other/body", "2.0", "3.0")
    assert project.build("same/m.yaml", "-o", "same/build").stage("materialize") == []
    assert project.build("other/m.yaml", "-o", "other/build").stage("translate") == ["k/vulkan"]


@pytest.mark.parametrize("edited", ["k.comp.in", "body"])
def test_an_edit_while_the_command_runs_is_not_lost(project, script, edited):
    project.write("body", kernel())
    edit = f"[ -e done ] || sed -i s/2.0/3.0/ {edited}; touch done"
    script("gen", f'cat {edited}; echo "out: body" > "$1"; {edit}')
    project.spec("executables: {k: {source: k.comp.in, generate: [./gen, '{depfile}']}}")
    if edited == "k.comp.in":
        assert "k.comp.in: error: the file changed while gen ran" in project.error()
    project.build()
    assert np.float32(3).tobytes() in project.binary("k")


@pytest.mark.parametrize(
    ("text", "argument", "expected"),
    [
        (
            "echo 'k.comp.in:3: no' >&2; exit 4",
            "",
            "k.comp.in:3: error: gen failed (exit status 4)",
        ),
        ("cat k.comp.in; kill -TERM $$", "", "halbuild.yaml:1:38: error: gen failed (Terminated)"),
        ("true", "", "gen wrote nothing to standard output"),
        ("cat k.comp.in", "{output}", "gen wrote nothing to {output}"),
        ("cat k.comp.in", "{depfile}", "gen wrote no {depfile}"),
        ('cat k.comp.in; echo "o: gen gone" > $1', "{depfile}", "depfile that names 'gone'"),
        ("echo '#version 450\n#line 4 \"k.comp.in\"\nnonsense'", "", "k.comp.in:4: error: syntax"),
    ],
)
def test_a_command_that_goes_wrong(project, script, text, argument, expected):
    script("gen", text)
    project.spec(f"executables: {{k: {{source: k.comp.in, generate: [./gen, '{argument}']}}}}")
    assert expected in project.error()
    assert expected in project.error()


def test_a_traceback_points_at_the_script(project, manual):
    project.write("m.yaml", LONG_FORM)
    project.write("tools/weights.py", "#\nSCALE = 1 / 0")
    error = project.run("build", "m.yaml").err
    assert error.startswith("tools/weights.py:2: error: python3 failed (exit status 1)")
    assert "as: python3 tools/expand.py blur.comp.in --radius=3" in error


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.comp.in", kernel("y[i] = BAD;")),
        ("k.c.in", "#include <halbuild/kernel.h>\nint x = BAD;"),
        ("k.ll.in", "\nBAD"),
    ],
)
def test_an_error_points_into_the_template_and_a_copy_of_the_generated_text(project, name, text):
    project.write(name, text)
    command = "[sed, -e, s/BAD/worse/, -e, '1a\\\\', '{source}']"
    project.spec(f"executables: {{k: {{source: {name}, generate: {command}}}}}", CPU)
    error = project.error()
    assert re.match(rf"{name}(:\d+)?: error:", error)
    path, line = re.search(r"generated as (build/.halbuild/generated/.*?):(\d+)", error).groups()
    assert path.endswith(f"/{name.removesuffix('.in')}")
    assert "worse" in (project / path).read_text().split("\n")[int(line) - 1]


def test_generated_c_includes_what_is_beside_its_template(project):
    body = "HALBUILD_KERNEL(k) { ((float *)HALBUILD_BINDING(1))[63] = @ + N; }"
    project.write("my c/k.c.in", f'#include <halbuild/kernel.h>\n#include "n.h"\n{body}')
    project.write("my c/k.comp.in", kernel("y[i] = @;"))
    project.spec(
        """
        executables:
          k:
            source: {cpu: my c/k.c.in, default: my c/k.comp.in}
            generate: [sed, s/@/40/, "{source}"]
        """,
        CPU,
    )
    for n in (1, 2):
        project.write("my c/n.h", f"#define N {n}")
        project.build()
        assert result(project, "k") == 40 + n


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("generate: sed s/a/b/ k.comp.in", "must be a list of arguments"),
        ("generate: [./gne]", "did you mean 'gen'?"),
        ("generate: {command: [cat], inputs: [k.comp.im]}", "did you mean 'k.comp.in'?"),
        ('generate: [cat, "\\0"]', "cannot be given"),
        ("generate: [cat, '{output}'], matrix: {output: [1]}", "rename the axis"),
        ("generate: []", "cannot tell the language"),
    ],
)
def test_a_bad_command_is_a_bad_spec(project, script, keys, message):
    script("gen", "")
    project.spec(f"executables: {{k: {{source: k.comp.in, {keys}}}}}")
    assert message in project.error(status=2)


@pytest.mark.parametrize(
    "argument", ["a b.cfg", "--table=a b.cfg", "-ta b.cfg", "@a b.cfg", "--tables=x,t.cfg,y"]
)
def test_a_file_that_an_argument_mentions_is_an_input_even_before_it_exists(
    project, script, argument
):
    path = "t.cfg" if "t.cfg" in argument else "a b.cfg"
    script("gen", f'sed "s/2.0/$(cat "{path}" 2>/dev/null || echo 3).0/" k.comp.in')
    keys = f"source: ../k.comp.in, generate: [../gen, '{argument}', {'x' * 300}]"
    project.write("sub/part.yaml", f"executables: {{k: {{{keys}}}}}")
    project.spec("include: sub/part.yaml")
    for factor in (3, 5, 7, 3):
        (project / path).unlink(missing_ok=True)
        if factor != 3:
            project.write(path, str(factor))
        project.build()
        assert np.float32(factor).tobytes() in project.binary("k")


def test_a_file_that_the_command_writes_and_a_device_are_not_inputs(project, script):
    script("gen", 'cat k.comp.in; date +%N >> "${1#--log=}"')
    project.spec("executables: {k: {source: k.comp.in, generate: [./gen, --log=log, /dev/zero]}}")
    project.build()
    project.write("log", "")
    assert project.build().did_nothing


def test_a_depfile_with_bare_spaces_and_every_place_that_can_hide_an_include(project, manual):
    project.write("my src/k.comp", kernel("y[i] = N;", before='#include "lib/outer.glsl"'))
    project.write("my src/lib/outer.glsl", '#include "n.glsl"')
    flags = "-Ifirst, -I, second, -Ithe last, -MD, -MF, '{depfile}', -o, '{output}'"
    command = f"[glslc, '{{source}}', {flags}]"
    project.spec(
        f"executables: {{k: {{source: my src/k.comp, language: spv, generate: {command}}}}}"
    )
    for n, folder in enumerate(["the last", "the last", "second", "first", "my src/lib"], 3):
        project.write(f"{folder}/n.glsl", f"#define N {n}")
        project.build()
        assert np.float32(n).tobytes() in project.binary("k")


def test_depfile_syntax():
    text = "# note: x\r\na b: c\\ d \\\r\n  e\\#f $$g h:i\r\nc\\ d:\r\nj : k e\\#f\n"
    assert dependencies(text) == ["c d", "e#f", "$g", "h:i", "k"]
