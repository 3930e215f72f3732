#version 450
#include "types.glsl"
#include "unary_head.glsl"
#include "activations.glsl"

layout(local_size_x = 512) in;

void main() {
    if (flat_invocation() >= p.count) return;
    const uvec4 at = unflatten(flat_invocation(), p.shape);
    d[d_index(at)] = D_TYPE(OP(float(a[a_index(at)])) * $gain);
}
