#version 460
// Atomics whose invocations have neighbouring words, which a CPU updates in pairs if they are aligned.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 40) in;
#include "harness.glsl"
layout(binding = SCRATCH) buffer Scratch { uint scratch[]; };

void main() {
    // All workgroups meet here, and no carry may reach a neighbour.
    for (uint k = 0; k < 2000; k++) atomicAdd(scratch[LOCAL], word(0) + k);
    atomicMax(scratch[101 + LOCAL], word(1));
    same(atomicAdd(scratch[200 + ID], word(2)));
    same(atomicExchange(scratch[400 + ID], word(3)));
    same(atomicCompSwap(scratch[400 + ID], word(3) ^ word(4) % 2, ID));
    if (word(5) % 16 != 0) same(atomicMin(scratch[600 + ID], word(6)));
}
