#version 460
// A product of 21×19 and 19×23 matrices, in tiles that overhang the edges.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = TILE, local_size_y = TILE) in;
#include "harness.glsl"

layout(binding = NUMBERS) readonly buffer Numbers { float numbers[]; };
shared float left[TILE][TILE + 1], right[TILE][TILE];

void main() {
    const uint M = 21, K = 19, N = 23;
    uvec2 at = gl_GlobalInvocationID.xy, own = gl_LocalInvocationID.xy;
    float sum = 0.0;
    for (uint start = 0; start < K; start += TILE) {
        uvec2 k = start + own;
        left[own.y][own.x] = at.y < M && k.x < K ? numbers[at.y * K + k.x] : 0.0;
        right[own.y][own.x] = at.x < N && k.y < K ? numbers[1000 + k.y * N + at.x] : 0.0;
        barrier();
        for (uint i = 0; i < TILE; i++) sum += left[own.y][i] * right[i][own.x];
        barrier();
    }
    if (at.x < N && at.y < M) same(sum);
}
