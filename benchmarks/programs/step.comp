// As little as a kernel can do, so that the time is all overhead.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint n; float add; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) y[i] = x[i] + add;
}
