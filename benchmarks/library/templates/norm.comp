#version 450
#include "types.glsl"
#include "rows_head.glsl"
#include "reduce.glsl"

void main() {
    const uint t = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    float peak = -1e30, total = 0.0;
    for (uint c = t; c < p.columns; c += THREADS) peak = max(peak, float(a[row * p.a_stride + c]));
    const float y = workgroup_max(peak);
    for (uint c = t; c < p.columns; c += THREADS) {
        const float x = float(a[row * p.a_stride + c]);
        total += $formula;
    }
    const float scale = p.alpha / (workgroup_sum(total) + p.beta);
    for (uint c = t; c < p.columns; c += THREADS) {
        d[row * p.d_stride + c] = D_TYPE(float(a[row * p.a_stride + c]) * scale);
    }
}
