"""Every format is decoded and encoded as on lavapipe, whether or not the kernel declares it."""

import json

import numpy as np
import pytest
from lowering.image_inputs import texels

from halbuild import runtime
from halbuild.model.images import FORMAT_NAMES, texel_format

FORMATS = [texel_format(name) for name in FORMAT_NAMES[1:] if "64" not in name]
PREFIXES = {"f32": "", "i32": "i", "u32": "u"}
HEAD = """#version 460
#extension GL_EXT_shader_image_load_formatted : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer Values { @vec4 values[]; };
#define p ivec2(gl_GlobalInvocationID)
#define value values[p.y * 16 + p.x]
"""
SWAP = "{ @vec4 old = imageLoad(IMAGE, p); imageStore(IMAGE, p, value); value = old; }"
BODIES = {
    "swap": "layout(binding = 1) uniform @image2D IMAGE;\nvoid main() " + SWAP,
    "fetch": "layout(binding = 1) uniform @sampler2D picture;\n"
    "void main() { value = texelFetch(picture, p, 0); }",
    "volume": "layout(binding = 1) uniform @sampler3D picture;\n"
    "void main() { value = texelFetch(picture, ivec3(p, p.x % 2), 0); }",
    "sample": "layout(binding = 1) uniform @sampler2D picture;\n"
    "void main() { value = texture(picture, (vec2(p) * 1.5 - 1.75) / vec2(11, 5)); }",
}


def declaring(formats):
    """One kernel has them all, and the push constant says which it uses."""
    lines = ["layout(push_constant) uniform Push { int which; };"]
    lines += (f"layout(binding = {n + 1}, {f.name}) uniform @image2D i{n};" for n, f in formats)
    cases = (f"if (which == {n}) {SWAP.replace('IMAGE', f'i{n}')}" for n, _ in formats)
    return "\n".join([*lines, "void main() {", *cases, "}"])


def alike(sampled_type):
    return [*enumerate(each for each in FORMATS if each.sampled_type == sampled_type)]


@pytest.fixture(scope="module")
def package(build_package):
    sources = {
        f"{name}_{type}.comp": (HEAD + body).replace("@", prefix)
        for type, prefix in PREFIXES.items()
        for name, body in {**BODIES, "declared": declaring(alike(type))}.items()
    }
    spec = {
        "targets": {name: {"backend": name} for name in ("vulkan-spirv", "llvm-cpu", "cuda")},
        "executables": {name.removesuffix(".comp"): name for name in sources},
    }
    return build_package({"formats.yaml": json.dumps(spec), **sources})


@pytest.fixture(scope="module", params=["local", pytest.param("cuda", marks=pytest.mark.gpu)])
def modules(request, package, lavapipe):
    return runtime.load(package, request.getfixturevalue(request.param)), runtime.load(
        package, lavapipe
    )


def stored_values(format):
    """Values that the format holds exactly, and for normalised ones some beyond its range."""
    random, widths = np.random.default_rng(1), np.array([*format.widths, 8, 8, 8][:4])
    is_signed = format.encoding in ("int", "snorm")
    fields = random.integers(-is_signed << widths - 1, 1 << widths - is_signed, (5, 16, 4))
    if format.is_integer:
        return fields.astype(np.int32 if is_signed else np.uint32)
    if format.encoding == "float":
        return (fields % 32 / 4 - 2).astype(np.float32)
    fractions = fields / (2 ** (widths - is_signed) - 1)
    return (fractions * np.where(np.arange(16) == 3, 1e6, 1)[:, None]).astype(np.float32)


def outcome(module, how, format, **sampler):
    device, values = module.device, stored_values(format)
    extents = {"sample": (5, 11), "volume": (2, 5, 16)}.get(how, (5, 16))
    image = device.image(texels(np.random.default_rng(0), format.name, extents), format.name)
    bindings, push = [image.sampled(**sampler) if sampler else image], None
    if how == "declared":
        formats = alike(format.sampled_type)
        bindings = [
            image if f is format else device.empty_image((1, 1), f.name) for _, f in formats
        ]
        push = {"which": bindings.index(image)}
    module.dispatch(f"{how}_{format.sampled_type}", (1, 5), [values, *bindings], push)
    return values, image.numpy()


@pytest.mark.parametrize("how", ["declared", "swap", "fetch", "volume"])
def test_texels_are_loaded_and_stored_as_on_lavapipe(modules, how):
    for format in FORMATS:
        (loaded, stored), (expected, right) = (outcome(each, how, format) for each in modules)
        tolerance = 0 if format.is_integer else 2e-7
        np.testing.assert_allclose(loaded, expected, rtol=tolerance, err_msg=format.name)
        np.testing.assert_array_equal(stored, right, err_msg=format.name)


@pytest.mark.parametrize(
    "sampler",
    [
        {"filter": "linear", "address": ("mirror", "repeat")},
        {"filter": "linear", "address": "border", "border": "white"},
        {"filter": "nearest", "address": ("border", "clamp")},
    ],
    ids=["mirror", "white", "transparent"],
)
def test_every_format_is_sampled_as_on_lavapipe(modules, sampler):
    for format in FORMATS:
        own = sampler | {"filter": "nearest"} if format.is_integer else sampler
        (got, _), (expected, _) = (outcome(each, "sample", format, **own) for each in modules)
        # Hardware, and lavapipe, may filter in a format's own precision.
        step = 0 if format.is_integer else 2 / 2 ** min(*format.widths, 10) * abs(expected).max()
        np.testing.assert_allclose(got, expected, rtol=0, atol=step, err_msg=format.name)


def test_each_format_has_the_name_that_glsl_gives_it(package, local):
    module = runtime.load(package, local)
    for type in PREFIXES:
        _, *images = module.export(f"declared_{type}").layout.bindings
        assert [each.image.format for each in images] == [each.name for _, each in alike(type)]
