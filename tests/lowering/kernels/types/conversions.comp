#version 460
// From integers of one width to every other type, and back.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"
#include "widths.glsl"

void main() {
    UINT u = bits(0);
    INT s = INT(u);
    same(ivec4(int8_t(s), int16_t(s), int8_t(u), int16_t(u)));
    same(uvec4(uint8_t(s), uint16_t(s), uint(s), uint(u)));
    same(i64vec2(s, u));
    same(bool(u & UINT(6)));
    same(INT(s < INT(0)));

    near(vec2(u, s));
    near(dvec2(u, s));
    same(f16vec2(u >> (WIDTH - 8), s >> (WIDTH - 8)));

    // Towards zero, and within range.
    float small = quarter(1) * 31.0;
    same(IVEC(3)(INT(float16_t(small)), INT(small), INT(double(small))));
    same(UVEC(3)(UINT(float16_t(abs(small))), UINT(abs(small)), UINT(double(abs(small)))));
    const float top = float(UINT(1) << (WIDTH - 3));
    // Only the top bits: NVIDIA's Vulkan driver (580) saturates the low word of 64.
    same(UINT((quarter(2) + 4.0) * top) >> (WIDTH - 8));
    same(UINT(double(quarter(2) + 4.0) * top));
    same(INT(quarter(2) * top));
}
