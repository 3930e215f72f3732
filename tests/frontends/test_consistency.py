"""Whether a source builds, and what it does, depends on neither the debug level nor its header."""

import subprocess

import pytest
from project import kernel

from halbuild.toolchain import spirv_tools
from halbuild.toolchain.tools import SHADERC

BODY = "layout(local_size_x = 1) in;\nvoid main() { int unused = 1; }\n"
STARTS = {
    "comment": "// A licence\n\n#version 310 es\n",
    "block": "/* A\n licence */ #version 310 es // and more\n",
    "inside": "\n\n#version /* desktop */ 450\n",
    "form_feed": "#version 450\n\n\f\n",
}


def test_what_builds_without_its_comments_builds_with_its_lines(project):
    for name, start in STARTS.items():
        project.write(f"{name}.comp", (start + BODY).encode())
    project.spec(f"""
        defaults: {{source: "{{k}}.comp", optimize: none}}
        executables: {{"{{k}}": {{matrix: {{k: {list(STARTS)}}}}}}}
        """)
    project.build()
    project.build("--debug-level", "2")
    for name, start in STARTS.items():
        line = start.count("\n") + 2
        assert f"OpLine %1 {line} " in spirv_tools.disassemble(project.binary(name))


def test_an_error_after_a_comment_and_an_es_version_has_its_line(project):
    project.write("k.comp", STARTS["comment"] + BODY.replace("1;", "nothing;"))
    project.spec("executables: {k: k.comp}")
    assert project.error().startswith("k.comp:5:28: error: 'nothing'")


def test_debug_level_0_keeps_a_printf_and_drops_the_names(project):
    printf = kernel(
        'debugPrintfEXT("at %u", i);', before="#extension GL_EXT_debug_printf : require"
    )
    project.write("k.comp", printf)
    project.spec(
        "debug_level: 0\nexecutables: {k: k.comp, plain: {source: k.comp, optimize: none}}"
    )
    project.build()
    for name in ("k", "plain"):
        assembly = spirv_tools.disassemble(project.binary(name))
        assert ('"at %u"' in assembly, "OpName" in assembly) == (True, False)


@pytest.mark.parametrize(
    ("made_for", "body", "minor"),
    [
        ("vulkan1.3", "S s = items[1]; s.a[0]++; items[0] = s;", 6),  # It has OpCopyLogical.
        ("vulkan1.1", "y[i] = subgroupAdd(x[i]);", 3),  # Its entry point lists no buffers.
    ],
)
def test_assembly_without_a_version_gets_the_newest_that_it_is_valid_in(
    project, made_for, body, minor
):
    before = """#extension GL_KHR_shader_subgroup_arithmetic : require
        struct S { uint a[2]; }; layout(binding = 2) buffer Items { S items[]; };"""
    project.write("k.comp", kernel(body, before=before))
    glslc = SHADERC.files()[0].parents[1] / "bin/glslc"
    subprocess.run(
        [glslc, f"--target-env={made_for}", "-S", "k.comp", "-o", "k.spvasm"], check=True
    )
    project.edit("k.spvasm", "; Version:", ";")
    project.spec("executables: {k: k.spvasm}", "{vk: {backend: vulkan-spirv, env: vulkan1.3}}")
    project.build()
    assert project.binary("k")[5] == minor
    project.edit("k.spvasm", "OpReturn", "")
    assert "invalid SPIR-V" in project.error()
