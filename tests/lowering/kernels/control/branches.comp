#version 460
// Nested selections, short circuits with side effects, and values that meet again.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 36) in;
#include "harness.glsl"

uint calls = 0;
bool counted(bool answer) { calls = calls * 3 + 1; return answer; }

void main() {
    uint a = word(0), b = word(1), x = 1;
    if (a % 2 == 0) {
        if (b % 3 == 0) x = 2;
        else if (GROUP == 1) x = 3;
        else same(b);
        x *= 5;
    } else if (GROUP % 2 == 0) {
        x = b % 4 == 0 ? a : 7;
    } else {
        same(a);
    }
    same(x);

    // Both values are uniform, but the choice between them is not.
    uint chosen = group_word(0);
    if (a > b) chosen = group_word(1);
    same(words[chosen % 1000]);

    same(counted(a % 3 == 0) && counted(b % 2 == 0) || counted(a < b));
    same(a % 5 == 0 ? calls++ : b % 5 == 0 ? calls-- : 0);
    same(calls);

    // Lanes that skip a division may hold a divisor of zero.
    uint divisor = b % 3;
    if (divisor != 0) same(uvec2(a / divisor, int(a >> 1) % int(divisor)));
}
