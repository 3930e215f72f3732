#version 460
// Integer dot products, packed and not.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_integer_dot_product : require
layout(local_size_x = 32) in;
#include "harness.glsl"

void main() {
    uint a = word(0), b = word(1);
    same(dotPacked4x8EXT(a, b));
    same(dotPacked4x8EXT(int(a), int(b)));
    same(dotPacked4x8EXT(int(a), b));
    same(dotEXT(unpack8(int(a)), unpack8(int(b))));
    same(dotEXT(unpack8(a), unpack8(b)));
    same(dotPacked4x8AccSatEXT(a, b, word(2)));
    same(dotPacked4x8AccSatEXT(int(a), int(b), int(word(2))));
}
