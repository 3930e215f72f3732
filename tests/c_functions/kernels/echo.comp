// Writes back its push constants and a bound scalar.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer S { uint64_t stored; };
layout(binding = 1) writeonly buffer Y { uint64_t y[]; };
layout(push_constant) uniform Push {
    int8_t tiny; float16_t small; uint64_t wide; float single; bool flag; int64_t whole;
    double real;
};

void main() {
    y[0] = uint64_t(int64_t(tiny));
    y[1] = float16BitsToUint16(small);
    y[2] = wide;
    y[3] = floatBitsToUint(single);
    y[4] = flag ? 1 : 0;
    y[5] = uint64_t(whole);
    y[6] = doubleBitsToUint64(real);
    y[7] = stored;
}
