#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Sums { float sums[]; };
layout(binding = 1) buffer Matrix { float matrix[]; };
layout(push_constant) uniform Push { uint columns; float length; };

void main() {
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (column < columns) matrix[row * columns + column] *= length / sqrt(sums[row]);
}
