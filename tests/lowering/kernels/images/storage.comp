#version 460
// Loads, stores and sizes of storage images of every kind.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_image_load_formatted : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "images.glsl"

layout(binding = 5, rgba8) uniform image1D row;
layout(binding = 6, rgba16f) uniform image2D plane;
layout(binding = 7, rgba32f) uniform image3D volume;
layout(binding = 8, rg16i) uniform iimage1DArray rows;
layout(binding = 9, r8ui) uniform uimage2DArray planes;
layout(binding = 10, r32f) uniform imageBuffer line;
layout(binding = 11) uniform image2D undeclared_rg16f;
layout(binding = 12, rg32ui) coherent uniform uimage2D shared_by_all;

void main() {
    near(imageLoad(row, OWN1));
    same(imageLoad(plane, OWN2));
    same(imageLoad(volume, OWN3));
    same(imageLoad(rows, OWN2));
    same(imageLoad(planes, OWN3));
    same(imageLoad(line, OWN1));
    same(imageLoad(undeclared_rg16f, OWN2));
    imageStore(row, OWN1, vec4(word4(0) % 400u) / 255.0 - 20.0 / 255.0);
    imageStore(plane, OWN2, quarter4(1));
    if (word(2) % 3u != 0u) imageStore(volume, OWN3, real4(2));
    imageStore(rows, OWN2, ivec4(word4(3)) >> 16);
    imageStore(planes, OWN3, word4(4) & 255u);
    imageStore(line, OWN1, real4(5));
    imageStore(undeclared_rg16f, OWN2, quarter4(6));
    imageStore(shared_by_all, OWN2, word4(7));
    memoryBarrierImage();
    barrier();
    uint other = GROUP * LOCAL_COUNT + (LOCAL + 7u) % LOCAL_COUNT;
    same(imageLoad(shared_by_all, ivec2(other % 37u, other / 37u)));
    same(ivec4(imageSize(row), imageSize(plane), imageSize(line)));
    same(imageSize(volume));
    same(imageSize(rows));
    same(imageSize(planes));
}
