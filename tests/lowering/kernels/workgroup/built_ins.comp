#version 460
// The compute built-ins, and the addresses that kernels make of them.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = X, local_size_y = Y, local_size_z = Z) in;
#include "harness.glsl"

void main() {
    same(gl_LocalInvocationID);
    same(gl_GlobalInvocationID);
    same(gl_WorkGroupID);
    same(gl_NumWorkGroups);
    same(gl_WorkGroupSize);
    same(gl_LocalInvocationIndex);
    same(gl_GlobalInvocationID[word(0) % 3]);
    uvec3 at = gl_GlobalInvocationID;
    same(uvec3(words[at.x + 100 * at.y + 1000 * at.z], words[at.y], words[at.z + at.x]));
    if (gl_LocalInvocationID.y == Y - 1) same(words[at.x]);
}
