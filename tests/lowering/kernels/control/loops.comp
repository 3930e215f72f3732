#version 460
// Every kind of loop, with trip counts, breaks and continues that differ between invocations.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 36) in;
#include "harness.glsl"

void main() {
    uint steps = 0;
    for (uint n = word(0) % 60 + 1; n != 1; steps++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    same(steps);

    // The counter is uniform inside the loop, but not after it.
    uint i = 0, last = 0;
    for (; i < 10; i++) {
        last = group_word(i);
        if (word(i) % 5 == 0) break;
    }
    same(uvec3(i, last, words[i]));

    uint sum = 0, k = word(1) % 4;
    do {
        if (k % 3 == 1) continue;
        sum += k;
    } while (++k < word(2) % 12);
    same(uvec2(sum, k));

    for (uint row = 0; row < 2 + GROUP; row++) {
        if (word(row) % 4 == 0) continue;
        uint column = 0;
        while (true) {
            if (++column > word(row + 8) % 6) break;
            if (column == 2) continue;
            sum = sum * 31 + row * column;
        }
        if (sum % 7 == 0) break;
        same(column);
    }
    same(sum);

    // Values that swap need their updates to happen at once.
    uint a = 1, b = word(3);
    for (uint n = word(4) % 5; n > 0; n--) {
        uint t = a;
        a = b;
        b = t;
    }
    same(uvec2(a, b));

    for (uint j = ID; j < 500; j += COUNT) sum += words[j];
    same(sum);
}
