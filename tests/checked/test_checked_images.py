"""A checked target stops at a mistake with an image, and names the line and the texel."""

import json

import pytest

from halbuild import runtime
from halbuild.errors import KernelError

HEAD = """#version 460
layout(local_size_x = 4, local_size_y = 3) in;
layout(binding = 0) uniform sampler2D given;
layout(binding = 1, r32ui) uniform uimage2D made[2];
#define p ivec2(gl_GlobalInvocationID)
#define FETCH(at, level) uvec4(texelFetch(given, at, level))
void main() {
"""
MISTAKES = {
    "imageStore(made[0], p + ivec2(1, 0), uvec4(1));":
        "out of bounds.*uses index 8 of the x axis of made, whose length is 8(.|\n)*robust_images",
    "imageStore(made[0], p, FETCH(p - ivec2(0, 1), 0));":
        "out of bounds.*uses index -1 of the y axis of given, whose length is 3",
    "imageStore(made[0], p, FETCH(ivec2(0), 2));":
        "out of bounds.*uses index 2 of the levels of given, whose length is 2",
    "imageAtomicAdd(made[1], 2 * p, 1u);": "out of bounds.*of the y axis of made",
    "imageStore(made[p.y], p, uvec4(1));": "out of bounds.*index 2 of made, whose length is 2",
    "imageStore(made[0], ivec2(5, 2), uvec4(p.x));":
        r"race.*writes the texel \(5, 2\) of made, and .* writes the texel \(5, 2\)",
    "imageStore(made[1], p, imageLoad(made[1], ivec2(7 - p.x, p.y)) + 1u);":
        "race.*the texel(.|\n)*workgroups run in any order",
}  # fmt: skip
SPEC = {
    "targets": {
        "debug": {"backend": "llvm-cpu", "checked": True},
        "robust": {"backend": "llvm-cpu", "checked": True, "robust_images": True},
    },
    "executables": {f"k{n}": f"k{n}.comp" for n in range(len(MISTAKES) + 2)},
    "functions": {
        "half_written": {
            "inputs": {"x": {"format": "r8", "shape": [3, 8]}},
            "outputs": {"y": {"format": "r32ui", "shape": [3, 8]}},
            "transients": {"t": {"format": "r32ui", "shape": [3, 8]}},
            "dispatches": [
                {
                    "export": f"k{len(MISTAKES) + n}",
                    "bindings": ["x", ["t", "y"]],
                    "workgroups": [n + 1],
                }
                for n in range(2)
            ],
        }
    },
}
IN_THE_FUNCTION = [
    "imageStore(made[0], p, uvec4(texture(given, vec2(p) * 9.0 - 5.0)));",
    "imageStore(made[1], p, imageLoad(made[0], p));",
]


@pytest.fixture(scope="module")
def package(build_package):
    bodies = enumerate([*MISTAKES, *IN_THE_FUNCTION])
    sources = {f"k{n}.comp": f"{HEAD}{body}\n}}\n" for n, body in bodies}
    return build_package({"spec.yaml": json.dumps(SPEC), **sources})


@pytest.fixture(scope="module")
def module(package, local):
    return runtime.load(package, local)


@pytest.mark.parametrize(("number", "message"), [*enumerate(MISTAKES.values())])
def test_a_mistake_with_an_image_is_reported_at_its_line(module, local, number, message):
    made = [local.empty_image((3, 8), "r32ui") for _ in range(2)]
    with pytest.raises(KernelError, match=f"k{number}.comp:8: error: {message}"):
        module.dispatch(f"k{number}", 2, [local.empty_image((3, 8), "r8", levels=2), made])


def test_with_robust_images_only_going_outside_an_image_is_no_mistake(package, local):
    module = runtime.load(package, local, target="robust")
    made = [local.empty_image((3, 8), "r32ui") for _ in range(2)]
    bindings = [local.empty_image((3, 8), "r8"), made]
    module.dispatch("k0", 2, bindings)
    assert made[0].numpy()[..., 0].tolist() == [[0] + [1] * 7] * 3
    for name, message in (("k4", "index 2 of made"), ("k5", "race")):
        with pytest.raises(KernelError, match=message):
            module.dispatch(name, 2, bindings)


def test_reading_a_texel_of_a_transient_that_nothing_wrote_is_reported(module, local):
    with pytest.raises(KernelError, match=r"uninitialised.*reads the texel \(4, 0\) of made"):
        module.half_written(local.empty_image((3, 8), "r8"))
