#version 450
// One workgroup for each row.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Push { uint columns; };

shared float partial[64];

void main() {
    uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    float sum = 0.0;
    for (uint column = lane; column < columns; column += 64) {
        float value = matrix[row * columns + column];
        sum += value * value;
    }
    partial[lane] = sum;
    for (uint width = 32; width > 0; width /= 2) {
        barrier();
        if (lane < width) partial[lane] += partial[lane + width];
    }
    if (lane == 0) sums[row] = partial[0];
}
