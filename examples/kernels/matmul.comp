// c[m, n] = a[m, k] @ b[k, n]. Each workgroup computes one square tile of c, and walks along k with
// a tile of each input in shared memory.
#version 450
#include "types.glsl"

layout(local_size_x = TILE, local_size_y = TILE) in;

layout(binding = 0) readonly buffer Left { T a[]; };
layout(binding = 1) readonly buffer Right { T b[]; };
layout(binding = 2) writeonly buffer Result { T c[]; };
layout(push_constant) uniform Push { uint m; uint n; uint k; };

shared A a_tile[TILE][TILE];
shared A b_tile[TILE][TILE];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;

    A sum = A(0);
    for (uint start = 0; start < k; start += TILE) {
        a_tile[y][x] = row < m && start + x < k ? A(a[row * k + start + x]) : A(0);
        b_tile[y][x] = start + y < k && column < n ? A(b[(start + y) * n + column]) : A(0);
        barrier();
        for (uint i = 0; i < TILE; i++) {
            sum += a_tile[y][i] * b_tile[i][x];
        }
        barrier();
    }
    if (row < m && column < n) {
        c[row * n + column] = T(sum);
    }
}
