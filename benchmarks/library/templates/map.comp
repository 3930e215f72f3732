#version 450
#include "types.glsl"
#include "unary_head.glsl"

layout(local_size_x = 512) in;

void main() {
    if (flat_invocation() >= p.count) return;
    const uvec4 at = unflatten(flat_invocation(), p.shape);
    const float x = float(a[a_index(at)]), y = p.alpha;
    d[d_index(at)] = D_TYPE($formula);
}
