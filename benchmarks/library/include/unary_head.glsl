#include "index.glsl"

layout(push_constant) uniform Push {
    uvec4 shape, a_strides, d_strides;
    uint count, a_offset, d_offset;
    float alpha, beta;
} p;

layout(binding = 0) readonly buffer A { A_TYPE a[]; };
layout(binding = 1) writeonly buffer D { D_TYPE d[]; };

uint a_index(uvec4 at) { return p.a_offset + offset_of(at, p.a_strides); }
uint d_index(uvec4 at) { return p.d_offset + offset_of(at, p.d_strides); }
