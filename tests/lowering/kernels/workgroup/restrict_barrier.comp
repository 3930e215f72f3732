#version 460
// `restrict` says nothing of other invocations, which change this one's element between barriers.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 50) in;
#include "harness.glsl"

layout(binding = SCRATCH) restrict buffer Scratch { uint scratch[]; };

void main() {
    uint own = ID, next = GROUP * LOCAL_COUNT + (LOCAL + 1) % LOCAL_COUNT;
    bool writes = LOCAL % 2 == 0;
    if (!writes) scratch[own] = 5;
    groupMemoryBarrier();
    barrier();
    uint before = scratch[own];
    groupMemoryBarrier();
    barrier();
    if (writes) scratch[next] = word(0);
    groupMemoryBarrier();
    barrier();
    same(scratch[own] - before);
}
