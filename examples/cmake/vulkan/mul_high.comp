#version 450
// The upper half of a product. The `wide` variant needs a device with 64-bit integers.
#ifdef WIDE
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif
#include "operands.glsl"

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= count) return;
#ifdef WIDE
    y[i] = uint(uint64_t(x[i]) * operand >> 32);
#else
    uint low;
    umulExtended(x[i], operand, y[i], low);
#endif
}
