#version 460
// An array of buffers, indexed by constants and by uniform values.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 20) in;
#include "harness.glsl"

layout(binding = 5) readonly buffer Parts { uint part[]; } parts[3];

void main() {
    same(uvec2(parts[0].part[ID], parts[2].part[ID]));
    same(parts[GROUP].part[word(0) % 100]);
    for (uint i = 0; i <= GROUP; i++) same(uvec2(parts[i].part[LOCAL], parts[i].part.length()));
}
