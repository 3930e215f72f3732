#version 450
#include "types.glsl"
#include "unary_head.glsl"
#include "rotary.glsl"

layout(local_size_x = 256) in;

void main() {
    if (2 * flat_invocation() >= p.count) return;
    const uvec4 at = unflatten(2 * flat_invocation(), p.shape), next = at + uvec4(1, 0, 0, 0);
    const vec2 turn = rotation(at.z, at.x / 2, p.shape.x / 2, p.alpha, p.beta) * $gain;
    const float x = float(a[a_index(at)]), y = float(a[a_index(next)]);
    d[d_index(at)] = D_TYPE(x * turn.x - y * turn.y);
    d[d_index(next)] = D_TYPE(x * turn.y + y * turn.x);
}
