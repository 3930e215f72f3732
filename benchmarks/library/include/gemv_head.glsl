layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint ROWS = 2;
layout(constant_id = 2) const uint COLUMNS = 1;
layout(constant_id = 3) const uint THREADS = 32;

layout(binding = 1) readonly buffer B { B_TYPE b[]; };
layout(binding = 2) writeonly buffer D { D_TYPE d[]; };
layout(binding = 3) readonly buffer Bias { D_TYPE bias[]; };
layout(binding = 4) readonly buffer Gate { D_TYPE gate[]; };
#ifdef ROUTED
layout(binding = 5) readonly buffer Routes { uint routes[]; };
#endif

layout(push_constant) uniform Push {
    uint k, rows, a_batch, b_batch, d_batch, fused, heads, a_heads, repeat_heads, repeat_batches;
} p;

// Where this workgroup's A, B and D start.
uvec3 starts() {
    const uint batch = gl_WorkGroupID.y;
#ifdef ROUTED
    const uint a_batch = routes[batch];
#else
    const uint a_batch = (batch / p.heads / p.repeat_batches) * p.a_heads + batch % p.heads / p.repeat_heads;
#endif
    return uvec3(a_batch * p.a_batch, batch * p.b_batch, batch * p.d_batch);
}

vec4 load_b(uint i) { return vec4(b[i], b[i + 1], b[i + 2], b[i + 3]); }
