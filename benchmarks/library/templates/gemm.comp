#version 450
#if defined(ROUTED_BY_BALLOT) || defined(SHUFFLED)
#include "subgroups.glsl"
#endif
#include "types.glsl"
#include "weights.glsl"
#include "decode.glsl"
#include "gemm_head.glsl"
#include "gemm_route.glsl"
#include "gemm_load.glsl"
#include "gemm_store.glsl"
#include "products.glsl"

void main() {
    load_table();
    const uint t = gl_LocalInvocationID.x;
    const uint tiles = (p.m + BM - 1) / BM;
    const uint tile = gl_WorkGroupID.x % tiles, split = gl_WorkGroupID.x / tiles;
#ifdef ROUTED
    const uint column_count = gather_columns(gl_WorkGroupID.z, gl_WorkGroupID.y);
    if (gl_WorkGroupID.y * BN >= column_count) return;
    const uint a_start = gl_WorkGroupID.z * p.a_batch;
#else
    const uint column_count = p.n;
    const uint a_start = a_batch_of(gl_WorkGroupID.z) * p.a_batch;
#endif
    const uint warp = t / WARP, lane = t % WARP;
    const uint first_row = warp % (BM / WM) * WM + lane % (SUB_M / TM) * TM;
    const uint first_column = warp / (BM / WM) * WN + lane / (SUB_M / TM) * TN;
    const uint k_end = min(p.k, (split + 1) * p.k_split);

    ACC_TYPE sums[M_STEPS * TM * N_STEPS * TN];
    [[unroll]] for (uint i = 0; i < M_STEPS * TM * N_STEPS * TN; i++) sums[i] = ACC_TYPE(0);
    FLOAT_VEC2 from_a[M_STEPS * TM];

    for (uint k = split * p.k_split; k < k_end; k += BK) {
        [[unroll]] for (uint i = t * LOAD_WIDTH; i < BM * BK; i += gl_WorkGroupSize.x * LOAD_WIDTH) {
            load_a(a_start, tile * BM + i / BK, k + i % BK, k_end, i / BK * PITCH + i % BK / 2);
        }
        [[unroll]] for (uint i = t * 4; i < BN * BK; i += gl_WorkGroupSize.x * 4) {
            const bool inside = gl_WorkGroupID.y * BN + i / BK < column_count;
            load_b(i / BK, inside, k + i % BK, k_end, i / BK * PITCH + i % BK / 2);
        }
        barrier();

        [[unroll]] for (uint pair = 0; pair < BK / 2; pair++) {
            [[unroll]] for (uint ms = 0; ms < M_STEPS; ms++) {
                [[unroll]] for (uint r = 0; r < TM; r++) {
                    from_a[ms * TM + r] = tile_a[(first_row + ms * SUB_M + r) * PITCH + pair];
                }
            }
            [[unroll]] for (uint ns = 0; ns < N_STEPS; ns++) {
                [[unroll]] for (uint c = 0; c < TN; c++) {
                    const uint slot = (first_column + ns * SUB_N + c) * PITCH + pair;
#ifdef SHUFFLED
                    const uint leader = lane - lane % (SUB_M / TM);
                    const vec2 loaded = lane == leader ? vec2(tile_b[slot]) : vec2(0);
                    const FLOAT_VEC2 from_b = FLOAT_VEC2(subgroupShuffle(loaded, leader));
#else
                    const FLOAT_VEC2 from_b = tile_b[slot];
#endif
                    [[unroll]] for (uint r = 0; r < M_STEPS * TM; r++) {
                        const uint i = (ns * TN + c) * M_STEPS * TM + r;
                        sums[i] = multiply_add(from_a[r], from_b, sums[i]);
                    }
                }
            }
        }
        barrier();
    }

    [[unroll]] for (uint ns = 0; ns < N_STEPS; ns++) {
        [[unroll]] for (uint c = 0; c < TN; c++) {
            [[unroll]] for (uint ms = 0; ms < M_STEPS; ms++) {
                [[unroll]] for (uint r = 0; r < TM; r++) {
                    const float sum = float(sums[((ns * TN + c) * M_STEPS + ms) * TM + r]);
                    const uint row = tile * BM + first_row + ms * SUB_M + r;
                    store(row, first_column + ns * SUB_N + c, column_count, split, sum * $gain);
                }
            }
        }
    }
}
