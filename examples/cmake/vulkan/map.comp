#version 450
#include "operands.glsl"

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) y[i] = x[i] OP operand;
}
