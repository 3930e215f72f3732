#version 460
// Push constants of every width, with padding, and indexed at run time.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 8) in;
#include "harness.glsl"

struct Tile { uint16_t width; uint8_t depth; };

layout(push_constant) uniform Push {
    uint count;
    int8_t bias;
    float16_t gain;
    uint64_t seed;
    vec3 origin;
    int steps[4];
    Tile tiles[3];
    layout(row_major) mat2 turn;
    layout(offset = 96) double scale;
    u8vec4 colour;
} push;

void main() {
    same(ivec2(push.count, push.bias));
    same(push.gain);
    same(push.seed);
    same(push.origin);
    same(ivec2(push.steps[word(0) % 4], push.steps[GROUP]));
    Tile tile = push.tiles[word(1) % 3];
    same(uvec2(tile.width, tile.depth));
    same(push.turn);
    same(push.scale);
    same(push.colour);
}
