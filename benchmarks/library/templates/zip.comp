#version 450
#include "types.glsl"
#include "binary_head.glsl"

layout(local_size_x = 256) in;

void main() {
    [[unroll]] for (uint step = 0; step < 2; step++) {
        const uint i = flat_invocation() + 256 * step;
        if (i >= p.count) continue;
        const uvec4 at = unflatten(i, p.shape);
        const float x = float(a[offset_of(at, p.a_strides)]), y = float(b[b_index(at)]);
        d[offset_of(at, p.d_strides)] = D_TYPE($formula);
    }
}
