layout(local_size_x_id = 0) in;

layout(binding = 1) readonly buffer B { B_TYPE b[]; };
layout(binding = 2) writeonly buffer D { D_TYPE d[]; };

layout(push_constant) uniform Push {
    uint m, n, k, a_stride, b_stride, d_stride, a_batch, b_batch, d_batch;
    uint k_split, heads, a_heads, repeat_heads, repeat_batches;
    uint tokens, slots, route_stride, fused;
} p;

layout(constant_id = 1) const uint BM = 64;
layout(constant_id = 2) const uint BN = 64;
layout(constant_id = 4) const uint WM = 32;
layout(constant_id = 5) const uint WN = 32;
layout(constant_id = 6) const uint M_STEPS = 2;
layout(constant_id = 7) const uint TM = 4;
layout(constant_id = 8) const uint TN = 2;
layout(constant_id = 9) const uint WARP = 32;
layout(constant_id = 10) const bool ALIGNED = false;

const uint BK = 32;
const uint N_STEPS = (WM * WN) / (WARP * TM * TN * M_STEPS);
const uint SUB_M = WM / M_STEPS;
const uint SUB_N = WN / N_STEPS;

uint a_batch_of(uint batch) {
    const uint outer = batch / p.heads, head = batch % p.heads;
    return (outer / p.repeat_batches) * p.a_heads + head / p.repeat_heads;
}
