#include "index.glsl"

layout(push_constant) uniform Push {
    uvec4 shape, b_shape, a_strides, b_strides, d_strides;
    uint count;
    float alpha, beta;
} p;

layout(binding = 0) readonly buffer A { A_TYPE a[]; };
layout(binding = 1) readonly buffer B { B_TYPE b[]; };
layout(binding = 2) writeonly buffer D { D_TYPE d[]; };

layout(constant_id = 0) const bool BROADCASTS = true;

uint b_index(uvec4 at) { return offset_of(BROADCASTS ? at % p.b_shape : at, p.b_strides); }
