#version 460
// Parameters in and out, nested calls, and one function given uniform and varying arguments.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 36) in;
#include "harness.glsl"

struct Range { uint low, high; };
uint visits = 0;

void order(inout uint a, inout uint b) {
    visits++;
    if (a <= b) return;
    uint t = a;
    a = b;
    b = t;
}

Range range(uint a, uint b, uint c, out uint middle) {
    order(a, b);
    order(b, c);
    order(a, b);
    middle = b;
    return Range(a, c);
}

void accumulate(inout uint totals[4], const in uvec2 entry) { totals[entry.x % 4] += entry.y; }

uint fresh(uint x) {
    uint counter = 3;
    counter += x;
    return counter;
}

void main() {
    uint middle, totals[4] = uint[](0, 0, 0, 0);
    Range spread = range(word(0), word(1), word(2), middle);
    same(uvec3(spread.low, middle, spread.high));
    same(range(group_word(0), group_word(1), 7, totals[word(3) % 4]).high);
    for (uint i = 0; i < word(4) % 5; i++) accumulate(totals, uvec2(word(i), fresh(i)));
    if (word(5) % 2 == 0) order(totals[3], spread.low);
    same(uvec4(totals[0], totals[1], totals[2], totals[3]));
    same(uvec2(spread.low, visits));
}
