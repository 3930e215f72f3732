#version 450
#include "types.glsl"
#include "rows_head.glsl"
#include "reduce.glsl"
#include "scan.glsl"

void main() {
    const uint row = gl_WorkGroupID.x;
    float carried = 0.0;
    for (uint first = 0; first < p.columns; first += THREADS) {
        const uint c = first + gl_LocalInvocationID.x;
        const float x = float(a[row * p.a_stride + min(c, p.columns - 1)]), y = p.alpha;
        const float own = c < p.columns ? $formula : 0.0;
        const float sum = carried + workgroup_scan(own);
        if (c < p.columns) d[row * p.d_stride + c] = D_TYPE(sum);
        carried += workgroup_sum(own);
    }
}
