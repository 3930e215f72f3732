#version 450
#if defined(SUBGROUP_ADD) || defined(ONE_SUBGROUP)
#include "subgroups.glsl"
#endif
#include "types.glsl"
#include "weights.glsl"
#include "decode.glsl"
#include "gemv_head.glsl"
#include "gemv_finish.glsl"
#include "integer_dot.glsl"

void accumulate(inout float sums[COLUMNS][ROWS], uvec3 start, uint first_row, uint rows, uint k) {
    [[unroll]] for (uint c = 0; c < COLUMNS; c++) {
        const vec4 from_b = load_b(start.y + c * p.b_batch + k) * $gain;
        [[unroll]] for (uint r = 0; r < rows; r++) {
            const uint i = start.x + (first_row + r) * p.k + k;
            const vec4 from_a = decode(i / BLOCK_SIZE, i % BLOCK_SIZE);
#ifdef INTEGER
            float a_scale, b_scale;
            const int sum = dot_bytes(requantize(from_a, a_scale), requantize(from_b, b_scale));
            sums[c][r] += float(sum) * a_scale * b_scale;
#else
            sums[c][r] += dot(from_a, from_b);
#endif
        }
    }
}

void compute(uint first_row, uint rows) {
    const uvec3 start = starts();
    float sums[COLUMNS][ROWS];
    [[unroll]] for (uint c = 0; c < COLUMNS; c++) {
        [[unroll]] for (uint r = 0; r < ROWS; r++) sums[c][r] = 0.0;
    }
    uint k = 4 * gl_LocalInvocationID.x;
    for (; k + 4 * THREADS < p.k; k += 8 * THREADS) {
        [[unroll]] for (uint u = 0; u < 2; u++) accumulate(sums, start, first_row, rows, k + 4 * u * THREADS);
    }
    if (k < p.k) accumulate(sums, start, first_row, rows, k);
    finish(sums, start.z, first_row, rows);
}

void main() {
    load_table();
    const uint first_row = ROWS * (gl_WorkGroupID.x + gl_NumWorkGroups.x * gl_WorkGroupID.z);
    if (first_row + ROWS <= p.rows) {
        compute(first_row, ROWS);
    } else if (first_row < p.rows) {
        compute(first_row, p.rows - first_row);
    }
}
