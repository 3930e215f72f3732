// A tensor of bytes need not be whole words.
#version 450
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) buffer Y { uint8_t y[]; };
layout(push_constant) uniform Push { uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) y[i] = uint8_t((uint(y[i]) + x[i]) & 255);
}
