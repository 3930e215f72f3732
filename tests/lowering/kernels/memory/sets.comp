#version 460
// Sparse ordinals, and a second descriptor set. Bindings that the suite does not know hold words.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 8) in;
#include "harness.glsl"

layout(binding = 9) readonly buffer Sparse { uint first; uint sparse[]; };
layout(set = 1, binding = 7) readonly buffer Second { uint second[]; };

void main() {
    same(uvec3(first, sparse[ID], second[ID]));
    same(ivec2(sparse.length(), second.length()));
}
