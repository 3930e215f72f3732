#version 460
// Floating-point atomics. The sums are exact, so their order does not matter.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 45) in;
#include "harness.glsl"

layout(binding = SCRATCH) buffer Scratch { float cells[]; };
shared float total;

void main() {
    if (LOCAL < 4) cells[4 * GROUP + LOCAL] = 0.0;
    if (LOCAL == 0) total = 0.0;
    cells[100 + ID] = quarter(0);
    memoryBarrierBuffer();
    barrier();
    atomicAdd(cells[4 * GROUP + word(1) % 4], abs(quarter(2)));
    atomicAdd(total, quarter(3));
    same(atomicExchange(cells[100 + ID], 2.5));
    barrier();
    same(total);
}
