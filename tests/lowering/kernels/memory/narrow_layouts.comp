#version 460
// 8, 16 and 64-bit members under LAYOUT. A narrow store must not touch its neighbours.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 16) in;
#include "harness.glsl"

struct Block {
    uint8_t tag;
    i16vec3 shorts;
    i8vec3 bytes;
    uint64_t wide;
    uint8_t quants[5];
    f16vec2 scale;
    i64vec3 wides;
    int16_t tail;
};

layout(binding = WORDS, LAYOUT) readonly buffer Source { Block source[]; };
layout(binding = SCRATCH, LAYOUT) buffer Target { Block target[]; };

void main() {
    uint i = word(0) % 5, other = word(1) % 100;
    same(source[ID].tag);
    same(source[other].shorts);
    same(source[ID].bytes);
    same(source[other].wide);
    same(source[ID].quants[i]);
    same(source[GROUP].wides[i % 3]);
    same(source[other].tail);

    target[ID].quants[i] = source[other].tag;
    target[ID].bytes = source[other].bytes.zxy;
    target[ID].shorts.y = int16_t(ID);
    target[ID].scale = f16vec2(quarter4(2).xy + 5.0);
    if (i < 2) target[ID].wides = source[ID].wides + 1;
}
