#version 450
#include "types.glsl"
#include "binary_head.glsl"
#include "window.glsl"

layout(local_size_x = 256) in;

void main() {
    if (flat_invocation() >= p.count) return;
    const uvec4 at = unflatten(flat_invocation(), p.shape);
    float sum = 0.0;
    for (uint channel = 0; channel < p.b_shape.z; channel++) {
        [[unroll]] for (int v = 0; v < WINDOW_H; v++) {
            [[unroll]] for (int u = 0; u < WINDOW_W; u++) {
                uvec2 source;
                if (!window_tap(at.xy, ivec2(u, v), p.shape.xy, source)) continue;
                const float x = float(a[offset_of(uvec4(source, channel, at.w), p.a_strides)]);
                const float y = float(b[b_index(uvec4(u, v, channel, at.z))]);
                sum += $formula;
            }
        }
    }
    d[offset_of(at, p.d_strides)] = D_TYPE(sum);
}
