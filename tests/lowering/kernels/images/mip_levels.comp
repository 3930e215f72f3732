#version 460
// Sampling at a level, and between two. The places are exact in every level.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5) uniform sampler2D mips;
layout(binding = 6) uniform sampler2D linear_trilinear_mips_repeat;
layout(binding = 7) uniform sampler3D trilinear_mips_rgba16f;
layout(binding = 8) uniform usampler2DArray mips_rg16ui;

void main() {
    float lod = float(mixed(9) % 12u) / 2.0 - 1.25;
    vec2 at = vec2(uvec2(mixed(0), mixed(1)) % 8u * 2u + 1u) / 16.0;
    same(textureLod(mips, at, lod));
    same(textureLod(mips, at, 2.0));
    same(textureGrad(mips, at, vec2(exp2(lod) / 37.0, 0), vec2(0, 0.01 / 21.0)));
    roughly(textureLod(linear_trilinear_mips_repeat, at * 2.0, lod));
    roughly(textureLod(trilinear_mips_rgba16f, vec3(at, 0.3), lod));
    same(textureLod(mips_rg16ui, vec3(at, mixed(2) % 5u), lod));
}
