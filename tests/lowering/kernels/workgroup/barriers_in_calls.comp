#version 460
// Barriers in called functions and uniform branches, with private state alive across them.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 7, local_size_y = 3) in;
#include "harness.glsl"

shared uint cells[21];
uint exchanges = 0;

uint from(uint other, uint value) {
    cells[LOCAL] = value;
    barrier();
    uint received = cells[other % 21];
    barrier();
    exchanges += received % 2;
    return received;
}

uint largest(uint value, uint rounds) {
    for (uint i = 0; i < 5; i++) {
        if (i == rounds) return value;
        value = max(value, from(LOCAL + (1u << i), value));
    }
    return ~value;
}

void main() {
    uint kept[3] = uint[](word(0), word(1), word(2));
    vec3 position = quarter4(3).xyz;
    bool odd = word(6) % 2 == 1;
    kept[word(7) % 3] = from(word(8), from(20 - LOCAL, word(9)));
    same(largest(word(10), 2 * GROUP + 1));
    switch (GROUP) {
    case 0: kept[0] = from(3, kept[1]);
    case 1: kept[1] = from(LOCAL + 1, kept[2]); break;
    default: position.x += float(from(0, LOCAL + 5));
    }
    same(uvec4(kept[0], kept[1], kept[2], exchanges));
    same(odd ? position : -position);
    if (GROUP == 1) return;

    // The condition is uniform, though it is computed from varying values.
    if (from(LOCAL * 21 + 4, GROUP + LOCAL) == 4) same(from(LOCAL + 2, word(11)));
}
