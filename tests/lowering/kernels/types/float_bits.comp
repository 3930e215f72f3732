#version 460
// Storing only the low bits of a floating-point result.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"

// The padding keeps the stores apart.
struct Parts { uint8_t a; uint16_t b; uint8_t c; uint16_t d; uint8_t e; uint f; };
layout(binding = SCRATCH) buffer Scratch { Parts parts[]; };

void main() {
    uint16_t h = float16BitsToUint16(float16_t(quarter(0)) + float16_t(9.125));
    uint f = floatBitsToUint(quarter(1) + 70001.0);
    uint64_t d = doubleBitsToUint64(double(real(2)) + 1e9lf);
    parts[ID] = Parts(uint8_t(h), uint16_t(f), uint8_t(f), uint16_t(d), uint8_t(d), uint(d));
    same(ivec3(int8_t(h), int16_t(f), int(d)));
}
