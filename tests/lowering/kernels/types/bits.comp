#version 460
// Bit fields, counts and arithmetic with carries, including fields that are empty or whole.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"

void main() {
    uint a = word(0), b = word(1);
    int count = int(word(2) % 33), offset = int(word(3) % uint(33 - count));
    same(bitfieldExtract(a, offset, count));
    same(bitfieldExtract(int(a), offset, count));
    same(bitfieldInsert(a, b, offset, count));
    same(bitfieldExtract(uvec2(a, b), 4, 8));
    same(bitfieldInsert(ivec2(a, b), ivec2(b, a), offset, count));
    same(bitfieldReverse(a));
    same(bitCount(uvec2(a, b)));
    same(ivec3(findLSB(a), findMSB(a), findMSB(int(a))));
    same(findMSB(ivec2(a, b) >> (b & 31)));

    uint carry, high, low;
    same(uaddCarry(a, b, carry));
    same(carry);
    same(usubBorrow(a, b, carry));
    same(carry);
    umulExtended(a, b, high, low);
    same(uvec2(high, low));
    ivec2 highs, lows;
    imulExtended(ivec2(a, b), ivec2(b, -3), highs, lows);
    same(ivec4(highs, lows));
}
