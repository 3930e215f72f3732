#include "index.glsl"

layout(push_constant) uniform Push { uvec4 shape, a_strides, d_strides; uint count; } p;
layout(local_size_x = 256) in;
