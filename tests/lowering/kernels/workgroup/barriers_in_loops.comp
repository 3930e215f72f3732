#version 460
// A tree reduction, a scan, and loops whose uniform exits depend on shared memory.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = SIZE) in;
#include "harness.glsl"

shared uint cells[SIZE];
shared bool again;

void main() {
    cells[LOCAL] = word(0);
    barrier();
    for (uint step = 1u << findMSB(SIZE); step > 0; step >>= 1) {
        if (LOCAL < step && LOCAL + step < SIZE) cells[LOCAL] += cells[LOCAL + step];
        barrier();
    }
    same(cells[0]);
    barrier();

    uint sum = word(1);
    for (uint step = 1; step < SIZE; step *= 2) {
        cells[LOCAL] = sum;
        barrier();
        if (LOCAL >= step) sum += cells[LOCAL - step];
        barrier();
    }
    same(sum);

    uint rest = word(2) % 1000, rounds = 0;
    while (true) {
        if (LOCAL == 0) again = false;
        barrier();
        if (rest > 0) again = true;
        barrier();
        bool more = again;
        barrier();
        if (!more) break;
        rest /= 3;
        if (++rounds % 2 == GROUP % 2) continue;
        for (uint turn = 0; turn < 2; turn++) {
            cells[(LOCAL + turn + 1) % SIZE] = sum + rest;
            barrier();
            sum = cells[LOCAL];
            barrier();
        }
    }
    same(uvec2(sum, rounds));
}
