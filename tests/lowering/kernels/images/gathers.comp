#version 460
// Gathers of each channel, with every kind of offset.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5) uniform sampler2D repeat_mirror_rgba16f;
layout(binding = 6) uniform isampler2DArray plain_rg32i;
layout(binding = 7) uniform sampler2D border_black_r32f;

const ivec2 OFFSETS[4] = ivec2[](ivec2(-3, 1), ivec2(0, 0), ivec2(2, 2), ivec2(7, -8));

void main() {
    same(textureGather(repeat_mirror_rgba16f, at2(0)));
    same(textureGather(repeat_mirror_rgba16f, at2(1), 3));
    same(textureGatherOffset(repeat_mirror_rgba16f, at2(2), ivec2(-4, 3), 1));
    same(textureGatherOffset(repeat_mirror_rgba16f, at2(3), any2(5) % 8 - 4, 2));
    same(textureGatherOffsets(repeat_mirror_rgba16f, at2(4), OFFSETS));
    same(textureGather(plain_rg32i, vec3(at2(5, SIZE3.xy), mixed(8) % 5u), 1));
    same(textureGather(border_black_r32f, at2(6)));
}
