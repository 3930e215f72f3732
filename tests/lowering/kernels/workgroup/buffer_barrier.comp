#version 460
// A barrier orders buffer accesses too, even of an address that was read before it.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 50) in;
#include "harness.glsl"

layout(binding = SCRATCH) coherent buffer Scratch { uint scratch[]; };

void main() {
    uint start = GROUP * LOCAL_COUNT;
    for (uint turn = 0; turn < 3; turn++) {
        uint next = scratch[start + (LOCAL + 1) % LOCAL_COUNT], first = scratch[start];
        groupMemoryBarrier();
        barrier();
        scratch[ID] = next * 3 + first;
        memoryBarrier();
        barrier();
        same(first);
    }
}
