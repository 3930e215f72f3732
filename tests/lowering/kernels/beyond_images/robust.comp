#version 460
// Out of range, loads give zeros, and stores and atomics change nothing.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5, rgba16f) readonly uniform image2D plane;
layout(binding = 6, r32i) uniform iimage3D volume;
layout(binding = 7) uniform sampler2DArray mips_rgba8;
layout(binding = 8, rgba8ui) writeonly uniform uimage2D written;
layout(binding = 9) uniform usampler1D row_rgba32ui;

void main() {
    same(imageLoad(plane, 2 * any2(0) - 9));
    same(imageLoad(plane, ivec2(word(1), word(2))));
    same(imageLoad(plane, ivec2(LOCAL, GROUP * 15u) - 4));
    near(texelFetch(mips_rgba8, 2 * any3(3) - 2, 0));
    near(texelFetch(mips_rgba8, any3(4), int(mixed(7) % 4u)));
    same(texelFetch(row_rgba32ui, 2 * any1(5) - 99, 0));
    imageAtomicAdd(volume, 2 * any3(6) - 2, 5);
    imageStore(written, ivec2(LOCAL, GROUP * 15u) - 4, word4(7) & 255u);
    imageStore(written, ivec2(word(8) | 64u, word(9)), uvec4(1));
}
