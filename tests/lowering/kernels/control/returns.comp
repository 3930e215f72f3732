#version 460
// Early returns from nested loops, from functions called in loops, and from main.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 36) in;
#include "harness.glsl"

int find(uint wanted) {
    for (int row = 0; row < 4; row++) {
        for (int column = 0; column <= row; column++) {
            if (word(4 * row + column) % 8 == wanted) return 10 * row + column;
        }
        if (word(row) % 11 == 0) return -2;
    }
    return -1;
}

void main() {
    if (GROUP == 1 || ID >= COUNT - 5) return;
    same(find(word(20) % 8));
    for (uint i = 0; i < 4; i++) {
        int found = find(i);
        if (found == 21) return;
        if (found < 0) continue;
        same(found);
    }
    // A whole subgroup leaves here.
    if (LOCAL / 8 == 1) return;
    same(ID);
}
