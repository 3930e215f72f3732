#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { vec4 x[]; };
layout(binding = 1) writeonly buffer Result { vec4 result[]; };
layout(push_constant) uniform Push { uint quads; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= quads) return;
    vec4 v = x[i];
    result[i] = sin(v) * exp(-v * v) + v * tanh(log(1.0 + exp(v)));
}
