#version 460
// Both filters and every address mode, in one to three dimensions and in arrays.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5) uniform sampler1D linear_mirror;
layout(binding = 6) uniform sampler2D linear_repeat_once_rgba16f;
layout(binding = 7) uniform sampler2D linear_border_white_rg32f;
layout(binding = 8) uniform sampler3D linear_repeat_mirror_border_black;
layout(binding = 9) uniform sampler2DArray linear_rg16f;
layout(binding = 10) uniform sampler1DArray repeat_r32f;
layout(binding = 11) uniform isampler2D border_white_rgba16i;
layout(binding = 12) uniform usampler3D mirror_r8ui;
layout(binding = 13) uniform sampler2D linear_unnormalised_r32f;

void main() {
    float layer = float(mixed(9) % 32u) / 4.0 - 1.125;
    roughly(texture(linear_mirror, at1(0)));
    roughly(texture(linear_repeat_once_rgba16f, at2(1)));
    roughly(textureOffset(linear_repeat_once_rgba16f, at2(2), ivec2(-2, 5)));
    roughly(texture(linear_border_white_rg32f, at2(3)));
    roughly(textureProj(linear_border_white_rg32f, vec3(at2(3), 1) * 4.0));
    roughly(texture(linear_repeat_mirror_border_black, at3(4)));
    roughly(texture(linear_rg16f, vec3(at2(5, SIZE3.xy), layer)));
    same(texture(repeat_r32f, vec2(at2(6).x, 4.0 * layer + 0.25)));
    same(texture(border_white_rgba16i, at2(7)));
    same(textureOffset(mirror_r8ui, at3(8), ivec3(1, -1, 2)));
    roughly(textureLod(linear_unnormalised_r32f, vec2(place(9, 37), place(10, 21)), 0.0));
}
