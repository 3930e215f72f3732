#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { IN x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Push { float a; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < min(x.length(), y.length())) y[i] OP a * float(x[i]);
}
