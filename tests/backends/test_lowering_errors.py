"""What cannot be lowered is an error that names the feature, the line and the target."""

import pytest
from project import kernel

BACKENDS = pytest.mark.parametrize("backend", ["llvm-cpu", "cuda"])
IMAGE = "layout(binding = 2, r32f) uniform imageCube picture;"

LEFT_OUT = {
    "a cube image": (IMAGE, "y[i] = imageLoad(picture, ivec3(i)).x;"),
    "depth comparisons (OpImageSampleDrefExplicitLod)": (
        "layout(binding = 2) uniform sampler2DShadow shadow;",
        "y[i] = textureLod(shadow, vec3(x[i]), 0.0);",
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


@BACKENDS
def test_a_huge_array_of_images_is_refused_without_listing_it(project, backend):
    before = "layout(binding = 2) uniform sampler2D many[1 << 30];"
    prepare(project, backend, kernel("y[i] = textureLod(many[n], vec2(0), 0).x;", before=before))
    assert "does not support more than 65,536 descriptors" in project.error()


def test_a_lowering_error_can_point_into_an_included_file(project):
    project.write(
        "read.glsl", f"{IMAGE}\nfloat read() {{\n  return imageLoad(picture, ivec3(0)).x;\n}}"
    )
    prepare(project, "cuda", kernel("y[i] = read();", before='#include "read.glsl"'))
    assert "read.glsl:3: error: the target 't' does not support a cube image" in project.error()


@BACKENDS
def test_code_that_a_constant_rules_out_is_not_refused(project, backend):
    before = f"{IMAGE}\nlayout(constant_id = 0) const bool DRAW = false;"
    prepare(
        project, backend, kernel("if (DRAW) imageStore(picture, ivec3(i), vec4(1));", before=before)
    )
    project.build()
    project.edit("halbuild.yaml", "source: k.comp,", "source: k.comp, specialize: {DRAW: true}")
    assert "does not support a cube image" in project.error()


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
            kernel("s[i] = x[i]; y[i] = s[n];", before="shared float s[58113];"),
            "needs 232,464 bytes of shared memory, and the target 't' allows 232,448",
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
