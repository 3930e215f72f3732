#version 460
// Subgroup operations between barriers, in a loop.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 200) in;
#include "harness.glsl"

shared uint partial[64];

void main() {
    for (uint row = 0; row <= GROUP; row++) {
        uint sum = subgroupAdd(word(row));
        if (subgroupElect()) partial[gl_SubgroupID] = sum;
        barrier();
        if (gl_SubgroupID == 0) {
            uint total = 0;
            for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize) {
                total += partial[i];
            }
            total = subgroupAdd(total);
            if (subgroupElect()) partial[63] = total;
        }
        barrier();
        same(uvec2(sum, partial[63]));
        barrier();
    }
}
