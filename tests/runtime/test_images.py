"""Images and samplers through the runtime, on every device."""

import gc
import json

import numpy as np
import pytest

from halbuild import runtime
from halbuild.cli import main
from halbuild.errors import DeviceError, UsageError
from halbuild.model.layout import ImageType


def shader(declarations, body):
    lines = (f"layout(binding = {n}{each};" for n, each in enumerate(declarations))
    head = "#version 450\nlayout(local_size_x = 8, local_size_y = 4) in;\n" + "\n".join(lines)
    return f"{head}\nvoid main() {{ ivec2 p = ivec2(gl_GlobalInvocationID); {body} }}\n"


RESULT = ", rgba32f) writeonly uniform image2D result"
BETWEEN = "(vec2(p) + vec2(1.0, 0.5)) / vec2(imageSize(result))"
SHADERS = {
    "shift": shader(
        [") uniform sampler2D picture", RESULT],
        f"imageStore(result, p, texture(picture, {BETWEEN}));",
    ),
    "apart": shader(
        [") uniform texture2D picture", ") uniform sampler how", RESULT],
        f"imageStore(result, p, texture(sampler2D(picture, how), {BETWEEN}));",
    ),
    "volume": shader(
        [") uniform sampler3D picture", RESULT],
        "imageStore(result, p, texelFetch(picture, ivec3(p, 1), 0));",
    ),
    "layers": shader(
        [") uniform sampler2DArray picture", RESULT],
        "imageStore(result, p, texelFetch(picture, ivec3(p, 2), 0));",
    ),
    "both": shader(
        [") uniform sampler3D a", ") uniform sampler2DArray b", RESULT],
        "imageStore(result, p, texelFetch(a, ivec3(0), 0) + texelFetch(b, ivec3(0), 0));",
    ),
    "count": shader(
        [") uniform sampler2D picture", ", r32ui) uniform uimage1D bins"],
        "if (all(lessThan(p, textureSize(picture, 0))))"
        " imageAtomicAdd(bins, int(texelFetch(picture, p, 0).x), 1u);",
    ),
    "line": shader(
        [", rgba8ui) uniform uimageBuffer line"],
        "if (p.y == 0 && p.x < imageSize(line)) imageStore(line, p.x, imageLoad(line, p.x).wzyx);",
    ),
    "cube": shader([") uniform samplerCube sky"], ""),
}
HLSL = """
[[vk::binding(0)]] Texture2D<float4> picture;
[[vk::binding(1)]] SamplerState how;
[[vk::binding(2)]] RWTexture2D<float4> result;
[numthreads(8, 4, 1)] void main(uint3 id : SV_DispatchThreadID) {
  float2 size;
  picture.GetDimensions(size.x, size.y);
  result[id.xy] = picture.SampleLevel(how, (id.xy + float2(1, 0.5)) / size, 0) - picture[id.xy];
}
"""
EXECUTABLES = {name: f"{name}.comp" for name in SHADERS} | {"slope": "slope.hlsl"}
SPEC = f"executables: {json.dumps(EXECUTABLES)}"
SPEC += """
targets: {cpu: {backend: llvm-cpu}, vk: {backend: vulkan-spirv}, gpu: {backend: cuda}}
functions:
  thrice:
    inputs: {picture: {format: rgba16f, shape: [h, w]}}
    outputs: {result: {format: rgba32f, shape: [h, w]}}
    transients:
      a: {format: rgba32f, shape: [h, w]}
      b: {format: rgba32f, shape: [h, w]}
      c: {format: rgba32f, shape: [h, w]}
    dispatches:
      - {export: shift, bindings: [{image: picture, filter: linear, address: repeat}, a],
         workload: [w, h]}
      - {export: apart, bindings: [a, {filter: linear, address: repeat}, b], workload: [w, h]}
      - {export: shift, bindings: [{image: b, filter: linear, address: repeat}, c],
         workload: [w, h]}
      - {export: shift, bindings: [{image: c, filter: linear}, result], workload: [w, h]}
  histogram:
    inputs: {picture: {format: r32f, shape: [h, w]}}
    outputs: {bins: {format: r32ui, shape: [5]}}
    dispatches: [{export: count, bindings: [picture, bins], workload: [w, h]}]
"""

PICTURE = np.random.default_rng(0).integers(0, 16, (7, 13, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def package(build_package):
    sources = {f"{name}.comp": text for name, text in SHADERS.items()}
    return build_package({"images.yaml": SPEC, "slope.hlsl": HLSL, **sources})


def shifted(array, mode):
    return (array + np.pad(array, ((0, 0), (0, 1), (0, 0)), mode)[:, 1:]) / 2


def filtered(module, name, *bindings):
    result = module.device.empty_image((7, 13), "rgba32f")
    module.dispatch(name, workload=(13, 7), bindings=[*bindings, result])
    return result.numpy()


def assert_near(got, expected):
    np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize(("address", "mode"), [("clamp", "edge"), ("repeat", "wrap")])
def test_a_sampled_image_is_filtered(module, address, mode):
    picture = module.device.image(PICTURE, format="rgba16f")
    sampled = picture.sampled(filter="linear", address=address)
    assert_near(filtered(module, "shift", sampled), shifted(PICTURE, mode))
    sampler = module.device.sampler("linear", address)
    assert_near(filtered(module, "apart", picture, sampler), shifted(PICTURE, mode))


def test_hlsl_textures_are_images_too(module):
    slope = filtered(module, "slope", PICTURE, module.device.sampler("linear"))
    assert_near(slope, shifted(PICTURE, "edge") - PICTURE)


def test_the_manifest_has_the_type_of_each_image(module):
    picture, how, result = module.export("apart").layout.bindings
    assert (picture.type, picture.image) == ("sampled-image", ImageType(2))
    assert (how.type, how.image) == ("sampler", None)
    assert result.image == ImageType(2, format="rgba32f", write_only=True)
    assert module.export("layers").layout.bindings[0].image == ImageType(2, arrayed=True)
    assert module.export("line").layout.bindings[0].image == ImageType(1, False, "rgba8ui", "u32")
    assert module.manifest.format_version == 1


def test_an_array_is_converted_to_the_format_and_comes_back_in_its_type(device):
    halves = device.image(PICTURE.astype(float), format="rgba16f").numpy()
    assert halves.dtype == np.float16
    np.testing.assert_array_equal(halves, PICTURE)
    assert device.image([[0.0, 0.2, 7.0]], "r8").numpy().tolist() == [[0, 51, 255]]
    assert device.image(np.zeros((2, 3, 2), np.uint16)).format == "rg16"


def test_each_mip_level_is_the_mean_of_the_one_before(device):
    image = device.image(PICTURE[:4, :8], levels=4)
    assert [image.level(n).shape for n in (1, 3)] == [(2, 4, 4), (1, 1, 4)]
    assert_near(image.level(1).numpy(), PICTURE[:4, :8].reshape(2, 2, 4, 2, 4).mean((1, 3)))
    assert_near(image.level(3).numpy()[0, 0], PICTURE[:4, :8].mean((0, 1)))


def test_a_kernel_can_write_one_mip_level_from_another(module):
    image = module.device.empty_image((14, 26), "rgba32f", levels=3)
    image.level(1).write(PICTURE)
    image.level(0).write(np.full((14, 26, 4), 3.0))
    assert_near(
        filtered(module, "shift", image.level(1).sampled("linear")), shifted(PICTURE, "edge")
    )
    module.dispatch("shift", workload=(6, 3), bindings=[image.level(0), image.level(2)])
    assert (image.level(2).numpy() == 3).all()
    np.testing.assert_array_equal(image.level(1).numpy(), PICTURE)


def test_the_binding_says_whether_an_image_is_a_volume_or_layers(module):
    image = module.device.image(np.stack([PICTURE, PICTURE + 1, PICTURE + 2]))
    for name, plane in (("volume", 1), ("layers", 2), ("volume", 1)):
        np.testing.assert_array_equal(filtered(module, name, image), PICTURE + plane)
    with pytest.raises(UsageError, match="another binding takes as another kind"):
        filtered(module, "both", image, image)


def test_an_array_at_an_image_binding_is_updated_in_place(module):
    result = np.zeros_like(PICTURE)
    module.dispatch("volume", workload=(13, 7), bindings=[np.stack([result, PICTURE]), result])
    np.testing.assert_array_equal(result, PICTURE)


def test_a_texel_buffer_is_a_buffer_or_an_image_of_one_row(module):
    texels = np.arange(24, dtype=np.uint8).reshape(6, 4)
    buffer, image = module.device.upload(texels), module.device.image(texels, "rgba8ui")
    for each in (buffer, buffer.texels("rgba8ui"), buffer, image):
        module.dispatch("line", 1, [each])
    np.testing.assert_array_equal(buffer.numpy(), texels[:, ::-1])
    np.testing.assert_array_equal(image.numpy(), texels[:, ::-1])


MISMATCHES = {
    "takes a 2D image, with 2 extents besides the channels, and the image has 3":
        lambda d: ["shift", d.empty_image((2, 2, 2), "r32f"), PICTURE.copy()],
    "holds f32, and rgba8ui texels are u32":
        lambda d: ["shift", d.empty_image((2, 2), "rgba8ui"), PICTURE.copy()],
    "is declared as rgba32f, and the image is rgba16f":
        lambda d: ["shift", PICTURE, d.image(PICTURE, "rgba16f")],
    "is declared as rgba32f, which is stored as float32, not float64":
        lambda d: ["shift", PICTURE, PICTURE.astype(float)],
    "is a storage-image, which takes an image without a sampler":
        lambda d: ["shift", PICTURE, d.image(PICTURE).sampled()],
    "must be an image, not Buffer": lambda d: ["shift", d.upload(PICTURE), PICTURE.copy()],
    "must be a sampler, not Image": lambda d: ["apart", PICTURE, d.image(PICTURE), PICTURE.copy()],
    "no image format has texels of float32.3.":
        lambda d: ["shift", PICTURE[..., :3], PICTURE.copy()],
    "has mip levels and is not layered":
        lambda d: ["layers", d.empty_image((4, 4, 4), "r32f", levels=2), PICTURE.copy()],
    "coordinates must be normalised": lambda d: [
        "volume", d.empty_image((4, 4, 4), "r32f").sampled(normalized=False), PICTURE.copy()
    ],
    "takes a 1D image, with 1 extent besides the channels, and the image has 2":
        lambda d: ["count", PICTURE, d.empty_image((1, 8), "r32ui", levels=2)],
    "cannot be the texels of a buffer":
        lambda d: ["count", PICTURE, d.zeros(5, np.uint32).texels("r32ui")],
}  # fmt: skip


@pytest.mark.parametrize("message", MISMATCHES)
def test_an_image_that_does_not_suit_its_binding_is_refused(package, local, message):
    name, *bindings = MISMATCHES[message](local)
    with pytest.raises(UsageError, match=rf"binding \d \('\w+'\) of '{name}' .*{message}"):
        runtime.load(package, local).dispatch(name, 1, bindings)


MISTAKES = {
    "there is no image format 'rgba16F'(.|\n)*rgba16f": lambda d: d.image(PICTURE, "rgba16F"),
    r"cannot have the shape \[7, 13, 4\]": lambda d: d.image(PICTURE, "rg32f"),
    "holds uint8, and cannot take float32": lambda d: d.image(PICTURE, "rgba8ui"),
    "exceeds its range": lambda d: d.image([[300]], "r8ui"),
    "has 1 to 4 levels, not 5": lambda d: d.image(PICTURE, levels=5),
    "cannot have the extents": lambda d: d.empty_image((0, 4), "r8"),
    "has no level 1": lambda d: d.image(PICTURE).level(1),
    "cannot write": lambda d: d.image(PICTURE).write(PICTURE[1:]),
    "`address` cannot be 'wrap'": lambda d: d.sampler(address="wrap"),
    "must be clamp or border": lambda d: d.sampler(address="repeat", normalized=False),
    "is not whole rgba32f texels": lambda d: d.zeros(5).texels("rgba32f"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_making_an_image_or_a_sampler_is_named(local, message):
    with pytest.raises(UsageError, match=message):
        MISTAKES[message](local)


def test_an_image_of_another_device_is_refused(package, local, lavapipe):
    with pytest.raises(UsageError, match="is an image of another device"):
        filtered(runtime.load(package, local), "shift", lavapipe.image(PICTURE))


def test_an_image_beyond_a_vulkan_devices_limits_is_refused(lavapipe):
    with pytest.raises(DeviceError, match="an image's width is 70,000, and llvmpipe"):
        lavapipe.empty_image((2, 70_000), "r8")


def test_a_cube_image_builds_for_vulkan_and_cannot_be_bound(package, lavapipe):
    with pytest.raises(DeviceError, match="needs a cube image at binding 0"):
        runtime.load(package, lavapipe).export("cube")


def thrice(picture):
    return shifted(shifted(shifted(shifted(picture, "wrap"), "wrap"), "wrap"), "edge")


def test_a_function_takes_and_gives_arrays_of_changing_shapes(module):
    for picture in (PICTURE, PICTURE[:5, :9], PICTURE + 1):
        assert_near(module.thrice(picture.astype(np.float16)), thrice(picture))


def test_a_function_keeps_images_on_the_device(module):
    for picture in (PICTURE, PICTURE + 1):  # A new image may get the handles of the last.
        result = module.thrice(module.device.image(picture, "rgba16f"))
        assert isinstance(result, runtime.Image)
        assert_near(result.numpy(), thrice(picture))
        del result
        gc.collect()


def test_an_output_image_starts_each_call_as_zeros(module):
    picture, bins = PICTURE[..., 0] % 5, module.device.image(np.ones(5, np.uint32))
    expected = np.bincount(picture.astype(int).ravel())
    for _ in range(2):
        np.testing.assert_array_equal(module.histogram(picture).ravel(), expected)
        module.histogram(picture, bins=bins)
        np.testing.assert_array_equal(bins.numpy(), expected)


def test_a_function_refuses_an_image_of_another_format(package, local):
    module = runtime.load(package, local)
    with pytest.raises(UsageError, match=r"must be an image or an array of rgba16f\[h, w\]"):
        module.thrice(local.image(PICTURE))
    with pytest.raises(UsageError, match=r"as an array, that is f16\[h, w, 4\]"):
        module.thrice(PICTURE)


def test_the_commands_take_images_as_arrays(package, tmp_path, capsys):
    np.save(given := tmp_path / "in.npy", PICTURE.astype(np.float16))
    np.save(expected := tmp_path / "out.npy", thrice(PICTURE))
    common = [str(package), "--device", "local"]
    assert main(["run", *common, "thrice", "--input", str(given), "--expect", str(expected)]) == 0
    assert main(["bench", *common, "--seconds", "0"]) == 0
    inputs = ["--input", str(given), "linear,repeat", "f32[7,13,4]"]
    alone = [str(package), "apart", "--device", "local", "--workgroups", "1", "--seconds", "0"]
    assert main(["bench", *alone, *inputs]) == 0
    assert main(["inspect", str(package)]) == 0
    said = capsys.readouterr().out
    assert "result storage-image (write-only 2D image of rgba32f)" in said
    assert "shift(picture with sampler(filter=linear, address=repeat), a)" in said
