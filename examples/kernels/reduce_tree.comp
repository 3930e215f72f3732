// Reduces each row of a matrix, with a workgroup for each row and a tree in shared memory.
#version 450

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint GROUP = 128;  // a power of two

layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { uint columns; };

shared float partial[GROUP];

void main() {
    uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;

    float value = IDENTITY;
    for (uint column = lane; column < columns; column += GROUP) {
        value = OP(value, matrix[row * columns + column]);
    }
    partial[lane] = value;
    barrier();

    for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
        if (lane < stride) {
            partial[lane] = OP(partial[lane], partial[lane + stride]);
        }
        barrier();
    }
    if (lane == 0) {
        result[row] = partial[0];
    }
}
