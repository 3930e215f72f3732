#version 460
// Fetches and queries, with formats that only the runtime knows.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_samplerless_texture_functions : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5) uniform sampler1D mips_rgba8;
layout(binding = 6) uniform sampler2D mips_rgba16f;
layout(binding = 7) uniform isampler3D mips_rg8i;
layout(binding = 8) uniform usampler1DArray mips_r16ui;
layout(binding = 9) uniform texture2DArray mips_rgba32f;
layout(binding = 10) uniform samplerBuffer line_rg32f;

void main() {
    int level = int(mixed(9) % 4u);
    near(texelFetch(mips_rgba8, any1(0), 0));
    near(texelFetch(mips_rgba8, any1(0) % textureSize(mips_rgba8, level), level));
    same(texelFetch(mips_rgba16f, OWN2, 0));
    same(texelFetch(mips_rgba16f, ivec2(3, GROUP), 0));
    same(texelFetch(mips_rgba16f, any2(1) % textureSize(mips_rgba16f, 2), 2));
    same(texelFetchOffset(mips_rgba16f, any2(2) % 9 + ivec2(3, 0), 0, ivec2(-3, 7)));
    same(texelFetch(mips_rg8i, any3(3) % textureSize(mips_rg8i, level), level));
    same(texelFetch(mips_r16ui, any2(4) % textureSize(mips_r16ui, level), level));
    same(texelFetch(mips_rgba32f, any3(5) % textureSize(mips_rgba32f, level), level));
    same(texelFetch(line_rg32f, any1(6)));
    same(textureSize(mips_rg8i, level));
    same(textureSize(mips_r16ui, level));
    same(textureSize(mips_rgba32f, level));
    same(ivec2(textureSize(line_rg32f), textureQueryLevels(mips_rgba16f)));
}
