#version 460
// As many invocations and as much shared memory as every device has.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32, local_size_y = 32) in;
#include "harness.glsl"

shared uvec4 cells[32][64];

void main() {
    uvec2 own = gl_LocalInvocationID.xy;
    uvec4 kept = word4(0);
    cells[own.y][2 * own.x] = kept;
    cells[own.y][2 * own.x + 1] = word4(4);
    barrier();
    same(cells[own.x][own.y + 32] + kept);
}
