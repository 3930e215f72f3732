#version 460
// An array of five buffers that has no size, under three types, and indexed in every way.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 20) in;
#include "harness.glsl"

layout(binding = 5) readonly buffer Parts { uint part[]; } parts[];
layout(binding = 5) readonly buffer Pairs { uvec4 head; uvec2 pair[]; } pairs[];
layout(binding = 5) readonly buffer First { uint first[]; };
layout(binding = 6) readonly buffer After { uint after[]; };

void main() {
    same(uvec4(parts[4].part[ID], parts[GROUP].part[ID], first[ID], after[ID]));
    uint n = word(0) % 5;
    same(pairs[nonuniformEXT(n)].pair[word(1) % 100]);
    // An idle lane's index is far out of bounds.
    uint far = word(2) % 3 == 0 ? n : word(3) | 1u << 30;
    if (far < 5) same(pairs[nonuniformEXT(far)].head);
    for (uint i = 0; i <= n; i++) same(parts[nonuniformEXT(i)].part.length());
}
