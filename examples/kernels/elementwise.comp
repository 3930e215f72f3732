// c = OP(a, b), for any element type. If b is shorter than a it repeats, as a bias does for each row.
#version 450
#include "types.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) readonly buffer Left { T a[]; };
layout(binding = 1) readonly buffer Right { T b[]; };
layout(binding = 2) writeonly buffer Result { T c[]; };
layout(push_constant) uniform Push { uint n; uint period; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) {
        A left = A(a[i]), right = A(b[i < period ? i : i % period]);
        c[i] = T(OP(left, right));
    }
}
