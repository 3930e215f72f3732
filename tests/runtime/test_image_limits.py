"""An image beyond the stated limits is refused before any memory is taken for it."""

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import UsageError

FILL = """#version 450
layout(binding = 0, r32f) writeonly uniform image2D result;
void main() { imageStore(result, ivec2(0), vec4(1)); }
"""
FUNCTION = """
executables: {{fill: fill.comp}}
functions:
  f:
    inputs: {{h: u32, w: u32}}
    {kind}:
      picture: {{format: r32f, shape: {shape}}}
    inouts: {{state: {{dtype: f32, shape: [1]}}}}
    dispatches: [{{export: fill, bindings: [picture], workgroups: [1]}}]
"""
TOO_MANY = "more than 1,073,741,824 texels"
REFUSED = [
    ((1 << 15, (1 << 15) + 1), {}, TOO_MANY),
    ((1 << 31, 1 << 31, 1 << 31), {}, TOO_MANY),
    ((1 << 70,), {}, TOO_MANY),
    ((1 << 31, 1), {"layered": True}, TOO_MANY),
    ((4, 4), {"levels": 1 << 70}, "has 1 to 3 levels"),
    ((4, 4), {"levels": 0}, "has 1 to 3 levels"),
    ((4, 4), {"levels": 1.5}, "must be whole numbers"),
    ((4.5, 4), {}, "must be whole numbers"),
    ((), {}, "cannot have the extents"),
    ((1,) * 100, {}, "cannot have the extents"),
    ((4,), {"layered": True}, "a layered image cannot have"),
]


@pytest.mark.parametrize(("extents", "keywords", "message"), REFUSED)
def test_an_empty_image_beyond_the_limits_is_refused(local, extents, keywords, message):
    with pytest.raises(UsageError, match=message):
        local.empty_image(extents, "rgba32f", **keywords)


def test_an_array_of_too_many_texels_is_refused(local):
    with pytest.raises(UsageError, match=TOO_MANY):
        local.image(np.broadcast_to(np.float32(0), (1 << 20, 1 << 20)))


@pytest.mark.parametrize(
    ("shape", "message"),
    [("[65536, 65536]", TOO_MANY), ("[h, 2000000000]", TOO_MANY), ("[0, w]", "the extents")],
)
def test_a_shape_that_no_call_could_have_is_an_error_at_its_line(project, shape, message):
    project.write("fill.comp", FILL)
    project.spec(FUNCTION.format(kind="outputs", shape=shape))
    said = project.run("build", "-j", "1")
    assert said.status and "halbuild.yaml:6:" in said.err and message in said.err, said.err


@pytest.mark.parametrize("kind", ["outputs", "transients"])
def test_a_call_that_needs_too_large_an_image_is_refused_by_its_name(build_package, local, kind):
    spec = FUNCTION.format(kind=kind, shape="[h, w]") + "targets: {cpu: {backend: llvm-cpu}}"
    module = runtime.load(build_package({"m.yaml": spec, "fill.comp": FILL}), local)
    with pytest.raises(UsageError, match=f"'picture' of f .*{TOO_MANY}"):
        module.f(1 << 24, 1 << 24, np.zeros(1, "f4"))
