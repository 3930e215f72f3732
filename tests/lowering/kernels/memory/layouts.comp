#version 460
// One struct, read and written under LAYOUT. Writes must leave the padding alone.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 8) in;
#include "harness.glsl"

struct Inner { float weight; uvec2 pair; };
struct Record {
    uint head;
    uvec3 triple;
    uint tucked;
    uint list[3];
    uvec3 triples[2];
    Inner inner[2];
    mat2 square;
    mat2x3 tall;
    bool flag;
};

layout(binding = NUMBERS, LAYOUT) readonly buffer Source { uint skipped; Record source[]; };
layout(binding = SCRATCH, LAYOUT) buffer Target { uvec2 kept; Record target[]; };

void main() {
    uint i = word(0) % 2, j = word(1) % 3, other = word(2) % 50;
    same(uvec2(source[ID].head, source[ID].tucked));
    same(source[other].triple);
    same(uvec2(source[ID].list[j], source[GROUP].triples[i][j]));
    same(source[ID].inner[i].pair);
    same(source[other].square);
    same(source[ID].tall[i]);
    same(source[other].flag);
    same(source.length());

    Record whole = source[other];
    whole.inner[i].weight += 1.0;
    whole.flag = i == 1;
    target[2 * ID] = whole;
    target[2 * ID + 1].triples[i].zx = uvec2(ID, other);
    target[2 * ID + 1].inner = whole.inner;
    target[2 * ID + 1].tall[i][j] = 0.5;
}
