"""What cannot be lowered is an error that names the feature, the line and the target."""

import pytest
from project import kernel

BACKENDS = pytest.mark.parametrize("backend", ["llvm-cpu", "cuda"])
INTRINSICS = "#extension GL_EXT_spirv_intrinsics : require\n"
IMAGE = "layout(binding = 2, r32f) uniform image2D picture;"

LEFT_OUT = {
    "images (OpTypeImage)": (IMAGE, "y[i] = imageLoad(picture, ivec2(i)).x;"),
    "shader clocks (OpReadClockKHR)": (
        "#extension GL_EXT_shader_realtime_clock : require",
        "y[i] = clockRealtime2x32EXT().x;",
    ),
    "partitioned subgroup operations (PartitionedReduceEXT)": (
        "#extension GL_NV_shader_subgroup_partitioned : require",
        "y[i] = subgroupPartitionedAddNV(x[i], uvec4(i));",
    ),
    "the instruction set SPV_AMD_shader_trinary_minmax (FMid3AMD)": (
        "#extension GL_AMD_shader_trinary_minmax : require",
        "y[i] = mid3(x[i], y[i], 1.0);",
    ),
    "values of more than 1,048,576 scalars": (
        "struct Huge { float all[1 << 28]; };\nlayout(binding = 2) buffer Z { Huge z[]; };",
        "z[0] = z[1];",
    ),
    "more than 65,536 descriptors": (
        "layout(binding = 2) buffer Many { float z[]; } many[1 << 30];",
        "y[i] = many[n].z[i];",
    ),
}


def prepare(project, backend, source, keys=""):
    project.write("k.comp", source)
    project.spec(
        f"executables: {{k: {{source: k.comp, {keys}}}}}", f"{{t: {{backend: {backend}}}}}"
    )


@BACKENDS
def test_an_unsupported_feature_is_a_clear_error(project, backend):
    for number, (before, body) in enumerate(LEFT_OUT.values()):
        project.write(f"k{number}.comp", kernel(body, before=before))
    executables = ", ".join(f"k{number}: k{number}.comp" for number in range(len(LEFT_OUT)))
    project.spec(f"executables: {{{executables}}}", f"{{t: {{backend: {backend}}}}}")
    said = project.error("-k")
    for number, (feature, (before, body)) in enumerate(LEFT_OUT.items()):
        line = kernel(body, before=before).splitlines().index(f"  {body}") + 1
        assert f"k{number}.comp:{line}: error: the target 't' does not support {feature}\n" in said
        assert body[:40] in said


def test_a_lowering_error_can_point_into_an_included_file(project):
    project.write(
        "read.glsl", f"{IMAGE}\nfloat read() {{\n  return imageLoad(picture, ivec2(0)).x;\n}}"
    )
    prepare(project, "cuda", kernel("y[i] = read();", before='#include "read.glsl"'))
    assert "read.glsl:3: error: the target 't' does not support images" in project.error()


@BACKENDS
def test_a_rounding_mode_is_not_ignored(project, backend):
    mode = INTRINSICS + "spirv_execution_mode(capabilities = [4468], 4463, 32);"
    prepare(project, backend, kernel(before=mode))
    assert "halbuild.yaml:1" in (said := project.error())
    assert "does not support rounding toward zero" in said


@BACKENDS
def test_code_that_a_constant_rules_out_is_not_refused(project, backend):
    before = f"{IMAGE}\nlayout(constant_id = 0) const bool DRAW = false;"
    prepare(
        project, backend, kernel("if (DRAW) imageStore(picture, ivec2(i), vec4(1));", before=before)
    )
    project.build()
    project.edit("halbuild.yaml", "source: k.comp,", "source: k.comp, specialize: {DRAW: true}")
    assert "does not support images" in project.error()


@pytest.mark.parametrize(
    ("backend", "source", "message"),
    [
        (
            "llvm-cpu",
            kernel(
                size="local_size_x_id = 0", before="layout(constant_id = 0) const uint N = ~0u;"
            ),
            "4,294,967,295 invocations in a workgroup, and the target 't' allows 1,073,741,824",
        ),
        (
            "cuda",
            kernel(size="local_size_x = 1024, local_size_y = 2"),
            "needs 2,048 invocations in a workgroup, and the target 't' allows 1,024",
        ),
        (
            "cuda",
            kernel("s[i] = x[i]; y[i] = s[n];", before="shared float s[12289];"),
            "needs 49,168 bytes of shared memory, and the target 't' allows 49,152",
        ),
        (
            "llvm-cpu",
            kernel("s[i] = x[i]; y[i] = s[n];", before="shared float s[1 << 28];"),
            "take 1,073,741,824 bytes or more, and the target 't' has room for 6,291,456",
        ),
        (
            "llvm-cpu",
            kernel("float a[30000]; a[i] = x[i]; barrier(); y[i] = a[n];"),
            "bytes or more, and the target 't' has room for 6,291,456",
        ),
    ],
    ids=["invocations-cpu", "invocations-cuda", "shared-cuda", "shared-cpu", "private-cpu"],
)
def test_a_kernel_that_is_too_large_is_an_error(project, backend, source, message):
    prepare(project, backend, source)
    assert message in project.error()


def test_an_unknown_architecture_is_an_error(project):
    prepare(project, "cuda, arch: sm80", kernel())
    said = project.error(status=2)
    assert "cuda has no architecture 'sm80'" in said
    assert "did you mean 'sm_80'?" in said
