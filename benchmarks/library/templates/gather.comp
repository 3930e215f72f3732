#version 450
#include "types.glsl"
#include "weights.glsl"
#include "decode.glsl"
#include "blocks_head.glsl"

layout(binding = 1) writeonly buffer D { D_TYPE d[]; };
#ifdef INDEX_TYPE
layout(binding = 2) readonly buffer Rows { INDEX_TYPE rows[]; };
#endif

void main() {
    load_table();
    if (4 * flat_invocation() >= p.count) return;
    uvec4 at = unflatten(4 * flat_invocation(), p.shape);
    const uint to = offset_of(at, p.d_strides);
#ifdef INDEX_TYPE
    at.y = uint(rows[at.y + p.shape.y * (at.z + p.shape.z * at.w)]);
#endif
    const uint i = offset_of(at, p.a_strides);
    const vec4 v = decode(i / BLOCK_SIZE, i % BLOCK_SIZE) * $gain;
    [[unroll]] for (uint e = 0; e < 4; e++) d[to + e] = D_TYPE(v[e]);
}
