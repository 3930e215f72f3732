#version 460
// Normalised and half-precision packing. No input is near a tie between two codes.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"

void main() {
    uint bits = word(0);
    near(unpackUnorm4x8(bits));
    near(unpackSnorm4x8(bits));
    near(unpackUnorm2x16(bits));
    near(unpackSnorm2x16(bits));
    same(unpackHalf2x16(bits & 0xBFFFBFFFu | 0x04000400u));

    // These run beyond [-1, 1], to be clamped.
    vec4 codes = vec4(ivec4(word4(1) % 600) - 300) + (bits % 2 == 0 ? 0.25 : -0.25);
    same(packUnorm4x8(codes / 255.0));
    same(packSnorm4x8(codes / 127.0));
    same(packUnorm2x16(codes.xy * 257.0 / 65535.0));
    same(packSnorm2x16(codes.xy * 129.0 / 32767.0));
    same(packHalf2x16(codes.zw));
    same(packDouble2x32(uvec2(bits, word(5) & 0xBFFFFFFFu | 0x00100000u)));
}
