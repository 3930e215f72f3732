"""C programs that give their own memory to kernels as images."""

import pytest

SPEC = """
embed: c
targets:
  cpu: {backend: llvm-cpu, formats: static}
  vk: {backend: vulkan-spirv}
executables: {mix: mix.comp}
"""
MIX = """#version 450
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1, rg32f) writeonly uniform image1D result;
layout(binding = 2) uniform texture2D pyramid;
layout(binding = 3) uniform sampler how;
layout(push_constant) uniform Push { float gain; };
void main() {
  int x = int(gl_GlobalInvocationID.x);
  float between = texture(picture, vec2(x + 1, 1.5) / 2.0).g;
  float coarse = textureLod(sampler2D(pyramid, how), vec2(0.5), x).r;
  imageStore(result, x, vec4(gain * between, coarse, 0, 0));
}
"""
BODY = """
/* Two rows of two texels, with a texel between the rows. */
static const uint8_t pixels[24] __attribute__((aligned(16))) = {
    0, 0, 0, 0, 0, 0, 0, 0, 9, 9, 9, 9, 0, 51, 0, 0, 0, 255, 0, 0};
static float levels[20] __attribute__((aligned(16))) = {1, 2, 3, 6};
static float out[4] __attribute__((aligned(16)));
halbuild_image picture = halbuild_image_of(pixels, HALBUILD_RGBA8, 2, 2, 1);
halbuild_image result = halbuild_image_of(out, HALBUILD_RG32F, 2, 1, 1);
halbuild_image pyramid = halbuild_image_of(levels, HALBUILD_R32F, 2, 2, 1);
halbuild_sampler how = picture.sampler;
const pics_push_mix push = {10};
#define RUN pics_run_mix(halbuild_workload(3, 1, 1), &picture, &result, &pyramid, &how, push)
picture.row_texels = 3;
picture.sampler.filter = how.filter = HALBUILD_LINEAR;
picture.sampler.address[0] = HALBUILD_BORDER;
pyramid.levels = 2;
levels[16] = 7;
assert(RUN == HALBUILD_OK);
printf("%g %g %g %g\\n", (double)out[0], (double)out[1], (double)out[2], (double)out[3]);
result.format = HALBUILD_RG16F;
assert(RUN == HALBUILD_BAD_IMAGE);
result.format = HALBUILD_RG32F;
pyramid.levels = 32;
assert(RUN == HALBUILD_BAD_IMAGE);
pyramid.levels = 2;
result.row_texels = result.height = result.depth = 1u << 22;
assert(RUN == HALBUILD_BAD_IMAGE);
result.row_texels = result.width;
result.height = result.depth = 1;
assert(RUN == HALBUILD_OK);
pyramid.format = HALBUILD_R32UI;
assert(RUN == HALBUILD_BAD_IMAGE);
"""


@pytest.fixture(scope="module")
def build(built):
    return built({"pics.yaml": SPEC, "mix.comp": MIX})


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_c_program_describes_images_and_samplers(build, program, language, vulkan_include):
    assert program(build, BODY, language=language, flags=["-I", vulkan_include]) == ["6 3 5 7"]


def test_the_embedded_tables_have_the_type_of_each_image(build, program, vulkan_include):
    body = """const halbuild_binding *b = pics_find("mix")->variants[0].layout->bindings;
    assert(!b[3].image && !*b[0].image->format && b[1].image->write_only);
    printf("%u %s %s\\n", b[1].image->dimensions, b[1].image->format, b[1].image->sampled_type);"""
    assert program(build, body, flags=["-I", vulkan_include]) == ["1 rg32f f32"]


@pytest.mark.parametrize("guard", ["HALBUILD_TYPES_1", "HALBUILD_TYPES_2"])
def test_a_header_says_so_if_it_follows_one_of_an_older_halbuild(build, program, guard):
    with pytest.raises(AssertionError, match="an older halbuild wrote a header"):
        program(build, "", before=f"#define {guard}")
