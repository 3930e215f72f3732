"""Lines that a spec puts after a shader's `#version`."""

import pytest
from project import kernel

BARE = "layout(binding = 0) buffer Y { T y[]; };\nvoid main() {\n  y[0] = T(__LINE__);\n}\n"
SPEC = """
defaults: {preamble: "layout(local_size_x = {n}) in;"}
executables:
  "k{n}":
    source: k.comp
    matrix:
      n:
        8: {preamble: "#define T float"}
        16: {preamble: ["#extension GL_EXT_shader_explicit_arithmetic_types : require", "#include \\"t.glsl\\""]}
"""  # noqa: E501


@pytest.mark.parametrize(
    "head", ["#version 450\n", "\ufeff// é\r\n\r\n#version 450 core /* a\r\nb */\r\n"]
)
def test_the_layers_preambles_follow_the_version_and_move_no_line(project, head):
    project.spec(SPEC)
    project.write("t.glsl", "#define T float16_t")
    project.write("k.comp", (head + BARE).encode())
    project.build("--dump-intermediates")
    assert project.export("k16")["workgroup_size"] == [16, 1, 1]
    assert project.export("k16")["layout"]["bindings"][0]["dtype"] == "f16"
    line = head.count("\n") + 3
    listing = (project / "build/intermediates/m_k8_vk.materialize.spvasm").read_text()
    assert f"OpConstant %float {line}\n" in listing
    project.write("k.comp", (head + BARE.replace("__LINE__", "oops")).encode())
    assert project.error("-k").count(f"k.comp:{line}:12: error: 'oops'") == 1


def test_a_preamble_can_bring_the_version_and_null_drops_the_lower_ones(project):
    project.spec("""
        defaults: {preamble: nonsense}
        executables:
          k:
            source: k.comp
            preamble: null
            when: [{match: {target: vk}, preamble: ["#define T int", "#version 450"]}]
    """)
    project.write("k.comp", BARE)
    project.build("--dump-intermediates")
    assert "%int 3\n" in (project / "build/intermediates/m_k_vk.materialize.spvasm").read_text()


def test_a_mistake_in_a_preamble_points_at_the_spec(project):
    project.spec("executables:\n  k:\n    source: k.comp\n    preamble: const int n = oops;")
    project.write("k.comp", kernel())
    said = project.error()
    assert "halbuild.yaml:4:5: error: in the preamble's line `const int n = oops;`: 'oops'" in said


def test_hlsl_takes_a_preamble(project):
    project.spec('executables: {k: {source: k.hlsl, preamble: "RWStructuredBuffer<float> y;"}}')
    project.write("k.hlsl", "[numthreads(4, 1, 1)]\nvoid main() { y[0] = 1; }\n")
    project.build()
    assert len(project.export("k")["layout"]["bindings"]) == 1
    project.edit("k.hlsl", "= 1", "= oops")
    assert "k.hlsl:2:" in project.error()
