#version 450
// Without shared memory: a path of its own for whole tiles, for half tiles and for the edge.
#include "subgroups.glsl"
#include "types.glsl"
#include "weights.glsl"
#include "decode.glsl"
#include "gemm_head.glsl"
#include "gemm_route.glsl"
#include "gemm_store.glsl"
#include "integer_dot.glsl"

#ifdef INTEGER
#define PRODUCT(x, y) integer_product(x, y)
float integer_product(vec4 x, vec4 y) {
    float x_scale, y_scale;
    const int sum = dot_bytes(requantize(x, x_scale), requantize(y, y_scale));
    return float(sum) * x_scale * y_scale;
}
#else
#define PRODUCT(x, y) dot(x, y)
#endif

#define PATH(width, checked)                                                                     \
    ACC_TYPE sums[TM][width];                                                                    \
    [[unroll]] for (uint r = 0; r < TM; r++) {                                                   \
        [[unroll]] for (uint c = 0; c < width; c++) sums[r][c] = ACC_TYPE(0);                    \
    }                                                                                            \
    for (uint k = split * p.k_split; k < k_end; k += 4) {                                        \
        vec4 from_b[width];                                                                      \
        [[unroll]] for (uint c = 0; c < width; c++) {                                            \
            const uint i = COLUMN_START(first_column + c, p.b_stride, p.b_batch) + k;            \
            const bool inside = !checked || first_column + c < left;                             \
            from_b[c] = inside ? vec4(b[i], b[i + 1], b[i + 2], b[i + 3]) : vec4(0);             \
        }                                                                                        \
        [[unroll]] for (uint r = 0; r < TM; r++) {                                               \
            const uint row = checked ? min(first_row + r, p.m - 1) : first_row + r;              \
            const uint i = a_start + row * p.a_stride + k;                                       \
            const vec4 from_a = decode(i / BLOCK_SIZE, i % BLOCK_SIZE);                          \
            [[unroll]] for (uint c = 0; c < width; c++) {                                        \
                sums[r][c] += ACC_TYPE(PRODUCT(from_a, from_b[c]));                              \
            }                                                                                    \
        }                                                                                        \
    }                                                                                            \
    [[unroll]] for (uint r = 0; r < TM; r++) {                                                   \
        [[unroll]] for (uint c = 0; c < width; c++) {                                            \
            store(first_row + r, first_column + c, column_count, split, float(sums[r][c]) * $gain); \
        }                                                                                        \
    }

void main() {
    load_table();
    const uint t = gl_LocalInvocationID.x;
    const uint tiles = (p.m + BM - 1) / BM, split = gl_WorkGroupID.x / tiles;
#ifdef ROUTED
    const uint column_count = gather_columns(gl_WorkGroupID.z, gl_WorkGroupID.y);
    const uint a_start = gl_WorkGroupID.z * p.a_batch;
#else
    const uint column_count = p.n;
    const uint a_start = a_batch_of(gl_WorkGroupID.z) * p.a_batch;
#endif
    if (gl_WorkGroupID.y * BN >= column_count) return;
    const uint left = column_count - gl_WorkGroupID.y * BN;
    const uint first_row = gl_WorkGroupID.x % tiles * BM + t % (BM / TM) * TM;
    const uint k_end = min(p.k, (split + 1) * p.k_split);
    const bool whole_rows = first_row + TM <= p.m;

    if (whole_rows && left >= BN) {
        const uint first_column = t / (BM / TM) * 8;
        PATH(8, false)
#ifndef INTEGER
    } else if (whole_rows && left == BN / 2) {
        const uint first_column = t / (BM / TM) * 4;
        PATH(4, false)
#endif
    } else {
        const uint first_column = t / (BM / TM) * 8;
        PATH(8, true)
    }
}
